package evolve

import (
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/dialect"
)

// properties spells the target's table properties, by name. They tune a table as an index does, so a database that has
// no such thing passes them over, and the mapping still runs there.
func (p *Evolver) properties() map[string]string {
	spelled := map[string]string{}
	for _, property := range p.Mapping.Target.Properties {
		if p.TargetDialect().Features().Properties {
			spelled[property.Name.Text] = p.TargetDialect().Ident(property.Name.Text) + " = " + spellProperty(p.TargetDialect(), property.Value)
		}
	}
	return spelled
}

func spellProperty(d dialect.Dialect, v mapping.Value) string {
	var keys, values []string
	for _, item := range v.Items {
		values = append(values, spellProperty(d, item))
	}
	for _, field := range v.Fields {
		keys, values = append(keys, d.Literal(field.Name.Text)), append(values, d.Literal(field.Value.Text))
	}
	switch v.Kind {
	case mapping.List:
		return "ARRAY[" + strings.Join(values, ", ") + "]"
	case mapping.Map:
		return "MAP(ARRAY[" + strings.Join(keys, ", ") + "], ARRAY[" + strings.Join(values, ", ") + "])"
	case mapping.Number, mapping.Bool:
		return v.Text
	default:
		return d.Literal(v.Text)
	}
}

func (p *Evolver) allProperties() string {
	return strings.Join(slices.Sorted(maps.Values(p.properties())), ", ")
}

// setProperties gives an existing target the properties that have changed since the mapping's last run. A table that
// the mapping has not loaded before may have them already, and some cannot be set twice, so there a failure is noted.
func (p *Evolver) setProperties() step.List {
	var steps step.List
	properties, past := p.properties(), p.State
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if past != nil && past.Properties[name] == properties[name] {
			continue
		}
		for stmt := range p.OnTarget().SetProperty(p.Stored.Quoted, properties[name]).Statements() {
			stmt.Name, stmt.Optional = "set "+name, past == nil
			steps = append(steps, stmt)
		}
	}
	return steps
}
