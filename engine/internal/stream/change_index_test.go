package stream

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/kmrun/kmrun/engine/internal/journal"
)

// The model is a list of every slice. An index may count too much and date too early, but never the other way round.
func TestAnIndexStaysSmallAndMissesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var l changeIndex
	var model []journal.Slice
	var head int64
	for len(model) < 5*maxEntries {
		head += 1 + random.Int64N(3)
		model = append(model, journal.Slice{UpTo: head, Changes: 1 + random.Int64N(1<<random.IntN(12)), Oldest: time.Unix(head, 0)})
		if l.add(model[len(model)-1:]); len(l.entries) > maxEntries {
			t.Fatalf("the index has %d entries", len(l.entries))
		}
	}
	const limit = 50_000
	for applied, batches := int64(0), 0; applied < head; batches++ {
		upTo, all := l.reach(applied, limit)
		if all {
			upTo = head
		}
		var want, lastChanges int64
		var first time.Time
		for _, s := range model {
			if s.UpTo > applied && s.UpTo <= upTo {
				if want, lastChanges = want+s.Changes, s.Changes; first.IsZero() {
					first = s.Oldest
				}
			}
		}
		got, oldest := l.between(applied, upTo)
		if got != want || got > limit || !all && got < limit/2 || !oldest.Equal(first) {
			t.Fatalf("batch %d has %d changes from %v, want %d from %v", batches, got, oldest, want, first)
		}
		if inside, _ := l.between(applied, upTo-1); inside < got-lastChanges {
			t.Fatalf("a batch that ends inside an entry counts %d of %d changes", inside, got)
		}
		applied = upTo
		l.trim(applied)
	}
	if l.size() != 0 {
		t.Errorf("%d changes are left", l.size())
	}
}
