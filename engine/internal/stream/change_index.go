package stream

import (
	"sort"
	"time"

	"github.com/kmrun/kmrun/engine/internal/journal"
)

// maxEntries bounds an index, however long its changes wait.
const maxEntries = 4096

// changeIndex knows how many of a table's changes are in the store, and how old they are, so that choosing the next batch
// needs no query. Where a position falls inside an entry, all of the entry counts as lying after it.
type changeIndex struct {
	entries []entry
	// dropped counts the changes of the entries that are gone.
	dropped int64
}

type entry struct {
	upTo   int64
	oldest time.Time
	// total counts its changes and all before them.
	total int64
}

func (x *changeIndex) add(slices []journal.Slice) {
	for _, s := range slices {
		x.entries = append(x.entries, entry{upTo: s.UpTo, oldest: s.Oldest, total: x.before(len(x.entries)) + s.Changes})
	}
	if len(x.entries) > maxEntries {
		x.compact()
	}
}

// compact joins neighbours, and leaves large entries alone, so that a batch can still be kept small.
func (x *changeIndex) compact() {
	size := x.size()/(maxEntries/4) + 1
	joined, start := x.entries[:1], x.dropped
	for _, e := range x.entries[1:] {
		if last := &joined[len(joined)-1]; e.total-start <= size {
			last.upTo, last.total = e.upTo, e.total
		} else {
			joined, start = append(joined, e), last.total
		}
	}
	x.entries = joined
}

func (x *changeIndex) before(index int) int64 {
	if index == 0 {
		return x.dropped
	}
	return x.entries[index-1].total
}

func (x *changeIndex) size() int64 { return x.before(len(x.entries)) - x.dropped }

func (x *changeIndex) firstAfter(position int64) int {
	return sort.Search(len(x.entries), func(i int) bool { return x.entries[i].upTo > position })
}

// between counts the changes after one position and up to another, and gives the time of the first.
func (x *changeIndex) between(after, upTo int64) (changes int64, oldest time.Time) {
	first, end := x.firstAfter(after), x.firstAfter(upTo)
	if first == len(x.entries) || upTo <= after {
		return 0, time.Time{}
	}
	if end < len(x.entries) && (end == 0 || x.entries[end-1].upTo < upTo) {
		end++
	}
	return x.before(end) - x.before(first), x.entries[first].oldest
}

// reach gives the end of a batch that starts after a position and has at most limit changes, unless its first entry
// alone has more. If that is all that there is, it reports so instead.
func (x *changeIndex) reach(after, limit int64) (upTo int64, all bool) {
	first := x.firstAfter(after)
	end := max(first+1, sort.Search(len(x.entries), func(i int) bool { return x.entries[i].total-x.before(first) > limit }))
	if end >= len(x.entries) {
		return 0, true
	}
	return x.entries[end-1].upTo, false
}

// trim forgets the changes up to a position.
func (x *changeIndex) trim(position int64) {
	first := x.firstAfter(position)
	x.dropped, x.entries = x.before(first), x.entries[first:]
}
