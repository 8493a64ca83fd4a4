package flow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/dialect"
)

// maxShownValue is how much of a value a message quotes.
const maxShownValue = 200

// Shape says what a flow's SELECT is built on.
type Shape struct {
	Staged Staged
	// Faults adds the inputs' unreadable rows. Without it the caller has to know that there are none.
	Faults bool
	// Recycle keeps a copy of each row's source columns, and Waiting is a relation of such copies to run through again.
	Recycle bool
	Waiting string
}

// item is one column of the joined rows.
type item struct {
	dialect.Column
	expr string
}

var joinWords = map[mapping.JoinType]string{mapping.Inner: "JOIN", mapping.Left: "LEFT JOIN", mapping.Full: "FULL JOIN", mapping.Lookup: "LEFT JOIN"}

func from(inputs []*Input, relationOf func(*Input) string) string {
	text := "\nFROM " + inputs[0].aliased(relationOf(inputs[0]))
	for _, in := range inputs[1:] {
		text += in.joined(relationOf(in), "")
	}
	return text
}

func (f *Flow) query(items []string, relationOf func(*Input) string) string {
	return f.queryFrom(items, from(f.Inputs, relationOf), f.where)
}

func (f *Flow) queryFrom(items []string, sources string, conditions ...string) string {
	text := "SELECT "
	if f.Mapping.Distinct {
		text += "DISTINCT "
	}
	text += strings.Join(items, ", ") + sources + where(conditions...)
	if len(f.groupBy) > 0 {
		text += "\nGROUP BY " + strings.Join(f.grouping(), ", ")
	}
	if f.having != "" {
		text += "\nHAVING " + f.having
	}
	return text
}

func (f *Flow) conditionItems() []string {
	items := make([]string, len(f.Conditions))
	for i, c := range f.Conditions {
		items[i] = flag(c.expr) + " AS " + f.staging.Ident(c.Name)
	}
	return items
}

// Flag adds a condition that compares one of the sources' columns, as in "> 5".
func (f *Flow) Flag(name string, field *Field, comparison string) {
	f.Conditions = append(f.Conditions, Condition{Name: name, expr: field.qualified() + " " + comparison, uses: &usage{}})
}

func flag(condition string) string { return "CASE WHEN " + condition + " THEN 1 ELSE 0 END" }

// Joined is the query that joins the inputs in the staging area, and its columns. Values are not yet converted.
func (f *Flow) Joined(shape Shape) (string, []dialect.Column) {
	fresh := f
	if !f.GuardsLookups() { // or else the run has stopped at a row that lacks its match
		fresh = f.filtered(false)
	}
	items := fresh.items(shape, false)
	lookups := f.mayMultiply() && !f.GuardsLookups()
	branches := []string{fresh.branch(items, f.sources(f.Inputs, shape.Staged, lookups), f.view.Where, lookups)}
	if f.view.Groups != "" {
		for i, c := range f.Columns {
			items[i].expr = cmp.Or(f.view.Values[c], items[i].expr)
		}
		branches[0] = "SELECT " + strings.Join(f.spell(items), ", ") + "\n" + f.view.Groups
	}
	if shape.Waiting != "" {
		recycled, _ := f.recycledBranch(shape)
		branches = append(branches, recycled)
	}
	for _, in := range f.Inputs {
		if shape.Faults && in.CanFault() {
			branches = append(branches, f.faultBranch(in, items, shape))
		}
	}
	return strings.Join(branches, "\nUNION ALL\n"), columnsOf(items)
}

func columnsOf(items []item) []dialect.Column {
	columns := make([]dialect.Column, len(items))
	for i, it := range items {
		columns[i] = it.Column
	}
	return columns
}

func (f *Flow) items(shape Shape, recycled bool) []item {
	items := make([]item, 0, len(f.Columns))
	add := func(name string, t dialect.Type, expr string) {
		items = append(items, item{dialect.Column{Name: name, Type: t}, expr})
	}
	for _, c := range f.Columns {
		if c.IsNull() {
			add(c.Name, c.Raw, f.staging.Cast("NULL", c.Raw))
		} else {
			add(c.Name, c.Raw, f.unlessGone(c, f.value(c, recycled)))
		}
	}
	for _, c := range f.Conditions {
		add(c.Name, IntegerType, flag(c.expr))
	}
	if !f.GuardsLookups() {
		for _, lookup := range f.Lookups() {
			if lookup.onlyRecycled && !recycled {
				lookup.broken = "1 = 0"
			}
			add(lookup.Column, IntegerType, flag(lookup.broken))
		}
	}
	items = slices.Concat(items, f.feedItems(recycled), f.orderItems(recycled))
	for _, extra := range f.view.Extras {
		add(extra.Name, extra.Type, extra.Expr)
	}
	if shape.Recycle {
		items = append(items, f.recyclingItems(recycled)...)
	}
	for _, c := range FaultColumns {
		add(c.Name, c.Type, f.staging.Cast("NULL", c.Type))
	}
	items[len(items)-1].expr = f.misfitFault()
	return items
}

func (f *Flow) spell(items []item) []string {
	spelled := make([]string, len(items))
	for i, it := range items {
		spelled[i] = it.expr + " AS " + f.staging.Ident(it.Name)
	}
	return spelled
}

// branch selects the items. Of the rows that a lookup with several matches makes, it keeps one, which is flagged.
func (f *Flow) branch(items []item, sources, condition string, lookups bool) string {
	if !lookups {
		return f.queryFrom(f.spell(items), sources, f.where, condition)
	}
	nth := "row_number() OVER (PARTITION BY " + identity(f.Inputs) + f.staging.Features().AnyOrder + ") AS km__nth"
	return "SELECT " + dialect.QuoteNames(f.staging, columnsOf(items)) + " FROM (\n" + f.queryFrom(append(f.spell(items), nth), sources, f.where, condition) + "\n) j WHERE km__nth = 1"
}

// faultBranch turns an input's unreadable rows into flow rows. They keep what is known of them, above all their key.
func (f *Flow) faultBranch(in *Input, items []item, shape Shape) string {
	items = slices.Clone(items)
	for i := range items {
		it := &items[i]
		var c *Column
		if i < len(f.Columns) && in.Join == nil && !f.Aggregates() {
			c = f.Columns[i]
		}
		switch {
		case i >= len(items)-len(FaultColumns):
			it.expr = it.Name
		case c != nil && (c.Spec.Value != nil || c.Field != nil && c.Field.Input == in):
		default:
			it.expr = f.staging.Cast("NULL", it.Type)
		}
	}
	return "SELECT " + strings.Join(f.spell(items), ", ") + "\nFROM " + in.Faults(shape.Staged) + " " + in.alias()
}

// Indispensable lists the inputs, at any depth, whose unreadable rows cannot be left out without changing other rows.
func (f *Flow) Indispensable() []*Input {
	var inputs []*Input
	var inside func(in *Input)
	inside = func(in *Input) {
		if in.Reused != nil {
			inputs = append(inputs, in.Reused.Indispensable()...)
		}
		for _, member := range in.Members {
			inside(member)
		}
	}
	for _, in := range f.Inputs {
		inside(in)
		if in.CanFault() && (in.Join != nil || f.sums() || f.joins(mapping.Full)) {
			inputs = append(inputs, in)
		}
	}
	return inputs
}

// Converted is the query that gives the joined rows their final types on the target's connection. A value that does not fit
// becomes NULL, and its row gets a fault. Carried names the further columns to pass on.
func (f *Flow) Converted(joined string, carried []dialect.Column, numbered bool) string {
	var items, misfits []string
	for _, c := range f.Columns {
		items = append(items, c.conversion.Value+" AS "+f.targetDialect.Ident(c.Name))
		if c.conversion.Misfit != "" {
			arrived, _ := f.Arrived(c.Raw) // it was carried when the column was settled
			value := fmt.Sprintf("substr(%s, 1, %d)", f.targetDialect.Text("r."+f.targetDialect.Ident(c.Name), arrived), maxShownValue)
			misfits = append(misfits, "WHEN "+c.conversion.Misfit+" THEN "+f.targetDialect.Literal(c.misfitStart())+" || "+value+" || "+
				f.targetDialect.Literal(`" does not fit `+c.checkedAs.String()))
		}
	}
	for _, c := range carried[len(f.Columns):] {
		value := "r." + f.targetDialect.Ident(c.Name)
		if c.Name == FaultColumn && len(misfits) > 0 {
			value = "CASE WHEN " + value + " IS NOT NULL THEN " + value + " " + strings.Join(misfits, " ") + " END AS " + FaultColumn
		}
		items = append(items, value)
	}
	if numbered {
		items = append(items, "row_number() OVER ("+f.targetDialect.Features().AnyOrder+") AS "+RowColumn)
	}
	return "SELECT " + strings.Join(items, ", ") + "\nFROM " + joined + " r"
}

// Reusable is the query that stores the flow for another mapping to read. A broken lookup becomes the row's fault.
func (f *Flow) Reusable(staged Staged) string {
	joined, columns := f.Joined(Shape{Staged: staged, Faults: true})
	fault := "CASE WHEN " + FaultColumn + " IS NOT NULL THEN " + FaultColumn
	if !f.GuardsLookups() {
		for _, lookup := range f.Lookups() {
			fault += " WHEN " + lookup.Column + " = 1 THEN " + f.targetDialect.Literal(lookup.Message)
		}
	}
	return "SELECT " + dialect.QuoteNames(f.targetDialect, f.Plain()) + ", " + PlaceColumn + ", " + RawColumn + ", " + fault + " END AS " + FaultColumn +
		"\nFROM (" + f.Converted("("+joined+")", columns, false) + ") c"
}

// Plainly is a relation of a simple flow's columns and conditions, for when no value can fail to fit.
func (f *Flow) Plainly(shape Shape) string {
	var items []string
	for _, c := range f.Columns {
		value := c.Expr
		if c.IsNull() || !c.Raw.Equal(c.Type) {
			value = f.targetDialect.Cast(value, c.Type)
		}
		items = append(items, value+" AS "+f.targetDialect.Ident(c.Name))
	}
	return "(" + f.query(append(items, f.conditionItems()...), func(in *Input) string { return in.Rows(shape.Staged) }) + ")"
}
