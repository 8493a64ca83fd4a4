package stream

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/job"
)

// postponement is how long a batch waits before it looks again whether a run still has its targets.
const postponement = 250 * time.Millisecond

// errPostponed ends a batch that has to wait for a run beside the stream. It is no failure.
var errPostponed = errors.New("a run is loading or reading its streamed tables")

// freeze keeps runs from moving those of some units that a mapping reads together. It does not wait for a run that has
// them, since the batch would keep other mappings from its slot.
func (s *Stream) freeze(ctx context.Context, units []*unit) (thaw func(), err error) {
	var jobs []*job.Job
	for _, u := range units {
		for _, m := range u.members {
			if u.feeds {
				jobs = append(jobs, m.job)
			}
		}
	}
	try, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	if thaw, err = s.Executor.Freeze(try, jobs, func() { giveUp(errPostponed) }); err != nil && try.Err() != nil {
		err = context.Cause(try)
	}
	if err != nil {
		return func() {}, err
	}
	return thaw, nil
}

// readPositions finds out whether a run has moved the targets that a batch has to bring to one commit.
func (s *Stream) readPositions(ctx context.Context, b *batch) error {
	if !slices.ContainsFunc(b.claims, func(u *unit) bool { return u.combines }) {
		return nil
	}
	for _, u := range b.claims {
		if u.source == nil || !u.feeds {
			continue
		}
		positions, err := u.series.Positions(ctx)
		if err != nil {
			return err
		}
		s.update(func() {
			for i, m := range u.members {
				if m.resumes && !m.needsCopy && positions[i] > m.applied {
					m.applied, m.seen = positions[i], positions[i]
					u.wrote(time.Now())
				}
				// The run has applied a round of the capture that is committed, and is about to be offered.
				if m.applied > u.source.head && !m.needsCopy {
					err = errPostponed
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
