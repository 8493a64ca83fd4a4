package stream

import (
	"context"
	"time"

	"github.com/kmrun/kmrun/engine/internal/job"
)

// findPositions finds out where a unit's mappings take up their journal, and whether they need a copy.
func (s *Stream) findPositions(ctx context.Context, u *unit) error {
	windows := make([]job.Windows, len(u.members))
	s.update(func() {
		u.positioned = true // a change of shape from here on has them read again
		for i, m := range u.members {
			windows[i] = m.windows(u.source.head)
		}
	})
	resumptions, err := u.series.Resume(ctx, s.NewRun(), windows)
	if err != nil {
		return err
	}
	var needsCopy bool
	s.update(func() {
		u.loaded = true
		for i, m := range u.members {
			r := resumptions[i]
			m.resumes, m.needsCopy = r.Continues, r.Copy
			if r.Continues {
				m.applied = r.After
			}
			// Another process has applied it, or a batch that failed had committed.
			if r.Continues && m.seen != r.After {
				m.seen = r.After
				u.wrote(time.Now())
			}
			if !r.Copy {
				m.copies = nil
			}
			u.loaded, windows[i] = u.loaded && r.Continues, m.windows(m.applied)
		}
		needsCopy = u.needsCopy()
		switch {
		case needsCopy:
			u.markStale(time.Now())
		case u.followsTables:
			u.markStale(time.Now()) // they may have changed while no stream ran
		case !u.recycling:
			u.staleSince = time.Time{}
		}
	})
	// A batch with no changes makes the real-time view, which matters most while the others are held back.
	if u.hasView() && !needsCopy {
		err = failure(u.series.Run(ctx, s.NewRun(), windows))
	}
	s.update(func() {
		// Work that is held back may be long in showing that a connection is back.
		if _, since := u.backlog(); err == nil && (since.IsZero() || !u.refused) {
			s.recover(u)
		}
	})
	return err
}
