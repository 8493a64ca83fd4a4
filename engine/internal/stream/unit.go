package stream

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// everything is a position past all changes.
const everything = math.MaxInt64

// unit is what a stream schedules: a mapping, the mappings that commit together, or a materialized view.
type unit struct {
	name    string
	members []*member
	// source is set if the members read a journal. Any other unit is run whole, when what it reads has changed.
	source    *source
	view      *mapping.Table
	series    *executor.Series
	warehouse *warehouse
	// within is how long a change may wait.
	within   time.Duration
	priority int
	// ancestors are all the units that it needs, in an order in which they can run. Dependants read its target.
	ancestors, dependants []*unit
	// periodic means that nothing tells when its sources change.
	periodic bool
	// once means that the stream does not keep it up to date, and only builds it for a dependant if no run has.
	once bool
	// combines means that it reads several targets of one journal, and feeds that it is behind one of such targets.
	combines, feeds bool

	// followsTables means that it reads a journal, and also follows the changes of the targets that it joins.
	followsTables bool

	// The stream's mutex guards the rest.

	// positioned means that the members' positions are known, and loaded that the target has had its first load.
	positioned, loaded bool
	// staleSince is when it came to need a run that no waiting change accounts for.
	staleSince time.Time
	// recycling means that rejected rows wait for an ancestor to write what they lack.
	recycling bool
	// claimed means that a batch has it, and held that it waits for the warehouse.
	claimed, held bool
	// postponed means that it waits for a run beside the stream.
	postponed bool
	pace
	failures int
	// refused means that one of those failures was not that of a connection.
	refused bool
	retryAt time.Time
	problem string
}

// member is one mapping of a unit, or stands for its view.
type member struct {
	name string
	job  *job.Job
	// tables are its journal's, of which it has applied all up to a position. The store has been told of noted.
	tables         []*table
	applied, noted int64
	// seen is the position that its dependants know of.
	seen int64
	// resumes means that its target is there and follows the journal, which does not rule out that it needs a copy.
	resumes, needsCopy bool
	// copies has one of each table, once it has those that it needs.
	copies map[*table]*store.Copy

	counts, unreported store.Counts
	lastNote           string
	reportedAt         time.Time
	batches, failed    int64
}

// table is one of a journal's.
type table struct {
	spec *mapping.Table
	key  string
	// window is what the journal last offered.
	window store.Window
	index  changeIndex
}

// waiting counts the changes up to a position that the member has yet to apply, and gives the time of the first.
func (m *member) waiting(upTo int64) (changes int64, since time.Time) {
	for _, t := range m.tables {
		n, oldest := t.index.between(m.applied, upTo)
		changes += n
		if n > 0 && (since.IsZero() || oldest.Before(since)) {
			since = oldest
		}
	}
	return changes, since
}

// backlog counts the unit's waiting changes, and says since when it has had work. That is zero if it has none.
func (u *unit) backlog() (changes int64, since time.Time) {
	since = u.staleSince
	for _, m := range u.members {
		n, oldest := m.waiting(everything)
		changes += n
		if n > 0 && (since.IsZero() || oldest.Before(since)) {
			since = oldest
		}
	}
	return changes, since
}

// takesAncestors reports whether its batches bring its ancestors to one commit first.
func (u *unit) takesAncestors() bool { return u.source != nil || u.combines }

// independent reports whether it keeps its own time, so that no dependant takes it along.
func (u *unit) independent() bool { return u.periodic || u.once }

func (u *unit) needsCopy() bool {
	return slices.ContainsFunc(u.members, func(m *member) bool { return m.needsCopy })
}

func (u *unit) hasView() bool {
	return slices.ContainsFunc(u.members, func(m *member) bool { return m.job.Mapping.Streaming.View != nil })
}

// cannotWait reports whether holding the unit back would leave its target missing, its dependants blocked, its view
// wrong or its capture paused.
func (u *unit) cannotWait() bool {
	if u.source == nil {
		return !u.loaded && len(u.dependants) > 0
	}
	return !u.loaded || u.needsCopy() && u.hasView() || u.source.crowded()
}

// wrote tells the dependants that have to run again when the unit's target has changed.
func (u *unit) wrote(now time.Time) {
	for _, dependant := range u.dependants {
		if dependant.source == nil && !dependant.once || dependant.recycling || dependant.followsTables {
			dependant.markStale(now)
		}
	}
}

// markStale notes that the unit has to run, unless it has had to for longer.
func (u *unit) markStale(now time.Time) {
	if u.staleSince.IsZero() {
		u.staleSince = now
	}
}

const (
	// A batch has between these many changes at most, so that it takes about batchTime.
	smallBatch = 20_000
	largeBatch = 2_000_000
	batchTime  = 500 * time.Millisecond
	// usualPerChange is what a change is taken to cost until a large batch has shown that.
	usualPerChange = 20 * time.Microsecond
	// While there is no backlog, urgent batches start at least leastSpacing apart, and up to urgentSpacing if they are
	// slow. Work that can wait is spaced by a quarter of its freshness, up to mostSpacing.
	leastSpacing  = 50 * time.Millisecond
	urgentSpacing = 150 * time.Millisecond
	mostSpacing   = 5 * time.Second
	// dutyShare is the part of the time that a trickle of changes should take, as its inverse.
	dutyShare = 8
)

// pace is what a unit's batches have shown of its speed.
type pace struct {
	limit int64
	// fixed is the least that a batch has taken beyond what its changes explain.
	fixed, last, perChange time.Duration
	startedAt, finishedAt  time.Time
	// draining means that the last batch left changes that were waiting when it began.
	draining bool
}

// learn takes in a batch that has succeeded.
func (p *pace) learn(changes int64, started, finished time.Time) {
	took := finished.Sub(started)
	if fixed := max(took-time.Duration(changes)*usualPerChange, 0); p.last == 0 || fixed < p.fixed {
		p.fixed = fixed
	}
	p.startedAt, p.finishedAt, p.last = started, finished, took
	if changes < smallBatch/2 {
		return
	}
	p.perChange = took / time.Duration(changes)
	// Where any batch is slow, smaller ones would only never catch up.
	if aim := max(batchTime, 4*p.fixed); took > 2*aim {
		p.limit = max(p.limit/2, smallBatch)
	} else if took < aim && changes >= p.limit/2 {
		p.limit = min(p.limit*2, largeBatch)
	}
}

// estimate is how long some changes will take.
func (p *pace) estimate(changes int64) time.Duration {
	return p.last + time.Duration(changes)*cmp.Or(p.perChange, usualPerChange)
}

// restsUntil spaces the batches out, so that a trickle of changes does not keep a processor busy.
func (u *unit) restsUntil(due bool) time.Time {
	switch {
	case u.draining:
		return time.Time{}
	case u.periodic:
		return u.startedAt.Add(max(u.within/2, leastSpacing, 2*u.last))
	case due && u.source != nil:
		return u.startedAt.Add(min(max(leastSpacing, dutyShare*u.last), urgentSpacing))
	case due: // it is run whole, so it may take half of the time
		return u.startedAt.Add(max(leastSpacing, 2*u.last))
	}
	return u.startedAt.Add(max(leastSpacing, min(u.within/4, mostSpacing), 4*u.last))
}

// backOff is the wait after some failures in a row.
func backOff(failures int, most time.Duration) time.Duration {
	return min(250*time.Millisecond<<min(failures-1, 16), most)
}
