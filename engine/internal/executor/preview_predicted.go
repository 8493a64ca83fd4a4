package executor

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// predictedTables is a catalog in which the targets of earlier mappings exist.
type predictedTables struct {
	job.Catalog
	previewer *Previewer
	turn      *previewing
}

// targetOf leaves out a table's schema, which may not be known until its mapping is planned.
func targetOf(target *mapping.Target) tableKey {
	if target.File != nil {
		return fileKey(target.File)
	}
	return anySchema(target.Table.Connection, target.Table.Name.Name)
}

func fileKey(f *mapping.File) tableKey {
	return tableKey{name: dialect.TableName{Name: filepath.Clean(f.Path)}}
}

func anySchema(connection, name string) tableKey {
	return tableKey{connection, dialect.TableName{Name: strings.ToLower(name)}}
}

// planned is a target as the last mapping before this one leaves it, or nil. It waits for that mapping.
func (f predictedTables) planned(key tableKey, schema string) *dialect.Table {
	for _, writer := range slices.Backward(f.previewer.writers[key]) {
		target := writer.job.Mapping.Target.Table
		sameSchema := target == nil || strings.EqualFold(target.Name.Schema, schema)
		if writer.index >= f.turn.index || !sameSchema && target.Name.Schema != "" {
			continue
		}
		if result := writer.wait().result; result != nil && (sameSchema || strings.EqualFold(result.Name.Schema, schema)) {
			return result
		}
	}
	return nil
}

func (f predictedTables) plannedTable(connection string, name dialect.TableName) *dialect.Table {
	return f.planned(anySchema(connection, name.Name), name.Schema)
}

func (f predictedTables) Tables(ctx context.Context, connection string, names ...dialect.TableName) ([]*dialect.Table, error) {
	tables, err := f.Catalog.Tables(ctx, connection, names...)
	for i, stored := range tables {
		if planned := f.plannedTable(connection, names[i]); planned != nil && stored != nil {
			changed := *stored
			changed.Columns = planned.Columns
			tables[i] = &changed
		} else if planned != nil {
			tables[i] = planned
		}
	}
	return tables, err
}

func (f predictedTables) HasRows(ctx context.Context, connection string, table dialect.TableName) (bool, error) {
	if f.plannedTable(connection, table) != nil {
		return true, nil
	}
	return f.Catalog.HasRows(ctx, connection, table)
}

// Describe lets rows of typed NULLs stand in for the planned tables that a query names. It serves only plans and
// validation. A name that it misses is reported as an unknown table, and a run describes the real tables.
func (f predictedTables) Describe(ctx context.Context, connection, query string) ([]dialect.Column, error) {
	d, err := f.Dialect(connection)
	if err != nil {
		return nil, err
	}
	return f.Catalog.Describe(ctx, connection, withStandIns(d, query, func(name dialect.TableName) *dialect.Table {
		if name.Schema == "" { // only the database knows where it would look for that
			return nil
		}
		return f.plannedTable(connection, name)
	}))
}

// withStandIns puts a row of typed NULLs in place of each table in a query for which standIn has other columns.
func withStandIns(d dialect.Dialect, query string, standIn func(dialect.TableName) *dialect.Table) string {
	var standIns []string
	tokens := sqltext.Tokens(query)
	for i, last := range slices.Backward(tokens) {
		name, first := dialect.TableName{Name: last.Text}, last
		if i >= 2 && tokens[i-1].Is(".") {
			name.Schema, first = tokens[i-2].Text, tokens[i-2]
		}
		if !last.IsName() {
			continue
		}
		table := standIn(name)
		if table == nil {
			continue
		}
		own := d.Ident(table.Name.Name)
		called, reference := own, own
		switch qualifies := i+1 < len(tokens) && tokens[i+1].Is("."); {
		case name.Schema == "" || qualifies:
		case hasAlias(tokens[i+1:]):
			called = standInName(name)
			reference = called
		default:
			called = standInName(name)
			reference = called + " " + own
		}
		if name.Schema != "" {
			query = query[:first.Start] + reference + query[last.End:]
		}
		if definition := called + " AS " + flow.Stub(d, table.Columns); !slices.Contains(standIns, definition) {
			standIns = append(standIns, definition)
		}
	}
	if len(standIns) == 0 {
		return query
	}
	// The query's lines keep their numbers.
	return fmt.Sprintf("WITH %s SELECT * FROM (%s\n) q", strings.Join(standIns, ", "), query)
}

// standInName differs from the names of the query's own WITH queries, and from that of a table in another schema.
func standInName(name dialect.TableName) string {
	return flow.HiddenPrefix + store.Hash(strings.ToLower(name.String()))[:12]
}

// afterTable are the words that can follow a table which has no alias.
var afterTable = strings.Fields(`where group having window qualify order limit offset fetch for union intersect except minus on using
	join inner left right full cross natural asof positional semi anti tablesample pivot unpivot select connect start`)

func hasAlias(following []sqltext.Token) bool {
	return len(following) > 0 && following[0].IsName() && !slices.ContainsFunc(afterTable, following[0].Is)
}

func (f predictedTables) Files(ctx context.Context, spec *mapping.File, source file.Source) (file.Source, []dialect.Column, error) {
	if planned := f.planned(fileKey(spec), ""); planned != nil {
		if found, err := f.Match(spec.Path); err == nil && len(found) == 0 {
			return file.Source{}, planned.Columns, nil
		}
	}
	return f.Catalog.Files(ctx, spec, source)
}
