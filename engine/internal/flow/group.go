package flow

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// group is an expression of group_by that had to be rewritten, and the SQL for its value in a group.
type group struct {
	given nodes
	value string
}

// aggregates lists the common aggregate functions. Their arguments are a row's own values and not its group's. If one is
// missing here, the database refuses the rewritten SQL, so the result is never wrong.
var aggregates = strings.Fields(`count sum avg min max any_value first last arg_min arg_max min_by max_by string_agg listagg group_concat
	array_agg list json_agg jsonb_agg json_group_array bool_and bool_or every count_if median mode stddev variance approx_count_distinct`)

// rewriteGroups makes group_by put values that the source treats as equal into one group. The group shows the smallest of
// them.
func (c comparer) rewriteGroups(items nodes) (groups []group) {
	for _, item := range items.split() {
		if item.at(0).is("rollup", "cube", "grouping", "all") || len(item.values()) > 1 {
			c.refuseSets(item)
			continue
		}
		given := c.flow.groupedBy(item)
		value := readNodes(given, c.names)
		c.rewrite(value)
		shown := value.String()
		if r := c.ruleOf(value); r.lost && r.Folds() {
			c.compare(equality, value)
			shown = "min(" + shown + ")"
		}
		if value.String() != given {
			item.replace(value.String())
			groups = append(groups, group{readNodes(given, c.names).bare(), "(" + shown + ")"})
		}
	}
	return groups
}

// groupedBy is the expression that an item of GROUP BY means, which may give the number or the name of a column.
func (f *Flow) groupedBy(item nodes) string {
	if len(item) == 1 && item[0].field == nil {
		for i, c := range f.Columns {
			if item[0].Kind == sqltext.Number && item[0].Text == strconv.Itoa(i+1) || item[0].IsName() && strings.EqualFold(item[0].Text, c.Name) {
				return c.Expr
			}
		}
	}
	return item.String()
}

// refuseSets stops ROLLUP and its like where they would split values that the source takes for equal.
func (c comparer) refuseSets(item nodes) {
	var rules []rule
	for _, field := range item.fields() {
		rules = append(rules, c.fieldRule(field))
	}
	for _, column := range c.flow.Columns {
		if item[0].is("all") {
			rules = append(rules, c.columnRule(column))
		}
	}
	if i := slices.IndexFunc(rules, func(r rule) bool { return r.lost && r.Folds() && !r.Trims }); i >= 0 {
		c.refuseRule(rules[i], c.pos, "group it in "+item.String())
	}
}

// useGroups replaces each grouped expression that stands outside an aggregate by its value in the group.
func useGroups(value nodes, groups []group) {
	for i := 0; i < len(value) && len(groups) > 0; i++ {
		rest, call := value[i:], value.callAt(i)
		found := slices.IndexFunc(groups, func(g group) bool { return len(g.given) <= len(rest) && g.given.equal(rest[:len(g.given)]) })
		switch {
		case found >= 0:
			rest[:len(groups[found].given)].replace(groups[found].value)
			i += len(groups[found].given) - 1
		case len(call) > 0 && call[0].is(aggregates...) && !call[len(call)-2].is("over"):
			i += len(call) - 1
		default:
			useGroups(value[i].inside, groups)
		}
	}
}

// collateDistinct makes `distinct` keep one of the rows that the source takes for equal.
func (b *binder) collateDistinct() {
	f := b.flow
	if !f.Mapping.Distinct {
		return
	}
	exprs, columns := make([]string, len(f.Columns)), make([]dialect.Column, len(f.Columns))
	for i, c := range f.Columns {
		exprs[i], columns[i].Type = c.Expr, c.Raw
		if r := b.columnRule(c); r.lost && r.Folds() {
			columns[i].Collation = r.Collation
			if r.Opaque || f.acrossRows {
				b.refuseRule(r, c.Spec.Name.Pos, "remove its duplicates")
			}
		}
	}
	for i, expr := range oneSpelling(f.staging, exprs, columns) {
		f.Columns[i].Expr = expr
	}
}

// collateUnion notes the collations under which a union with `distinct` compares its rows.
func (b *binder) collateUnion(in *Input) {
	for _, member := range in.Members {
		b.collateUnion(member)
	}
	if !in.Spec.Distinct {
		return
	}
	for _, field := range in.Sent() {
		if r := b.fieldRule(field); r.lost && r.Folds() {
			field.source.Collation = r.Collation
			if r.Opaque {
				b.refuseRule(r, in.Spec.Pos, "remove its duplicates")
			}
		}
	}
}

// oneSpelling rewrites a select list so that rows which are equal under the columns' collations are also spelled alike.
func oneSpelling(d dialect.Dialect, exprs []string, columns []dialect.Column) []string {
	var folded []string
	for i, c := range columns {
		if c.Type.Kind != dialect.Unknown {
			folded = append(folded, c.Collation.Fold(d, d.Comparable(exprs[i], c.Type)))
		}
	}
	exprs = slices.Clone(exprs)
	for i, c := range columns {
		if c.Collation != nil {
			exprs[i] = "min(" + exprs[i] + ") OVER (PARTITION BY " + strings.Join(folded, ", ") + ")"
		}
	}
	return exprs
}

// distinctItems is the select list with which a union removes its duplicates.
func (in *Input) distinctItems() string {
	columns := Plain(in.Used())
	names := make([]string, len(columns))
	for i, field := range in.Used() {
		names[i], columns[i].Collation = in.at.Ident(field.Name), field.source.Collation
	}
	items := oneSpelling(in.at, names, columns)
	if slices.Equal(items, names) {
		return "*"
	}
	for i, name := range names {
		items[i] += " AS " + name
	}
	return strings.Join(items, ", ")
}
