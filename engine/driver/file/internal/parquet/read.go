package parquet

import (
	"context"
	"io"
	"strings"

	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/driver"
	"github.com/kmrun/kmrun/engine/driver/file/internal/record"
	"github.com/kmrun/kmrun/engine/driver/file/internal/value"
	"github.com/kmrun/kmrun/engine/driver/wire"
)

// Schema is what a file says about its columns.
type Schema struct {
	file    File
	columns []stored
}

// Schema reads the file's footer.
func (f File) Schema(ctx context.Context) (Schema, error) {
	schema := Schema{file: f}
	err := withSession(ctx, func(s driver.Session) (err error) {
		schema.columns, err = f.describe(ctx, s)
		return err
	})
	return schema, err
}

// Columns returns the columns under the file's own names, with portable types.
func (s Schema) Columns() []dialect.Column {
	columns := make([]dialect.Column, len(s.columns))
	for i, column := range s.columns {
		columns[i] = dialect.Column{Name: column.heading, Type: selected(column).sent}
	}
	return columns
}

// selection is how a column is taken from DuckDB.
type selection struct {
	expr string
	// own is the type of expr, and sent is the portable type of its values.
	own, sent dialect.Type
	// asText means that the values come as text, since some may have more digits than sent holds.
	asText bool
}

func selected(column stored) selection {
	name, own := duck.Ident(column.Name), column.Type
	s := selection{expr: name, own: own, sent: portable(own)}
	switch {
	case own.Kind == dialect.Native && own.Spelling == "TIMETZ":
		s.sent = textType
	case s.sent.Kind == dialect.JSON && own.Kind != dialect.JSON:
		s.expr, s.own = "to_json("+name+")", s.sent
	case own.Kind != dialect.Decimal && own.Scale > microseconds:
		s.expr, s.own, s.asText = duck.Text(name, own), textType, true
	}
	return s
}

// Rows reads the columns at the given positions, each of which is wanted as the type of that index in wanted.
// A record's Line is its row's number.
func (s Schema) Rows(ctx context.Context, positions []int, wanted []dialect.Column) (record.Reader, error) {
	r := &rows{row: record.Record{Cells: make([]record.Cell, len(wanted))}, done: make(chan struct{})}
	// The constant keeps the query valid when no column is wanted.
	exprs, from := []string{"true"}, []dialect.Column{{Type: dialect.Type{Kind: dialect.Boolean}}}
	to := []dialect.Column{from[0]}
	for i, position := range positions {
		if err := s.file.checkExact(s.columns[position]); err != nil {
			return nil, err
		}
		c := selected(s.columns[position])
		if c.asText {
			c.sent = textType
		}
		exprs = append(exprs, c.expr)
		from, to = append(from, dialect.Column{Name: wanted[i].Name, Type: c.own}), append(to, dialect.Column{Name: wanted[i].Name, Type: c.sent})
		r.columns = append(r.columns, converterFor(c, wanted[i].Type))
	}
	query := "SELECT " + strings.Join(exprs, ", ") + " FROM " + s.file.relation()
	out, in := io.Pipe()
	r.pipe, r.fields = out, wire.NewReader(out, to)
	go func() {
		defer close(r.done)
		in.CloseWithError(withSession(ctx, func(session driver.Session) error { return session.Export(ctx, query, from, to, in) }))
	}()
	return r, nil
}

// converter turns a field that is not NULL into a cell.
type converter func(field []byte) (record.Cell, error)

func converterFor(c selection, wanted dialect.Type) converter {
	as := func(form record.Form) converter {
		return func(field []byte) (record.Cell, error) { return record.Cell{Text: field, Form: form}, nil }
	}
	switch {
	case c.asText:
		return as(record.Printed)
	case !wire.IsText(c.sent) && wire.Same(c.sent, wanted) && dialect.Widens(wire.Leaf(c.sent), plain(wire.Leaf(wanted))):
		return as(record.Encoded)
	}
	return value.NewPrinter(c.sent, value.Spelling{}, wanted.Kind == dialect.JSON).Cell
}

// plain drops a database's own name for a type.
func plain(t dialect.Type) dialect.Type {
	t.Spelling, t.Home = "", ""
	return t
}

type rows struct {
	pipe    *io.PipeReader
	done    chan struct{}
	fields  *wire.Reader
	columns []converter
	row     record.Record
}

func (r *rows) Read() (*record.Record, error) {
	fields, err := r.fields.Next()
	if err != nil {
		return nil, err
	}
	r.row.Line++
	for i, field := range fields[1:] {
		if field == nil {
			r.row.Cells[i] = record.Cell{}
		} else if r.row.Cells[i], err = r.columns[i](field); err != nil {
			return nil, err
		}
	}
	return &r.row, nil
}

func (r *rows) Close() error {
	err := r.pipe.Close()
	<-r.done
	return err
}
