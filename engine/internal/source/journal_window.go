package source

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/core"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/load"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// readWindow brings some changes of a journal's table to the staging area, under a name, and gives them as a relation.
func (p changeFlow) readWindow(in *flow.Input, window *store.Window, view *core.Feed, name string) string {
	stored := usedOfFeed(in, window)
	query := p.On(window.Connection).ReadWindow(view, module.Columns(p.Dialects[window.Connection], stored))
	brought := slices.Concat(stored, flow.FeedColumns)
	for _, field := range in.Used() {
		i := slices.IndexFunc(stored, func(c dialect.Column) bool { return c.Name == field.Name })
		if i >= 0 && storedType(field, window).Kind == dialect.Text && (field.Type.Kind == dialect.Text || field.Type.IsLongText()) {
			brought[i].Type = field.Type
		} else if i >= 0 && field.Route == flow.AsText {
			brought[i].Type = flow.TextType
		}
	}
	return p.readFeed(in, window, p.Bring(&p.Plan.Load, window.Connection, in.At, name, query, brought))
}

// usedOfFeed gives the stored columns that the mapping reads, and then their overflows.
func usedOfFeed(in *flow.Input, window *store.Window) []dialect.Column {
	var columns, overflows []dialect.Column
	for _, c := range window.Stored {
		if !slices.ContainsFunc(in.Used(), func(field *flow.Field) bool { return field.Name == c.Name }) {
			continue
		}
		columns = append(columns, c)
		if overflow, has := window.Overflows[c.Name]; has {
			overflows = append(overflows, overflow)
		}
	}
	return append(columns, overflows...)
}

// storedType is a field's type in the store, or else the journal's own for it. A field that is wanted as text on
// another connection is that once it has travelled.
func storedType(field *flow.Field, window *store.Window) dialect.Type {
	if field.Route == flow.AsText {
		return flow.TextType
	}
	travelsAsText := field.Type.Kind == dialect.Text && field.Input.At != window.Connection
	if i := slices.IndexFunc(window.Stored, func(c dialect.Column) bool { return c.Name == field.Name }); i >= 0 && !travelsAsText {
		return window.Stored[i].Type
	}
	return field.Type
}

// readFeed reads a relation of stored changes, and gives back their type to the values that the store keeps as text.
func (p changeFlow) readFeed(in *flow.Input, window *store.Window, relation string) string {
	at := p.Dialects[in.At]
	return p.Loader.ReadTyped(in, relation, func(field *flow.Field, fromText load.TextReader) string {
		name, stored := at.Ident(field.Name), storedType(field, window)
		value := name
		overflow, overflows := window.Overflows[field.Name]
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
			if textType, _, _ := at.Carry(overflow.Type); at.Name() != window.Origin { // every database has text
				rest = fromText(text, textType)
			}
			value = "CASE WHEN " + text + " IS NULL THEN " + value + " ELSE " + rest + " END"
		}
		return value
	})
}
