package workbook

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/kmrun/kmrun/engine/driver/file/internal/record"
)

// maxCells counts the empty cells to the left of a value too, which take memory but no XML.
const maxCells = 50_000_000

// Sheet holds a sheet's cells.
type Sheet struct {
	// Visible names the workbook's sheets that are not hidden.
	Visible []string

	rows  [][]record.Cell // from row 1 to the last with a value
	width int
}

// Load reads the sheet.
func (f File) Load(ctx context.Context) (*Sheet, error) {
	b, err := f.open(maxRead)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	archive, err := zip.OpenReader(f.Path)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	l := &loader{book: b, sheet: &Sheet{Visible: b.visible}}
	return l.sheet, l.load(ctx, &archive.Reader)
}

type loader struct {
	*book
	sheet              *Sheet
	shared             [][]byte
	line, column, size int
}

func (l *loader) load(ctx context.Context, archive *zip.Reader) error {
	root, err := follow(archive, "", ofType("officeDocument"))
	if err != nil {
		return err
	}
	shared, err := follow(archive, root, ofType("sharedStrings"))
	if err == nil && shared != "" {
		err = eachEntry(archive, shared, "sst", "si", func(e *entry) error {
			l.shared = append(l.shared, unescape(e.text))
			return ctx.Err()
		})
	}
	if err != nil {
		return err
	}
	part, err := follow(archive, root, func(link relationship) bool {
		for _, sheet := range l.WorkBook.Sheets.Sheet {
			if sheet.ID == link.ID {
				return sheet.Name == l.book.sheet
			}
		}
		return false
	})
	if err != nil {
		return err
	}
	return eachEntry(archive, part, "sheetData", "c", func(e *entry) error {
		if err := l.add(e); err != nil {
			return fmt.Errorf("row %d: %w", l.line, err)
		}
		return ctx.Err()
	})
}

func (l *loader) add(e *entry) (err error) {
	// A cell that does not say where it is follows the one before.
	if l.column++; e.startsRow {
		l.line, l.column = l.line+1, 1
	}
	if e.ref != "" {
		l.column, l.line, err = excelize.CellNameToCoordinates(e.ref)
	} else if e.row != "" {
		l.line, err = strconv.Atoi(e.row)
	}
	if err != nil {
		return err
	}
	if l.line < 1 || l.line > excelize.TotalRows || l.column > record.MaxColumns {
		return excelize.ErrCoordinates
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
	if missing := l.column - len(row); missing > 0 {
		if l.size += missing; l.size > maxCells {
			return fmt.Errorf("the sheet has more cells than the limit of %d", maxCells)
		}
		row = append(row, make([]record.Cell, missing)...)
	}
	row[l.column-1] = c
	s.rows[l.line-1], s.width = row, max(s.width, l.column)
	return nil
}

func (l *loader) cell(e *entry) (record.Cell, error) {
	value := string(e.text)
	switch {
	case e.hasFormula && (!e.hasValue || value == "" && e.kind != "str"):
		// A program that writes formulas may leave them for a spreadsheet to calculate.
		return cell("="+string(e.formula), record.Broken), nil
	case e.kind == "inlineStr":
		return textCell(unescape(e.text)), nil
	case value == "":
		return record.Cell{}, nil
	}
	switch e.kind {
	case "s":
		at, err := strconv.Atoi(strings.TrimSpace(value))
		if err != nil || at < 0 || at >= len(l.shared) {
			return record.Cell{}, fmt.Errorf("there is no shared string %q", value)
		}
		return textCell(l.shared[at]), nil
	case "str":
		return textCell(unescape(e.text)), nil
	case "b":
		return cell(strconv.FormatBool(value == "1" || value == "true"), record.Boolean), nil
	case "d":
		if strings.Contains(value, "-") {
			return cell(value, record.Timestamp), nil
		}
		return cell(value, record.Time), nil
	}
	number, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return cell(value, record.Broken), nil // an error such as #N/A
	}
	shown, err := l.displayOf(e.style)
	if moment, ok := l.epoch.cell(number, shown); ok || err != nil {
		return moment, err
	}
	return numberCell(value, number), nil
}

func numberCell(text string, number float64) record.Cell {
	if !strings.ContainsAny(text, ".eE") {
		return cell(text, record.Number)
	}
	// A workbook spells 1.1 as 1.1000000000000001.
	text = strconv.FormatFloat(number, 'f', -1, 64)
	if number == math.Trunc(number) && math.Abs(number) < 1<<53 {
		return cell(text, record.Number)
	}
	return cell(text, record.Float)
}

// textCell lets text be one of the spellings of NULL, but keeps a row with empty text apart from an empty row.
func textCell(text []byte) record.Cell {
	if len(bytes.TrimSpace(text)) == 0 {
		return record.Cell{Text: text, Form: record.Quoted}
	}
	return record.Cell{Text: text, Form: record.Bare}
}

func cell(text string, form record.Form) record.Cell {
	return record.Cell{Text: []byte(text), Form: form}
}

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
