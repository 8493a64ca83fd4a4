package duckdb

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/sqltext"
)

var (
	//go:embed catalog.sql
	catalogSQL string
	//go:embed list.sql
	listSQL string
)

// entry is a row of catalog.sql.
type entry struct {
	kind    string
	table   dialect.TableName
	details [5]string
}

// entries holds each table's rows under its name in lower case, since DuckDB ignores the case of names.
type entries map[dialect.TableName][]entry

func entriesKey(name dialect.TableName) dialect.TableName {
	return dialect.TableName{Schema: foldCase(cmp.Or(name.Schema, "main")), Name: foldCase(name.Name)}
}

// foldCase leaves letters outside ASCII alone, as DuckDB does.
func foldCase(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

func (entries) Columns([]dialect.Column) error { return nil }

func (all entries) Row(values []driver.Value) error {
	e := entry{kind: values[0].Text, table: dialect.TableName{Schema: values[1].Text, Name: values[2].Text}}
	for i := range e.details {
		e.details[i] = values[3+i].Text
	}
	key := entriesKey(e.table)
	all[key] = append(all[key], e)
	return nil
}

func (s *session) List(ctx context.Context, schema, prefix string) ([]driver.Listed, error) {
	return driver.FetchListed(ctx, s, fmt.Sprintf(listSQL, dialect.DuckDB.Literal(schema), dialect.DuckDB.Literal(prefix)))
}

func (s *session) Tables(ctx context.Context, names []dialect.TableName) ([]*dialect.Table, error) {
	all, err := s.catalog(ctx, names)
	if err != nil {
		return nil, err
	}
	tables := make([]*dialect.Table, len(names))
	for i, name := range names {
		rows := all[entriesKey(name)]
		if rows == nil {
			continue
		}
		if tables[i], err = buildTable(rows); err == nil && !tables[i].Stored {
			// A view's columns follow its tables, but the catalog keeps those it had when it was made.
			// Those stand for a view that no longer works, which fails when it is read and can still be replaced.
			if columns, broken := s.Describe(ctx, "FROM "+tables[i].Name.Quote(dialect.DuckDB)); broken == nil {
				tables[i].Columns = columns
			}
			err = ctx.Err()
		}
		if err != nil {
			return nil, err
		}
	}
	return tables, nil
}

func (s *session) catalog(ctx context.Context, names []dialect.TableName) (entries, error) {
	if s.changed.touch(names) {
		only := make([]string, len(names))
		for i, name := range names {
			only[i] = name.Name
		}
		return s.readCatalog(ctx, only)
	}
	return s.instance.catalog.get(names, func(stale []string) (entries, error) {
		// What all sessions share must not depend on this one's transaction.
		other, err := s.instance.connect(ctx, s.projectDir)
		if err != nil {
			return nil, err
		}
		all, err := other.readCatalog(ctx, stale)
		return all, errors.Join(err, other.Close())
	})
}

// readCatalog reads the tables of the given names in every schema, or all tables.
func (s *session) readCatalog(ctx context.Context, only []string) (entries, error) {
	sql := catalogSQL
	if only != nil {
		names := make([]string, len(only))
		for i, name := range only {
			names[i] = "lower(" + dialect.DuckDB.Literal(name) + ")"
		}
		sql = "FROM " + driver.Subquery(sql) + " WHERE lower(table_name) IN (" + strings.Join(names, ", ") + ")"
	}
	all := entries{}
	return all, s.Query(ctx, sql, all)
}

func buildTable(rows []entry) (*dialect.Table, error) {
	table := &dialect.Table{Name: rows[0].table}
	var indexes []entry
	var failed error
	list := func(text string) (names []string) {
		failed = errors.Join(failed, json.Unmarshal([]byte(text), &names))
		return names
	}
	for _, row := range rows {
		switch name, d := row.details[0], row.details; row.kind {
		case "table":
			table.Plain, table.Stored = true, true
			table.Rows, _ = strconv.ParseInt(d[0], 10, 64)
		case "column":
			table.Columns = append(table.Columns, dialect.Column{
				Name: name, Type: parseType(d[1]), NotNull: d[2] == "true", HasDefault: d[3] == "true", Generated: d[4] == "true",
			})
		case "PRIMARY KEY":
			table.Uniques = slices.Insert(table.Uniques, 0, dialect.Unique{Name: name, Columns: list(d[1])})
		case "UNIQUE":
			table.Uniques = append(table.Uniques, dialect.Unique{Name: name, Columns: list(d[1])})
		case "CHECK":
			table.Checks = append(table.Checks, dialect.Check{Name: name, Columns: distinct(list(d[1])), Condition: d[2]})
		case "FOREIGN KEY": // which cannot leave its schema
			parent := dialect.TableName{Schema: table.Name.Schema, Name: d[3]}
			table.ForeignKeys = append(table.ForeignKeys, dialect.ForeignKey{Name: name, Columns: list(d[1]), Parent: parent, To: list(d[4])})
		case "index":
			indexes = append(indexes, row)
		}
	}
	for _, index := range indexes {
		if columns := indexedColumns(index.details[1], table.Columns); columns != nil {
			table.Uniques = append(table.Uniques, dialect.Unique{Name: index.details[0], Columns: columns})
		}
	}
	return table, failed
}

func distinct(names []string) (once []string) {
	for _, name := range names {
		if !slices.Contains(once, name) {
			once = append(once, name)
		}
	}
	return once
}

// indexedColumns reads a CREATE INDEX statement as DuckDB prints it, since the catalog has no list of its columns. It
// returns nil for anything but plain columns. kmrun then relies on nothing, and the database still enforces the index.
func indexedColumns(sql string, columns []dialect.Column) (names []string) {
	tokens := sqltext.Tokens(sql)
	tokens = tokens[slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("(") })+1:]
	for ; len(tokens) >= 2 && tokens[0].IsName(); tokens = tokens[2:] {
		i := slices.IndexFunc(columns, func(c dialect.Column) bool { return foldCase(c.Name) == foldCase(tokens[0].Text) })
		if i < 0 {
			return nil
		}
		names = append(names, columns[i].Name)
		if tokens[1].Is(")") {
			return names
		}
		if !tokens[1].Is(",") {
			return nil
		}
	}
	return nil
}
