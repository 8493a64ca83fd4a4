package flow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// comparison is what an operator asks about its values.
type comparison int

const (
	equality comparison = iota
	ordering
	matching // LIKE
)

// comparer rewrites the comparisons in one expression, so that the staging area gives the answers that the source
// would. It leaves alone a comparison in which no value has lost its collation.
type comparer struct {
	*binder
	pos   diag.Pos
	names scope
}

func (c comparer) staging() dialect.Dialect { return c.flow.staging }

// keepCollations rewrites every expression that the staging area evaluates.
func (b *binder) keepCollations() {
	var groups []group
	for _, c := range b.flow.Columns {
		c.given = c.Expr
	}
	b.rewritePieces(func(p piece) {
		c := comparer{b, p.pos, p.names}
		if p.use == inGroupBy {
			groups = append(groups, c.rewriteGroups(p.nodes)...)
			return
		}
		useGroups(p.nodes, groups)
		// A column keeps the value that the staging area computes. Only what is compared follows the source.
		c.rewrite(p.nodes)
		if p.use != inColumn {
			c.fitArguments(p.nodes)
		}
	})
	b.collateUnion(b.flow.Inputs[0])
	b.collateDistinct()
	b.collateKey()
}

// rewrite finds the comparisons among some nodes, from the innermost on.
func (c comparer) rewrite(ts nodes) {
	for i, t := range ts {
		if !t.replaced {
			c.rewrite(t.inside)
		}
		if !t.replaced && t.is("case") {
			c.rewriteCase(t.inside)
		}
		if t.is("(") && i > 0 && !t.replaced {
			c.rewriteDistinct(ts[i-1], t.inside)
		}
	}
	for i, t := range ts {
		if call := ts.callAt(i); len(call) > 0 && !t.replaced {
			c.rewriteCall(call)
		}
	}
	var listOf *node
	for i := 0; i < len(ts); i++ {
		value := ts.valueAt(i)
		if ts[i].is("by") {
			listOf = ts.at(i - 1)
		}
		if len(value) == 0 {
			continue
		}
		switch listed := ts.at(i-1).is("by", ","); {
		case c.rewritePredicate(value, ts[i+len(value):]):
		case listed && listOf.is("partition"):
			c.compare(equality, value)
		case listed && listOf.is("order"):
			if r := c.valueRule(value, c.pos); r.lost && r.Spreads && value.column() != nil && r.field.source.Type.Kind == dialect.Enum {
				c.refuseRule(r, c.pos, "sort it") // MySQL sorts an enum by its labels' places, though it compares it as text
			}
			c.compare(ordering, value)
		}
		i += len(value) - 1
	}
}

// rewritePredicate rewrites a comparison of a value with what follows it, and reports whether there is one.
func (c comparer) rewritePredicate(left, rest nodes) bool {
	if rest.at(0).is("is") {
		rest = rest[1:]
	}
	if rest.at(0).is("not") {
		rest = rest[1:]
	}
	operator, right, how := rest.at(0), rest.valueAt(1), equality
	if operator.is("<", "<=", ">", ">=") {
		how = ordering
	} else if operator.is("like", "~~", "!~~") {
		how = matching
	}
	switch {
	case operator.is("distinct") && rest.at(1).is("from"):
		c.compareRows(equality, left, rest.valueAt(2))
	case operator.is("between"):
		high := rest.valueAt(len(right) + 2)
		if right.at(0).is("symmetric") {
			right = right[1:]
		}
		c.compareRows(ordering, left, right, high)
	case operator.is("in") && len(right) == 1 && right[0].is("(", "["):
		c.compareWithAll(equality, left, right, right[0].isSubquery())
	case operator.is("~", "!~", "similar", "glob"):
		if r := c.valueRule(left, c.pos); r.lost && r.Case != "" {
			c.refuseRule(r, c.pos, "match it with "+operator.Text)
		}
		keepPadding(left)
	case how == equality && !operator.is("=", "==", "<>", "!="):
		return false
	case len(right) == 2 && right[0].is("any", "some", "all"):
		c.compareWithAll(how, left, right[1:], true)
	default:
		c.compareRows(how, left, right)
	}
	return true
}

// compareRows compares values, or rows of them column by column.
func (c comparer) compareRows(how comparison, rows ...nodes) {
	for i := range rows[0].values() {
		var column []nodes
		for _, row := range rows {
			if values := row.values(); i < len(values) && len(values[i]) > 0 {
				column = append(column, values[i])
			}
		}
		c.compare(how, column...)
	}
}

// compareWithAll compares a value or a row with each of a list. A computed list is a subquery or an array.
func (c comparer) compareWithAll(how comparison, left, list nodes, computed bool) {
	if inside := list[0].inside; computed && inside.at(len(inside)-1).is("[") && (len(inside) == 1 || len(inside) == 2 && inside[0].is("array")) {
		list, computed = inside[len(inside)-1:], false
	}
	if !computed {
		c.compareRows(how, append([]nodes{left}, list[0].inside.split()...)...)
		return
	}
	var headings, items []string
	changed := false
	for i, value := range left.values() {
		name := fmt.Sprint(HiddenPrefix, "value", i+1)
		r := c.compare(how, value)
		headings, items = append(headings, "NULL AS "+name), append(items, c.spell(how, r.Collation, name))
		if items[i] != name && !list[0].isSubquery() {
			c.refuseRule(r, c.pos, "compare it with the elements of an array")
		}
		changed = changed || items[i] != name
	}
	if changed {
		// A first branch with no rows gives the subquery's columns their names.
		list.replace(fmt.Sprintf("(SELECT %s FROM (SELECT %s%s WHERE 1 = 0 UNION ALL %s) km__list)",
			strings.Join(items, ", "), strings.Join(headings, ", "), c.staging().Features().NoTable, list))
	}
}

// rewriteCase compares the value that follows CASE with each that follows a WHEN.
func (c comparer) rewriteCase(inside nodes) {
	values := []nodes{inside.valueAt(0)}
	for i, t := range inside {
		if t.is("when") {
			values = append(values, inside.valueAt(i+1))
		}
	}
	if len(values[0]) > 0 && inside.at(len(values[0])).is("when") {
		c.compareRows(equality, values...)
	}
}

// rewriteDistinct makes count(DISTINCT x) count equal values once. Another aggregate would show what it compares.
func (c comparer) rewriteDistinct(function *node, arguments nodes) {
	if !arguments.at(0).is("distinct") || function.is("min", "max") {
		return
	}
	if value := arguments.valueAt(1); function.is("count") {
		c.compareRows(equality, value)
	} else if r := c.ruleOf(value); r.lost && r.Folds() && !r.Trims {
		c.refuseRule(r, c.pos, "remove its duplicates in "+function.Text)
	}
}

// rewriteCall rewrites the functions that compare their arguments and give one of them back.
func (c comparer) rewriteCall(call nodes) {
	if !call[0].is("nullif", "min", "max", "least", "greatest") {
		return
	}
	inside := call[1].inside
	if inside.at(0).is("distinct") {
		inside = inside[1:]
	}
	values := inside.split()
	arguments := make([]string, len(values))
	for i, value := range values {
		arguments[i] = value.String()
	}
	switch r := c.ruleOf(values...); {
	case !r.lost:
	case call[0].is("nullif"):
		if r.Folds() && len(values) == 2 {
			c.compare(equality, values...)
			call.replace(fmt.Sprintf("(CASE WHEN %s = %s THEN NULL ELSE %s END)", values[0], values[1], arguments[0]))
		}
	case r.Unsortable || r.Opaque:
		c.refuseRule(r, c.pos, "sort its values")
	case !r.Trims: // padding does not change the order of values that all have it
		call.replace("(" + r.Extreme(c.staging(), arguments, func(ranked []string) string {
			return call[0].Text + "(" + strings.Join(ranked, ", ") + ") " + call[2:].String()
		}) + ")")
	}
}

// ruleOf gives the rule under which some values are compared. Values that are not text have none.
func (c comparer) ruleOf(values ...nodes) (found rule) {
	if slices.ContainsFunc(values, func(value nodes) bool { return len(value) == 1 && value[0].Kind == sqltext.Number }) {
		return rule{}
	}
	for _, value := range values {
		found = c.combine(found, c.valueRule(value, c.pos), c.pos)
	}
	if !found.lost || slices.ContainsFunc(values, func(value nodes) bool {
		return !slices.Contains([]dialect.Kind{dialect.Text, dialect.Enum, dialect.Unknown}, c.typeOf(value).Kind)
	}) {
		return rule{}
	}
	return found
}

// typeOf asks the staging area for a value's type. It is Unknown for a constant, and for a value that means nothing
// outside its subquery.
func (c comparer) typeOf(value nodes) dialect.Type {
	if field := value.column(); field != nil {
		return field.Type
	}
	value = value.bare()
	if len(value) == 1 && (value[0].Kind == sqltext.String || value[0].is("null") || value[0].Kind == sqltext.Quoted) {
		return dialect.Type{}
	}
	var sources []string
	for _, in := range c.names.inputs {
		sources = append(sources, in.stub()+" "+in.alias())
	}
	described, err := c.Catalog.Describe(c.ctx, c.flow.Staging, "SELECT "+value.given()+" AS one FROM "+strings.Join(sources, ", "))
	if err != nil || len(described) != 1 {
		return dialect.Type{}
	}
	return described[0].Type
}

// compare rewrites values that are compared with each other, and gives the rule that it has applied.
func (c comparer) compare(how comparison, values ...nodes) rule {
	r := c.ruleOf(values...)
	for _, value := range values {
		keepPadding(value)
		c.fitArguments(value)
	}
	switch {
	case !r.lost:
		return rule{}
	case r.Opaque:
		c.refuseRule(r, c.pos, "compare it")
	case r.Unsortable && how == ordering:
		c.refuseRule(r, c.pos, "sort its values")
	}
	own, others := c.besidePlainText(r, values)
	for _, value := range values {
		collation := own
		if c.valueRule(value, c.pos).Collation == nil {
			collation = others
		}
		if label := value.bare(); how == ordering && r.Labels != nil && len(label) == 1 && label[0].Kind == sqltext.String && label[0].Text[0] == '\'' {
			if text := label[0].Text; !slices.Contains(r.Labels, strings.ReplaceAll(text[1:len(text)-1], "''", "'")) {
				c.errs.Add(diag.Invalidf(c.pos, "%s is not a value of the enum in column %s", text, r.field.Name).WithHint("its values are %s", strings.Join(r.Labels, ", ")))
			}
		}
		if given := value.String(); c.spell(how, collation, given) != given {
			value.replace(c.spell(how, collation, given))
		}
	}
	return r
}

// besidePlainText gives the collations of the two sides, where a server compares a value with plain text of its own.
func (c comparer) besidePlainText(r rule, values []nodes) (own, others *dialect.Collation) {
	server := r.field.Input.server()
	if len(values) != 2 || r.Spreads {
		return r.Collation, r.Collation
	}
	for _, value := range values {
		elsewhere := func(field *Field) bool { return field.Input.server() != server }
		if c.valueRule(value, c.pos).Collation != nil || slices.ContainsFunc(value.fields(), elsewhere) || value.bare()[0].isSubquery() {
			continue
		}
		if t := c.typeOf(value); t.Kind == dialect.Text {
			source, _ := c.Catalog.Dialect(server) // it has described the column
			return r.Beside(source, t)
		}
	}
	return r.Collation, r.Collation
}

func (c comparer) spell(how comparison, collation *dialect.Collation, sql string) string {
	switch how {
	case ordering:
		return collation.Rank(c.staging(), sql)
	case matching:
		return collation.ByCharacter().Fold(c.staging(), sql)
	default:
		return collation.Fold(c.staging(), sql)
	}
}

// keepPadding marks a value that is only a column, and so is not given to a function.
func keepPadding(value nodes) {
	if value.column() != nil {
		value.bare()[0].padded = true
	}
}

// The functions that ignore letter case when they search a value whose collation does: on MySQL, and for citext.
var (
	collatedSearches = []string{"instr", "locate", "position", "regexp_like"}
	citextSearches   = []string{"strpos", "replace", "split_part", "translate", "regexp_match", "regexp_matches", "regexp_replace"}
)

// fitArguments gives the functions in a condition or a compared value what they would get at the source: a char(n)
// without its trailing spaces. It refuses a search that would ignore letter case only there.
func (c comparer) fitArguments(value nodes) {
	value.walk(func(siblings nodes, i int) bool {
		t := siblings[i]
		plainField := t.field != nil && !t.replaced && !t.padded && !t.doubtful
		if plainField && t.field.Type.Kind == dialect.Text && !t.field.Type.PadsText() && t.field.mayBePadded() {
			if r := c.fieldRule(t.field); r.lost && r.Trims {
				siblings[i : i+1].replace(dialect.Unpadded(t.given))
			}
		}
		if call := siblings.callAt(i); len(call) > 0 && !t.replaced && (t.is(collatedSearches...) || t.is(citextSearches...)) {
			r := c.valueRule(call[1].inside.valueAt(0), c.pos)
			if t.is(collatedSearches...) {
				r = c.valueRule(call, c.pos)
			}
			if r.lost && r.Case != "" && r.Spreads == t.is(collatedSearches...) {
				c.refuseRule(r, c.pos, "search it with "+t.Text)
			}
		}
		return !t.replaced && !siblings.at(i-1).is("concat", "concat_ws", "format", "octet_length")
	})
}

// mayBePadded saves asking a server about a column that cannot be a char(n).
func (f *Field) mayBePadded() bool {
	return f.source.Type.PadsText() || f.Input.Members != nil || f.Input.Reused != nil
}
