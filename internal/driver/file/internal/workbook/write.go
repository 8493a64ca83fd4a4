package workbook

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
)

const (
	defaultSheet = "Sheet1"
	// exactDigits is how many digits of a number a spreadsheet shows, and keeps when the cell is edited.
	exactDigits = 15
	columnWidth = 20 // a date in a narrower column shows as ####
)

var (
	numberFormats = map[record.Form]string{record.Date: "yyyy-mm-dd", record.Time: "hh:mm:ss", record.Timestamp: "yyyy-mm-dd hh:mm:ss"}
	// unwritable finds characters that XML cannot hold, and look-alikes of its escapes that excelize does not keep.
	unwritable = regexp.MustCompile(`[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]|(?i:_x[0-9a-f]{4}_x[0-9a-f]{4}_|_xd[89a-f][0-9a-f]{2}_)`)
)

// Writer adds rows to a sheet, and writes the whole workbook at the end.
type Writer struct {
	book   *excelize.File
	sheet  string
	epoch  epoch
	out    io.Writer
	stream *excelize.StreamWriter // nil when adding to an old sheet
	styles map[record.Form]int
	line   int
	values []any
}

// CheckSheetName says why a sheet cannot have a name, if it cannot.
func CheckSheetName(name string) error {
	f := excelize.NewFile()
	return errors.Join(f.SetSheetName(defaultSheet, name), f.Close())
}

// Create starts a new workbook of one sheet.
func (f File) Create(out io.Writer, columns int) (*Writer, error) {
	b := excelize.NewFile()
	w := &Writer{book: b, sheet: cmp.Or(f.Sheet, defaultSheet), epoch: epoch1900, out: out, styles: map[record.Form]int{}}
	err := b.SetSheetName(defaultSheet, w.sheet)
	if err == nil {
		w.stream, err = b.NewStreamWriter(w.sheet)
	}
	if err == nil {
		err = w.stream.SetColWidth(1, columns, columnWidth)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return w, nil
}

// Extend starts a copy of the workbook, with its other sheets, to which rows are added below those of old.
func (f File) Extend(out io.Writer, old *Sheet) (*Writer, error) {
	// The library would keep the new rows' styles in a part of the usual name, where no reader looks for them.
	if old.styles != "" && old.styles != "xl/styles.xml" {
		return nil, diag.Errorf(diag.Refused, diag.Pos{File: f.Name}, "cannot append to a workbook that keeps its styles in %s", old.styles).
			WithHint("open it in a spreadsheet and save it again, or replace the file")
	}
	b, err := excelize.OpenFile(f.Path, excelize.Options{UnzipSizeLimit: maxExtended})
	if err != nil {
		return nil, f.cannotOpen(err, maxExtended)
	}
	return &Writer{book: b, sheet: old.Name, epoch: old.epoch, out: out, styles: map[record.Form]int{}, line: len(old.rows)}, nil
}

// Write adds a row. Text is stored as text, so it is never a formula.
func (w *Writer) Write(cells []record.Cell) error {
	w.line++
	if w.line > excelize.TotalRows {
		return record.Unwritable{Column: -1, Reason: fmt.Sprintf("a sheet has only %d rows", excelize.TotalRows)}
	}
	w.values = w.values[:0]
	for i, c := range cells {
		value, err := w.convert(c, i)
		if err != nil {
			return err
		}
		w.values = append(w.values, value)
		if w.stream == nil && value.Value != nil {
			if err := w.set(i, value); err != nil {
				return err
			}
		}
	}
	if w.stream == nil {
		return nil
	}
	return w.stream.SetRow("A"+strconv.Itoa(w.line), w.values)
}

func (w *Writer) set(column int, value excelize.Cell) error {
	name, err := excelize.CoordinatesToCellName(column+1, w.line)
	if err != nil {
		return err
	}
	return errors.Join(w.book.SetCellValue(w.sheet, name, value.Value), w.book.SetCellStyle(w.sheet, name, name, value.StyleID))
}

// convert gives a value its native form where a workbook holds that exactly, and makes it text otherwise.
func (w *Writer) convert(c record.Cell, column int) (excelize.Cell, error) {
	text := string(c.Text)
	switch c.Form {
	case record.Null:
		return excelize.Cell{}, nil
	case record.Boolean:
		return excelize.Cell{Value: text == "true"}, nil
	case record.Number, record.Float:
		number, err := strconv.ParseFloat(text, 64)
		mantissa, _, _ := strings.Cut(text, "e")
		short := len(strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")) <= exactDigits
		const smallest = 1e-307
		if err == nil && short && (math.Abs(number) >= smallest || strings.Trim(text, "0.") == "") {
			return excelize.Cell{Value: number}, nil
		}
	case record.Date, record.Time, record.Timestamp:
		if serial, ok := w.epoch.serial(c); ok {
			style, err := w.style(c.Form)
			return excelize.Cell{Value: serial, StyleID: style}, err
		}
	}
	if len(text) > excelize.TotalCellChars && len(utf16.Encode([]rune(text))) > excelize.TotalCellChars {
		return excelize.Cell{}, record.Unwritable{Column: column, Reason: fmt.Sprintf("a cell holds at most %d characters", excelize.TotalCellChars)}
	}
	if found := unwritable.FindString(text); found != "" {
		return excelize.Cell{}, record.Unwritable{Column: column, Reason: fmt.Sprintf("a cell cannot hold %q", found)}
	}
	return excelize.Cell{Value: text}, nil
}

func (w *Writer) style(form record.Form) (id int, err error) {
	if w.styles[form] == 0 {
		w.styles[form], err = w.book.NewStyle(&excelize.Style{CustomNumFmt: new(numberFormats[form])})
	}
	return w.styles[form], err
}

// Finish writes the workbook.
func (w *Writer) Finish() error {
	if w.stream != nil {
		if err := w.stream.Flush(); err != nil {
			return err
		}
	}
	return w.book.Write(w.out)
}

// Close removes the writer's temporary files.
func (w *Writer) Close() error { return w.book.Close() }
