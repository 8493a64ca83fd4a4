package mapping

import (
	"cmp"
	"strings"

	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/sqltext"
)

// usage is all that a mapping reads, through the mappings that it reuses too.
type usage struct {
	tables  []*Table
	files   []*File
	texts   []usedSQL
	needs   []Name
	aliases map[string]bool // in lower case
}

// usedSQL is SQL with the connection on which it runs.
type usedSQL struct {
	SQL
	connection string
	hook       bool // before or after, where a name may as well be written as read
}

// Reads returns the tables that m reads as sources or as the parents of its checks, and the connections on which its
// own SQL runs. Both cover the mappings that it reuses, and may hold repeats.
func (m *Mapping) Reads() (tables []*Table, connections []string) {
	used := usageOf(m)
	tables = used.tables
	for _, check := range m.Checks {
		if check.Parent != nil {
			tables = append(tables, check.Parent)
		}
	}
	for _, text := range used.texts {
		connections = append(connections, text.connection)
	}
	return tables, connections
}

func usageOf(m *Mapping) *usage {
	u := &usage{aliases: map[string]bool{}}
	target := m.targetConnection()
	if m.Target != nil && m.Target.File != nil {
		target = cmp.Or(m.Source.Connection, target)
	}
	staging := cmp.Or(m.Staging.Text, target)
	u.addFlow(m, staging)
	for _, check := range m.Checks {
		u.addSQL(staging, check.Condition)
	}
	if m.Target != nil {
		u.addSQL(target, m.Target.Where)
	}
	for _, hooks := range [][]SQL{m.Before, m.After} {
		for _, hook := range hooks {
			u.texts = append(u.texts, usedSQL{SQL: hook, connection: target, hook: true})
		}
	}
	return u
}

func (u *usage) addSQL(connection string, texts ...SQL) {
	for _, sql := range texts {
		if sql.Text != "" {
			u.texts = append(u.texts, usedSQL{SQL: sql, connection: connection})
		}
	}
}

func (u *usage) addFlow(m *Mapping, staging string) {
	u.needs = append(u.needs, m.Needs...)
	u.addSource(m.Source, staging)
	for _, join := range m.Joins {
		u.addSource(join.Source, staging)
		u.addSQL(staging, join.On, join.AsOf)
	}
	u.addSQL(staging, m.Where, m.Having)
	u.addSQL(staging, m.GroupBy...)
	for _, column := range m.Columns {
		u.addSQL(staging, column.Expr)
	}
}

func (u *usage) addSource(s Source, staging string) {
	u.aliases[strings.ToLower(s.As)] = true
	u.addSQL(cmp.Or(s.Connection, staging), s.Query, s.Where)
	switch {
	case s.Table != nil:
		u.tables = append(u.tables, s.Table)
	case s.File != nil:
		u.files = append(u.files, s.File)
	case s.Mapping != nil:
		u.addFlow(s.Mapping, staging)
	}
	for _, member := range s.Union {
		u.addSource(member, staging)
	}
}

// mention is a table that some SQL names. A weak one may not be a read at all.
type mention struct {
	table Table
	weak  bool
}

// mentions finds the table actions of some SQL, and the names in it that could be tables.
func (p *Project) mentions(text usedSQL, aliases map[string]bool) []mention {
	pieces, err := compileSQL(text.SQL)
	if err != nil {
		return nil // reported when it was read
	}
	var found []mention
	add := func(name dialect.TableName, weak bool) {
		found = append(found, mention{Table{Connection: text.connection, Name: name, Pos: text.Pos}, weak})
	}
	for i, part := range pieces {
		switch part.kind {
		case tablePiece:
			if name, err := p.tableName(Name{Text: part.text}); err == nil {
				add(name, false)
			}
		case rawPiece:
			if raw, err := p.renderPiece(part, text.Pos, Env{}); err == nil && len(raw) <= longestName {
				pieces[i] = piece{text: raw}
			}
		}
	}
	sql, _ := skeleton(pieces)
	tokens := sqltext.Tokens(sql)
	for i, token := range tokens {
		afterFrom := i > 0 && (tokens[i-1].Is("from") || tokens[i-1].Is("join"))
		qualifies := i+2 < len(tokens) && tokens[i+1].Is(".") && tokens[i+2].IsName()
		switch {
		case !token.IsName():
		case qualifies && (afterFrom || !aliases[strings.ToLower(token.Text)]):
			add(dialect.TableName{Schema: token.Text, Name: tokens[i+2].Text}, text.hook)
		case afterFrom:
			add(dialect.TableName{Name: token.Text}, true) // or a WITH query's name
		}
	}
	return found
}

// longestName bounds the raw variables that are searched for a table's name.
const longestName = 512
