package plantest

import (
	"context"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file"
)

// Catalog has two source tables and some files, and no server behind it. Connection crm is always PostgreSQL, and so
// is meta, which keeps the state of a lake.
type Catalog struct {
	job.Catalog // which is nil, since no test asks the rest

	warehouse dialect.Dialect
	// Target is nil until the mapping has run. Once it has, kmrun's own tables are there too.
	Target *dialect.Table
	own    []dialect.TableName
	// Entries are the files that any glob matches.
	Entries []file.Entry
}

func columnsOf(d dialect.Dialect, namesAndTypes ...string) (columns []dialect.Column) {
	for pair := range slices.Chunk(namesAndTypes, 2) {
		t, err := d.ParseType(pair[1])
		if err != nil {
			panic(err)
		}
		columns = append(columns, dialect.Column{Name: d.Fold(pair[0]), Type: t, NotNull: pair[0] == "id"})
	}
	return columns
}

func itemColumns(d dialect.Dialect) []dialect.Column {
	return columnsOf(d, "id", "integer", "name", "varchar(20)", "shop", "integer")
}

func (c *Catalog) Dialect(connection string) (dialect.Dialect, error) {
	if connection == mapping.DefaultConnection {
		return c.warehouse, nil
	}
	return dialect.Postgres, nil
}

func (c *Catalog) Tables(_ context.Context, connection string, names ...dialect.TableName) ([]*dialect.Table, error) {
	d, err := c.Dialect(connection)
	tables := make([]*dialect.Table, len(names))
	for i, name := range names {
		table := &dialect.Table{Name: name, Plain: true, Stored: true, Uniques: []dialect.Unique{{Name: "pk", Columns: []string{d.Fold("id")}}}}
		switch {
		case name.Name == "item":
			table.Columns, tables[i] = itemColumns(d), table
		case name.Name == "shop":
			table.Columns, tables[i] = columnsOf(d, "id", "integer", "city", "varchar(20)"), table
		case name.Name == "product":
			tables[i] = c.Target
		case slices.Contains(c.own, name):
			tables[i] = table
		}
	}
	return tables, err
}

func (c *Catalog) Files(_ context.Context, _ *mapping.File, source file.Source) (file.Source, []dialect.Column, error) {
	if source.Files == nil {
		source.Files = c.Entries
	}
	columns := itemColumns(dialect.DuckDB)
	if source.Ordered() {
		columns = append(columns, dialect.Column{Name: file.OrderColumn, Type: flow.IntegerType})
	}
	return source, columns, nil
}

func (c *Catalog) Match(string) ([]file.Entry, error)    { return c.Entries, nil }
func (*Catalog) Digest(entry file.Entry) (string, error) { return entry.Path, nil }
func (*Catalog) Offline()                                {}

func (*Catalog) HasRows(context.Context, string, dialect.TableName) (bool, error) {
	return true, nil
}

func (*Catalog) Database(_ context.Context, connection string) (string, error) {
	return connection, nil
}

func (*Catalog) TableNames(context.Context, string) ([]string, error) { return nil, nil }

func (*Catalog) Describe(context.Context, string, string) ([]dialect.Column, error) {
	return nil, nil
}

func (*Catalog) Functions(context.Context, string, []string) (flow.Functions, error) {
	return nil, nil
}

func (*Catalog) Collations(context.Context, string, string, []string) ([]*dialect.Collation, error) {
	return nil, nil
}

func (*Catalog) Ask(context.Context, step.Statement) ([]module.Row, error) { return nil, nil }
