package logminer

import (
	"cmp"
	"maps"
	"slices"
)

// transaction holds the changes of one that has not ended.
type transaction struct {
	log
	xid xid
	// first is the SCN of its first record, from which it would have to be mined again.
	first int64
	uses  []usage
	// charged is its part of the memory that the buffer counts as used.
	charged int
}

// usage is what a transaction did to one table.
type usage struct {
	table int
	// seen has the flags of all its records. With partial, the rows have to be selected.
	seen flags
	// unsure means that an undo could not be matched. No later one is trusted either, and the rows have to be selected.
	unsure bool
	// wroteLOB means that it had an opWriteLOB, and other that it had any other record.
	wroteLOB, other bool
	// removed means that it deleted a row, changed a key or undid a change. A key or a ROWID that it used may then have no row.
	removed bool
}

func (t *transaction) use(table int) *usage {
	for i := range t.uses {
		if t.uses[i].table == table {
			return &t.uses[i]
		}
	}
	t.uses = append(t.uses, usage{table: table})
	return &t.uses[len(t.uses)-1]
}

var inverses = map[operation]operation{opInsert: opDelete, opDelete: opInsert, opUpdate: opUpdate}

// undo cancels the newest surviving change of the same row. That need not be the last, since the rows of an array
// insert are undone in the order of their arrival. It reports whether the match is certain.
func (t *transaction) undo(inverse record, hasLOBs bool) (bool, error) {
	// One write to a LOB makes several records, and one undo or several.
	if !inverse.rowID().known() || hasLOBs && inverse.operation() == opUpdate {
		return false, nil
	}
	for end := t.size(); end > 0; {
		r, err := t.before(end)
		if err != nil {
			return false, err
		}
		if id := r.rowID(); r.table() == inverse.table() && !r.is(undone) && (id == inverse.rowID() || !id.known()) {
			// An insert that failed before its row had a place is undone at once.
			certain := inverses[r.operation()] == inverse.operation() && (id.known() || end == t.size() && r.operation() == opInsert)
			if !certain {
				return false, nil
			}
			return true, t.cancel(r, end)
		}
		end -= int64(len(r))
	}
	return false, nil
}

// buffer holds the open transactions, within a budget of memory.
type buffer struct {
	open         map[uint32]*transaction
	used, budget int
	// spare is the memory of a small transaction that has ended, for the next.
	spare []byte
}

// shares is how many large transactions fit the budget.
const shares = 16

// add takes a change or an undo.
func (b *buffer) add(r record, hasLOBs bool) (err error) {
	t := b.find(r.xid())
	if t == nil {
		t = &transaction{xid: r.xid(), first: r.scn()}
		t.tail, b.spare = b.spare, nil
		b.open[r.xid().slot()] = t
	}
	use := t.use(r.table())
	use.removed = use.removed || r.is(undoes|movesKey) || r.operation() == opDelete
	switch {
	case r.operation() == opWriteLOB:
		use.wroteLOB = true
	case !r.is(undoes):
		use.seen, use.other = use.seen|flags(r[atFlags]), true
		t.first = min(t.first, r.scn())
		err = t.add(r, b.budget/shares)
	case !use.unsure:
		var certain bool
		certain, err = t.undo(r, hasLOBs)
		use.unsure = !certain
	}
	b.charge(t)
	if err == nil && b.used > b.budget {
		return b.relieve()
	}
	return err
}

// find returns an open transaction, or nil. One whose slot has been taken over died with its instance, uncommitted.
func (b *buffer) find(id xid) *transaction {
	t := b.open[id.slot()]
	switch {
	case id == 0: // a commit that only tells the time
		return nil
	case t == nil || !id.whole():
	case !t.xid.whole():
		t.xid = id
	case t.xid != id:
		b.remove(t)
		return nil
	}
	return t
}

func (b *buffer) charge(t *transaction) {
	b.used, t.charged = b.used-t.charged+t.memory(), t.memory()
}

func (b *buffer) remove(t *transaction) {
	b.used -= t.charged
	delete(b.open, t.xid.slot())
	if cap(t.tail) <= blockSize {
		b.spare = t.tail[:0]
	}
	t.close()
}

// relieve spills the largest transactions until half of the budget is free.
func (b *buffer) relieve() error {
	for _, t := range slices.SortedFunc(maps.Values(b.open), func(a, b *transaction) int { return cmp.Compare(b.memory(), a.memory()) }) {
		if b.used <= b.budget/2 {
			break
		}
		if err := t.spill(); err != nil {
			return err
		}
		t.tail = nil
		b.charge(t)
	}
	return nil
}

// restart is the SCN after which mining has to begin to see all that is open, if it has got as far as mined.
func (b *buffer) restart(mined int64) int64 {
	for _, t := range b.open {
		mined = min(mined, t.first-1)
	}
	return mined
}

func (b *buffer) close() {
	for _, t := range b.open {
		b.remove(t)
	}
}
