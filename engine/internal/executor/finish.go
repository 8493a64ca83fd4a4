package executor

import (
	"context"
	"errors"
	"fmt"

	"github.com/kmrun/kmrun/engine/internal/record"
	"github.com/kmrun/kmrun/engine/internal/step"
)

// cleanUp runs the KMs' last steps, and removes the work of this run and of any that died.
func (t *task) cleanUp(ctx context.Context) error {
	var first error
	if t.plan != nil {
		for _, node := range t.plan.Cleanup {
			if err := t.steps(ctx, step.List{node}); first == nil {
				first = err
			}
		}
	}
	if err := errors.Join(t.dropWork(ctx), t.commit.discard(t)); err != nil {
		t.tally.Notes = append(t.tally.Notes, fmt.Sprintf("some work tables or files are left for the next run to remove: %v", cause(err)))
	}
	return first
}

// record keeps a record of a run that failed or was dry, if the database will take one.
func (t *task) record(ctx context.Context, failure error) {
	_ = t.do(ctx, t.onState().RecordRun(record.Summary(t.job, t.setting, t.tally, failure))...) // the user has to hear of the failure itself
}
