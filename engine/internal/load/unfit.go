package load

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Caution says which columns have to travel in a way that takes any value.
func Caution(d *describe.Description) flow.Caution {
	refused := slices.Clone(d.Refused)
	if d.State != nil {
		refused = append(refused, d.State.Refused...)
	}
	slices.Sort(refused)
	return flow.Caution{Refused: slices.Compact(refused), Always: d.Dry, Pipes: func(source *mapping.Source) bool {
		lkm, err := d.Planner.Loader(source)
		return err == nil && slices.ContainsFunc(lkm.Steps, func(s *module.Step) bool { return s.Pipe == "rows" && !s.IsLocal() })
	}}
}

// Remember names the columns that the next run should expect unfit values in, to save it an attempt.
func (p *Loader) Remember(next *store.State) {
	if p.Tally.Violations() > 0 || p.Flow.Rescues() || p.Traits().Mirrored { // a mirror has to keep its columns
		next.Refused = p.Flow.Caution.Refused
	}
}

// arriving gives the columns of an input's work table, and the indexes of those whose unfit values go to the last ones.
func arriving(fields []*flow.Field) (columns []dialect.Column, diverted []int) {
	columns = flow.Plain(fields)
	for i, field := range fields {
		switch field.Route {
		case flow.AsText:
			columns[i].Type = flow.TextType
		case flow.Diverted:
			columns, diverted = append(columns, dialect.Column{Name: field.Unfit.Name, Type: flow.TextType}), append(diverted, i)
		case flow.Typed:
		}
	}
	return columns, diverted
}

// readArrived reads an input's work table, and gives back their type to the values that have come as text.
func (p *Loader) readArrived(in *flow.Input, table string) string {
	if len(in.Sent()) == len(in.Used()) {
		return table
	}
	return p.ReadTyped(in, table, func(field *flow.Field, read TextReader) string {
		if field.Route == flow.AsText {
			return read(p.Dialects[in.At].Ident(field.Name), flow.TextType)
		}
		return p.Dialects[in.At].Ident(field.Name)
	})
}

// TextReader gives the SQL that converts some text to a field's type.
type TextReader func(text string, textType dialect.Type) string

// ReadTyped selects the value that spell gives for each of an input's fields. The text that spell has had converted
// goes to the field's hidden column where it does not fit.
func (p *Loader) ReadTyped(in *flow.Input, relation string, spell func(*flow.Field, TextReader) string) string {
	at := p.Dialects[in.At]
	var items []string
	for _, field := range in.Sent() {
		unfit := at.Cast("NULL", flow.TextType)
		value := spell(field, func(text string, textType dialect.Type) string {
			conversion, err := at.Convert(text, textType, field.Type)
			p.Errs.Add(err)
			if conversion.Setup != "" {
				p.Plan.Load = append(p.Plan.Load, step.Statement{Name: "conversions", Pos: in.Spec.Pos, Connection: in.At, SQL: conversion.Setup})
			}
			if conversion.Misfit != "" {
				unfit = "CASE WHEN " + conversion.Misfit + " THEN " + at.Text(text, textType) + " END"
			}
			return conversion.Value
		})
		items = append(items, aliased(value, at.Ident(field.Name)))
		if field.Unfit == nil {
			continue
		}
		if field.Route == flow.Diverted {
			unfit = at.Ident(field.Unfit.Name)
		}
		items = append(items, aliased(unfit, at.Ident(field.Unfit.Name)))
	}
	return "(SELECT " + strings.Join(items, ", ") + " FROM " + relation + " j)"
}

func aliased(value, name string) string {
	if value == name {
		return name
	}
	return value + " AS " + name
}
