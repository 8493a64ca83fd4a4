package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/plan"
	"github.com/kmrun/kmrun/engine/internal/step"
)

// Claim has the mappings of the target's other slices name the keys that they are going to remove, so that this one
// may take them. Otherwise two keys that swap their slices would each wait for the other.
func (t *task) Claim(ctx context.Context, claim step.Claim) error {
	for _, m := range claim.Owners {
		if t.executor.Planner.Project.Validate(m) != nil { // this run lacks its variables
			continue
		}
		owner, err := t.executor.Planner.Job(m)
		if err == nil {
			err = t.askOwner(ctx, owner, claim.Into)
		}
		if err != nil {
			return fmt.Errorf("a row's key is stored in the slice of mapping %s, and kmrun could not find out whether that mapping deletes it: %w", m.Name, err)
		}
	}
	return nil
}

// askOwner reads another mapping's flow through this task's sessions, under its lock.
func (t *task) askOwner(ctx context.Context, owner *job.Job, into string) error {
	// Another ID gives its work tables other names.
	run := &Run{ID: t.run.ID + " " + owner.Mapping.Name, Now: t.setting.Now, Reload: t.run.Reload, Brief: true, dryRun: t.run.dryRun}
	asked := &task{executor: t.executor, run: run, job: owner, observer: t.observer, started: t.started, unit: t.unit}
	if err := asked.begin(t.setting.Attempt); err != nil {
		return err
	}
	defer asked.dropFolder()
	asked.sessions, asked.dryRun, asked.setting.Target, asked.setting.Windows = t.sessions, t.dryRun, t.setting.Target, t.windowsOf(owner)
	if asked.setting.Staging != t.setting.Staging || len(asked.setting.Windows) < len(owner.Mapping.Feeds()) {
		return nil
	}
	if err := asked.readState(ctx); err != nil || asked.setting.State == nil {
		return err
	}
	description, err := plan.Describe(ctx, owner, asked.workspace, asked.setting)
	if err != nil {
		return err
	}
	if asked.plan, err = description.Release(asked.tally, into); err != nil || asked.plan == nil {
		return err
	}
	err = asked.steps(ctx, slices.Concat(asked.plan.Prepare, asked.plan.Body))
	for connection, tables := range asked.plan.Work {
		t.plan.Work[connection] = append(t.plan.Work[connection], tables...)
	}
	return errors.Join(err, asked.steps(ctx, asked.plan.Cleanup))
}

// windowsOf is what the journals offer another mapping in this run. It may lack some.
func (t *task) windowsOf(other *job.Job) job.Windows {
	windows, _ := t.run.windows(other) // its own turn reports a journal's failure
	if len(windows) > 0 {
		return windows
	}
	windows = job.Windows{}
	for _, feed := range other.Mapping.Feeds() {
		if ours := t.setting.Windows[feed.Table]; ours != nil {
			windows[feed.Table] = ours
		}
	}
	return windows
}
