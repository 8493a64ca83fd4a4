package schema

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/invopop/jsonschema"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
)

// draft is the one that all editors know.
const draft = "http://json-schema.org/draft-07/schema#"

var single = []string{"string", "number", "boolean"}

// Make gives each schema's text by its file's name.
func Make(kms []*module.Module) (map[string][]byte, error) {
	files := map[string][]byte{}
	for name, form := range mapping.Forms {
		m := &maker{kms: kms, definitions: jsonschema.Definitions{}}
		s := m.form(mapping.FormOf(form))
		s.Version, s.Definitions = draft, m.definitions
		// A folder's defaults are only part of a mapping.
		if defaults := m.definitions["mapping"]; defaults != nil {
			defaults.Required = nil
			for _, part := range []*jsonschema.Schema{m.definitions["source"], m.definitions["target"]} {
				part.If, part.Then = nil, nil
			}
		}
		text, err := json.MarshalIndent(s, "", "  ")
		if err != nil {
			return nil, err
		}
		files[name+".json"] = append(text, '\n')
	}
	return files, nil
}

// maker makes one file's schema.
type maker struct {
	kms         []*module.Module
	definitions jsonschema.Definitions
}

func (m *maker) define(name string, describe func() *jsonschema.Schema) *jsonschema.Schema {
	if _, known := m.definitions[name]; !known {
		m.definitions[name] = nil // a union holds sources
		m.definitions[name] = describe()
	}
	return &jsonschema.Schema{Ref: "#/$defs/" + name}
}

func (m *maker) form(form *mapping.Form) *jsonschema.Schema {
	types := append([]string{"object"}, form.Also...)
	if form.Bare != "" {
		types = append(types, single...)
	}
	s := ofTypes(types...)
	s.Properties, s.AdditionalProperties = jsonschema.NewProperties(), jsonschema.FalseSchema
	kinds, exclusive := []*jsonschema.Schema{}, true
	for _, field := range form.Fields {
		property := m.of(field.Type, field.Name, field.Tag)
		property.Description = field.Tag.Get("help")
		s.Properties.Set(field.Name, property)
		if field.Kind {
			kinds, exclusive = append(kinds, &jsonschema.Schema{Required: []string{field.Name}}), exclusive && field.Tag.Get("beside") == ""
		} else if field.Tag.Get("need") != "" && field.Tag.Get("for") == "" {
			s.Required = append(s.Required, field.Name)
		}
	}
	// Under a condition, the kinds do not narrow what an editor offers.
	if len(kinds) > 0 {
		s.If, s.Then = (&jsonschema.Schema{Type: "object"}), (&jsonschema.Schema{OneOf: kinds})
		if !exclusive {
			s.Then = &jsonschema.Schema{AnyOf: kinds}
		}
	}
	if form.Words != nil {
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{s, oneOfThese(form.Words)}}
	}
	return s
}

// of describes the values of a field.
func (m *maker) of(t reflect.Type, name string, tag reflect.StructTag) *jsonschema.Schema {
	form, as, choices := mapping.FormOf(t), tag.Get("as"), mapping.Choices[tag.Get("choice")]
	switch {
	case form.Like != nil:
		return m.of(form.Like, name, "")
	case t.Kind() == reflect.Pointer:
		return m.of(t.Elem(), name, tag)
	case t.Kind() == reflect.Map || t.Kind() == reflect.Slice && (as == "map" || as == "columns"):
		s := ofTypes("object", "null")
		s.AdditionalProperties = m.of(t.Elem(), name, "")
		if choices != nil {
			s.PropertyNames = oneOfThese(choices)
		}
		return s
	case t.Kind() == reflect.Slice: // one item can stand for a list, and nothing for an empty one
		item := m.of(t.Elem(), name, tag)
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "array", Items: item}, item, {Type: "null"}}}
	case choices != nil:
		return oneOfThese(choices)
	}
	bounded := &jsonschema.Schema{Type: "integer", Minimum: json.Number(cmp.Or(tag.Get("min"), "0")), Maximum: json.Number(tag.Get("max"))}
	switch reflect.Zero(t).Interface().(type) {
	case mapping.Use:
		return m.define(name, func() *jsonschema.Schema { return use(module.Kind(name), m.kms) })
	case mapping.Field:
		return &jsonschema.Schema{}
	case bool:
		return &jsonschema.Schema{Type: "boolean"}
	case float64:
		bounded.Type = "number"
		return bounded
	case int, int64:
		return bounded
	default:
		if len(form.Fields) > 0 {
			return m.define(strings.ToLower(strings.TrimSuffix(t.Name(), "Form")), func() *jsonschema.Schema { return m.form(form) })
		}
	}
	if as == "nullable" || t == reflect.TypeFor[mapping.Value]() {
		return ofTypes(slices.Concat(single, []string{"null"})...)
	}
	return ofTypes(single...)
}

func ofTypes(types ...string) *jsonschema.Schema {
	return &jsonschema.Schema{Extras: map[string]any{"type": types}}
}

func oneOfThese(choices []string) *jsonschema.Schema {
	s := &jsonschema.Schema{}
	for _, choice := range choices {
		s.Enum = append(s.Enum, choice)
	}
	return s
}
