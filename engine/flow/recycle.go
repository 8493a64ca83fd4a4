package flow

import (
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/dialect"
)

// Kept is a source column that a rejected row is remembered by.
type Kept struct {
	Name  string
	Field *Field
}

// Kept lists the columns of every input but the lookups, which are what recycling runs again.
func (f *Flow) Kept() []Kept {
	var kept []Kept
	for _, in := range f.Inputs {
		if in.IsLookup() {
			continue
		}
		prefix := HiddenPrefix + "."
		if in.Join != nil {
			prefix = HiddenPrefix + in.Spec.As + "."
		}
		for _, field := range in.Used() {
			kept = append(kept, Kept{Name: dialect.Shorten(f.home, dialect.Shorten(f.staging, strings.ToLower(prefix+field.Name))), Field: field})
		}
	}
	return kept
}

// waitingSources is a FROM clause in which remembered rows stand in for the sources, and the lookups are live.
func (f *Flow) waitingSources(shape Shape) string {
	items := map[*Input]string{}
	for _, kept := range f.Kept() {
		items[kept.Field.Input] += f.staging.Cast(f.staging.Ident(kept.Name), kept.Field.Type) + " AS " + f.staging.Ident(kept.Field.Name) + ", "
	}
	var text string
	for _, in := range f.Inputs {
		remembered := "(SELECT " + items[in] + RecycledColumn + ", " + RowColumn + " AS " + idColumn + " FROM " + shape.Waiting + " w) " + in.alias()
		switch {
		case in.Join == nil:
			text = "\nFROM " + remembered
		case in.IsLookup():
			text += "\nLEFT JOIN " + in.rows(shape.Staged, true) + " " + in.alias() + " ON " + in.on
		default:
			text += "\nJOIN " + remembered + " ON " + in.alias() + "." + idColumn + " = " + f.Inputs[0].alias() + "." + idColumn
		}
	}
	return text
}

// KeyFields lists the columns of the main source that decide a row's key, in the source's order. It is nil if anything
// else has a part in that.
func (f *Flow) KeyFields() []*Field {
	source := f.Inputs[0]
	for _, c := range f.Key {
		joined := func(in *Input) bool {
			return mentions(c.Expr, in.Spec.As) || slices.ContainsFunc(in.names, func(name string) bool { return source.lookUp(name) == nil && mentions(c.Expr, name) })
		}
		if c.Field != nil && c.Field.Input != source || c.Field == nil && (c.Varies() || slices.ContainsFunc(f.Inputs[1:], joined)) {
			return nil
		}
	}
	return slices.DeleteFunc(source.Used(), func(field *Field) bool {
		return !slices.ContainsFunc(f.Key, func(c *Column) bool { return c.Field == field || c.Field == nil && mentions(c.Expr, field.Name) })
	})
}

// Sides are the rows on either side of a source's own filter, as relations on the connection where it runs.
type Sides struct {
	Connection       string
	Passing, Failing string
	Columns          []dialect.Column
}

// Sides splits the input's rows, which have at least some columns. Recent narrows the failing ones at a database.
func (in *Input) Sides(fields []*Field, staged Staged, recent string) Sides {
	opposite := *in
	opposite.where = dialect.Fails(in.own, "("+in.where+")")
	if in.inDatabase() {
		return Sides{in.Spec.Connection, "(" + in.Extract(fields, "") + ")", "(" + opposite.Extract(fields, recent) + ")", AtOrigin(fields)}
	}
	staged = maps.Clone(staged)
	staged[&opposite] = staged[in]
	return Sides{in.At, in.Rows(staged), opposite.Rows(staged), Plain(fields)}
}
