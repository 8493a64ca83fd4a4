package flow

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/dialect"
)

// View makes a flow read other relations than its inputs, and give only some of its rows.
type View struct {
	StandIns map[*Input]StandIn
	// Where is a further filter on the joined rows.
	Where string
	// Groups, if set, is the FROM clause of a relation with one row for each group, in place of the joined rows. Values then
	// has the SQL for each column that is no constant.
	Groups string
	Values map[*Column]string
	// Extras follow the flow's own columns.
	Extras []Extra
}

// StandIn is a relation that has an input's Mirrored columns first, and any hidden ones after them.
type StandIn struct {
	Rows string
	// On is a further condition for its join.
	On string
}

// Extra is a hidden column of a flow. Unless it is Constant, a flow with group_by is grouped by it too.
type Extra struct {
	dialect.Column
	Expr     string
	Constant bool
}

// Through returns the flow as a view shows it.
func (f *Flow) Through(view View) *Flow {
	seen := *f
	seen.view = view
	return &seen
}

// Hidden is how the flow's SQL reads a hidden column of the input's stand-in.
func (in *Input) Hidden(name string) string { return in.fullAlias() + "." + name }

// sources is the FROM clause of some of the inputs. With identified, each has a column that tells its rows apart.
func (f *Flow) sources(inputs []*Input, staged Staged, identified bool) string {
	var text string
	for _, in := range inputs {
		standIn, stands := f.view.StandIns[in]
		switch {
		case !stands:
			standIn.Rows = in.rows(staged, identified)
		case identified:
			standIn.Rows = "(SELECT s.*, row_number() OVER (" + in.at.Features().AnyOrder + ") AS " + idColumn + " FROM " + standIn.Rows + " s)"
		}
		if in.Join == nil {
			text = "\nFROM " + in.aliased(standIn.Rows)
		} else {
			text += in.joined(standIn.Rows, standIn.On)
		}
	}
	return text
}

// grouping is the flow's GROUP BY.
func (f *Flow) grouping() []string {
	groups := slices.Clone(f.groupBy)
	for _, extra := range f.view.Extras {
		if len(groups) > 0 && !extra.Constant {
			groups = append(groups, extra.Expr)
		}
	}
	return groups
}

// Reaching is a query for the main source's rows that join, through the followed joins, to a row of one joined input. hidden
// names further columns of the main source's stand-in to select. present is a column of the joined input that is never NULL.
func (f *Flow) Reaching(last *Input, present string, hidden ...string) string {
	main := f.Inputs[0]
	chain := slices.DeleteFunc(slices.Clone(f.Inputs[:slices.Index(f.Inputs, last)+1]), func(in *Input) bool { return !f.Follows(in) })
	var items []string
	for _, field := range main.Mirrored() {
		items = append(items, field.qualified())
	}
	for _, name := range hidden {
		items = append(items, main.Hidden(name))
	}
	return "SELECT " + strings.Join(items, ", ") + f.sources(chain, nil, false) + where(last.Hidden(present)+" IS NOT NULL")
}

// Ungrouped is a query for some values of each joined row that passes the filter, before any rows are grouped.
func (f *Flow) Ungrouped(staged Staged, items ...string) string {
	return f.Matched(staged, items...) + where(f.filtered(false).where)
}

// ConvertedKey is a query for the key's final values, given a relation that has their raw ones under their names.
func (f *Flow) ConvertedKey(relation string, others ...string) string {
	var items []string
	for _, c := range f.Key {
		items = append(items, c.conversion.Value+" AS "+f.targetDialect.Ident(c.Name))
	}
	return "SELECT " + strings.Join(append(items, others...), ", ") + " FROM " + relation + " r"
}

// Combined is the input's relation, given that of each table, query or file in it. Those have the same hidden columns.
func (in *Input) Combined(relationOf func(*Input) string, hidden ...dialect.Column) string {
	if in.Members == nil {
		return relationOf(in)
	}
	if !slices.ContainsFunc(in.Members, func(member *Input) bool { return relationOf(member) != "" }) {
		return ""
	}
	return in.union(relationOf, in.Spec.Distinct, hidden...)
}

// Leaves are a union's members, or else the input itself.
func (in *Input) Leaves() []*Input {
	if in.Members != nil {
		return in.Members
	}
	return []*Input{in}
}

// Only is the input with no other columns than some, for an LKM to load those alone.
func (in *Input) Only(fields []*Field) *Input {
	narrow := *in
	narrow.Fields, narrow.Watermark = fields, nil
	return &narrow
}

// OfMain is a query for some values of each row of a stand-in for the main source.
func (f *Flow) OfMain(rows string, items ...string) string {
	return "SELECT " + strings.Join(items, ", ") + "\nFROM " + f.Inputs[0].aliased(rows)
}

// Matched is a query for some values of each joined row, whether or not it passes the filter.
func (f *Flow) Matched(staged Staged, items ...string) string {
	return "SELECT " + strings.Join(items, ", ") + f.sources(f.Inputs, staged, false)
}
