package main

import (
	"bufio"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/kmrun/kmrun/engine"
)

// A table's widths are set by its first rows, and the rest are written as they come.
const (
	sampleRows  = 1000
	sampleBytes = 1 << 20
	widestPad   = 60 // a longer value is shown whole, but does not widen its column
)

type cell struct {
	text  string
	style style
}

// textWriter writes results as aligned tables.
type textWriter struct {
	out    *bufio.Writer
	screen screen
	// styleOf, if set, picks the style of a column's value.
	styleOf func(column int, text string) style

	columns   []engine.Column
	widths    []int
	held      [][]cell // the header and the sample; nil once they are written
	heldBytes int
}

func (w *textWriter) Columns(columns []engine.Column) (err error) {
	if w.columns != nil {
		w.end(true)
		_, err = w.out.WriteString("\n")
	}
	w.columns, w.widths, w.heldBytes = columns, make([]int, len(columns)), 0
	header := make([]cell, len(columns))
	for i, column := range columns {
		header[i] = cell{printable(column.Name), bold}
	}
	w.hold(header)
	return err
}

func (w *textWriter) Row(values []engine.Value) error {
	row := make([]cell, len(values))
	for i, value := range values {
		row[i].text = printable(value.Text)
		if value.Null {
			row[i] = cell{"NULL", dim}
		} else if w.styleOf != nil {
			row[i].style = w.styleOf(i, value.Text)
		}
	}
	if w.held == nil {
		return w.write(row)
	}
	w.hold(row)
	if len(w.held) > sampleRows || w.heldBytes > sampleBytes {
		w.end(true)
	}
	return nil
}

func (w *textWriter) hold(row []cell) {
	w.held = append(w.held, row)
	for i, c := range row {
		w.heldBytes += len(c.text)
		w.widths[i] = max(w.widths[i], min(runewidth.StringWidth(c.text), widestPad))
	}
}

func (w *textWriter) end(bool) {
	if w.held == nil {
		return
	}
	rule := make([]cell, len(w.widths))
	for i, width := range w.widths {
		rule[i] = cell{strings.Repeat("-", width), dim}
	}
	for _, row := range append([][]cell{w.held[0], rule}, w.held[1:]...) {
		_ = w.write(row)
	}
	w.held = nil
}

func (w *textWriter) write(row []cell) error {
	parts := make([]string, len(row))
	for i, c := range row {
		padding := strings.Repeat(" ", max(0, w.widths[i]-runewidth.StringWidth(c.text)))
		parts[i] = w.screen.paint(c.style, c.text)
		if isNumber(w.columns[i]) {
			parts[i] = padding + parts[i]
		} else if i < len(row)-1 {
			parts[i] += padding
		}
	}
	_, err := w.out.WriteString(strings.Join(parts, "  ") + "\n")
	return err
}
