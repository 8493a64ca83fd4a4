package logminer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/cdc"
)

// commit is the transaction that is being written to the journal.
type commit struct {
	scn int64
	at  time.Time
	// numbered means that it has written a change, and so has the journal's last position.
	numbered bool
	sequence int64
}

// apply acts on one record whose SCN is safely mined.
func (r *round) apply(ctx context.Context, mined record) error {
	switch op := mined.operation(); op {
	case opCommit, opRollback:
		t := r.buffer.find(mined.xid())
		if t != nil {
			defer r.buffer.remove(t)
		}
		if op == opRollback || mined.scn() <= r.position.read {
			return nil
		}
		// A commit with nothing for the journal still tells the time.
		if err := r.begin(mined); err != nil || t == nil {
			return err
		}
		return r.deliver(ctx, t)
	case opTruncate, opRecopy, opStop:
		return r.applyDDL(r.tables[mined.table()], mined)
	default:
		return r.buffer.add(mined, r.tables[mined.table()].hasLOBs)
	}
}

func (r *round) applyDDL(t *table, ddl record) error {
	switch op := ddl.operation(); {
	case ddl.scn() <= max(r.position.read, t.since) || t.stopped:
		return nil
	case op == opStop:
		r.stop(t, fmt.Sprintf("it %s at SCN %d", ddl.body(), ddl.scn()))
		return nil
	case op == opRecopy:
		r.recopy(t, fmt.Sprintf("%s at SCN %d may have changed rows without logging them", ddl.body(), ddl.scn()))
		return nil
	}
	if err := r.begin(ddl); err != nil {
		return err
	}
	clear(t.row)
	return r.write(t, cdc.Truncate, t.row, 1)
}

// recopy keeps the rest of the transaction. Its rows are selected as of the commit, so each is one that the source had.
func (r *round) recopy(t *table, reason string) {
	if !t.recopied && !t.Discarding {
		r.request.JKM.Recopy(t.index, reason)
	}
	t.recopied = true
}

func (r *round) stop(t *table, reason string) {
	r.request.JKM.Stop(t.index, reason)
	t.stopped = true
}

func (r *round) begin(end record) error {
	at, err := r.date(end)
	r.commit = commit{scn: end.scn(), at: at}
	return err
}

// deliver writes a committed transaction's changes.
func (r *round) deliver(ctx context.Context, t *transaction) (err error) {
	var takenBy []uint32
	if slices.ContainsFunc(t.uses, func(u usage) bool { return u.seen&movesKey != 0 }) {
		if takenBy, err = findShifts(t, r.tables); err != nil {
			return err
		}
	}
	ordinal := int64(0)
	err = t.each(func(change record) error {
		ordinal++
		leaves := r.commit.sequence + 1
		if takenBy != nil {
			// Each change has three places: its own delete, that of the row whose key it takes, and its row.
			leaves, r.commit.sequence = 3*ordinal-2, 3*ordinal-1
			if takenBy[ordinal] > 0 {
				leaves = 3*int64(takenBy[ordinal]) - 1
			}
		}
		return r.deliverChange(ctx, change, t.use(change.table()), leaves)
	})
	for i := 0; i < len(t.uses) && err == nil; i++ {
		use, table := &t.uses[i], r.tables[t.uses[i].table]
		if use.wroteLOB && !use.other && r.commit.scn > table.since && !table.stopped {
			r.recopy(table, fmt.Sprintf("the transaction that committed at SCN %d wrote to a LOB without naming its row", r.commit.scn))
		}
		err = r.selectNow(ctx, table)
	}
	return err
}

// deliverChange writes one change. If that frees a key, leaves is the sequence of the delete.
func (r *round) deliverChange(ctx context.Context, change record, use *usage, leaves int64) error {
	t := r.tables[change.table()]
	switch {
	case r.commit.scn <= t.since || t.stopped || t.Discarding || change.is(idle):
		return nil
	case change.is(unreadable):
		return r.deliverUnreadable(ctx, change, use, leaves)
	}
	selects := use.unsure || use.seen&(partial|unreadable) != 0 || use.seen&short != 0 && r.commit.at.After(t.altered)
	write := func(operation string, fields [][]byte, sequence int64) error {
		r.commit.sequence = max(r.commit.sequence, sequence)
		if !selects {
			// A value that the redo shows in a strange way, such as a date of all zeros, is selected as a copy would have it.
			if err := r.write(t, operation, fields, sequence); !errors.Is(err, errBadValue) {
				return err
			}
		}
		return r.selectLater(ctx, t, t.wantKey(operation, fields, sequence, use.removed || use.seen&unreadable != 0))
	}
	old, row := t.split(change)
	if old != nil {
		if err := write(cdc.Delete, old, leaves); err != nil || row == nil {
			return err
		}
	}
	if old != nil || change.operation() == opInsert {
		return write(cdc.Insert, row, r.commit.sequence+1)
	}
	return write(cdc.Update, row, r.commit.sequence+1)
}

// deliverUnreadable has a change's row selected by its ROWID. Without one, only a new copy can tell what happened.
func (r *round) deliverUnreadable(ctx context.Context, change record, use *usage, leaves int64) error {
	t := r.tables[change.table()]
	problem := fmt.Sprintf("a change at SCN %d cannot be read: %s", change.scn(), change.body())
	if !change.rowID().known() {
		r.recopy(t, problem)
		return nil
	}
	r.commit.sequence = max(r.commit.sequence, leaves) + 1
	w := wanted{operation: cdc.Update, sequence: r.commit.sequence, problem: problem, byRowID: &byRowID{id: change.rowID(), leaves: leaves}}
	switch change.operation() {
	case opInsert:
		w.operation = cdc.Insert
		fallthrough
	case opUpdate, opDelete: // other operations may show a ROWID that was never a row's
		w.mayBeMissing = use.removed
	default:
	}
	return r.selectLater(ctx, t, w)
}

var errBadValue = errors.New("a value in the redo does not fit its column's type")

// write adds a change whose fields have the text of redo. After errBadValue, it has added nothing.
func (r *round) write(t *table, operation string, fields [][]byte, sequence int64) error {
	if err := t.out.Row(len(fields) + len(cdc.ChangeColumns)); err != nil {
		return err
	}
	start := t.out.Mark()
	for i, field := range fields {
		if len(field) == 0 {
			t.out.Null()
		} else if r.encoder.write(t.out, field, &t.Columns[i].Type, &t.Stored[i].Type) != nil {
			t.out.Discard(start)
			return errBadValue
		}
	}
	r.endRow(t, operation, sequence)
	return nil
}

// endRow writes the journal's own columns. A copy is told from its changes by their commit's SCN.
func (r *round) endRow(t *table, operation string, sequence int64) {
	r.delivered++
	if !r.commit.numbered {
		r.head, r.commit.numbered = r.head+1, true
	}
	t.out.Text(operation)
	t.out.Int(r.head, 64)
	t.out.Int(sequence, 64)
	t.out.Timestamp(timestampOf(r.commit.at))
	t.out.Int(r.commit.scn, 64)
}
