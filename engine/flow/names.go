package flow

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/mapping"
	"github.com/kmrun/kmrun/engine/sqltext"
)

// scope is what the names in an expression can mean.
type scope struct {
	inputs  []*Input
	dialect dialect.Dialect
	// atSource means that the expression runs where its only input lives, so its columns need not travel.
	atSource bool
	// outputs are the mapping's own columns, for a name that no input has.
	outputs []*Column
}

// keywords are never taken for a column that is spelled in another letter case.
var keywords = strings.Fields(`all and any array as asc at between both by case cast collate current desc distinct else end
	escape except exists false filter following for from ilike in interval is leading like not null nulls or order over
	partition preceding precision range rows similar then to trailing true unbounded varying when where with within without`)

// expression renders the user's SQL and respells its column names as their catalogs do, so that one mapping works
// whether or not a database folds letter case. It notes which columns are used. The result is safe to put in parentheses.
func (b *binder) expression(connection string, sql mapping.SQL, names scope) string {
	text := b.render(connection, sql)
	tokens := sqltext.Tokens(text)
	if err := checkBalance(tokens, sql.Pos); err != nil {
		b.errs.Add(err)
		return ""
	}
	// A subquery brings names of its own, which only the database can tell from ours.
	nested := slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return t.Is("select") })
	at := func(i int) sqltext.Token {
		if i < 0 || i >= len(tokens) {
			return sqltext.Token{Kind: sqltext.Symbol}
		}
		return tokens[i]
	}
	var out strings.Builder
	for i := 0; i < len(tokens); i++ {
		token := tokens[i]
		if i > 0 {
			out.WriteString(text[tokens[i-1].End:token.Start])
		}
		spelling := text[token.Start:token.End]
		switch in := names.input(token.Text); {
		case !token.IsName() || at(i-1).Is(".") || at(i+1).Is("("):
		case in != nil && at(i+1).Is(".") && at(i+2).IsName():
			field, err := in.Field(mapping.Name{Text: at(i + 2).Text, Pos: sql.Pos})
			if err == nil {
				spelling, i = names.reference(field, true), i+2
			} else if !nested {
				b.errs.Add(err)
			}
		case in != nil && names.field(token.Text) == nil || in != nil && at(i+2).Is("*") && at(i+1).Is("."):
			if !names.atSource { // the whole row is used
				in.useAll()
			}
		default:
			if respelled := names.unqualified(token); respelled != "" && !nested && !NamesNoColumn(at, i) {
				spelling = respelled
			}
		}
		out.WriteString(spelling)
	}
	return out.String()
}

// NamesNoColumn reports whether the word at(i) is a keyword, a type or a unit, even if a column has its name.
func NamesNoColumn(at func(int) sqltext.Token, i int) bool {
	return at(i-1).Is("as") || at(i-1).Is("::") || at(i-1).Kind == sqltext.String || at(i+1).Kind == sqltext.String ||
		at(i-2).Is("extract") || at(i-1).Is("at") || at(i-2).Is("at") || at(i).Kind == sqltext.Word && slices.Contains(keywords, strings.ToLower(at(i).Text))
}

// checkBalance keeps a piece of SQL from reaching out of the parentheses that it is put in.
func checkBalance(tokens []sqltext.Token, pos diag.Pos) error {
	if len(tokens) == 0 {
		return diag.Invalidf(pos, "the expression is empty")
	}
	depth := 0
	for _, token := range tokens {
		switch {
		case token.Is(";"):
			return diag.Invalidf(pos, "an expression cannot hold a semicolon")
		case token.Is("("):
			depth++
		case token.Is(")"):
			depth--
		}
		if depth < 0 {
			break
		}
	}
	if depth != 0 {
		return diag.Invalidf(pos, "the parentheses or quotes of this expression do not pair up")
	}
	return nil
}

func (s scope) input(alias string) *Input {
	for _, in := range s.inputs {
		if strings.EqualFold(in.Spec.As, alias) {
			return in
		}
	}
	return nil
}

// field finds a column in the first input that has it.
func (s scope) field(name string) *Field {
	for _, in := range s.inputs {
		if field := in.lookUp(name); field != nil {
			return field
		}
	}
	return nil
}

func (s scope) reference(field *Field, inExpression bool) string {
	if !s.atSource {
		field.use(inExpression)
	}
	return s.dialect.Ident(field.Input.Spec.As) + "." + s.dialect.Ident(field.Name)
}

// unqualified notes every column that a lone name may mean, and gives another spelling if the name needs one.
func (s scope) unqualified(token sqltext.Token) string {
	var found *Field
	for _, in := range s.inputs {
		if field := in.lookUp(token.Text); field != nil {
			s.reference(field, true)
			found = field
		}
	}
	if found == nil {
		if c, err := find(s.outputs, func(c *Column) string { return c.Name }, mapping.Name{Text: token.Text}, ""); err == nil {
			return "(" + c.Expr + ")"
		}
		return ""
	}
	// Where names fold to upper case, common ones such as size and level are reserved too, so all get their quotes.
	quoted := s.dialect.Ident(found.Name)
	if token.Kind == sqltext.Word && strings.ToLower(token.Text) == found.Name && strings.Contains(quoted, found.Name) {
		return ""
	}
	return quoted
}

func (s scope) fieldNames() []string {
	var names []string
	for _, in := range s.inputs {
		names = append(names, in.names...)
	}
	return names
}

// bareReference recognises an expression that is only a column: name, or alias.name.
func bareReference(expr string) (alias, name string, ok bool) {
	switch t := sqltext.Tokens(expr); {
	case len(t) == 1 && t[0].IsName() && !t[0].Is("null") && !t[0].Is("true") && !t[0].Is("false"):
		return "", t[0].Text, true
	case len(t) == 3 && t[0].IsName() && t[1].Is(".") && t[2].IsName():
		return t[0].Text, t[2].Text, true
	}
	return "", "", false
}

// calls reports whether expr calls a function for which match holds.
func calls(expr string, match func(function string) bool) bool {
	tokens := sqltext.Tokens(expr)
	for i := 1; i < len(tokens); i++ {
		if tokens[i].Is("(") && tokens[i-1].IsName() && match(strings.ToLower(tokens[i-1].Text)) {
			return true
		}
	}
	return false
}

// pure reports whether an expression surely depends on nothing but its row.
func pure(expr string) bool {
	return !calls(expr, func(function string) bool { return !dialect.Pure(function) }) &&
		!slices.ContainsFunc(sqltext.Tokens(expr), func(t sqltext.Token) bool { return t.Is("select") || t.Is("table") || t.Is("over") })
}

// Windowed reports whether a column is computed over other rows than its own.
func (f *Flow) Windowed() bool {
	return slices.ContainsFunc(f.Columns, func(c *Column) bool {
		return c.Field == nil && slices.ContainsFunc(sqltext.Tokens(c.Expr), func(t sqltext.Token) bool { return t.Is("over") })
	})
}

// Varies reports whether the column might have another value for the same source row in another run.
func (c *Column) Varies() bool {
	return c.Field == nil && (!pure(c.Expr) || slices.ContainsFunc(sqltext.Tokens(c.Expr), func(t sqltext.Token) bool {
		word := strings.ToLower(t.Text)
		return t.Kind == sqltext.Word && (strings.HasPrefix(word, "current_") || strings.HasPrefix(word, "localtime") ||
			slices.Contains([]string{"sysdate", "systimestamp", "rownum"}, word))
	}))
}
