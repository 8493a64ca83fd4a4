package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/internal/dialect"
)

// jsonWriter writes each result as an array of objects, one to a line. Numbers keep every digit.
type jsonWriter struct {
	out     *bufio.Writer
	columns []engine.Column
	keys    []string
	open    bool
	rows    int
	line    bytes.Buffer
	strings *json.Encoder // into line
}

func (w *jsonWriter) Columns(columns []engine.Column) error {
	w.end(true)
	w.strings = json.NewEncoder(&w.line)
	w.strings.SetEscapeHTML(false)
	w.columns, w.keys, w.open, w.rows = columns, nil, true, 0
	for _, name := range distinctNames(columns) {
		w.line.Reset()
		w.quote(name)
		w.keys = append(w.keys, w.line.String()+": ")
	}
	_, err := w.out.WriteString("[")
	return err
}

// distinctNames numbers a repeated name, whose values a reader of JSON would otherwise drop.
func distinctNames(columns []engine.Column) []string {
	original, used := map[string]bool{}, map[string]bool{}
	for _, column := range columns {
		original[column.Name] = true
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		name := column.Name
		for n := 2; used[name] || name != column.Name && original[name]; n++ {
			name = column.Name + "_" + strconv.Itoa(n)
		}
		names[i], used[name] = name, true
	}
	return names
}

func (w *jsonWriter) Row(values []engine.Value) error {
	w.line.Reset()
	w.rows++
	if w.rows > 1 {
		w.line.WriteString(",")
	}
	w.line.WriteString("\n  {")
	for i, value := range values {
		if i > 0 {
			w.line.WriteString(", ")
		}
		w.line.WriteString(w.keys[i])
		kind := w.columns[i].Type.Kind
		bare := isNumber(w.columns[i]) || kind == dialect.Boolean || kind == dialect.JSON
		if value.Null {
			w.line.WriteString("null")
		} else if !bare || json.Compact(&w.line, []byte(value.Text)) != nil { // NaN and Infinity become strings
			w.quote(value.Text)
		}
	}
	w.line.WriteString("}")
	_, err := w.out.Write(w.line.Bytes())
	return err
}

func (w *jsonWriter) quote(text string) {
	_ = w.strings.Encode(text) // a string always encodes, and a buffer always takes it
	w.line.Truncate(w.line.Len() - len("\n"))
}

// end leaves a broken result's array open, so that no reader takes it for a whole one.
func (w *jsonWriter) end(whole bool) {
	if !w.open {
		return
	}
	if w.rows > 0 || !whole {
		_, _ = w.out.WriteString("\n")
	}
	if whole {
		_, _ = w.out.WriteString("]\n")
	}
	w.open = false
}
