package module

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/mapping"
)

// shape is the form of a header field: one template, or records with these fields.
type shape struct {
	fields []string
	values []string // what a single template may render as, if that is limited
}

var (
	boolean = shape{values: []string{"true", "false"}}

	// declarations are the header fields, besides those of every KM, through which a KM tells the engine what it does.
	declarations = map[Kind]map[string]shape{
		Integrate: {
			"adds":       {fields: []string{"name", "type", "fill"}},
			"indexes":    {fields: []string{"columns", "unique", "primary", "deferred"}},
			"state":      {fields: []string{"name", "columns", "adds", "index"}},
			"rules":      {fields: []string{"name", "message", "violated"}},
			"validity":   {fields: []string{"from", "to"}},
			"grain":      {values: []string{"key", "key_time", "key_change", "any"}},
			"on_change":  {values: mapping.OnChangeValues},
			"writes":     {values: []string{"table", "file"}},
			"time":       {},
			"markers":    {},
			"live":       {},
			"removes":    boolean,
			"repeatable": boolean,
			"streams":    boolean,
		},
		Load:       {"streams": boolean},
		Journalize: {"reader": {}, "included": {}},
	}
	commonFields = []string{"description", "extends", "requires", "options", "test_options", "invalid"}
	requirable   = []string{"key"}
)

// declaration is a header field whose strings are templates, named by their places.
type declaration struct {
	pos     diag.Pos
	text    string
	records []map[string]string
}

func (m *Module) parseHeader(text string, start diag.Pos) error {
	header, err := mapping.ParseValue([]byte(text), start)
	if err != nil || header.Kind == mapping.Null {
		return err
	}
	if header.Kind != mapping.Map {
		return diag.Invalidf(header.Pos, "a KM's header is a YAML map").WithHint("start with `description: ...`")
	}
	var errs diag.List
	for _, field := range header.Fields {
		errs.Add(m.setHeaderField(field))
	}
	return errs.Err()
}

func (m *Module) setHeaderField(field mapping.Field) error {
	var err error
	switch value := field.Value; field.Name.Text {
	case "description":
		m.Description, err = scalar(value)
		m.Description = strings.TrimSpace(m.Description)
	case "extends":
		m.Extends.Text, err = scalar(value)
		m.Extends.Pos = value.Pos
	case "requires":
		for _, item := range items(value) {
			if !slices.Contains(requirable, item.Text) {
				return diag.Unknown(item.Pos, "requirement", item.Text, requirable)
			}
			m.Requires = append(m.Requires, item.Text)
		}
	case "options":
		m.Options, err = parseOptions(value)
	case "test_options":
		return m.setTestOptions(value)
	case "invalid":
		return m.declare(field, shape{})
	default:
		form, known := declarations[m.Kind][field.Name.Text]
		if !known {
			return diag.Unknown(field.Name.Pos, "header field", field.Name.Text, append(keys(declarations[m.Kind]), commonFields...))
		}
		return m.declare(field, form)
	}
	return err
}

func (m *Module) declare(field mapping.Field, form shape) error {
	var errs diag.List
	template := func(value mapping.Value) string {
		text, err := scalar(value)
		errs.Add(err)
		errs.Add(parseTemplate(m.templates, templateName(value.Pos), text, value.Pos))
		return templateName(value.Pos)
	}
	d := declaration{pos: field.Value.Pos}
	if form.fields == nil {
		d.text = template(field.Value)
	} else {
		for _, item := range items(field.Value) {
			if item.Kind != mapping.Map {
				return diag.Invalidf(item.Pos, "an entry of %s is a map with the fields %s", field.Name.Text, strings.Join(form.fields, ", "))
			}
			record := map[string]string{}
			for _, part := range item.Fields {
				if !slices.Contains(form.fields, part.Name.Text) {
					errs.Add(diag.Unknown(part.Name.Pos, "field", part.Name.Text, form.fields))
				}
				record[part.Name.Text] = template(part.Value)
			}
			d.records = append(d.records, record)
		}
	}
	m.declared[field.Name.Text] = d
	return errs.Err()
}

func scalar(v mapping.Value) (string, error) {
	if v.Kind == mapping.List || v.Kind == mapping.Map {
		return "", diag.Invalidf(v.Pos, "expected one value here").WithHint("put quotes around text that starts with { or [")
	}
	return v.Text, nil
}

// items reads a value that may be a list or its only item.
func items(v mapping.Value) []mapping.Value {
	switch v.Kind {
	case mapping.List:
		return v.Items
	case mapping.Null:
		return nil
	default:
		return []mapping.Value{v}
	}
}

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
	text, err := h.renderer.execute(template)
	h.err = err
	return strings.TrimSpace(text)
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
	d, fields := m.declared[field], declarations[m.Kind][field].fields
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
		records = append(records, record)
	}
	return records
}
