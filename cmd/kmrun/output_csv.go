package main

import (
	"bufio"
	"strings"

	"github.com/kmrun/kmrun/engine"
)

// csvWriter writes NULL as an empty field and empty text as "", which encoding/csv cannot tell apart.
type csvWriter struct{ out *bufio.Writer }

func (w *csvWriter) Columns(columns []engine.Column) error {
	header := make([]engine.Value, len(columns))
	for i, column := range columns {
		header[i].Text = column.Name
	}
	return w.Row(header)
}

func (w *csvWriter) Row(values []engine.Value) error {
	line := w.out.AvailableBuffer()
	for i, value := range values {
		if i > 0 {
			line = append(line, ',')
		}
		switch {
		case value.Null:
		case value.Text == "" || strings.ContainsAny(value.Text, ",\"\r\n"):
			line = append(line, `"`+strings.ReplaceAll(value.Text, `"`, `""`)+`"`...)
		default:
			line = append(line, value.Text...)
		}
	}
	_, err := w.out.Write(append(line, '\n'))
	return err
}

func (w *csvWriter) end(bool) {}
