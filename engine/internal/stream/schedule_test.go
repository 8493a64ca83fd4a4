package stream

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/mapping"
)

// world drives a scheduler by a clock of its own. A batch takes 10 ms, and 10 µs more for each change.
type world struct {
	scheduler
	now       time.Time
	source    *source
	warehouse *warehouse
	load      float64
	ends      map[*batch]func()
	endsAt    map[*batch]time.Time
	// worst holds the longest that any change has waited, and sizes the changes in each batch.
	worst map[*unit]time.Duration
	sizes map[*unit][]int64
}

func newWorld(slots int) *world {
	w := &world{now: time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC), ends: map[*batch]func(){}, endsAt: map[*batch]time.Time{},
		worst: map[*unit]time.Duration{}, sizes: map[*unit][]int64{},
		warehouse: &warehouse{Regulation: mapping.Regulation{BusyAt: 1, MaxWait: 24 * time.Hour}},
		source:    &source{spec: &mapping.Journal{Intake: mapping.Intake{MaxBuffer: 1 << 40}}, tables: map[string]*table{}, offered: true}}
	w.slots, w.sources = slots, []*source{w.source}
	return w
}

func (w *world) add(name string, within time.Duration, priority int, ancestors ...*unit) *unit {
	w.source.tables[name] = &table{}
	u := &unit{name: name, source: w.source, warehouse: w.warehouse, within: within, priority: priority, ancestors: ancestors,
		positioned: true, loaded: true, pace: pace{limit: smallBatch}, members: []*member{{tables: []*table{w.source.tables[name]}}}}
	w.units = append(w.units, u)
	return u
}

// commit captures transactions of some changes each.
func (w *world) commit(u *unit, transactions int, changes int64) {
	for range transactions {
		w.source.head++
		u.members[0].tables[0].index.add([]journal.Slice{{UpTo: w.source.head, Changes: changes, Oldest: w.now}})
	}
}

// pass lets time go by in ticks of 10 ms, and calls each, if it is set, at every tick.
func (w *world) pass(d time.Duration, each func()) {
	for end := w.now.Add(d); w.now.Before(end); w.now = w.now.Add(10 * time.Millisecond) {
		if each != nil {
			each()
		}
		for b, at := range w.endsAt {
			if !at.After(w.now) {
				w.ends[b]()
				w.finish(b)
				delete(w.endsAt, b)
			}
		}
		a := w.next(w.now)
		for _, probed := range a.probes {
			probed.observe(w.now, w.load, nil)
		}
		for _, b := range a.batches {
			w.begin(b)
		}
	}
}

func (w *world) begin(b *batch) {
	upTo, began, took := w.reach(b, w.source), w.now, 10*time.Millisecond
	partial := upTo < w.source.head
	for _, u := range b.claims {
		changes, _ := u.members[0].waiting(upTo)
		took += time.Duration(changes) * 10 * time.Microsecond
	}
	w.endsAt[b], w.ends[b] = began.Add(took), func() {
		for _, u := range b.claims {
			m := u.members[0]
			if changes, oldest := m.waiting(upTo); changes > 0 {
				w.worst[u], w.sizes[u] = max(w.worst[u], w.now.Sub(oldest)), append(w.sizes[u], changes)
				m.applied, u.draining = upTo, partial
				m.tables[0].index.trim(upTo)
				u.learn(changes, began, w.now)
			}
		}
	}
}

func waiting(u *unit) int64 {
	changes, _ := u.backlog()
	return changes
}

func TestABurstDelaysNoUrgentMapping(t *testing.T) {
	w := newWorld(2)
	bulk, other, urgent := w.add("bulk", 0, 0), w.add("other", 0, 0), w.add("urgent", 0, 0)
	w.commit(bulk, 1000, 1000)
	w.commit(other, 1000, 1000)
	w.pass(25*time.Second, func() { w.commit(urgent, 1, 1) })
	if waiting(bulk)+waiting(other) > 0 || w.worst[urgent] > 500*time.Millisecond {
		t.Errorf("%d and %d changes are left, and the urgent mapping waited %v", waiting(bulk), waiting(other), w.worst[urgent])
	}
	if sizes := w.sizes[bulk]; sizes[0] != smallBatch || slices.Max(sizes) <= smallBatch || slices.Max(sizes) > 100_000 || slices.Max(w.sizes[urgent]) > 50 {
		t.Errorf("the batches had %v changes, and the urgent ones up to %d", sizes, slices.Max(w.sizes[urgent]))
	}
}

func TestPriorityGoesFirstAndStarvesNobody(t *testing.T) {
	w := newWorld(1)
	low, high := w.add("low", 0, 0), w.add("high", 0, 3)
	w.commit(low, 1, 1)
	w.commit(high, 1000, 2000)
	w.pass(2*time.Second, nil)
	if waiting(low) == 0 {
		t.Error("the low priority went first")
	}
	if w.pass(3*time.Second, nil); waiting(low) > 0 || waiting(high) == 0 {
		t.Error("the low priority starves")
	}
}

func TestABusyWarehouseGetsOnlyWhatIsDue(t *testing.T) {
	w := newWorld(2)
	soon, minute, idle := w.add("soon", 0, 0), w.add("minute", time.Minute, 0), w.add("idle", w.warehouse.MaxWait, 0)
	w.load = 1
	w.pass(3*time.Minute, func() {
		for _, u := range w.units {
			w.commit(u, 1, 10)
		}
	})
	if w.worst[soon] > 200*time.Millisecond || w.worst[minute] > time.Minute || len(w.sizes[minute]) > 15 || len(w.sizes[idle]) > 0 || !idle.held {
		t.Errorf("waited %v and %v, with %d batches by the minute and %d idle ones", w.worst[soon], w.worst[minute], len(w.sizes[minute]), len(w.sizes[idle]))
	}
	w.load = 0
	if w.pass(settleTime-probeEvery, nil); len(w.sizes[idle]) > 0 {
		t.Error("a short lull was taken for quiet")
	}
	if w.pass(10*time.Second, nil); waiting(minute)+waiting(idle) > 0 {
		t.Errorf("a quiet warehouse still lacks %d and %d changes", waiting(minute), waiting(idle))
	}
	if a := w.next(w.now); !a.wake.IsZero() || len(a.probes) > 0 {
		t.Errorf("with nothing to do, the agenda is %+v", a)
	}
}

func TestWhatEndsAWaitOnABusyWarehouse(t *testing.T) {
	for name, end := range map[string]func(*world){
		"the window":       func(w *world) { w.now = w.now.Add(10 * time.Hour) },
		"the longest wait": func(w *world) { w.now = w.now.Add(24 * time.Hour) },
		"a filling buffer": func(w *world) { w.source.spec.Intake.MaxBuffer = 120 },
	} {
		w := newWorld(2)
		w.warehouse.BusyAt, w.warehouse.Window = 0, &mapping.DailyWindow{From: 22 * time.Hour, To: 6 * time.Hour, Zone: time.UTC}
		idle := w.add("idle", w.warehouse.MaxWait, 0)
		w.commit(idle, 1, 100)
		w.pass(time.Minute, nil)
		before := waiting(idle)
		end(w)
		if w.pass(time.Second, nil); before != 100 || waiting(idle) > 0 {
			t.Errorf("%s: %d changes waited before it, and %d after", name, before, waiting(idle))
		}
	}
}

func TestAProbeThatFailsCountsAsBusy(t *testing.T) {
	w := newWorld(1)
	w.warehouse.observe(w.now, 0, errors.New("refused"))
	if open, _ := w.warehouse.open(w.now); open {
		t.Error("the warehouse takes work")
	}
}

func TestAChildStopsAtTheSameCommitAsItsParents(t *testing.T) {
	w := newWorld(3)
	w.load = 1
	idle, eager := w.add("idle", time.Hour, 0), w.add("eager", 0, 5)
	child := w.add("child", 2*time.Second, 0, idle, eager)
	applied := func(u *unit) int64 { return u.members[0].applied }
	last := applied(child)
	w.pass(10*time.Second, func() {
		if applied(child) != last && (applied(idle) != applied(child) || applied(eager) > applied(child)) {
			t.Fatalf("the child went to %d, and its parents to %d and %d", applied(child), applied(idle), applied(eager))
		}
		last = applied(child)
		for _, u := range w.units {
			w.commit(u, 1, 1)
		}
	})
	if w.worst[child] == 0 || w.worst[child] > 2*time.Second {
		t.Errorf("the child waited %v", w.worst[child])
	}
	idle.failures, idle.retryAt = 1, w.now.Add(time.Hour)
	w.pass(time.Second, nil)
	w.commit(child, 1, 1)
	if w.pass(time.Minute, nil); waiting(child) == 0 {
		t.Error("the child got ahead of a parent that fails")
	}
}

func TestASlowParentDoesNotBlockItsChildAtTheStart(t *testing.T) {
	w := newWorld(2)
	w.warehouse.BusyAt = 0
	parent := &unit{warehouse: w.warehouse, within: 24 * time.Hour, periodic: true, staleSince: w.now}
	w.units = append(w.units, parent)
	parent.dependants = []*unit{w.add("child", 0, 0, parent)}
	if a := w.next(w.now); len(a.batches) != 1 || a.batches[0].unit != parent {
		t.Errorf("the agenda is %+v", a)
	}
}

func TestAReaderOfSeveralTargetsFindsThemAtOneCommit(t *testing.T) {
	w := newWorld(3)
	w.load = 1
	idle, eager := w.add("idle", time.Hour, 0), w.add("eager", 0, 5)
	reader := &unit{name: "reader", warehouse: w.warehouse, combines: true, loaded: true, ancestors: []*unit{idle, eager}, staleSince: w.now}
	w.units = append(w.units, reader)
	w.commit(idle, 3, 1)
	w.commit(eager, 3, 1)
	eager.members[0].applied = w.source.head
	a := w.next(w.now)
	if len(a.batches) != 1 || !slices.Equal(a.batches[0].claims, []*unit{idle, eager, reader}) || w.reach(a.batches[0], w.source) != w.source.head {
		t.Fatalf("the agenda is %+v", a)
	}
	w.finish(a.batches[0])
	idle.retryAt = w.now.Add(time.Minute)
	if a := w.next(w.now); len(a.batches) > 0 {
		t.Error("the reader runs while one of its parents cannot")
	}
}
