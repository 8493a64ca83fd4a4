package schema

import (
	"reflect"
	"slices"

	"github.com/invopop/jsonschema"

	"github.com/kmrun/kmrun/engine/internal/module"
)

// use describes a KM's name, or a map of `use` and that KM's options. Any name passes, since the project may have got
// a KM since the schema was made.
func use(kind module.Kind, kms []*module.Module) *jsonschema.Schema {
	known, descriptions := &jsonschema.Schema{}, []string{}
	name := &jsonschema.Schema{Description: "The " + kind.Title() + "'s name.", AnyOf: []*jsonschema.Schema{known, {Type: "string"}}}
	object := &jsonschema.Schema{Type: "object", Properties: jsonschema.NewProperties()}
	object.Properties.Set("use", name)
	// Without `use` the options go to a default KM, and which that is depends on the rest of the file.
	anyKM := options()
	for _, km := range kms {
		if km.Kind != kind {
			continue
		}
		known.Enum, descriptions = append(known.Enum, km.Name), append(descriptions, km.Description)
		named := &jsonschema.Schema{Properties: jsonschema.NewProperties(), Required: []string{"use"}}
		named.Properties.Set("use", &jsonschema.Schema{Const: km.Name})
		own := options()
		for _, o := range km.Options {
			own.Properties.Set(o.Name, option(o))
			if first, shared := anyKM.Properties.Get(o.Name); !shared {
				anyKM.Properties.Set(o.Name, option(o))
			} else if !reflect.DeepEqual(first.Enum, option(o).Enum) || !reflect.DeepEqual(first.Extras, option(o).Extras) {
				first.Enum, first.Extras = nil, nil
			}
		}
		object.AllOf = append(object.AllOf, &jsonschema.Schema{If: named, Then: own})
	}
	known.Extras = map[string]any{"enumDescriptions": descriptions}
	object.If, object.Else = &jsonschema.Schema{Required: []string{"use"}}, anyKM
	return &jsonschema.Schema{AnyOf: append([]*jsonschema.Schema{object}, name.AnyOf...)}
}

func options() *jsonschema.Schema {
	s := &jsonschema.Schema{Properties: jsonschema.NewProperties(), AdditionalProperties: jsonschema.FalseSchema}
	s.Properties.Set("use", jsonschema.TrueSchema)
	return s
}

// option allows null for any, which unsets it.
func option(o module.Option) *jsonschema.Schema {
	var s *jsonschema.Schema
	switch o.Type {
	case "bool":
		s = ofTypes("boolean", "null")
	case "int":
		s = ofTypes("integer", "null")
	case "enum":
		s = oneOfThese(o.Values)
		s.Enum = append(s.Enum, nil)
	case "list":
		s = ofTypes(slices.Concat(single, []string{"array", "null"})...)
	case "map", "groups":
		s = ofTypes("object", "boolean", "null")
	default:
		s = ofTypes(slices.Concat(single, []string{"null"})...)
	}
	s.Description = o.Help
	if o.Default.Text != "" {
		s.Description += " (default: " + o.Default.Text + ")"
	}
	return s
}
