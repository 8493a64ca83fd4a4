package workbook

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/xuri/excelize/v2"

	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
)

// maxCells counts the empty cells to the left of a value too, which take memory but no XML.
const maxCells = 50_000_000

// Sheet holds a sheet's cells.
type Sheet struct {
	Name string
	// Others names the other sheets that are not hidden and not empty. They are looked at only if no sheet was named.
	Others []string

	epoch  epoch
	styles string          // the name of the part that holds them
	rows   [][]record.Cell // from row 1 to the last with a value
	width  int
}

// Load reads the sheet.
func (f File) Load(ctx context.Context) (*Sheet, error) {
	b, err := f.open()
	if err != nil {
		return nil, err
	}
	defer b.Close()
	chosen, err := b.choose(f)
	if err != nil {
		return nil, err
	}
	l := &loader{book: b, sheet: &Sheet{Name: chosen.Name, epoch: b.epoch, styles: b.links.ofType("styles")}}
	for _, other := range b.sheets {
		if f.Sheet == "" && other != chosen && other.visible() && b.hasValues(other) {
			l.sheet.Others = append(l.sheet.Others, other.Name)
		}
	}
	return l.sheet, l.load(ctx, b.links.byID(chosen.Link))
}

type loader struct {
	*book
	sheet              *Sheet
	displays           []display // of each style
	shared             [][]byte
	line, column, size int
	block              []byte // holds the cells' text, so that each need not be allocated
	scratch            []byte
}

func (l *loader) load(ctx context.Context, link relationship) (err error) {
	if link.is("chartsheet") {
		return nil
	}
	if l.displays, err = l.readDisplays(l.sheet.styles); err != nil {
		return err
	}
	if shared := l.links.ofType("sharedStrings"); shared != "" {
		err = l.eachEntry(shared, "sst", "si", func(e *entry) error {
			l.shared = append(l.shared, l.keep(unescape(e.text)))
			return ctx.Err()
		})
	}
	if err != nil {
		return err
	}
	return l.eachEntry(link.Target, "sheetData", "c", func(e *entry) error {
		if err := l.add(e); err != nil {
			return fmt.Errorf("row %d: %w", l.line, err)
		}
		return ctx.Err()
	})
}

// keep copies text to where it lasts.
func (l *loader) keep(text []byte) []byte {
	const blockSize = 64 << 10
	if l.block == nil || len(text) > cap(l.block)-len(l.block) {
		l.block = make([]byte, 0, max(len(text), blockSize))
	}
	l.block = append(l.block, text...)
	return slices.Clip(l.block[len(l.block)-len(text):])
}

// locate finds a cell's place. One that does not say where it is follows the one before.
func (l *loader) locate(e *entry) (err error) {
	l.column++
	if e.startsRow {
		l.line, l.column = l.line+1, 1
	}
	line := e.row
	if len(e.ref) > 0 {
		const letters = 26
		l.column, line = 0, e.ref
		for ; len(line) > 0 && line[0]|' '-'a' < letters && l.column <= record.MaxColumns; line = line[1:] {
			l.column = l.column*letters + int(line[0]|' '-'a') + 1
		}
	}
	if len(line) > 0 {
		l.line, err = strconv.Atoi(string(line))
	}
	if err != nil || l.line < 1 || l.line > excelize.TotalRows || l.column < 1 || l.column > record.MaxColumns {
		return fmt.Errorf("a cell's address %.20q is outside the sheet", e.ref)
	}
	return nil
}

func (l *loader) add(e *entry) error {
	if err := l.locate(e); err != nil {
		return err
	}
	c, err := l.cell(e)
	if err != nil || c.Form == record.Null {
		return err
	}
	s := l.sheet
	for len(s.rows) < l.line {
		s.rows = append(s.rows, nil)
	}
	row := s.rows[l.line-1]
	if row == nil && l.line > 1 {
		row = make([]record.Cell, 0, len(s.rows[l.line-2]))
	}
	if missing := l.column - len(row); missing > 0 {
		l.size += missing
		if l.size > maxCells {
			return fmt.Errorf("the sheet has more cells than the limit of %d", maxCells)
		}
		row = append(row, make([]record.Cell, missing)...)
	}
	row[l.column-1] = c
	s.rows[l.line-1], s.width = row, max(s.width, l.column)
	return nil
}

func (l *loader) cell(e *entry) (record.Cell, error) {
	kept := func(text []byte, form record.Form) (record.Cell, error) {
		return record.Cell{Text: l.keep(text), Form: form}, nil
	}
	switch {
	case e.hasText:
		return textCell(l.keep(unescape(e.text))), nil
	case e.hasFormula && (!e.hasValue || len(e.value) == 0 && string(e.kind) != "str"):
		// A program that writes formulas may leave them for a spreadsheet to calculate.
		return kept(append([]byte("="), e.formula...), record.Broken)
	case len(e.value) == 0 && string(e.kind) != "inlineStr":
		return record.Cell{}, nil
	}
	switch string(e.kind) {
	case "s":
		at, err := strconv.Atoi(string(bytes.TrimSpace(e.value)))
		if err != nil || at < 0 || at >= len(l.shared) {
			return record.Cell{}, fmt.Errorf("there is no shared string %.20q", e.value)
		}
		return textCell(l.shared[at]), nil
	case "str", "inlineStr":
		return textCell(l.keep(unescape(e.value))), nil
	case "b":
		return kept(strconv.AppendBool(l.scratch[:0], string(e.value) == "1" || string(e.value) == "true"), record.Boolean)
	case "d":
		if bytes.IndexByte(e.value, '-') >= 0 {
			return kept(e.value, record.Timestamp)
		}
		return kept(e.value, record.Time)
	}
	number, err := strconv.ParseFloat(string(e.value), 64)
	if err != nil {
		return kept(e.value, record.Broken) // an error such as #N/A
	}
	shown, err := l.displayOf(e.style)
	if err != nil {
		return record.Cell{}, err
	}
	c, ok := l.epoch.cell(l.scratch[:0], number, shown)
	if !ok {
		c = numberCell(l.scratch[:0], e.value, number)
	}
	l.scratch = c.Text
	return kept(c.Text, c.Form)
}

func (l *loader) displayOf(style []byte) (display, error) {
	if len(style) == 0 {
		return display{}, nil
	}
	id, err := strconv.Atoi(string(style))
	switch {
	case err == nil && id >= 0 && id < len(l.displays):
		return l.displays[id], nil
	case err == nil && id == 0:
		return display{}, nil
	}
	return display{}, fmt.Errorf("there is no style %.20q, so a number cannot be told from a date", style)
}

// numberCell spells a number in the memory of to.
func numberCell(to, text []byte, number float64) record.Cell {
	if !bytes.ContainsAny(text, ".eE") {
		return record.Cell{Text: append(to, text...), Form: record.Number}
	}
	// A workbook spells 1.1 as 1.1000000000000001.
	c := record.Cell{Text: strconv.AppendFloat(to, number, 'f', -1, 64), Form: record.Float}
	if number == math.Trunc(number) && math.Abs(number) < 1<<53 {
		c.Form = record.Number
	}
	return c
}

// textCell lets text be one of the spellings of NULL, but keeps a row with empty text apart from an empty row.
func textCell(text []byte) record.Cell {
	if len(bytes.TrimSpace(text)) == 0 {
		return record.Cell{Text: text, Form: record.Quoted}
	}
	return record.Cell{Text: text, Form: record.Bare}
}

// Cells measures the sheet.
func (s *Sheet) Cells() int { return len(s.rows) * s.width }

// Rows reads the sheet below its first skip rows. All rows are equally wide.
func (s *Sheet) Rows(skip int) record.Reader {
	return &cursor{sheet: s, row: record.Record{Line: skip, Cells: make([]record.Cell, s.width)}}
}

type cursor struct {
	sheet *Sheet
	row   record.Record
}

func (c *cursor) Read() (*record.Record, error) {
	if c.row.Line >= len(c.sheet.rows) {
		return nil, io.EOF
	}
	clear(c.row.Cells[copy(c.row.Cells, c.sheet.rows[c.row.Line]):])
	c.row.Line++
	return &c.row, nil
}

func (c *cursor) Close() error { return nil }
