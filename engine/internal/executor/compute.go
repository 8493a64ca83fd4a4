package executor

import (
	"context"
	"errors"
	"time"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/plan"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// Compute is a dry run of one mapping that ends after the checks, and hands the checked rows to visit. It runs neither the
// IKM's writes nor the mapping's scripts, and leaves no rejects and no record. The run must be a new one.
func (e *Executor) Compute(ctx context.Context, run *Run, j *job.Job, visit func(driver.Session, job.Computed) error) error {
	run.MakeDry()
	run.dryRun.unrecorded = true
	run.onComputed = func(c job.Computed) error {
		return visit(run.dryRun.sessions[sessionKey{connection: c.Flow.TargetConn}], c)
	}
	work := []Work{{Job: j, Observer: silent{}}}
	defer e.OpenJournals(ctx, run, work).Close(ctx)
	return errors.Join(e.Execute(ctx, run, work)[0].Err, run.EndDryRun(ctx))
}

// Look gives a mapping's target table and its state, each of which is nil if there is none. It changes nothing.
func (e *Executor) Look(ctx context.Context, j *job.Job) (*dialect.Table, *store.State, error) {
	w, err := e.newWorkspace(j, job.Setting{Now: time.Now()})
	if err != nil {
		return nil, nil, err
	}
	defer w.close()
	err = w.look(ctx)
	return w.tables[tableKey{w.setting.TargetConn, w.setting.Target}], w.setting.State, err
}

// DescribeTarget describes a mapping whose target exists as a static run does, with no look at its sources. It changes nothing.
func (e *Executor) DescribeTarget(ctx context.Context, run *Run, job *job.Job) (*plan.Description, error) {
	w, err := e.newWorkspace(job, run.setting())
	if err != nil {
		return nil, err
	}
	defer w.close()
	if err := w.look(ctx); err != nil {
		return nil, err
	}
	w.setting.CheckOnly = true
	return w.describe(ctx, w, nil)
}
