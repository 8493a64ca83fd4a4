package module

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/engine/diag"
)

// Record is one rendered entry of a header list.
type Record struct {
	Pos    diag.Pos
	Fields map[string]string
}

// Flag reads a field that is true or false.
func (r Record) Flag(field string) bool {
	set, _ := strconv.ParseBool(r.Fields[field])
	return set
}

// Header renders a KM's declarations. It keeps the first error, so that a caller can read many fields and check once.
type Header struct {
	renderer *Renderer
	err      error
}

// Header starts reading the KM's declarations.
func (r *Renderer) Header() *Header { return &Header{renderer: r} }

// Err returns the first error met.
func (h *Header) Err() error { return h.err }

func (h *Header) render(template string) string {
	if h.err != nil || template == "" {
		return ""
	}
	var text string
	text, h.err = h.renderer.Fragment(template, h.renderer.data)
	return text
}

// Text renders a field, and gives fallback if it is absent or blank.
func (h *Header) Text(field, fallback string) string {
	m := h.renderer.Module
	d := m.declared[field]
	text := h.render(d.text)
	if text == "" {
		return fallback
	}
	if valid := declarations[m.Kind][field].values; valid != nil && !slices.Contains(valid, text) {
		h.err = diag.Unknown(d.pos, "value of "+field, text, valid)
	}
	return text
}

// Flag renders a field that is true or false.
func (h *Header) Flag(field string, fallback bool) bool {
	return h.Text(field, strconv.FormatBool(fallback)) == "true"
}

// Records renders a list. An entry whose first field renders blank is left out, and its other fields are not rendered.
func (h *Header) Records(field string) []Record {
	m := h.renderer.Module
	d, form := m.declared[field], declarations[m.Kind][field]
	fields := form.fields
	var records []Record
	for _, templates := range d.records {
		first := h.render(templates[fields[0]])
		if first == "" {
			continue
		}
		record := Record{Pos: d.pos, Fields: map[string]string{fields[0]: first}}
		for _, name := range fields[1:] {
			record.Fields[name] = h.render(templates[name])
		}
		if form.byLine {
			records = append(records, record.byLine(len(lines(first)))...)
		} else {
			records = append(records, record)
		}
	}
	return records
}

// byLine makes n records. A field with n lines gives one to each, and any other goes to them all.
func (r Record) byLine(n int) []Record {
	records := make([]Record, n)
	for i := range records {
		records[i] = Record{Pos: r.Pos, Fields: maps.Clone(r.Fields)}
	}
	for name, text := range r.Fields {
		if own := lines(text); len(own) == n {
			for i, line := range own {
				records[i].Fields[name] = strings.TrimSpace(line)
			}
		}
	}
	return records
}
