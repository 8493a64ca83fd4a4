package executor

import (
	"context"

	"github.com/kmrun/kmrun/engine/internal/plan"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/diag"
)

// prepare plans the quickest way to write the target, and makes the tables that it needs.
func (t *task) prepare(ctx context.Context, description *plan.Description) (err error) {
	if t.plan, err = description.Build(t.tally); err != nil {
		return err
	}
	return t.steps(ctx, t.plan.Prepare)
}

// load runs the body of the prepared plan, and of each plan that takes over from it.
func (t *task) load(ctx context.Context, description *plan.Description) error {
	for {
		if err := t.watchNow(ctx); err != nil {
			return t.withWayPast(description, err)
		}
		left, err := t.interpreter().Run(ctx, t.plan.Body)
		if left == step.BadRow {
			err = t.abandonQuickPlan(ctx)
		}
		if err != nil || left == step.Finished {
			return t.withWayPast(description, err)
		}
		next, err := description.Replan(t.plan, left, t.tally)
		if err != nil {
			return err
		}
		t.plan = next
	}
}

// abandonQuickPlan forgets what a quick plan has counted. The sources that it has loaded into work tables are kept.
func (t *task) abandonQuickPlan(ctx context.Context) error {
	clear(t.tally.Counts)
	t.tally.Notes = nil
	if t.plan.Mode != step.Streamed {
		return nil
	}
	if t.enclosed() { // the bad row has ended the enclosing transaction
		t.setting.NoStreaming, t.unit.startsOver = true, true
		return diag.Errorf(diag.Refused, t.job.Mapping.Pos, "the target refused a row")
	}
	return t.dropWork(ctx)
}
