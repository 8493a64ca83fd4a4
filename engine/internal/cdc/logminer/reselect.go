package logminer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/oracle"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

// keysPerSelect is how many rows one statement asks for.
const keysPerSelect = 200

// Where redo does not give whole rows for certain, it still names their keys or their ROWIDs. The table as of the commit
// then decides: a key that it has is written with the row that it has, and a key that it lacks is deleted. That is right
// however the transaction got there.

// wanted is a change that waits for its row.
type wanted struct {
	operation string
	sequence  int64
	// fields has only the key. If the change has none, it has byRowID.
	fields  [][]byte
	byRowID *byRowID
	// problem is why the change could not be read, if so.
	problem string
	// mayBeMissing means that it is no surprise if the row is not found.
	found, mayBeMissing bool
}

// byRowID stands for the row that had a ROWID before the transaction, and for the one that has it afterwards.
type byRowID struct {
	id rowID
	// leaves is the sequence of the delete, if the earlier row's key is gone.
	leaves int64
}

// invalidRowID is the error for a ROWID that is not in the table's segments.
const invalidRowID = 1410

// undoErrors say that a table can no longer be read as it was: its undo is gone, the SCN is too old to have a time, or
// DDL came between.
var undoErrors = []int{1555, 8180, 8181, 1466, invalidRowID, 8103}

func (t *table) wantKey(operation string, fields [][]byte, sequence int64, mayBeMissing bool) wanted {
	w := wanted{operation: operation, sequence: sequence, fields: make([][]byte, len(fields)), mayBeMissing: mayBeMissing}
	for _, place := range t.key {
		w.fields[place] = bytes.Clone(fields[place])
	}
	return w
}

func (r *round) selectLater(ctx context.Context, t *table, w wanted) (err error) {
	// A LOB's writes follow the change of their row.
	n := len(t.wanted)
	follows := n > 0 && w.operation == cdc.Update && t.wanted[n-1].operation != cdc.Delete && t.wanted[n-1].byRowID == nil
	switch {
	case follows && w.byRowID != nil: // it stays in that change's batch, so that the row is written once
	case follows && slices.EqualFunc(t.wanted[n-1].fields, w.fields, bytes.Equal):
		return nil
	case n >= keysPerSelect:
		err = r.selectNow(ctx, t)
	}
	t.wanted = append(t.wanted, w)
	return err
}

// selectNow writes the changes that wait.
func (r *round) selectNow(ctx context.Context, t *table) error {
	batch := t.wanted
	t.wanted = t.wanted[:0]
	if len(batch) == 0 || t.withoutUndo != "" {
		return nil
	}
	s := selection{round: r, table: t, written: map[string]bool{}}
	var keyed, keyless []*wanted
	for i := range batch {
		if batch[i].byRowID == nil {
			keyed = append(keyed, &batch[i])
		} else {
			keyless = append(keyless, &batch[i])
		}
	}
	err := s.selectKeys(ctx, keyed)
	if err == nil {
		err = s.selectRowIDs(ctx, keyless)
	}
	if code := oracle.Code(err); slices.Contains(undoErrors, code) {
		t.withoutUndo = fmt.Sprintf("the redo does not have whole rows, and the table can no longer be read as of SCN %d (ORA-%05d)", r.commit.scn, code)
		if len(keyless) > 0 {
			t.withoutUndo += "; " + keyless[0].problem
		}
		return nil
	}
	return err
}

// selection writes one batch of a table's wanted changes.
type selection struct {
	round *round
	table *table
	// written has the keys of the rows that it has selected and written.
	written map[string]bool
}

func (s *selection) selectKeys(ctx context.Context, batch []*wanted) error {
	r, t, keys := s.round, s.table, make([]map[string]string, len(batch))
	giveUp := func(problem string) error {
		r.recopy(t, fmt.Sprintf("the transaction that committed at SCN %d wrote a key that %s", r.commit.scn, problem))
		return nil
	}
	for i, w := range batch {
		keys[i] = map[string]string{}
		for _, place := range t.key {
			text, err := appendCanonical(nil, w.fields[place], &t.Columns[place].Type)
			if err != nil {
				return giveUp("cannot be read: " + err.Error())
			}
			keys[i][t.Columns[place].Name] = string(text)
		}
	}
	err := s.query(ctx, "reselect", keys, func(i int, row [][]byte) error {
		batch[i].found = true
		if batch[i].operation == cdc.Delete {
			return nil
		}
		return s.write(batch[i].operation, row, batch[i].sequence)
	})
	for i := 0; i < len(batch) && err == nil; i++ {
		switch w := batch[i]; {
		case w.found:
		case w.operation == cdc.Delete:
			err = r.write(t, cdc.Delete, w.fields, w.sequence)
		case !w.mayBeMissing:
			return giveUp("the table did not have at that SCN")
		}
	}
	if errors.Is(err, errBadValue) {
		return giveUp("cannot be read")
	}
	return err
}

// selectRowIDs writes each key once, though several changes may lead to it.
func (s *selection) selectRowIDs(ctx context.Context, batch []*wanted) error {
	ids := make([]map[string]string, len(batch))
	for i, w := range batch {
		ids[i] = map[string]string{"rowid": string(w.byRowID.id[:])}
	}
	writeOnce := func(w *wanted, operation string, row [][]byte, sequence int64) error {
		w.found = true
		if s.written[string(s.table.appendKey(nil, row))] {
			return nil
		}
		return s.write(operation, row, sequence)
	}
	err := s.query(ctx, "reselect_deleted", ids, func(i int, row [][]byte) error {
		batch[i].operation = cdc.Insert // whatever has the ROWID now has another key
		return writeOnce(batch[i], cdc.Delete, row, batch[i].byRowID.leaves)
	})
	if err == nil {
		err = s.query(ctx, "reselect_rowids", ids, func(i int, row [][]byte) error {
			return writeOnce(batch[i], batch[i].operation, row, batch[i].sequence)
		})
	}
	if oracle.Code(err) == invalidRowID {
		s.round.recopy(s.table, batch[0].problem+", and a ROWID of that transaction is invalid (ORA-01410)")
		return nil
	}
	for i := 0; i < len(batch) && err == nil; i++ {
		if w := batch[i]; !w.found && !w.mayBeMissing {
			s.round.recopy(s.table, w.problem+", and no row has its ROWID")
		}
	}
	return err
}

// query calls a step that gives the index of one of the wanted rows, and then that row's columns.
func (s *selection) query(ctx context.Context, step string, rows []map[string]string, take func(index int, row [][]byte) error) error {
	if len(rows) == 0 {
		return nil
	}
	r, t := s.round, s.table
	with := cdc.Arguments{Table: &t.Table, Rows: rows,
		Values: map[string]string{"scn": strconv.FormatInt(r.commit.scn, 10), "before": strconv.FormatInt(r.commit.scn-1, 10)}}
	index := []dialect.Column{{Name: "km_index", Type: dialect.Type{Kind: dialect.Integer, Bits: 32}}}
	from, to := slices.Concat(index, t.Columns), slices.Concat(index, t.Stored)
	return r.request.JKM.Call(step, with, func(sql string) error {
		return wire.EachRow(to, func(w io.Writer) error { return r.source.Export(ctx, sql, from, to, w) }, func(fields [][]byte) error {
			if fields[0] == nil || uint64(wire.Int(fields[0])) >= uint64(len(rows)) {
				return fmt.Errorf("the query's first column is not the index of one of its %d rows", len(rows))
			}
			return take(int(wire.Int(fields[0])), fields[1:])
		})
	})
}

// write adds a row whose fields already have the store's types.
func (s *selection) write(operation string, row [][]byte, sequence int64) error {
	t := s.table
	s.written[string(t.appendKey(nil, row))] = true
	err := t.out.Row(len(row) + len(cdc.ChangeColumns))
	for _, field := range row {
		if field == nil {
			t.out.Null()
		} else {
			t.out.Bytes(field)
		}
	}
	s.round.endRow(t, operation, sequence)
	return err
}

// settleUndo decides, at a round's end, about a table whose rows could not be selected. By then the DDL that is in the way
// may have asked for a new copy anyway.
func (r *round) settleUndo(t *table) {
	switch {
	case t.withoutUndo == "" || t.recopied || t.stopped:
	case r.copyWithoutUndo:
		r.recopy(t, t.withoutUndo)
	default:
		r.stop(t, t.withoutUndo+"; capture more often than UNDO_RETENTION, or give the JKM `without_undo: copy`")
	}
}
