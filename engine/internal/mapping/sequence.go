package mapping

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// SequenceColumn is a column of a target table whose whole expression is NAME.NEXTVAL or nextval('NAME'). Either spelling
// works on any database that has sequences.
type SequenceColumn struct {
	Column
	// Sequence is in the context's physical schema.
	Sequence dialect.TableName
}

// SequenceColumns lists those of a mapping.
func (p *Project) SequenceColumns(m *Mapping) []SequenceColumn {
	if m.Target == nil || m.Target.Table == nil {
		return nil
	}
	var columns []SequenceColumn
	for _, c := range m.Columns {
		if !strings.Contains(strings.ToLower(c.Expr.Expanded()), "nextval") {
			continue
		}
		sql, err := p.fillSQL(c.Expr, unconnected)
		parts := sequenceParts(sql.text, m)
		if err != nil || parts == nil { // Validate reports the error
			continue
		}
		name := dialect.TableName{Name: foldedName(parts[len(parts)-1])}
		if schema := parts[0]; len(parts) > 1 {
			name.Schema = foldedName(schema)
			if !sql.isFixed(schema.Start) {
				name = p.place(name)
			}
		}
		columns = append(columns, SequenceColumn{c, name})
	}
	return columns
}

// sequenceParts finds the sequence's name, after its schema if it has one. It is nil for any other expression.
func sequenceParts(expr string, m *Mapping) []sqltext.Token {
	tokens := sqltext.Tokens(expr)
	for len(tokens) > 2 && tokens[0].Is("(") && tokens[len(tokens)-1].Is(")") {
		tokens = tokens[1 : len(tokens)-1]
	}
	if len(tokens) == 6 && tokens[3].Is("::") && tokens[4].Is("regclass") {
		tokens = slices.Delete(tokens, 3, 5)
	}
	switch n := len(tokens); {
	case n == 4 && tokens[0].Is("nextval") && tokens[1].Is("(") && strings.HasPrefix(tokens[2].Text, "'") && tokens[3].Is(")"):
		text := tokens[2]
		tokens = sqltext.Tokens(stringValue(text.Text))
		for i := range tokens {
			tokens[i].Start += text.Start + 1
		}
	case n > 2 && tokens[n-2].Is(".") && tokens[n-1].IsName() && strings.EqualFold(tokens[n-1].Text, "nextval"):
		tokens = tokens[:n-2]
		if n == 3 && usageOf(m).aliases[strings.ToLower(tokens[0].Text)] {
			return nil // a source has a column of that name
		}
	default:
		return nil
	}
	switch {
	case len(tokens) == 1 && tokens[0].IsName():
		return tokens
	case len(tokens) == 3 && tokens[0].IsName() && tokens[1].Is(".") && tokens[2].IsName():
		return []sqltext.Token{tokens[0], tokens[2]}
	}
	return nil
}

func foldedName(token sqltext.Token) string {
	if token.Kind == sqltext.Word {
		return strings.ToLower(token.Text)
	}
	return token.Text
}

// FromSequence reports whether a name means one of some columns.
func FromSequence(columns []SequenceColumn, name Name) bool {
	return slices.ContainsFunc(columns, func(c SequenceColumn) bool { return strings.EqualFold(c.Name.Text, name.Text) })
}

// dropSequenceKey leaves a mapping without a key if a sequence fills a part of it, since no row could match a stored one.
func (l *loader) dropSequenceKey(m *Mapping) {
	columns := l.SequenceColumns(m)
	if slices.ContainsFunc(m.Key, func(name Name) bool { return FromSequence(columns, name) }) {
		m.Key = nil
	}
}
