package docs

import (
	"context"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/duckdb"
)

// syntaxTrees parses SQL of any dialect with a DuckDB in memory, which runs none of it.
func syntaxTrees(ctx context.Context, dir string) (parse func(sql string) string, closeAll func(), err error) {
	db, err := duckdb.Open("duckdb::memory:", dir)
	if err != nil {
		return nil, nil, err
	}
	session, err := db.Session(ctx)
	if err != nil {
		_ = db.Close() // it holds nothing
		return nil, nil, err
	}
	parse = func(sql string) string {
		query := "SELECT CAST(json_serialize_sql(" + dialect.DuckDB.Literal(sql) + ", skip_null := true, skip_empty := true) AS text)"
		result, err := store.Fetch(ctx, session, query, true)
		if err != nil || len(result.First) == 0 {
			return ""
		}
		return result.First[0].Text
	}
	return parse, func() { _, _ = session.Close(), db.Close() }, nil
}

// tableFinder reads the catalog entries of the tables that users' SQL names. It gives nil for one that it cannot find.
func (s *pageFacts) tableFinder(ctx context.Context, reader *executor.Executor) (find func(*mapping.Table) *dialect.Table, closeAll func()) {
	sessions := map[string]driver.Session{}
	find = func(table *mapping.Table) *dialect.Table {
		if down, tried := s.down[table.Connection]; down || !tried {
			return nil
		}
		if sessions[table.Connection] == nil {
			session, err := reader.Session(ctx, table.Connection)
			s.down[table.Connection] = err != nil
			if err != nil {
				return nil
			}
			sessions[table.Connection] = session
		}
		tables, err := sessions[table.Connection].Tables(ctx, []dialect.TableName{table.Name})
		if err != nil {
			return nil
		}
		return tables[0]
	}
	return find, func() {
		for _, session := range sessions {
			_ = session.Close() // it has only read
		}
	}
}
