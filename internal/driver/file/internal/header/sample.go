package header

import (
	"errors"
	"io"
	"strings"
	"unicode"

	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
)

const (
	sampleRows  = 100
	sampleBytes = 4 << 20
)

// row is a row of the sample that is not empty.
type row struct {
	cells      []string // trimmed
	line       int
	filled     int // how many cells hold something
	extent     int // the position of the last of those, from 1
	afterBlank bool
	strayQuote bool
	fault      string
	raw        string
}

func readSample(r record.Reader) ([]row, error) {
	var rows []row
	for size, afterBlank := 0, false; len(rows) < sampleRows && (size < sampleBytes || len(rows) < 2); {
		next, err := r.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if sampled := rowOf(next); sampled.filled > 0 {
			sampled.afterBlank, afterBlank = afterBlank, false
			rows, size = append(rows, sampled), size+len(next.Raw)
		} else {
			afterBlank = true
		}
	}
	return rows, nil
}

func rowOf(r *record.Record) row {
	sampled := row{line: r.Line, fault: r.Fault, raw: string(r.Raw)}
	if r.Fault != "" {
		sampled.cells, sampled.filled, sampled.extent = []string{sampled.raw}, 1, 1
		return sampled
	}
	for i, cell := range r.Cells {
		text := strings.TrimSpace(string(cell.Text))
		sampled.cells = append(sampled.cells, text)
		if text != "" || cell.Form == record.Quoted && i == 0 && len(r.Cells) == 1 {
			sampled.filled, sampled.extent = sampled.filled+1, i+1
		}
		sampled.strayQuote = sampled.strayQuote || cell.Form == record.Bare && strings.Contains(text, `"`)
	}
	return sampled
}

// holds reports whether other could be a data row under the header r.
func (r row) holds(other row) bool {
	return other.fault == "" && other.extent <= r.extent && len(other.cells) >= r.extent
}

func (r row) countHeld(rows []row) int {
	held := 0
	for _, other := range rows {
		if r.holds(other) {
			held++
		}
	}
	return held
}

func (r row) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

// mentions counts the different expected names in the row.
func (r row) mentions(expected map[string]bool) int {
	found := map[string]bool{}
	for _, cell := range r.cells {
		if name := record.Name(cell); expected[name] {
			found[name] = true
		}
	}
	return len(found)
}

// allWords reports whether no cell is a number or a date.
func (r row) allWords() bool {
	for _, cell := range r.cells {
		if isFigure(cell) {
			return false
		}
	}
	return true
}

// headsFigures reports whether some cell is a word with only numbers or dates below it.
func (r row) headsFigures(below []row) bool {
	for i, cell := range r.cells {
		figures, words := 0, 0
		for _, other := range below {
			if isFigure(other.cell(i)) {
				figures++
			} else if other.cell(i) != "" {
				words++
			}
		}
		if cell != "" && !isFigure(cell) && figures > 0 && words == 0 {
			return true
		}
	}
	return false
}

// isFigure reports whether text looks like a number, a date or a time.
func isFigure(text string) bool {
	return strings.ContainsFunc(text, unicode.IsDigit) && !strings.ContainsFunc(text, unicode.IsLetter)
}
