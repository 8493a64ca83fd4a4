// Package workbook reads and writes one sheet of an xlsx file.
package workbook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/driver/file/internal/record"
)

// maxUnpacked bounds a workbook's XML. A cell's type can only be asked of a sheet that is in memory.
const maxUnpacked = 256 << 20

// File names a sheet of a workbook.
type File struct {
	Path  string
	Name  string // for messages
	Sheet string // empty for the first that is not hidden
}

// Sheet holds a sheet's cells. The first row is the sheet's row 1.
type Sheet struct {
	// Visible names the workbook's sheets that are not hidden.
	Visible []string

	rows  [][]record.Cell
	width int
}

// book is an open workbook and its chosen sheet.
type book struct {
	*excelize.File
	sheet   string
	visible []string
	epoch   epoch
	styles  map[int]display
}

// Load reads the sheet.
func (f File) Load(ctx context.Context) (*Sheet, error) {
	b, err := f.open()
	if err != nil {
		return nil, err
	}
	defer b.Close()
	return b.load(ctx)
}

func (f File) open() (*book, error) {
	pos := diag.Pos{File: f.Name}
	opened, err := excelize.OpenFile(f.Path, excelize.Options{RawCellValue: true, UnzipSizeLimit: maxUnpacked, UnzipXMLSizeLimit: maxUnpacked})
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, err
	} else if err != nil {
		return nil, diag.Errorf(diag.Refused, pos, "cannot open the workbook: %w", err).
			WithHint("it must be an xlsx file with no password that unpacks to at most %d MiB; save a larger one as CSV", maxUnpacked>>20)
	}
	b := &book{File: opened, epoch: epoch1900, styles: map[int]display{}}
	properties, err := b.GetWorkbookProps()
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	if properties.Date1904 != nil && *properties.Date1904 {
		b.epoch = epoch1904
	}
	sheets := b.GetSheetList()
	for _, name := range sheets {
		if visible, err := b.GetSheetVisible(name); visible && err == nil {
			b.visible, f.Sheet = append(b.visible, name), cmp.Or(f.Sheet, name)
		}
	}
	at := slices.Index(sheets, f.Sheet)
	if at < 0 {
		at = slices.IndexFunc(sheets, func(name string) bool { return record.Name(name) == record.Name(f.Sheet) })
	}
	if at < 0 {
		return nil, errors.Join(diag.Unknown(pos, "sheet", f.Sheet, sheets), b.Close())
	}
	b.sheet = sheets[at]
	return b, nil
}

func (b *book) load(ctx context.Context) (*Sheet, error) {
	values, err := b.GetRows(b.sheet)
	if err != nil {
		return nil, err
	}
	// GetRows takes broken XML for the sheet's end, while this reports it.
	if _, err := b.GetCellType(b.sheet, "A1"); err != nil {
		return nil, fmt.Errorf("the sheet is damaged: %w", err)
	}
	sheet := &Sheet{Visible: b.visible}
	for _, row := range values {
		sheet.width = max(sheet.width, len(row))
	}
	merged, err := b.GetMergeCells(b.sheet, true)
	for i := 0; err == nil && i < len(merged); i++ {
		// Otherwise each cell of a merged range answers with its first cell's type.
		err = b.UnmergeCell(b.sheet, merged[i].GetStartAxis(), merged[i].GetEndAxis())
	}
	for line := 1; err == nil && line <= len(values); line++ {
		var cells []record.Cell
		if cells, err = b.row(values[line-1], line, sheet.width); err == nil {
			sheet.rows, values[line-1], err = append(sheet.rows, cells), nil, ctx.Err()
		}
	}
	return sheet, err
}

// row types a row's values. It looks beyond them, since a cell that holds empty text has no value either.
func (b *book) row(values []string, line, width int) ([]record.Cell, error) {
	if len(values) == 0 {
		return nil, nil
	}
	cells := make([]record.Cell, width)
	for i := range cells {
		name, err := excelize.CoordinatesToCellName(i+1, line)
		if err != nil {
			return nil, err
		}
		value := ""
		if i < len(values) {
			value = values[i]
		}
		if cells[i], err = b.cell(name, value); err != nil {
			return nil, fmt.Errorf("cell %s: %w", name, err)
		}
	}
	return cells, nil
}

func (b *book) cell(name, value string) (record.Cell, error) {
	kind, err := b.GetCellType(b.sheet, name)
	switch {
	case err != nil:
		return record.Cell{}, err
	case kind == excelize.CellTypeError:
		return cell(value, record.Broken), nil
	case value == "" && (kind == excelize.CellTypeInlineString || kind == excelize.CellTypeSharedString):
		return cell("", record.Quoted), nil
	case value == "" && kind == excelize.CellTypeFormula:
		return record.Cell{}, nil
	case value == "":
		// A program that writes formulas may leave them for a spreadsheet to calculate.
		formula, err := b.GetCellFormula(b.sheet, name)
		if formula == "" {
			return record.Cell{}, err
		}
		return cell("="+formula, record.Broken), err
	case kind == excelize.CellTypeBool:
		return cell(strconv.FormatBool(value == "1" || value == "true"), record.Boolean), nil
	case kind == excelize.CellTypeDate && !strings.Contains(value, "-"):
		return cell(value, record.Time), nil
	case kind == excelize.CellTypeDate:
		return cell(value, record.Timestamp), nil
	case kind == excelize.CellTypeNumber, kind == excelize.CellTypeUnset:
		return b.numberCell(name, value)
	}
	return cell(value, record.Bare), nil
}

func (b *book) numberCell(name, value string) (record.Cell, error) {
	number, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return cell(value, record.Broken), nil //nolint:nilerr // the row is rejected, not the file
	}
	shown, err := b.displayOf(name)
	if err != nil {
		return record.Cell{}, err
	}
	if moment, ok := b.epoch.cell(number, shown); ok {
		return moment, nil
	}
	if !strings.ContainsAny(value, ".eE") {
		return cell(value, record.Number), nil
	}
	// A workbook spells 1.1 as 1.1000000000000001.
	value = strconv.FormatFloat(number, 'f', -1, 64)
	if number == math.Trunc(number) && math.Abs(number) < 1<<53 {
		return cell(value, record.Number), nil
	}
	return cell(value, record.Float), nil
}

func cell(text string, form record.Form) record.Cell {
	return record.Cell{Text: []byte(text), Form: form}
}

// Rows reads the sheet below its first skip rows. All rows are equally wide.
func (s *Sheet) Rows(skip int) record.Reader {
	return &cursor{sheet: s, row: record.Record{Line: skip}, empty: make([]record.Cell, s.width)}
}

type cursor struct {
	sheet *Sheet
	row   record.Record
	empty []record.Cell
}

func (c *cursor) Read() (*record.Record, error) {
	if c.row.Line >= len(c.sheet.rows) {
		return nil, io.EOF
	}
	c.row = record.Record{Cells: c.sheet.rows[c.row.Line], Line: c.row.Line + 1}
	if c.row.Cells == nil {
		c.row.Cells = c.empty
	}
	return &c.row, nil
}

func (c *cursor) Close() error { return nil }
