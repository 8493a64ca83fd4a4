package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/store"
)

const (
	// mostBackOff bounds the wait before a mapping is tried again, and mostOutageBackOff that for a lost connection.
	mostBackOff       = time.Minute
	mostOutageBackOff = 5 * time.Second
	// reportEvery is how often a mapping's progress is logged.
	reportEvery = time.Minute
)

func (s *Stream) perform(ctx context.Context, b *batch) {
	defer s.update(func() { s.finish(b) })
	if b.findsPositions {
		s.settle(ctx, b.unit, s.findPositions(ctx, b.unit))
		return
	}
	u, err := s.apply(ctx, b)
	s.settle(ctx, u, err)
}

// apply carries out a batch. It stops at the first unit that fails, since the later ones need it, and gives that unit.
func (s *Stream) apply(ctx context.Context, b *batch) (*unit, error) {
	for _, src := range s.sources {
		if err := src.requestCopies(ctx, b.claims); err != nil {
			return b.unit, err
		}
	}
	thaw, err := s.freeze(ctx, b.claims)
	if err != nil {
		return b.unit, err
	}
	defer func() { thaw() }()
	if err := s.readPositions(ctx, b); err != nil {
		return b.unit, err
	}
	for _, t := range s.turns(b) {
		released := false
		if t.unit == b.unit && len(b.claims) > 1 {
			s.update(func() { released = releaseAncestors(b, t.changes) })
		}
		if released {
			thaw()
			if thaw, err = s.freeze(ctx, b.claims); err != nil {
				return b.unit, err
			}
		}
		if err := s.take(ctx, t); err != nil {
			return t.unit, err
		}
	}
	return b.unit, nil
}

// releaseAncestors lets them go on during a batch that will take long, since they may be urgent. One that then deletes a
// row which the batch needs makes it fail, and the next try keeps them. A mapping that would reject rows instead always
// does, and so does one that reads several of them.
func releaseAncestors(b *batch, changes int64) bool {
	u := b.unit
	if u.combines || u.estimate(changes) < batchTime && !u.needsCopy() || u.refused ||
		slices.ContainsFunc(u.members, func(m *member) bool { return m.job.Tolerant() }) {
		return false
	}
	for _, ancestor := range b.claims[:len(b.claims)-1] {
		ancestor.claimed = false
	}
	b.claims = []*unit{u}
	return true
}

// turn is one unit's part in a batch.
type turn struct {
	unit *unit
	// windows has an entry for each member, and they all end at upTo.
	windows []job.Windows
	upTo    int64
	changes int64
	// partial means that it leaves changes waiting.
	partial bool
}

// turns fixes the windows of a batch. It gives none if a table has changed its shape since the batch was chosen.
func (s *Stream) turns(b *batch) []turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	var turns []turn
	for _, u := range b.claims {
		t := turn{unit: u}
		if u.source != nil {
			if !u.positioned || !u.source.offered || len(u.source.lacking(b.claims)) > 0 {
				return nil
			}
			upTo := s.reach(b, u.source)
			t.upTo, t.partial = upTo, upTo < u.source.head
			for _, m := range u.members {
				n, _ := m.waiting(upTo)
				t.changes, t.windows = t.changes+n, append(t.windows, m.windows(upTo))
			}
			if t.changes == 0 && u.staleSince.IsZero() {
				continue
			}
		}
		turns = append(turns, t)
	}
	return turns
}

func (m *member) windows(upTo int64) job.Windows {
	windows := job.Windows{}
	for _, t := range m.tables {
		window := t.window
		window.Head, window.Copy, window.Partial = upTo, m.copies[t], true
		windows[t.spec] = &window
	}
	return windows
}

// take runs one turn. A unit that reads no journal runs only if something has made it stale.
func (s *Stream) take(ctx context.Context, t turn) error {
	u, started := t.unit, time.Now()
	s.mu.Lock()
	stale, copies := u.staleSince, u.needsCopy()
	u.staleSince = time.Time{}
	s.mu.Unlock()
	if u.source == nil && stale.IsZero() {
		return nil
	}
	ctx, cancel := u.limitTime(ctx)
	defer cancel()
	outcomes := []executor.Outcome{{}}
	built := false
	if u.once {
		built, outcomes[0].Err = u.series.Built(ctx)
	}
	switch {
	case built || outcomes[0].Err != nil:
	case u.view != nil:
		outcomes[0].Err = s.Executor.Refresh(ctx, u.view)
	default:
		outcomes = u.series.Run(ctx, s.NewRun(), t.windows)
	}
	err := failure(outcomes)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	s.update(func() {
		if err != nil {
			if !stale.IsZero() {
				u.staleSince = stale
			}
			return
		}
		if built {
			u.loaded = true
			s.recover(u)
			return
		}
		u.draining = t.partial
		if !copies {
			u.learn(t.changes, started, time.Now())
		}
		s.succeed(t, outcomes, started)
	})
	return err
}

// limitTime gives a batch the sum of its mappings' timeouts, if each has one.
func (u *unit) limitTime(ctx context.Context) (context.Context, context.CancelFunc) {
	var limit time.Duration
	for _, m := range u.members {
		if m.job == nil || m.job.Mapping.Timeout == 0 {
			return ctx, func() {}
		}
		limit += m.job.Mapping.Timeout
	}
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("the batch timed out after %s", limit))
}

// failure joins the different errors of mappings that commit together.
func failure(outcomes []executor.Outcome) error {
	var errs []error
	for _, outcome := range outcomes {
		if outcome.Err != nil && !slices.ContainsFunc(errs, func(err error) bool { return err.Error() == outcome.Err.Error() }) {
			errs = append(errs, outcome.Err)
		}
	}
	return errors.Join(errs...)
}

// succeed takes in a turn that has committed.
func (s *Stream) succeed(t turn, outcomes []executor.Outcome, started time.Time) {
	u, now := t.unit, time.Now()
	wrote := !u.loaded
	u.loaded, u.recycling, u.postponed = true, false, false
	s.recover(u)
	for i, m := range u.members {
		c := outcomes[i].Counts
		wrote = wrote || c.Inserted+c.Updated+c.Deleted > 0 || c.Read == 0 && t.windows == nil && !u.periodic
		if t.windows != nil {
			m.applied, m.resumes, m.needsCopy, m.copies = max(m.applied, t.upTo), true, false, nil
			m.seen = m.applied
		}
		m.batches, m.counts, m.unreported = m.batches+1, m.counts.Plus(c), m.unreported.Plus(c)
		u.recycling = u.recycling || c.Rejected > 0 && m.job.Recycles()
		for _, note := range outcomes[i].Notes {
			s.note(m, note)
		}
		if outcomes[i].Widened {
			s.renewViews()
		}
		s.Logger.Debug("batch", "mapping", m.name, "read", c.Read, "took", now.Sub(started))
		if now.Sub(m.reportedAt) >= reportEvery {
			s.report(m, now)
		}
	}
	if wrote {
		u.wrote(now)
	}
	if u.periodic {
		u.markStale(started)
	}
}

// note logs what a mapping has to say, unless it said so last time.
func (s *Stream) note(m *member, note string) {
	if note != m.lastNote {
		s.Logger.Info(s.mask(note), "mapping", m.name)
	}
	m.lastNote = note
}

// renewViews has the real-time views made anew, since widening a column drops those that read it.
func (s *Stream) renewViews() {
	for _, u := range s.units {
		if u.source != nil && u.hasView() {
			u.positioned = false
		}
	}
}

func (s *Stream) recover(u *unit) {
	if u.failures > 0 {
		s.Logger.Info("working again", "mapping", u.name)
	}
	u.failures, u.refused, u.problem = 0, false, ""
}

// report logs what a mapping has done since it last did.
func (s *Stream) report(m *member, now time.Time) {
	if c := m.unreported; c != (store.Counts{}) {
		s.Logger.Info("applied", "mapping", m.name, "read", c.Read, "inserted", c.Inserted, "updated", c.Updated, "deleted", c.Deleted, "rejected", c.Rejected)
		m.unreported, m.reportedAt = store.Counts{}, now
	}
}

// settle takes in how a unit has failed, if it has. Its changes stay in the journal, and its positions are read before it is tried again.
func (s *Stream) settle(ctx context.Context, u *unit, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	s.update(func() {
		if errors.Is(err, errPostponed) {
			u.retryAt = time.Now().Add(postponement)
			if !u.postponed {
				s.Logger.Info("waiting", "mapping", u.name, "why", err.Error())
			}
			u.postponed = true
			return
		}
		// The cause may be that such a parent has been dropped.
		for _, ancestor := range u.ancestors {
			if ancestor.once {
				ancestor.markStale(time.Now())
			}
		}
		most := mostBackOff
		if executor.Transient(err) {
			most = mostOutageBackOff
		} else {
			u.refused = true
		}
		u.failures++
		wait := backOff(u.failures, most)
		u.positioned, u.retryAt, u.problem = false, time.Now().Add(wait), s.describe(err)
		for _, m := range u.members {
			m.failed++
		}
		s.Logger.Error("mapping failed", "mapping", u.name, "error", u.problem, "retry_in", wait)
	})
}
