package pgoutput

import (
	"bytes"
	"cmp"

	"github.com/jackc/pglogrepl"

	"github.com/kmrun/kmrun/engine/internal/cdc"
)

// The bytes that announce a row.
const oldKeyMark, oldRowMark, newRowMark = 'K', 'O', 'N'

// change writes an insert, an update or a delete.
func (r *relation) change(kind pglogrepl.MessageType, c *cursor, in *transaction) error {
	if r.replaced != nil || r.unreadable != nil {
		return cmp.Or(r.replaced, r.unreadable)
	}
	// The two marks are read alike: a partition sends what its own replica identity says under the mark of its root's.
	hasOld := kind != pglogrepl.MessageTypeInsert && (c.skip(oldKeyMark) || c.skip(oldRowMark))
	if hasOld {
		c.row(r.oldRow)
	}
	if kind != pglogrepl.MessageTypeDelete || !hasOld {
		c.expect(newRowMark)
		c.row(r.newRow)
	}
	if err := c.end(); err != nil {
		return err
	}
	if kind == pglogrepl.MessageTypeInsert {
		return r.writeRow(cdc.Insert, r.newRow, in)
	}
	if err := r.requireOldKey(hasOld); err != nil {
		return err
	}
	switch {
	case kind == pglogrepl.MessageTypeUpdate && hasOld:
		return r.updateFromOld(in)
	case kind == pglogrepl.MessageTypeUpdate:
		return r.writeRow(cdc.Update, r.newRow, in)
	case hasOld:
		return r.writeRow(cdc.Delete, r.oldRow, in)
	}
	return errMalformed
}

// requireOldKey fails unless the key's old value is known. Without an old row, only the replica identity is unchanged.
func (r *relation) requireOldKey(hasOld bool) error {
	for _, column := range r.key {
		sent := &r.sent[column]
		known := sent.inIdentity
		if hasOld { // which has NULL for what it leaves out
			known = r.oldRow[sent.index].data != nil || known && !r.Columns[column].NotNull
		}
		if !known {
			return r.lost(column, "the log lacks the key's old value, because the replica identity did not include it")
		}
	}
	return nil
}

func (r *relation) updateFromOld(in *transaction) error {
	for i, old := range r.oldRow {
		if r.newRow[i].isUnchanged() && old.data != nil { // a TOAST value is never NULL
			r.newRow[i] = old
		}
	}
	if !r.keyChanged() {
		return r.writeRow(cdc.Update, r.newRow, in)
	}
	if err := r.writeRow(cdc.Delete, r.oldRow, in); err != nil {
		return err
	}
	return r.writeRow(cdc.Insert, r.newRow, in)
}

// keyChanged tells 1.0 from 1.00, as a target that holds the key as text would.
func (r *relation) keyChanged() bool {
	for _, column := range r.key {
		before, after := r.oldRow[r.sent[column].index], r.newRow[r.sent[column].index]
		if before.kind != after.kind || !bytes.Equal(before.data, after.data) {
			return true
		}
	}
	return false
}

func (r *relation) writeRow(operation string, row []value, in *transaction) (err error) {
	r.encoder.reset()
	for i := range r.sent {
		sent := &r.sent[i]
		v := &sent.initial
		r.fields[i] = nil
		if sent.index >= 0 {
			v = &row[sent.index]
		}
		switch {
		case v.kind == pglogrepl.TupleDataTypeBinary && sent.width != 0 && len(v.data) == sent.width: // the commonest case
			r.fields[i] = v.data
		case v.isUnchanged():
			return r.lost(i, "the log lacks a large value that an update left unchanged, because the replica identity was not FULL")
		case v.data != nil:
			if r.fields[i], err = r.encoder.field(v, &sent.dataType); err != nil {
				return r.lost(i, err.Error())
			}
		}
	}
	if err := r.convert(r.toCurrent, r.fields); err != nil {
		return err
	}
	return r.write(operation, r.fields, in)
}

func (r *relation) truncate(in *transaction) error {
	if r.replaced != nil {
		return r.replaced
	}
	clear(r.fields)
	return r.write(cdc.Truncate, r.fields, in)
}
