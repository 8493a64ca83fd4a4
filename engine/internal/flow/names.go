package flow

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// scope is what the names in an expression can mean.
type scope struct {
	inputs  []*Input
	dialect dialect.Dialect
	// atSource means that the expression runs where its only input lives, so its columns need not travel.
	atSource bool
	// outputs are the mapping's own columns, for a name that no input has.
	outputs []*Column
	// earlier are the columns before the one that is being bound, which DuckDB lets an expression read.
	earlier []*Column
	// uses, if set, hears what the expression depends on.
	uses *usage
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
	if names.uses == nil {
		names.uses = &usage{}
	}
	own := &usage{template: sql.Actions()}
	own.scan(tokens)
	names.uses.add(own)
	// A subquery brings names of its own, which only the database can tell from ours.
	nested, at := own.subquery, tokenAt(tokens)
	var out strings.Builder
	for i := 0; i < len(tokens); i++ {
		token := tokens[i]
		if i > 0 {
			out.WriteString(text[tokens[i-1].End:token.Start])
		}
		spelling := text[token.Start:token.End]
		switch in := names.input(token.Text); {
		case picksColumns(at, i):
			names.readAll(nested, names.inputs...)
		case !token.IsName() || at(i-1).Is(".") || at(i+1).Is("("):
		case in != nil && at(i+1).Is(".") && at(i+2).IsName():
			field, err := in.Field(mapping.Name{Text: at(i + 2).Text, Pos: sql.Pos})
			if err == nil {
				names.uses.read(field, nested)
				spelling, i = names.reference(field, true), i+2
			} else if !nested {
				b.errs.Add(err)
			}
		case names.wholeRow(at, i) != nil:
			names.readAll(nested, in)
		default:
			doubtful := nested || NamesNoColumn(at, i)
			respelled, err := names.unqualified(mapping.Name{Text: token.Text, Pos: sql.Pos}, token.Kind, doubtful)
			b.errs.Add(err)
			if respelled != "" && !doubtful {
				spelling = respelled
			}
		}
		out.WriteString(spelling)
	}
	return out.String()
}

// NamesNoColumn reports whether the word at(i) is a keyword, a type or a unit, even if a column has its name.
func NamesNoColumn(at func(int) sqltext.Token, i int) bool {
	isType := at(i-1).Is("as") || at(i-1).Is("::") || at(i+1).Kind == sqltext.String
	isUnit := at(i-1).Kind == sqltext.String || at(i-2).Is("extract")
	inTimeZone := at(i-1).Is("at") || at(i-2).Is("at")
	return isType || isUnit || inTimeZone || at(i).Kind == sqltext.Word && slices.Contains(keywords, strings.ToLower(at(i).Text))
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
		return diag.Invalidf(pos, "the parentheses or quotes of this expression are not balanced")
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

// only finds the column that a lone name means among some inputs, and refuses a name that two of them have.
func only(inputs []*Input, name mapping.Name) (*Field, error) {
	var found *Field
	for _, in := range inputs {
		field := in.lookUp(name.Text)
		if field != nil && found != nil {
			return found, ambiguous(name, found, field)
		}
		found = cmp.Or(found, field)
	}
	return found, nil
}

func ambiguous(name mapping.Name, a, b *Field) error {
	return diag.Invalidf(name.Pos, "the name %s is ambiguous, since both %s and %s have such a column", name.Text, a.Input.Spec.As, b.Input.Spec.As).
		WithHint("write %s.%s or %s.%s", a.Input.Spec.As, a.Name, b.Input.Spec.As, b.Name)
}

func (s scope) reference(field *Field, inExpression bool) string {
	if !s.atSource {
		field.use(inExpression)
	}
	if field.Input.whole != nil {
		return field.qualified()
	}
	return s.dialect.Ident(field.Input.Spec.As) + "." + s.dialect.Ident(field.Name)
}

// readAll notes that the expression may read any column of some inputs.
func (s scope) readAll(doubtful bool, inputs ...*Input) {
	s.uses.wholeRow = true
	for _, in := range inputs {
		for _, field := range in.Fields {
			s.reference(field, !doubtful)
			s.uses.read(field, doubtful)
		}
	}
}

// unqualified notes every column that a lone name may mean, and gives another spelling if the name needs one. A doubtful
// name may be no column at all, so the database is left to object if it is ambiguous.
func (s scope) unqualified(name mapping.Name, kind sqltext.Kind, doubtful bool) (string, error) {
	for _, in := range s.inputs {
		if field := in.lookUp(name.Text); field != nil {
			s.reference(field, true)
			s.uses.read(field, doubtful)
		}
	}
	found, err := only(s.inputs, name)
	if err != nil && !doubtful {
		return "", err
	}
	if found == nil {
		i := slices.IndexFunc(s.earlier, func(c *Column) bool { return strings.EqualFold(c.Name, name.Text) })
		if i >= 0 && !doubtful {
			s.uses.add(s.earlier[i].uses)
		}
		if c, err := find(s.outputs, func(c *Column) string { return c.Name }, name, ""); err == nil {
			s.uses.add(c.uses)
			return "(" + c.Expr + ")", nil
		}
		return "", nil
	}
	// Where names fold to upper case, common ones such as size and level are reserved too, so all get their quotes.
	quoted := s.dialect.Ident(found.Name)
	if kind == sqltext.Word && strings.ToLower(name.Text) == found.Name && strings.Contains(quoted, found.Name) {
		return "", nil
	}
	return quoted, nil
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
