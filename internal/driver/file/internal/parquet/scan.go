package parquet

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

// maxBatch is how many files one statement reads.
const maxBatch = 256

// Reader reads files in turn. Opening a database, and even a statement, costs more than reading a small file, so the
// files share one database, and neighbours with one schema share a statement.
type Reader struct {
	db          database
	files       []File
	schemas     Schemas
	bySignature map[string]*Schema
	// idle is a statement that has reached the end of a file, and has more files to give.
	idle *scan
	// oneByOne is set once a statement over several files has failed, so that the error is told of the right one.
	oneByOne bool
}

// NewReader prepares to read files in the given order. It adds to schemas, and does not read again those that are there.
func NewReader(files []File, schemas Schemas) *Reader {
	return &Reader{files: files, schemas: schemas, bySignature: map[string]*Schema{}}
}

// Close must follow that of every reader of rows.
func (r *Reader) Close() {
	r.idle.close()
	r.db.close()
}

// batch gives a file, and those after it for as long as they are alike.
func (r *Reader) batch(f File, alike func(File) bool) []File {
	batch := []File{f}
	for _, next := range r.files[slices.Index(r.files, f)+1:] {
		if r.oneByOne || len(batch) == maxBatch || !alike(next) {
			break
		}
		batch = append(batch, next)
	}
	return batch
}

// Rows reads the columns at the given positions, each of which is wanted as the type of that index in wanted.
// A record's Line is its row's number.
func (r *Reader) Rows(ctx context.Context, f File, positions []int, wanted []dialect.Column) (record.Reader, error) {
	schema, err := r.Schema(ctx, f)
	if err != nil {
		return nil, err
	}
	var q query
	out := &rows{reader: r, row: record.Record{Cells: make([]record.Cell, len(wanted))}}
	for i, position := range positions {
		if err := f.checkExact(schema.columns[position]); err != nil {
			return nil, err
		}
		c := selected(schema.columns[position])
		if c.asText {
			c.sent = textType
		}
		q.add(c.expr, wanted[i].Name, c.own, c.sent)
		out.columns = append(out.columns, converterFor(c, wanted[i].Type))
	}
	out.start = func() *scan {
		return r.start(ctx, q, r.batch(f, func(next File) bool { return r.schemas[next.Path] == schema && !schema.hides(fileIndex) }))
	}
	if idle := r.idle; idle != nil && idle.files[idle.current] == f && slices.Equal(idle.exprs, q.exprs) {
		out.scan, r.idle = idle, nil
	} else {
		out.scan = out.start()
	}
	return out, nil
}

// query is a select list, with its types in DuckDB and in the stream.
type query struct {
	exprs    []string
	from, to []dialect.Column
}

func (q *query) add(expr, name string, own, sent dialect.Type) {
	q.exprs = append(q.exprs, expr)
	q.from, q.to = append(q.from, dialect.Column{Name: name, Type: own}), append(q.to, dialect.Column{Name: name, Type: sent})
}

// fileIndex is DuckDB's column for the place of a row's file in the list.
const fileIndex = "file_index"

// scan is a statement that is under way. The last field of each row says which of the files it is from.
type scan struct {
	exprs   []string
	files   []File
	current int
	pipe    *io.PipeReader
	done    chan struct{}
	fields  *wire.Reader
	// ahead is a row of a later file, which was read to find the end of the current one.
	ahead [][]byte
}

func (r *Reader) start(ctx context.Context, q query, files []File) *scan {
	s := &scan{exprs: q.exprs, files: files, done: make(chan struct{})}
	index, indexType := "0", dialect.Type{Kind: dialect.Integer, Bits: 16}
	if len(files) > 1 {
		index = fileIndex
	}
	q = query{slices.Clone(q.exprs), slices.Clone(q.from), slices.Clone(q.to)}
	q.add(duck.Cast(index, indexType), "", indexType, indexType)
	sql := "SELECT " + strings.Join(q.exprs, ", ") + " FROM " + relation(files...)
	out, in := io.Pipe()
	s.pipe, s.fields = out, wire.NewReader(out, q.to)
	go func() {
		defer close(s.done)
		in.CloseWithError(r.db.withSession(ctx, func(session driver.Session) error { return session.Export(ctx, sql, q.from, q.to, in) }))
	}()
	return s
}

// next gives the next row of the current file.
func (s *scan) next() (fields [][]byte, err error) {
	fields, s.ahead = s.ahead, nil
	if fields == nil {
		if fields, err = s.fields.Next(); err != nil {
			return nil, err
		}
	}
	last := len(fields) - 1
	switch index := int(wire.Int(fields[last])); {
	case index > s.current:
		s.ahead = fields
		return nil, io.EOF
	case index < s.current:
		return nil, errors.New("DuckDB gave the files' rows out of order")
	}
	return fields[:last], nil
}

func (s *scan) close() {
	if s != nil {
		_ = s.pipe.Close() // closing a pipe cannot fail
		<-s.done
	}
}

// rows reads one file's part of a scan.
type rows struct {
	reader  *Reader
	start   func() *scan
	scan    *scan
	ended   bool
	columns []converter
	row     record.Record
}

func (r *rows) Read() (*record.Record, error) {
	fields, err := r.scan.next()
	r.ended = errors.Is(err, io.EOF)
	if err != nil && !r.ended && len(r.scan.files) > 1 {
		fields, err = r.readAlone()
	}
	if err != nil {
		return nil, err
	}
	r.row.Line++
	for i, field := range fields {
		if field == nil {
			r.row.Cells[i] = record.Cell{}
		} else if r.row.Cells[i], err = r.columns[i](field); err != nil {
			return nil, err
		}
	}
	return &r.row, nil
}

// readAlone goes on with a statement for this file only, since the failure may have been a later file's.
func (r *rows) readAlone() (fields [][]byte, err error) {
	r.scan.close()
	r.reader.oneByOne = true
	r.scan = r.start()
	for line := 0; line <= r.row.Line && err == nil; line++ {
		fields, err = r.scan.next()
	}
	return fields, err
}

func (r *rows) Close() error {
	if s := r.scan; r.ended && s.current+1 < len(s.files) {
		s.current++
		r.scan, r.reader.idle = r.reader.idle, s
	}
	r.scan.close()
	return nil
}
