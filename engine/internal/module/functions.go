package module

import (
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

func (m *machine) functions() template.FuncMap {
	s := &m.bound
	return template.FuncMap{
		"include":      m.include,
		"work":         func(name string) string { return s.work(name) },
		"cols":         func(selector string) ([]Column, error) { return Select(s.Columns, selector) },
		"column":       s.column,
		"names":        s.names,
		"each":         s.each,
		"matches":      s.matches,
		"differs":      s.differs,
		"comparable":   s.comparable,
		"fingerprint":  s.fingerprint,
		"digest":       s.digester(dialect.Dialect.Digest),
		"digestByName": s.digester(dialect.Dialect.DigestByName),
		"text":         func(alias string, c Column) string { return s.sql.Text(s.qualify(alias, c), c.of) },
		"ident":        func(name string) string { return s.sql.Ident(name) },
		"literal":      s.literal,
		"dialect":      func() dialect.Features { return s.Dialect },
		"fails":        func(condition string) string { return dialect.Fails(s.sql, condition) },
		"type":         s.typeName,
		"cast":         func(expr string, c Column) string { return s.sql.Cast(expr, c.of) },
		"typed":        func(c Column, text string) string { return s.sql.Typed(text, c.of) },
	}
}

// flatten reads arguments that are columns or lists of them. An unset column option is skipped.
func flatten(args []any) ([]Column, error) {
	if len(args) == 1 {
		if columns, ok := args[0].([]Column); ok {
			return columns, nil
		}
	}
	var columns []Column
	for _, arg := range args {
		switch value := arg.(type) {
		case Column:
			columns = append(columns, value)
		case []Column:
			columns = append(columns, value...)
		case []any:
			inner, err := flatten(value)
			if err != nil {
				return nil, err
			}
			columns = append(columns, inner...)
		default:
			if arg != "" {
				return nil, fmt.Errorf("%#v is not a column or a list of columns; use .Columns, .Key, cols or column", arg)
			}
		}
	}
	return columns, nil
}

// spell applies format to each column of args.
func spell(args []any, format func(Column) string) ([]string, error) {
	columns, err := flatten(args)
	spelled := make([]string, len(columns))
	for i, c := range columns {
		spelled[i] = format(c)
	}
	return spelled, err
}

func (s *Scope) column(name string) (Column, error) {
	// The KM's own columns are asked for most, and by their exact names.
	for i := range s.added {
		if s.added[i].Name == name {
			return s.added[i], nil
		}
	}
	columns := slices.Concat(s.Columns, s.added)
	known := make([]string, len(columns))
	for i, c := range columns {
		known[i] = c.Name
	}
	i, err := dialect.Resolve(name, known)
	if i < 0 && err == nil {
		err = fmt.Errorf("the target has no column %q; %s", name, diag.Suggest(name, known))
	}
	if err != nil {
		return Column{}, err
	}
	return columns[i], nil
}

func (s *Scope) typeName(spelling string) (string, error) {
	t, err := s.sql.ParseType(spelling)
	if err != nil {
		return "", err
	}
	return s.sql.TypeName(t), nil
}

func (s *Scope) qualify(alias string, c Column) string {
	if alias == "" {
		return s.sql.Ident(c.Name)
	}
	return alias + "." + s.sql.Ident(c.Name)
}

func (s *Scope) names(columns ...any) (string, error) {
	names, err := spell(columns, func(c Column) string { return s.sql.Ident(c.Name) })
	return strings.Join(names, ", "), err
}

func (s *Scope) each(pattern string, columns ...any) ([]string, error) {
	// The pattern is cut once, so that braces in a column's name are never taken for a placeholder.
	pieces := strings.Split(pattern, "{")
	return spell(columns, func(c Column) string {
		var out strings.Builder
		out.WriteString(pieces[0])
		for _, piece := range pieces[1:] {
			switch placeholder, rest, closed := strings.Cut(piece, "}"); {
			case closed && placeholder == "col":
				out.WriteString(s.sql.Ident(c.Name) + rest)
			case closed && placeholder == "type":
				out.WriteString(c.Type + rest)
			case closed && placeholder == "expr":
				out.WriteString(c.Expr + rest)
			default:
				out.WriteString("{" + piece)
			}
		}
		return out.String()
	})
}

// compared is a column as = has to see it.
func (s *Scope) compared(alias string, c Column) string {
	return c.collation.Fold(s.sql, s.sql.Comparable(s.qualify(alias, c), c.of))
}

// matches uses plain equality, which lets the database hash the join. Keys are never NULL.
func (s *Scope) matches(a, b string, columns ...any) (string, error) {
	terms, err := spell(columns, func(c Column) string {
		return s.compared(a, c) + " = " + s.compared(b, c)
	})
	if len(terms) == 0 {
		return "1 = 1", err
	}
	return strings.Join(terms, " AND "), err
}

// value is a column as a search for changes has to see it.
func (s *Scope) value(alias string, c Column) (string, dialect.Type) {
	if c.verbatim {
		return s.sql.Text(s.qualify(alias, c), c.of), dialect.Type{Kind: dialect.Text}
	}
	return s.qualify(alias, c), c.of
}

func (s *Scope) differs(a, b string, columns ...any) (string, error) {
	terms, err := spell(columns, func(c Column) string {
		left, t := s.value(a, c)
		right, _ := s.value(b, c)
		return s.sql.Differs(left, right, t)
	})
	if len(terms) == 0 {
		return "1 = 0", err
	}
	return "(" + strings.Join(terms, " OR ") + ")", err
}

func (s *Scope) comparable(alias string, columns ...any) (string, error) {
	terms, err := spell(columns, func(c Column) string { return s.compared(alias, c) })
	return strings.Join(terms, ", "), err
}

func (s *Scope) fingerprint(alias string, columns ...any) (string, error) {
	var types []dialect.Type
	exprs, err := spell(columns, func(c Column) string {
		value, t := s.value(alias, c)
		types = append(types, t)
		if c.collation != nil {
			return s.compared(alias, c)
		}
		return value
	})
	return s.sql.Fingerprint(exprs, types), err
}

func (s *Scope) digester(digest func(dialect.Dialect, []string, []dialect.Column) (string, error)) func(string, ...any) (string, error) {
	return func(alias string, args ...any) (string, error) {
		columns, err := flatten(args)
		if err != nil {
			return "", err
		}
		exprs, _ := spell(args, func(c Column) string { return s.qualify(alias, c) }) // flatten has accepted them
		return digest(s.sql, exprs, Plain(columns))
	}
}

func (s *Scope) literal(value any) string {
	switch v := value.(type) {
	case nil:
		return "NULL"
	case bool:
		return s.sql.Typed(fmt.Sprint(v), dialect.Type{Kind: dialect.Boolean})
	case string:
		return s.sql.Literal(v)
	case int, int64, float64:
		if text := fmt.Sprint(v); text[0] != '-' {
			return text
		}
		return fmt.Sprintf("(%v)", v) // a minus sign before it would otherwise start a comment
	}
	return s.sql.Literal(fmt.Sprint(value))
}
