package postgres

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/driver"
)

var (
	//go:embed tables.sql
	tablesSQL string
	//go:embed list.sql
	listSQL string
)

const tablesStatement = "kmrun_tables"

// catalogTable is a row of tables.sql, which refers to columns by their numbers.
type catalogTable struct {
	dialect.Table
	Attributes []struct {
		dialect.Column
		Number    int
		OID       uint32
		Modifier  int32
		Described *describedType
	}
	Indexes, Constraints []struct {
		Name, Condition string
		Numbers         []int
		Parent          *dialect.TableName
		To              []string
	}
}

func (s *session) List(ctx context.Context, schema, prefix string) ([]driver.Listed, error) {
	// Unlike starts_with, LIKE can use the catalog's index.
	pattern := strings.NewReplacer(`\`, `\\`, "_", `\_`, "%", `\%`).Replace(prefix) + "%"
	return driver.FetchListed(ctx, s, fmt.Sprintf(listSQL, dialect.Postgres.Literal(schema), dialect.Postgres.Literal(pattern)))
}

func (s *session) Tables(ctx context.Context, names []dialect.TableName) ([]*dialect.Table, error) {
	results, err := s.lookUp(ctx, names)
	if err != nil {
		return nil, s.failure(ctx, err)
	}
	tables := make([]*dialect.Table, len(names))
	for i, result := range results {
		matches, matchNames := make([]catalogTable, len(result.Rows)), make([]dialect.TableName, len(result.Rows))
		for n, row := range result.Rows {
			if err := json.Unmarshal(row[0], &matches[n]); err != nil {
				return nil, err
			}
			matchNames[n] = matches[n].Name
		}
		best, err := driver.Pick(names[i], matchNames)
		if err != nil {
			return nil, err
		}
		if best >= 0 {
			tables[i] = matches[best].table()
		}
	}
	return tables, nil
}

// lookUp runs tables.sql for each name, all in one round trip. Planning it costs far more than running it, so it is
// prepared once for each connection.
func (s *session) lookUp(ctx context.Context, names []dialect.TableName) ([]*pgconn.Result, error) {
	if len(names) == 0 {
		return nil, nil
	}
	pipeline := s.StartPipeline(ctx)
	if !s.tablesPrepared {
		pipeline.SendDeallocate(tablesStatement)
		pipeline.SendPrepare(tablesStatement, tablesQuery(), nil)
	}
	for _, name := range names {
		pipeline.SendQueryPrepared(tablesStatement, [][]byte{[]byte(name.Schema), []byte(name.Name)}, nil, nil)
	}
	var results []*pgconn.Result
	err := pipeline.Sync()
	for err == nil && len(results) < len(names) {
		var next any
		next, err = pipeline.GetResults()
		if reader, ok := next.(*pgconn.ResultReader); ok && err == nil {
			result := reader.Read()
			results, err = append(results, result), result.Err
		}
	}
	err = cmp.Or(err, pipeline.Close())
	s.tablesPrepared = err == nil
	return results, err
}

func tablesQuery() string {
	var common []string
	for oid := range commonTypes {
		common = append(common, strconv.Itoa(int(oid)))
	}
	return strings.NewReplacer("/* type.sql */", typeSQL, "/* common types */", strings.Join(common, ",")).Replace(tablesSQL)
}

func (c *catalogTable) table() *dialect.Table {
	table := c.Table
	nameOf := map[int]string{}
	for _, attribute := range c.Attributes {
		column := attribute.Column
		if attribute.Described != nil {
			column.Type = attribute.Described.parse()
		} else {
			column.Type, _ = commonType(attribute.OID, attribute.Modifier)
		}
		table.Columns, nameOf[attribute.Number] = append(table.Columns, column), column.Name
	}
	named := func(numbers []int) (names []string) {
		for _, number := range numbers {
			if name, found := nameOf[number]; found { // a check may also read the whole row, or a system column
				names = append(names, name)
			}
		}
		return names
	}
	for _, index := range c.Indexes {
		table.Uniques = append(table.Uniques, dialect.Unique{Name: index.Name, Columns: named(index.Numbers)})
	}
	for _, k := range c.Constraints {
		if k.Parent == nil {
			table.Checks = append(table.Checks, dialect.Check{Name: k.Name, Columns: named(k.Numbers), Condition: k.Condition})
		} else {
			table.ForeignKeys = append(table.ForeignKeys, dialect.ForeignKey{Name: k.Name, Columns: named(k.Numbers), Parent: *k.Parent, To: k.To})
		}
	}
	return &table
}
