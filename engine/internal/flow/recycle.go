package flow

import (
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/dialect"
)

// Kept is a source column that is stored with a rejected row, so that the row can be recycled.
type Kept struct {
	Name  string
	Field *Field
}

// Kept lists the columns of every input except the lookups. Recycling runs the lookups again.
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
		for _, field := range slices.DeleteFunc(in.Used(), func(field *Field) bool { return field == in.Order }) {
			kept = append(kept, Kept{Name: dialect.Shorten(f.targetDialect, dialect.Shorten(f.staging, strings.ToLower(prefix+field.Name))), Field: field})
		}
	}
	return kept
}

// keepsValue reports whether a recycled row keeps the value that a column had when the row was rejected. That is so if
// unnest made the value, or if the column records which run read the row.
func (f *Flow) keepsValue(c *Column) bool {
	u := c.uses
	ofItsRun := u.template.Variables || slices.Contains(f.Key, c) && (u.template.Now || u.clock)
	return c.multiplies || ofItsRun && !u.volatile && !u.readsLookup() && !c.IsNull()
}

// keptValue names the column in which a waiting row stores that value. If the expression is edited, the name changes, so the
// value is computed again. An expression such as unnest cannot be computed again, since it would give all of its rows a
// second time.
func (f *Flow) keptValue(c *Column) string {
	text := strings.ToLower(c.Name)
	if !c.multiplies {
		text += c.Spec.Expr.Expanded()
	}
	return HiddenPrefix + "value_" + shortHash(text)
}

// value is a column's expression for a new row, or for a recycled one.
func (f *Flow) value(c *Column, recycled bool) string {
	if !recycled || !f.keepsValue(c) {
		return c.Expr
	}
	kept := f.Inputs[0].fullAlias() + "." + f.keptValue(c)
	if c.multiplies {
		return kept
	}
	return "coalesce(" + kept + ", " + c.Expr + ")"
}

// KeptKey lists the key's columns whose values a recycled row keeps.
func (f *Flow) KeptKey() []*Column {
	return slices.DeleteFunc(slices.Clone(f.Key), func(c *Column) bool { return !f.keepsValue(c) })
}

// keptItems are what a rejected row keeps besides its source's columns.
func (f *Flow) keptItems(recycled bool) []item {
	var items []item
	for _, c := range f.Columns {
		if f.keepsValue(c) {
			items = append(items, item{dialect.Column{Name: f.keptValue(c), Type: c.Raw}, f.unlessGone(c, f.value(c, recycled))})
		}
	}
	if len(f.undecidable()) > 0 {
		items = append(items, item{dialect.Column{Name: undecidedColumn, Type: TextType}, f.undecided(recycled)})
	}
	return items
}

// KeptBesides lists the columns that a rejected row keeps besides those of Kept.
func (f *Flow) KeptBesides() []dialect.Column {
	return columnsOf(f.keptItems(false))
}

// recyclingItems are all that a row of the flow carries in case it is rejected.
func (f *Flow) recyclingItems(recycled bool) []item {
	age, number := "0", f.staging.Cast("NULL", BigintType)
	if source := f.Inputs[0].fullAlias() + "."; recycled {
		age, number = source+RecycledColumn+" + 1", source+idColumn
	}
	items := []item{{dialect.Column{Name: RecycledColumn, Type: IntegerType}, age}, {dialect.Column{Name: waitedColumn, Type: BigintType}, number}}
	for _, kept := range f.Kept() {
		items = append(items, item{dialect.Column{Name: kept.Name, Type: kept.Field.Type}, kept.Field.qualified()})
	}
	return append(items, f.keptItems(recycled)...)
}

// recycledBranch takes the shape's waiting rows through the lookups and the filter again.
func (f *Flow) recycledBranch(shape Shape) (string, []item) {
	recycled := f.filtered(true)
	items := recycled.items(shape, true)
	return recycled.branch(items, f.waitingSources(shape), "", f.mayMultiply() && !f.GuardsLookups()), items
}

// Recycled is the query for the converted rows that the waiting rows alone give, where the flow is staged at its target.
func (f *Flow) Recycled(shape Shape) string {
	branch, items := f.recycledBranch(shape)
	return f.Converted("("+branch+")", columnsOf(items), false)
}

// waitingSources is a FROM clause in which remembered rows stand in for the sources, and the lookups are live.
func (f *Flow) waitingSources(shape Shape) string {
	items := map[*Input]string{}
	for _, kept := range f.Kept() {
		items[kept.Field.Input] += f.staging.Cast(f.staging.Ident(kept.Name), kept.Field.Type) + " AS " + f.staging.Ident(kept.Field.Name) + ", "
	}
	for _, c := range f.KeptBesides() {
		items[f.Inputs[0]] += f.staging.Cast(f.staging.Ident(c.Name), c.Type) + " AS " + c.Name + ", "
	}
	var text string
	for _, in := range f.Inputs {
		remembered := in.aliased("(SELECT " + items[in] + RecycledColumn + ", " + RowColumn + " AS " + idColumn + " FROM " + shape.Waiting + " w)")
		switch {
		case in.Join == nil:
			text = "\nFROM " + remembered
		case in.IsLookup():
			text += in.joined(in.rows(shape.Staged, true), "")
		default:
			text += "\nJOIN " + remembered + " ON " + in.fullAlias() + "." + idColumn + " = " + f.Inputs[0].fullAlias() + "." + idColumn
		}
	}
	return text
}

// KeyFields lists the columns of the main source that decide a row's key, in the source's order. It is nil if anything
// else has a part in that.
func (f *Flow) KeyFields() []*Field {
	source := f.Inputs[0]
	key := &usage{}
	for _, c := range f.Key {
		key.add(c.uses)
		if c.multiplies {
			return nil
		}
	}
	if key.ofTheRun() || slices.ContainsFunc(key.fields, func(field *Field) bool { return field.Input != source }) {
		return nil
	}
	return slices.DeleteFunc(source.Used(), func(field *Field) bool { return !slices.Contains(key.fields, field) })
}

// Dropped is a query for some columns of the main source's rows, among them all that a join or `where` has left out for
// good. A row that only this run's variables or clock leave out is not among them. It is "" if there can be none.
func (f *Flow) Dropped(fields []*Field, staged Staged) string {
	ofTheRun := f.filter.uses().ofTheRun() || slices.ContainsFunc(f.Inputs[1:], func(in *Input) bool {
		return !in.IsLookup() && (in.onUses.ofTheRun() || in.filter.uses().ofTheRun() || in.Table == nil || !in.Table.Stored)
	})
	if !ofTheRun && (len(f.Inputs) > 1 || len(f.filter) > 0) {
		return "SELECT " + dialect.QuoteNames(f.staging, Plain(fields)) + " FROM " + f.Inputs[0].Rows(staged) + " s"
	}
	lasting := slices.DeleteFunc(f.filter.lasting(), func(t term) bool { return t.uses.readsLookup() })
	if len(lasting) == 0 {
		return ""
	}
	items := make([]string, len(fields))
	for i, field := range fields {
		items[i] = field.qualified()
	}
	return "SELECT " + strings.Join(items, ", ") + from(f.Inputs, func(in *Input) string { return in.Rows(staged) }) + where(dialect.Fails(f.staging, "("+lasting.String()+")"))
}

// Sides are the rows on either side of a source's own filter, as relations on the connection where it runs.
type Sides struct {
	Connection       string
	Passing, Failing string
	Columns          []dialect.Column
}

// Sides splits the input's rows, which have at least some columns, by the terms of its filter that every run judges alike.
// Recent narrows the failing ones at a database. It reports false if there is no such term.
func (in *Input) Sides(fields []*Field, staged Staged, recent string) (Sides, bool) {
	passing, failing := *in, *in
	passing.where = in.filter.lasting().String()
	if passing.where == "" {
		return Sides{}, false
	}
	failing.where = dialect.Fails(in.own, "("+passing.where+")")
	if in.inDatabase() {
		return Sides{in.Spec.Connection, "(" + passing.Extract(fields, "") + ")", "(" + failing.Extract(fields, recent) + ")", AtOrigin(fields)}, true
	}
	staged = maps.Clone(staged)
	staged[&passing], staged[&failing] = staged[in], staged[in]
	return Sides{in.At, passing.Rows(staged), failing.Rows(staged), Plain(fields)}, true
}
