package pgoutput

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

// table writes the stream of one captured table.
type table struct {
	cdc.Table
	identity
	// index is its place in the request, and skipped the position of the last transaction that it could not read.
	index   int
	skipped int64
	key     []int // indexes into Columns
	toStore *wire.Fitter
	to      io.Writer
	// partitions are those that changes came through, as rows of SQL.
	partitions []string
	// out is made for the first change, since a stream has many rounds in which most tables have none.
	out *wire.Writer
}

func newTable(captured cdc.Table, id identity, to io.Writer) (*table, error) {
	toStore, err := wire.NewFitter(captured.Columns, captured.Stored)
	if err != nil {
		return nil, err
	}
	t := &table{Table: captured, identity: id, toStore: toStore, to: to}
	for _, name := range captured.Key {
		index := slices.IndexFunc(captured.Columns, func(c dialect.Column) bool { return c.Name == name })
		if index < 0 {
			return nil, fmt.Errorf("the key's column %q is not captured", name)
		}
		t.key = append(t.key, index)
	}
	return t, nil
}

// write adds a change whose fields have the types of Columns, and converts them in place.
func (t *table) write(operation string, fields [][]byte, in *transaction) error {
	if err := t.convert(t.toStore, fields); err != nil {
		return err
	}
	in.count()
	if t.out == nil {
		t.out = wire.NewWriter(t.to)
	}
	err := t.out.Row(len(fields) + len(cdc.ChangeColumns))
	for _, field := range fields {
		if field == nil {
			t.out.Null()
		} else {
			t.out.Bytes(field)
		}
	}
	t.out.Text(operation)
	t.out.Int(in.position, 64)
	t.out.Int(in.sequence, 64)
	t.out.Timestamp(in.committedAt)
	t.out.Int(in.xid, 64)
	return err
}

func (t *table) close() error {
	if t.out != nil {
		return t.out.Close()
	}
	_, err := io.WriteString(t.to, wire.Header+wire.Trailer)
	return err
}

// convert leaves a row that needs no conversion unchecked, as an export does: the store's import checks it.
func (t *table) convert(fitter *wire.Fitter, fields [][]byte) error {
	if !fitter.Converts() {
		return nil
	}
	if err := fitter.Fit(fields); err != nil {
		return lostChange(fmt.Sprintf("%s: %v", t.Name, err))
	}
	return nil
}

// lostChange says why the log does not give one change of a table.
type lostChange string

func (l lostChange) Error() string { return string(l) }

func (t *table) lost(column int, reason string) error {
	return lostChange(fmt.Sprintf("%s, column %q: %s", t.Name, t.Columns[column].Name, reason))
}

// passOver tells the journal of a change that cannot be read, and returns any other error.
func (t *table) passOver(err error, in *transaction, jkm cdc.JKM) error {
	if _, lost := errors.AsType[lostChange](err); !lost {
		return err
	}
	in.count()
	if t.skipped != in.position {
		t.skipped = in.position
		jkm.Skip(t.index, in.position, err.Error())
	}
	return nil
}
