package executor

import (
	"context"

	"github.com/kmrun/kmrun/engine/internal/plan"
	"github.com/kmrun/kmrun/engine/internal/record"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// publish runs what follows a commit, for a while even after an interrupt, since the data is there by then.
func (t *task) publish(ctx context.Context) (err error) {
	ctx, done := store.Ending(ctx)
	defer done()
	if t.plan != nil {
		if err = t.commit.publish(); err == nil {
			err = t.steps(ctx, t.plan.Publish)
		}
	}
	if t.resumed() != nil || t.plan != nil && t.plan.Publishes {
		if recorded := t.recordPublishing(ctx, err); err == nil {
			err = recorded
		}
	}
	return err
}

// recordPublishing completes the record that was committed with the rows.
func (t *task) recordPublishing(ctx context.Context, failure error) error {
	sql, run := t.onState(), record.Summary(t.job, t.setting, t.tally, failure)
	if failure != nil {
		run.Status = store.Unpublished
	}
	if past := t.resumed(); past != nil {
		sql = sql.ForRun(past.RunID)
	}
	return t.do(ctx, sql.FinishRun(run))
}

// resumed is the earlier run whose commit the task only has to publish, or nil.
func (t *task) resumed() *store.PastRun {
	if t.backfill != nil && t.backfill.record != nil { // an earlier task has published it
		return nil
	}
	return t.run.Unpublished[t.job.Mapping.Name]
}

// takeOver makes a plan without loading anything, since loading an appended target again would double its rows.
func (t *task) takeOver(past *store.PastRun, description *plan.Description) (err error) {
	for counter, n := range map[*step.Counter]int64{step.Read: past.Read, step.Inserted: past.Inserted, step.Updated: past.Updated, step.Deleted: past.Deleted} {
		t.tally.Counts[counter] = n
	}
	t.tally.Notes = []string{"its rows were committed by run " + past.RunID + ", so only what follows the commit was run"}
	t.plan, err = description.BuildStaged(t.tally)
	t.unit.committed = t.unit.shared == nil
	return err
}
