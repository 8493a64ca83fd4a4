package stream

import (
	"slices"
	"time"
)

const (
	// headStart is how much earlier a deadline counts for each point of priority. It is finite, so nothing starves.
	headStart = time.Second
	// slack is what a batch is started ahead of its deadline, besides twice the time that it is expected to take.
	slack = 250 * time.Millisecond
)

// scheduler is the processing regulator. It does no I/O and reads no clock.
type scheduler struct {
	units   []*unit
	sources []*source
	// slots is how many batches run at once. Of those that are running, bulky counts the ones that may take long.
	slots, running, bulky int
	unregulated           bool
	// claiming is Starting or Standby while a stream with no journal does not have its mappings.
	claiming State
}

// batch is a unit's turn.
type batch struct {
	unit *unit
	// claims are the units that nothing else may run meanwhile: the ancestors that it brings up to date, and then its own.
	claims []*unit
	// findsPositions means that it only finds out where the unit stands. Early means that it could have waited.
	findsPositions, early, bulky bool
	// turn orders the batches that could start.
	turn time.Time
}

// agenda is what to do now.
type agenda struct {
	batches []*batch
	probes  []*warehouse
	// wake is when to look again if nothing happens first, or zero for never.
	wake time.Time
}

func (a *agenda) wakeAt(t time.Time) {
	if a.wake.IsZero() || t.Before(a.wake) {
		a.wake = t
	}
}

// next chooses the batches to start, and claims their units.
func (s *scheduler) next(now time.Time) agenda {
	var a agenda
	var candidates []*batch
	for _, u := range s.units {
		if b := s.consider(u, now, &a); b != nil {
			candidates = append(candidates, b)
		}
	}
	slices.SortStableFunc(candidates, func(x, y *batch) int { return x.turn.Compare(y.turn) })
	reserved := map[*unit]bool{}
	for _, b := range candidates {
		// One slot is kept for what is both urgent and quick.
		if s.running >= s.slots || b.bulky && s.bulky >= max(s.slots-1, 1) || b.early && b.unit.warehouse.early > 0 {
			continue
		}
		free := !slices.ContainsFunc(b.claims, func(u *unit) bool { return u.claimed || reserved[u] })
		// Without that, ancestors that take turns at being busy would never all be free.
		for _, u := range b.claims {
			reserved[u], u.claimed = true, u.claimed || free
		}
		if free {
			s.count(b, 1)
			a.batches = append(a.batches, b)
		}
	}
	return a
}

func (s *scheduler) count(b *batch, n int) {
	s.running += n
	if b.bulky {
		s.bulky += n
	}
	if b.early {
		b.unit.warehouse.early += n
	}
}

// finish frees what a batch has.
func (s *scheduler) finish(b *batch) {
	s.count(b, -1)
	for _, u := range b.claims {
		u.claimed = false
	}
}

// consider gives the batch that a unit could start now, if any.
func (s *scheduler) consider(u *unit, now time.Time, a *agenda) *batch {
	if u.claimed || !s.offers(u) {
		return nil
	}
	if now.Before(u.retryAt) {
		a.wakeAt(u.retryAt)
		return nil
	}
	if u.source != nil && !u.positioned {
		return &batch{unit: u, claims: []*unit{u}, findsPositions: true}
	}
	changes, since := u.backlog()
	u.held = u.held && !since.IsZero()
	if since.IsZero() || slices.ContainsFunc(u.ancestors, func(p *unit) bool { return s.blocks(p, u, now) }) {
		return nil
	}
	startBy := since.Add(u.within - u.within/10 - 2*u.estimate(changes) - slack)
	due := s.unregulated || !now.Before(startBy) || u.cannotWait()
	if !due {
		a.wakeAt(startBy)
	}
	if rest := u.restsUntil(due); now.Before(rest) {
		a.wakeAt(rest)
		return nil
	}
	if !due && !s.admits(u, now, a) {
		return nil
	}
	u.held = false
	b := &batch{unit: u, claims: []*unit{u}, early: !due, turn: since}
	if u.takesAncestors() {
		b.claims = append(slices.DeleteFunc(slices.Clone(u.ancestors), (*unit).independent), u)
	}
	if !s.unregulated {
		b.bulky = !due || u.source == nil || changes > smallBatch || u.needsCopy()
		// A unit that has just had a turn goes behind the others, however late it is.
		b.turn = latest(since.Add(u.within), u.finishedAt).Add(-time.Duration(u.priority) * headStart)
	}
	return b
}

// admits asks the warehouse regulator about work that could wait.
func (s *scheduler) admits(u *unit, now time.Time, a *agenda) bool {
	w := u.warehouse
	open, probe := w.open(now)
	if probe {
		w.probing, a.probes = true, append(a.probes, w)
	}
	if !open {
		u.held = w.busy || w.BusyAt == 0
		a.wakeAt(now.Add(probeEvery))
	}
	return open
}

// offers reports whether this process has what a unit reads. A standby has nothing.
func (s *scheduler) offers(u *unit) bool {
	if u.source != nil {
		return u.source.offered && (u.source.state != Failing || !u.needsCopy())
	}
	return len(s.sources) == 0 && s.claiming == "" || slices.ContainsFunc(s.sources, func(src *source) bool { return src.offered })
}

// blocks reports whether an ancestor keeps a unit from running. One that takes its ancestors along must not get ahead of any.
func (s *scheduler) blocks(ancestor, u *unit, now time.Time) bool {
	if !u.takesAncestors() || ancestor.independent() {
		return !ancestor.loaded
	}
	return now.Before(ancestor.retryAt) || ancestor.source != nil && (!ancestor.positioned || !s.offers(ancestor))
}

// reach gives the position up to which a batch applies a journal. Its units all stop there, and none that it
// needs is further, so each finds the others' targets as the source had them at that commit.
func (s *scheduler) reach(b *batch, src *source) int64 {
	// Positions in two journals cannot be compared, so the parents that follow another one go as far as they can.
	if b.unit.source != nil && b.unit.source != src {
		return src.head
	}
	upTo, least := src.head, int64(0)
	for _, u := range b.claims {
		if u.source != src {
			continue
		}
		// After a failure, a later change may be what fixes the row at fault.
		if s.unregulated || u.needsCopy() || u.refused {
			least = everything
		}
		for _, m := range u.members {
			for _, t := range m.tables {
				if end, all := t.index.reach(m.applied, u.limit); !all {
					upTo = min(upTo, end)
				}
			}
			if u != b.unit || len(u.members) > 1 {
				least = max(least, m.applied)
			}
		}
	}
	return min(max(upTo, least), src.head)
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
