package flow

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/sqltext"
)

// node is a token of an expression, a reference to a column, or a pair of brackets with all that is inside. CASE and
// END count as brackets.
type node struct {
	sqltext.Token
	// gap is the white space before it, and given its text as the user wrote it.
	gap, given string
	inside     nodes
	// closer ends a pair of brackets, with the white space before it.
	closer string
	// field is the column that it names. Doubtful means that a subquery may have a column of that name itself.
	field    *Field
	doubtful bool

	// padded means that a char(n) is used as it is, with its trailing spaces.
	padded bool
	// replaced means that sql takes its place.
	replaced bool
	sql      string
}

// nodes is a run of neighbouring nodes.
type nodes []*node

// operatorSymbols make one operator with their neighbours, as in <=.
const operatorSymbols = "<>=!~@#"

var closers = map[string]string{"(": ")", "[": "]", "{": "}", "case": "end"}

// nodeReader splits an expression whose names have been bound.
type nodeReader struct {
	sql    string
	tokens []sqltext.Token
	at     int
	names  scope
}

func readNodes(sql string, names scope) nodes {
	r := nodeReader{sql: sql, tokens: sqltext.Tokens(sql), names: names}
	return r.until("", false)
}

func (r *nodeReader) token(i int) sqltext.Token { return tokenAt(r.tokens)(i) }

func (r *nodeReader) until(closer string, inSubquery bool) (read nodes) {
	for r.at < len(r.tokens) && (closer == "" || !r.token(r.at).Is(closer)) {
		first := r.at
		t := &node{Token: r.token(first), gap: r.sql[r.token(first-1).End:r.token(first).Start]}
		r.at++
		switch next, end := r.token(r.at), closers[strings.ToLower(t.Text)]; {
		case end != "" && t.Is(t.Text):
			t.inside = r.until(end, inSubquery || next.Is("select") || next.Is("with") || next.Is("from"))
			t.closer = " "
			if r.at < len(r.tokens) {
				t.closer = r.sql[r.token(r.at-1).End:r.token(r.at).End]
				r.at++
			}
		case t.Kind == sqltext.Symbol && (strings.Contains(operatorSymbols, t.Text) || t.Is("-") && next.Is(">")):
			for ; r.token(r.at).Start == r.token(r.at-1).End && r.token(r.at).Kind == sqltext.Symbol && strings.Contains(operatorSymbols, r.token(r.at).Text); r.at++ {
				t.Text += r.token(r.at).Text
			}
		case t.IsName() && r.token(first-1).Is("."):
			t.Kind = sqltext.Quoted // it is no keyword here
		case t.IsName() && next.Is(".") && r.token(r.at+1).IsName():
			if in := r.names.input(t.Text); in != nil {
				t.field = in.lookUp(r.token(r.at + 1).Text)
			}
			t.Kind, t.Text = sqltext.Quoted, t.Text+"."+r.token(r.at+1).Text
			r.at += 2
		case t.IsName() && !next.Is("(") && !NamesNoColumn(r.token, first):
			t.field, t.doubtful = r.names.field(t.Text), inSubquery
		}
		t.given = r.sql[t.Start:r.token(r.at-1).End]
		read = append(read, t)
	}
	return read
}

// is reports whether the node is one of some keywords or symbols.
func (t *node) is(words ...string) bool {
	return t != nil && t.field == nil && slices.ContainsFunc(words, t.Is)
}

func (t *node) isSubquery() bool {
	return t.is("(") && t.inside.at(0).is("select", "with", "values", "from", "table")
}

func (ts nodes) at(i int) *node {
	if i < 0 || i >= len(ts) {
		return nil
	}
	return ts[i]
}

// String spells the nodes with all that has been replaced in them.
func (ts nodes) String() string {
	var out strings.Builder
	for i, t := range ts {
		if i > 0 && (!t.replaced || t.sql != "") {
			out.WriteString(t.gap)
		}
		switch {
		case t.replaced:
			out.WriteString(t.sql)
		case len(t.inside) > 0:
			out.WriteString(t.Text + t.inside[0].gap + t.inside.String() + t.closer)
		default:
			out.WriteString(t.given)
		}
	}
	return out.String()
}

// given spells the nodes as the user wrote them.
func (ts nodes) given() string {
	var out strings.Builder
	for _, t := range ts {
		out.WriteString(t.gap + t.given)
	}
	return out.String()
}

// replace puts other SQL in the place of the nodes.
func (ts nodes) replace(sql string) {
	for _, t := range ts {
		t.replaced, t.sql = true, ""
	}
	ts[0].sql = sql
	// The SQL may start or end with a word where the nodes did not.
	if ts[0].gap == "" && strings.IndexAny(sql, `("`) != 0 {
		ts[0].gap = " "
	}
	if !strings.HasSuffix(sql, ")") && !strings.HasSuffix(sql, `"`) {
		ts[0].sql += " "
	}
}

// split cuts the nodes at their commas.
func (ts nodes) split() (parts []nodes) {
	for len(ts) > 0 {
		end := slices.IndexFunc(ts, func(t *node) bool { return t.is(",") })
		if end < 0 {
			return append(parts, ts)
		}
		parts, ts = append(parts, ts[:end]), ts[end+1:]
	}
	return parts
}

// bare strips the parentheses around a single value.
func (ts nodes) bare() nodes {
	for len(ts) == 1 && ts[0].is("(") && !ts[0].isSubquery() && len(ts[0].inside.split()) == 1 {
		ts = ts[0].inside
	}
	return ts
}

// values gives the parts of a row such as (a, b), or else the one value.
func (ts nodes) values() []nodes {
	row := ts.bare()
	if len(row) == 2 && row[0].is("row") {
		row = row[1:]
	}
	if len(row) == 1 && row[0].is("(") && !row[0].isSubquery() {
		return row[0].inside.split()
	}
	return []nodes{ts}
}

// column is the field that the nodes name, if they are nothing more.
func (ts nodes) column() *Field {
	ts = ts.bare()
	if len(ts) == 1 {
		return ts[0].field
	}
	return nil
}

// walk calls visit for each node at any depth, and goes inside those for which it returns true.
func (ts nodes) walk(visit func(siblings nodes, i int) bool) {
	for i, t := range ts {
		if visit(ts, i) {
			t.inside.walk(visit)
		}
	}
}

// fields lists the columns that the nodes name.
func (ts nodes) fields() (fields []*Field) {
	ts.walk(func(siblings nodes, i int) bool {
		if field := siblings[i].field; field != nil {
			fields = append(fields, field)
		}
		return true
	})
	return fields
}

// equal reports whether two runs are the same expression, however their columns are spelled.
func (ts nodes) equal(other nodes) bool {
	return slices.EqualFunc(ts, other, func(a, b *node) bool {
		if a.field != nil || b.field != nil {
			return a.field == b.field
		}
		return a.Kind == b.Kind && (a.Text == b.Text || a.is(b.Text)) && a.inside.equal(b.inside)
	})
}

var (
	// boundaries are the words and symbols that cannot be part of what an operator compares.
	boundaries = strings.Fields(`, : and or not is in between like ilike similar glob escape when then else as asc desc nulls distinct by
		select from where on having join left right inner full cross group order partition union intersect except limit offset fetch
		rows range groups = == <> != < <= > >= ~ !~ ~~ !~~`)
	// alsoFunctions are the boundaries that a parenthesis makes part of a value, as in left(a, 1) and WITHIN GROUP (...).
	alsoFunctions = []string{"left", "right", "group", "range"}
)

// valueAt gives the nodes from i up to the next boundary.
func (ts nodes) valueAt(i int) nodes {
	i = min(i, len(ts))
	end := i
	for end < len(ts) && (!ts[end].is(boundaries...) || ts[end].is(alsoFunctions...) && ts.at(end+1).is("(")) {
		end++
	}
	return ts[i:end]
}

// callAt gives the call that starts at i, with the FILTER, WITHIN GROUP and OVER that follow it. It is empty if none does.
func (ts nodes) callAt(i int) nodes {
	if !ts[i].IsName() || !ts.at(i+1).is("(") {
		return nil
	}
	end := i + 2
	for ts.at(end).is("filter", "within", "over") && end+1 < len(ts) {
		end += 2
		if ts[end-1].is("group") && end < len(ts) {
			end++
		}
	}
	return ts[i:end]
}
