package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
	"github.com/kmrun/kmrun/internal/driver/file/internal/value"
	"github.com/kmrun/kmrun/internal/driver/wire"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// ErrFault is wrapped by the error that ends an Export at its first faulty row.
var ErrFault = errors.New("unreadable row")

// Request says what to export.
type Request struct {
	// Columns are some of the source's columns, in any order, each with the type that is wanted.
	Columns []dialect.Column
	// Proposed names those whose type nobody declared. In them a code such as 00420 is no number.
	Proposed []string
	// Faults adds three text columns, which are NULL in a good row: its place (data/t.csv:3), its raw text, and what is
	// wrong with it. A faulty row keeps the values that could be read. Without Faults it ends the export with ErrFault.
	Faults bool
	// MaxFault is the most bytes in each of those columns, or 0 for any number.
	MaxFault int

	// onlyFaults leaves out the good rows, which a database has read for itself.
	onlyFaults bool
}

// faultColumns is how many columns Request.Faults adds.
const faultColumns = 3

// Export writes the files' rows to w in the format of package wire. After an error the stream has no trailer.
// An error of w's is returned as it is.
func (s *Source) Export(ctx context.Context, r Request, w io.Writer) error {
	out := wire.NewWriter(w)
	var writeErr error
	err := s.eachRow(ctx, r, func(e *exporter, row *record.Record) error {
		if writeErr = out.Row(e.width); writeErr != nil {
			return writeErr
		}
		return e.write(ctx, out, row)
	})
	switch {
	case writeErr != nil:
		return writeErr
	case err != nil:
		return err
	}
	return out.Close()
}

// eachRow calls do for every row of every file, with the exporter of that file.
func (s *Source) eachRow(ctx context.Context, r Request, do func(*exporter, *record.Record) error) error {
	return s.each(ctx, func(file stored, t table) error {
		e, err := newExporter(file, t, s.Format, r)
		if err != nil {
			return err
		}
		defer e.ahead.close()
		rows, err := t.rows(ctx, e.wanted)
		if err != nil {
			return err
		}
		return eachRecord(rows, func(row *record.Record) error {
			if row.Line <= file.loaded {
				return nil
			}
			return do(e, row)
		})
	})
}

// The cells of a field that does not come from the file's own columns.
const (
	fileCell  = -1
	lineCell  = -2
	orderCell = -3
)

// field is one column of a request.
type field struct {
	*value.Parser
	cell    int  // its position in a record, or one of the constants above
	anyText bool // a column of the file, as text of any length
}

// exporter writes the rows of one file.
type exporter struct {
	file       stored
	fields     []field
	wanted     []dialect.Column
	faults     bool
	limit      int
	onlyFaults bool
	width      int
	ahead      lookahead
	added      []byte
}

func newExporter(file stored, t table, f Format, r Request) (*exporter, error) {
	spelling, err := spellingOf(f)
	if err != nil {
		return nil, err
	}
	e := &exporter{file: file, faults: r.Faults, limit: r.MaxFault, onlyFaults: r.onlyFaults, width: len(r.Columns)}
	if r.Faults {
		e.width += faultColumns
	}
	var parsers []*value.Parser
	for _, column := range r.Columns {
		next := field{Parser: value.NewParser(file.Name, column, spelling)}
		next.RefusesCodes = slices.Contains(r.Proposed, column.Name)
		switch name := record.Name(column.Name); name {
		case record.Name(f.FileColumn):
			next.cell = fileCell
		case record.Name(f.LineColumn):
			next.cell = lineCell
		case OrderColumn:
			next.cell = orderCell
		default:
			next.anyText = column.Type.Kind == dialect.Text && column.Type.Length == 0
			next.cell, e.wanted, parsers = len(e.wanted), append(e.wanted, column), append(parsers, next.Parser)
		}
		e.fields = append(e.fields, next)
	}
	e.ahead = lookahead{table: t, wanted: e.wanted, parsers: parsers}
	return e, nil
}

func spellingOf(f Format) (value.Spelling, error) {
	pattern, err := value.ParseDatePattern(f.DateFormat)
	return value.Spelling{Decimal: f.Decimal, Date: pattern}, err
}

func (e *exporter) write(ctx context.Context, out *wire.Writer, row *record.Record) error {
	var faults []string
	start := out.Mark()
	if row.Fault != "" {
		faults = append(faults, row.Fault)
	}
	// One look at the line spares its text fields one each.
	clean := row.Raw != nil && bytes.IndexByte(row.Raw, 0) < 0 && row.Fault == ""
	for _, f := range e.fields {
		if clean && f.anyText && row.Cells[f.cell].Form == record.Bare {
			out.Bytes(row.Cells[f.cell].Text)
			continue
		}
		var cell record.Cell
		switch {
		case row.Fault != "":
		case f.cell >= 0:
			cell = row.Cells[f.cell]
		default:
			cell = e.addedCell(f.cell, row.Line)
		}
		err := f.Write(out, cell, row.Line)
		if err == nil {
			continue
		}
		if errors.Is(err, value.ErrUnsettled) {
			err = e.settleAndWrite(ctx, out, f, cell, row.Line)
		}
		if misfit, ok := errors.AsType[value.Misfit](err); ok {
			faults = append(faults, f.Explain(cell, misfit))
			out.Null()
		} else if err != nil {
			return err
		}
	}
	if e.onlyFaults && len(faults) == 0 {
		out.Discard(start)
		return nil
	}
	return e.writeFaults(out, row, faults)
}

func (e *exporter) addedCell(which, line int) record.Cell {
	if which == fileCell {
		e.added = append(e.added[:0], e.file.Name...)
		return record.Cell{Text: e.added, Form: record.Quoted}
	}
	number := line
	if which == orderCell {
		number = e.file.order
	}
	e.added = strconv.AppendInt(e.added[:0], int64(number), 10)
	return record.Cell{Text: e.added, Form: record.Number}
}

func (e *exporter) settleAndWrite(ctx context.Context, out *wire.Writer, f field, cell record.Cell, line int) error {
	if err := e.ahead.settle(ctx, f.Parser); err != nil {
		return err
	}
	err := f.Write(out, cell, line)
	if errors.Is(err, value.ErrUnsettled) {
		return f.Ambiguous(cell.Text, line)
	}
	return err
}

func (e *exporter) writeFaults(out *wire.Writer, row *record.Record, faults []string) error {
	switch {
	case len(faults) > 0 && !e.faults:
		return diag.Errorf(diag.Refused, e.file.at(row.Line), "%w: %s", ErrFault, strings.Join(faults, "; "))
	case len(faults) > 0:
		out.Text(e.file.at(row.Line).String())
		out.Text(sqltext.Cut(strings.ReplaceAll(string(rawOf(row, e.wanted)), "\x00", `\0`), e.limit))
		out.Text(sqltext.Cut(strings.Join(faults, "; "), e.limit))
	case e.faults:
		for range faultColumns {
			out.Null()
		}
	}
	return nil
}

// rawOf is a row's text. Where the format has none, it lists the cells, whose types are needed for encoded ones only.
func rawOf(row *record.Record, columns []dialect.Column) []byte {
	if row.Raw != nil {
		return row.Raw
	}
	texts := make([][]byte, len(row.Cells))
	for i, cell := range row.Cells {
		texts[i] = cell.Text
		if cell.Form == record.Encoded {
			texts[i], _ = wire.AppendText(nil, cell.Text, columns[i].Type) // a malformed field fails where it is imported
		}
	}
	return bytes.Join(texts, []byte(","))
}
