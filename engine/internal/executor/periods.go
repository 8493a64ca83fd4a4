package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
)

// backfill is how far one run has got with a mapping that has a period. Each batch of periods is a task of its own, which
// takes the target's lock, reads the state and commits.
type backfill struct {
	// last is the batch that has committed last, and record sums up the commits so far.
	last   *job.PeriodBatch
	record *store.Run
	// first is where the first of them started, and count how many periods they had.
	first time.Time
	count int
}

// counts are those of the commits so far.
func (b *backfill) counts() store.Counts {
	if b == nil || b.record == nil {
		return store.Counts{}
	}
	return b.record.Counts
}

// executePeriods loads the periods of a mapping that are due, until one fails.
func (e *Executor) executePeriods(ctx context.Context, run *Run, work Work) Outcome {
	done := &backfill{}
	var sum Outcome
	for {
		u := newUnit(e, run, []Work{work})
		t := u.tasks[0]
		t.backfill = done
		outcome := u.execute(ctx)[0]
		batch := t.periods
		loads := batch != nil && !batch.IsIdle() && !run.CheckOnly && t.resumed() == nil
		if loads && u.committed {
			if done.last == nil {
				done.first = batch.From
			}
			done.last, done.count = batch, done.count+batch.Count
		} else if loads && outcome.Err != nil {
			outcome.Err = inPeriods(outcome.Err, batch.Span)
		}
		done.record, sum = &outcome.Run, outcome.after(sum)
		if outcome.Err != nil || !batch.More {
			sum.Notes = append(done.summary(), sum.Notes...)
			return sum
		}
	}
}

// after adds what an earlier commit of the same run has to say. The counts and the rules are summed up already.
func (o Outcome) after(earlier Outcome) Outcome {
	o.Notes = slices.Concat(earlier.Notes, slices.DeleteFunc(o.Notes, func(note string) bool { return slices.Contains(earlier.Notes, note) }))
	o.Widened = o.Widened || earlier.Widened
	if earlier.RestatedFrom != "" && (o.RestatedFrom == "" || earlier.RestatedFrom < o.RestatedFrom) {
		o.RestatedFrom = earlier.RestatedFrom
	}
	return o
}

func (b *backfill) summary() []string {
	if b.count == 0 {
		return nil
	}
	periods := fmt.Sprint(b.count, " periods")
	if b.count == 1 {
		periods = "1 period"
	}
	return []string{fmt.Sprintf("loaded %s from %s to %s", periods, job.Moment(b.first), job.Moment(b.last.To))}
}

// inPeriods says which periods a failure is about.
func inPeriods(err error, span store.Span) error {
	where := fmt.Sprintf("loading %s to %s", job.Moment(span.From), job.Moment(span.To))
	if placed, ok := errors.AsType[*diag.Error](err); ok {
		placed.Err = fmt.Errorf("%s: %w", where, placed.Err)
		return err
	}
	return fmt.Errorf("%s: %w", where, err)
}

// choosePeriods finds the batch that the attempt loads. That comes first, since even `prepare` may read the period.
func (t *task) choosePeriods(ctx context.Context) (err error) {
	if t.backfill == nil {
		return nil
	}
	if err := t.resolveTarget(ctx); err != nil {
		return err
	}
	if err := t.readState(ctx); err != nil {
		return err
	}
	if t.unit.inDoubt && t.periods.Landed(t.setting.State, t.run.ID) { // this attempt only finishes the last one's batch
		return nil
	}
	batch, err := t.job.NextPeriods(ctx, t.workspace, t.setting, t.run.Periods, t.backfill.last)
	if err != nil {
		return err
	}
	if t.run.CheckOnly || t.resumed() != nil {
		batch.Sample()
	}
	t.setting.Rebuild = t.setting.Rebuild && !batch.IsIdle()
	batch.More = batch.More || t.resumed() != nil
	t.setting.Periods, t.periods = batch, batch
	return nil
}
