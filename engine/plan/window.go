package plan

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/flow"
	"github.com/kmrun/kmrun/engine/module"
)

// loadFeed makes the mapping's window of the journal available in the staging area.
func (b *builder) loadFeed(in *flow.Input) {
	window, plan := b.Window, b.plan
	stored := b.usedOfFeed(in)
	with := operands{These: module.Columns(b.dialects[window.Connection], stored), Feed: b.feedView()}
	if b.Strategy.Removes {
		plan.Load = append(plan.Load, keep(truncatesResult, b.core(window.Connection, "feed", "truncates", with))...)
	}
	if b.resumption.Missed {
		plan.Load = append(plan.Load, b.note("the journal no longer had the changes since this mapping's last run, so it took a new copy"))
	}
	brought := slices.Concat(stored, flow.FeedColumns)
	for _, field := range in.Used() {
		i := slices.IndexFunc(stored, func(c dialect.Column) bool { return c.Name == field.Name })
		if i >= 0 && b.storedType(field).Kind == dialect.Text && (field.Type.Kind == dialect.Text || field.Type.IsLongText()) {
			brought[i].Type = field.Type
		}
	}
	b.staged[in] = b.bring(&plan.Load, window.Connection, in.At, "window", b.query(window.Connection, "feed", "window", with), brought)
	b.staged[in] = b.readFeed(in, b.staged[in], func(field *flow.Field, text string, conversion dialect.Conversion) {
		b.refuseMisfits(in, field, text, conversion)
	})
}

// usedOfFeed gives the stored columns that the mapping reads, and then their overflows.
func (b *builder) usedOfFeed(in *flow.Input) []dialect.Column {
	var columns, overflows []dialect.Column
	for _, c := range b.Window.Stored {
		if !slices.ContainsFunc(in.Used(), func(field *flow.Field) bool { return field.Name == c.Name }) {
			continue
		}
		columns = append(columns, c)
		if overflow, has := b.Window.Overflows[c.Name]; has {
			overflows = append(overflows, overflow)
		}
	}
	return append(columns, overflows...)
}

// storedType is a field's type in the store, or else the journal's own for it. A field that is wanted as text on
// another connection is that once it has travelled.
func (b *builder) storedType(field *flow.Field) dialect.Type {
	travelsAsText := field.Type.Kind == dialect.Text && field.Input.At != b.Window.Connection
	if i := slices.IndexFunc(b.Window.Stored, func(c dialect.Column) bool { return c.Name == field.Name }); i >= 0 && !travelsAsText {
		return b.Window.Stored[i].Type
	}
	return field.Type
}

// readFeed reads a relation of stored changes, and gives back their type to the values that the store keeps as text.
// It tells converted of each column of such text.
func (b *builder) readFeed(in *flow.Input, relation string, converted func(field *flow.Field, text string, conversion dialect.Conversion)) string {
	at := b.dialects[in.At]
	var items []string
	for _, field := range in.Used() {
		fromText := func(text string, textType dialect.Type) string {
			conversion, err := at.Convert(text, textType, field.Type)
			b.errs.Add(err)
			converted(field, text, conversion)
			return conversion.Value
		}
		name, stored := at.Ident(field.Name), b.storedType(field)
		value := name
		overflow, overflows := b.Window.Overflows[field.Name]
		switch {
		case stored.Kind == dialect.Text && field.Type.Kind != dialect.Text:
			value = fromText(name, flow.TextType)
		case field.Type.IsLongText():
			value = at.Cast(name, field.Type)
		case overflows && stored.Kind != dialect.Text && field.Type.Kind == dialect.Text:
			value = at.Text(name, stored)
		}
		if text := at.Ident(overflow.Name); overflows {
			// The source's own kind of database reads all that the source wrote.
			rest := at.Cast(text, field.Type)
			if textType, _, _ := at.Carry(overflow.Type); at.Name() != b.Window.Origin { // every database has text
				rest = fromText(text, textType)
			}
			value = "CASE WHEN " + text + " IS NULL THEN " + value + " ELSE " + rest + " END"
		}
		if value != name {
			value += " AS " + name
		}
		items = append(items, value)
	}
	return "(SELECT " + strings.Join(items, ", ") + " FROM " + relation + " j)"
}

// refuseMisfits fails the run if a field's type cannot hold a value that the store keeps as text.
func (b *builder) refuseMisfits(in *flow.Input, field *flow.Field, text string, conversion dialect.Conversion) {
	at, pos := b.dialects[in.At], in.Spec.Pos
	if conversion.Setup != "" {
		b.plan.Load = append(b.plan.Load, Step{Name: "conversions", Pos: pos, Connection: in.At, SQL: conversion.Setup})
	}
	if conversion.Misfit != "" {
		message := at.Literal("column "+field.Name+": ") + " || substr(" + text + ", 1, 200) || " + at.Literal(" does not fit "+field.Type.String()+"; declare a `type` for the column")
		b.plan.Load = append(b.plan.Load, Step{Name: "fits " + field.Name, Pos: pos, Connection: in.At, Assert: true,
			SQL: "SELECT " + message + " FROM " + b.staged[in] + " j WHERE " + conversion.Misfit + " FETCH FIRST 1 ROWS ONLY"})
	}
}

// walkIndex steers the database's joins between a large window and a large target that is indexed by the key.
func (b *builder) walkIndex() (tune, restore []Step) {
	target := b.target.table
	if !b.keyed() || target == nil || target.Rows < largeTable ||
		!slices.ContainsFunc(target.Uniques, func(u dialect.Unique) bool { return u.Columns[0] == b.Flow.Key[0].Name }) {
		return nil, nil
	}
	large := func() bool { return b.tally.Counts["read"]-b.tally.Counts["superseded"] >= largeTable }
	return only("if the window is large", large, b.core(b.Home, "feed", "walk_index", operands{})...),
		only("if the window is large", large, b.core(b.Home, "tables", "plan_as_usual", operands{})...)
}
