package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver"
)

// Capture stores all that the source had committed when it was called. With restart set, a journal that has lost
// changes starts again rather than fail, and so does each stopped table that can.
func (j *Journal) Capture(ctx context.Context, restart bool) error {
	err := j.ready()
	if !j.held { // the stream that holds it has captured
		return j.explain(err)
	}
	if err == nil {
		err = j.indexServed(ctx)
	}
	if err == nil {
		err = j.capture(ctx)
	}
	if refusal := unreadable(err); restart && refusal != nil {
		if err = j.markBroken(ctx, refusal.Error()); err == nil {
			err = j.ready()
		}
	}
	if restart && (isGap(err) || err == nil && len(j.Stopped()) > 0) {
		if err = j.restart(ctx); err == nil {
			err = j.capture(ctx)
		}
	}
	return j.explain(err)
}

// unreadable gives the cause of a failure on a change that does not fit its table. It is no gap, since it may be fixed
// at the source, but a reload has to be able to get past it.
func unreadable(err error) error {
	if refusal, ok := errors.AsType[*driver.Error](err); ok && (refusal.Cause == driver.BadValue || refusal.Cause == driver.Violation) {
		return fmt.Errorf("a change cannot be read: %w", refusal)
	}
	return nil
}

func (j *Journal) ready() error {
	start := func(format string, args ...any) error {
		return diag.Invalidf(j.spec.Pos, format, args...).WithHint("run `kmrun journal start %s`", j.spec.Name)
	}
	switch j.state.Status {
	case store.Running:
	case store.Broken:
		return &cdc.Gap{Reason: j.state.Problem}
	default:
		return start("it is not running")
	}
	if name := j.spec.JKM.Name.Text; name != "" && name != j.state.JKM {
		return start("it was started with JKM %s, and the project now names %s", j.state.JKM, name)
	}
	for i := range j.spec.Tables {
		if table := &j.spec.Tables[i]; j.state.Tables[Key(table)] == nil {
			return start("it does not capture %s yet", table.Name)
		}
	}
	return nil
}

// capture reads rounds until the journal has caught up.
func (j *Journal) capture(ctx context.Context) error {
	k, err := j.installed()
	if err != nil {
		return err
	}
	if err := j.connect(ctx); err != nil {
		return err
	}
	err = j.verify(ctx, k)
	got := captured{Progress: cdc.Progress{More: true}}
	for got.More && err == nil {
		if got, err = j.round(ctx, k, 0); err == nil {
			j.acknowledge(ctx, k)
		}
		if got.More && err == nil {
			err = j.acknowledgement()
		}
	}
	return j.noteGap(ctx, err)
}

// noteGap remembers a gap, since its sign may not last.
func (j *Journal) noteGap(ctx context.Context, err error) error {
	if gap, ok := errors.AsType[*cdc.Gap](err); ok {
		return errors.Join(gap, j.markBroken(ctx, gap.Reason))
	}
	return err
}

// acknowledge tells the source what is durable. That can take as long as reading it did, so it goes on in the background.
func (j *Journal) acknowledge(ctx context.Context, k *jkm) {
	// The copy keeps the position as it is now, and notes of its own.
	background := *j
	background.Notes, k.j = nil, &background
	k.choose(isInstalled)
	j.acknowledged = make(chan error, 1)
	go func(done chan<- error) {
		err := k.run(ctx, "acknowledge", handler{})
		k.j = j
		done <- err
	}(j.acknowledged)
}

// acknowledgement waits for the one that is on its way, if any.
func (j *Journal) acknowledgement() (err error) {
	if j.acknowledged != nil {
		err, j.acknowledged = <-j.acknowledged, nil
	}
	return err
}

func (j *Journal) awaitAcknowledgement() {
	if err := j.acknowledgement(); err != nil {
		j.Notes = append(j.Notes, fmt.Sprintf("the source keeps its log until the next capture, since kmrun could not acknowledge the captured changes: %v", err))
	}
}

// inSnapshot runs do in a transaction of the source.
func (j *Journal) inSnapshot(ctx context.Context, do func() error) error {
	if err := j.source.Begin(ctx); err != nil {
		return err
	}
	err := do()
	// Rolling back undoes any write of the JKM's, which would not be atomic with the store's commit.
	ending, cancel := store.Ending(ctx)
	defer cancel()
	if ended := j.source.Rollback(ending); err == nil {
		err = ended
	}
	return err
}

// round moves one batch of whole transactions into the store, of about limit changes if that is set. The read steps with
// phase=prepare come before the snapshot, and those with phase=publish between its end and the store's commit.
func (j *Journal) round(ctx context.Context, k *jkm, limit int64) (got captured, err error) {
	unsettled, before := j.unsettled(), j.state.Tables
	k.choose(k.isVerified)
	if err := k.run(ctx, "read", handler{prepare: true}); err != nil {
		return got, err
	}
	k.lowerLimit(limit)
	k.context.LastPosition = j.state.Position
	fill := func() error {
		got = captured{Progress: cdc.Progress{Position: j.state.Position, LastCommit: j.state.LastCommit, Head: j.state.Head}}
		err := j.inSnapshot(ctx, func() (err error) {
			k.choose(k.isVerified)
			if err = j.reshape(ctx, k); err == nil && k.choose(isRunning) {
				got, err = j.read(ctx, k)
			}
			return err
		})
		if err != nil {
			return err
		}
		j.advance(got)
		if !got.More {
			j.settle(unsettled, before)
			j.state.CapturedAt = time.Now().UTC()
		}
		got.More = got.More || len(j.unsettled()) > 0
		return k.run(ctx, "read", handler{publish: true})
	}
	if err = j.sparingOthers(ctx, func() error { return j.commit(ctx, fill) }); err == nil {
		j.Captured += got.total()
	}
	return got, err
}

// captured is what one round has read: how far, and how many changes of each table.
type captured struct {
	cdc.Progress
	rows map[string]int64
}

func (h captured) total() (sum int64) {
	for _, n := range h.rows {
		sum += n
	}
	return sum
}

// advance moves the state past a round.
func (j *Journal) advance(got captured) {
	j.state.Position, j.state.LastCommit, j.state.Head, j.state.Unplaced = got.Position, got.LastCommit, got.Head, j.unplaced
	for key, n := range got.rows {
		if n > 0 {
			table := j.state.Tables[key]
			table.Last, table.ChangedAt = got.Head, time.Now().UTC()
		}
	}
}
