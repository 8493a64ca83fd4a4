package logminer

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/kmrun/kmrun/engine/cdc"
	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/driver"
	"github.com/kmrun/kmrun/engine/driver/oracle"
	"github.com/kmrun/kmrun/engine/driver/wire"
)

// keysPerSelect is how many rows one statement asks for.
const keysPerSelect = 200

// Where redo does not give whole rows for certain, it still names their keys. The table as of the commit then decides:
// a key that it has is written with the row that it has, and a key that it lacks is deleted. That is right however the
// transaction got there.

// wanted is a change that waits for its row.
type wanted struct {
	operation string
	sequence  int64
	// fields has only the key.
	fields [][]byte
	found  bool
}

// undoErrors say that a table can no longer be read as it was: its undo is gone, the SCN is too old to have a time, or
// DDL came between.
var undoErrors = []int{1555, 8180, 8181, 1466, 1410, 8103}

func (r *round) selectLater(ctx context.Context, t *table, operation string, fields [][]byte, sequence int64) error {
	w := wanted{operation: operation, sequence: sequence, fields: make([][]byte, len(fields))}
	for _, place := range t.key {
		w.fields[place] = bytes.Clone(fields[place])
	}
	// A LOB's writes follow the change of their row.
	if n := len(t.wanted); n > 0 && operation == cdc.Update && t.wanted[n-1].operation != cdc.Delete && slices.EqualFunc(t.wanted[n-1].fields, w.fields, bytes.Equal) {
		return nil
	}
	var err error
	if len(t.wanted) == keysPerSelect {
		err = r.selectNow(ctx, t)
	}
	t.wanted = append(t.wanted, w)
	return err
}

// selectNow writes the changes that wait.
func (r *round) selectNow(ctx context.Context, t *table) error {
	batch := t.wanted
	if t.wanted = t.wanted[:0]; len(batch) == 0 || t.undoIsGone {
		return nil
	}
	with := cdc.Arguments{Values: map[string]string{"scn": strconv.FormatInt(r.commit.scn, 10)}, Table: &t.Table}
	for _, w := range batch {
		key := map[string]string{}
		for _, place := range t.key {
			text, err := appendCanonical(nil, w.fields[place], &t.Columns[place].Type)
			if err != nil {
				return driver.Refuse(t.Columns[place].Name, err)
			}
			key[t.Columns[place].Name] = string(text)
		}
		with.Rows = append(with.Rows, key)
	}
	err := r.request.JKM.Call("reselect", with, func(sql string) error { return r.writeSelected(ctx, t, sql, batch) })
	if code := oracle.Code(err); slices.Contains(undoErrors, code) {
		return r.withoutUndo(t, code)
	}
	for i := 0; i < len(batch) && err == nil; i++ {
		if w := batch[i]; w.operation == cdc.Delete && !w.found {
			err = r.write(t, cdc.Delete, w.fields, w.sequence)
		}
	}
	return err
}

// writeSelected runs a query that gives a row's index in the batch, and then its columns.
func (r *round) writeSelected(ctx context.Context, t *table, sql string, batch []wanted) error {
	index := []dialect.Column{{Name: "km_index", Type: dialect.Type{Kind: dialect.Integer, Bits: 32}}}
	from, to := slices.Concat(index, t.Columns), slices.Concat(index, t.Stored)
	return wire.EachRow(to, func(w io.Writer) error { return r.source.Export(ctx, sql, from, to, w) }, func(fields [][]byte) error {
		if fields[0] == nil || uint64(wire.Int(fields[0])) >= uint64(len(batch)) {
			return fmt.Errorf("the query's first column is not the index of one of its %d keys", len(batch))
		}
		w := &batch[wire.Int(fields[0])]
		if w.found = true; w.operation == cdc.Delete {
			return nil
		}
		err := t.out.Row(len(t.Stored) + len(cdc.ChangeColumns))
		for _, field := range fields[1:] {
			if field == nil {
				t.out.Null()
			} else {
				t.out.Bytes(field)
			}
		}
		r.endRow(t, w.operation, w.sequence)
		return err
	})
}

func (r *round) withoutUndo(t *table, code int) error {
	reason := fmt.Sprintf("the redo does not have whole rows of %s, and the table can no longer be read as of SCN %d (ORA-%05d)", t.Name, r.commit.scn, code)
	if !r.copyWithoutUndo {
		return mendable(reason + "; capture more often than UNDO_RETENTION, or give the JKM `without_undo: copy`")
	}
	r.recopy(t, reason)
	t.undoIsGone = true
	return nil
}

// mendable is an error that leaves the journal running, since the user may mend its cause. A reload gets past it too.
func mendable(reason string) error { return &driver.Error{Cause: driver.BadValue, Message: reason} }
