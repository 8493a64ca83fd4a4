package module

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
)

// shape is the form of a header field: one template, or records with these fields.
type shape struct {
	fields []string
	values []string // what a single template may render as, if that is limited
	byLine bool     // a record whose first field has several lines stands for as many
	merges bool     // a child's records join the inherited ones, and replace those with the same first field
}

var (
	boolean = shape{values: []string{"true", "false"}}

	// declarations are the header fields, besides those of every KM, through which a KM tells the engine what it does.
	declarations = map[Kind]map[string]shape{
		Integrate: {
			"adds":           {fields: []string{"name", "type", "fill", "skip"}, byLine: true, merges: true},
			"indexes":        {fields: []string{"columns", "unique", "primary", "deferred", "skip"}, merges: true},
			"state":          {fields: []string{"name", "columns", "adds", "index", "skip"}, merges: true},
			"rules":          {fields: []string{"name", "message", "violated", "skip"}, merges: true},
			"validity":       {fields: []string{"from", "to"}},
			"grain":          {values: []string{"key", "key_time", "key_change", "any"}},
			"on_change":      {values: mapping.OnChangeValues},
			"writes":         {values: []string{"table", "file", "view", "materialized_view"}},
			"time":           {},
			"replace_option": {},
			"markers":        {},
			"live":           {},
			"removes":        boolean,
			"repeatable":     boolean,
			"streams":        boolean,
			"shortcuts":      boolean,
		},
		Load:       {"streams": boolean},
		Check:      {"shortcuts": boolean},
		Journalize: {"reader": {}, "included": {}, "revision": {}},
	}
	commonFields = []string{"description", "extends", "requires", "options", "test_options", "invalid"}
	requirable   = []string{"key"}
)

// declaration is a header field whose strings are templates, named by their places.
type declaration struct {
	pos     diag.Pos
	text    string
	records []declaredRecord
}

// declaredRecord is one entry of a header list.
type declaredRecord struct {
	pos       diag.Pos
	templates map[string]string
	// generation is 0 in the first KM that declared the list, and one more in each child that has added to it.
	generation int
}

// extending puts the inherited records before d's own. Which of them are replaced is known only once they are rendered.
func (d declaration) extending(inherited declaration) declaration {
	if n := len(inherited.records); n > 0 {
		for i := range d.records {
			d.records[i].generation = inherited.records[n-1].generation + 1
		}
		d.records = slices.Concat(inherited.records, d.records)
	}
	return d
}

func (m *Module) parseHeader(text string, start diag.Pos) error {
	header, err := mapping.ParseValue([]byte(text), start)
	if err != nil || header.Kind == mapping.Null {
		return err
	}
	if header.Kind != mapping.Map {
		return diag.Invalidf(header.Pos, "a KM's header must be a YAML map").WithHint("start with `description: ...`")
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

func (m *Module) setTestOptions(v mapping.Value) error {
	for _, item := range items(v) {
		if item.Kind != mapping.Map {
			return diag.Invalidf(item.Pos, "test_options must be a map of options, or a list of such maps")
		}
		m.testOptions = append(m.testOptions, item.Fields)
	}
	return nil
}

func (m *Module) declare(field mapping.Field, form shape) error {
	var errs diag.List
	template := func(value mapping.Value) string {
		text, err := scalar(value)
		errs.Add(err)
		errs.Add(m.addTemplate(templateName(value.Pos), text, value.Pos))
		return templateName(value.Pos)
	}
	d := declaration{pos: field.Value.Pos}
	if form.fields == nil {
		d.text = template(field.Value)
	} else {
		for _, item := range items(field.Value) {
			if item.Kind != mapping.Map {
				return diag.Invalidf(item.Pos, "each entry of %s must be a map with the fields %s", field.Name.Text, strings.Join(form.fields, ", "))
			}
			record := map[string]string{}
			for _, part := range item.Fields {
				if !slices.Contains(form.fields, part.Name.Text) {
					errs.Add(diag.Unknown(part.Name.Pos, "field", part.Name.Text, form.fields))
				}
				record[part.Name.Text] = template(part.Value)
			}
			d.records = append(d.records, declaredRecord{pos: d.pos, templates: record})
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
