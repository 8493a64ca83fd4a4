package postgres

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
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
	Attributes struct {
		// These four have an entry for each column.
		Numbers   []int
		Names     []string
		OIDs      []uint32
		Modifiers []int32

		Described                                map[int]describedType
		Collations                               map[int]catalogCollation
		NotNull, HasDefault, Generated, Identity []int
	}
	MayHoldNulls         []int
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
	rows, err := s.lookUp(ctx, names)
	if err != nil {
		return nil, s.failure(ctx, err)
	}
	matches, matchNames := make([][]*catalogTable, len(names)), make([][]dialect.TableName, len(names))
	for _, row := range rows {
		var match catalogTable
		i, err := strconv.Atoi(string(row[0]))
		if err = cmp.Or(err, json.Unmarshal(row[1], &match)); err != nil {
			return nil, err
		}
		matches[i], matchNames[i] = append(matches[i], &match), append(matchNames[i], match.Name)
	}
	tables := make([]*dialect.Table, len(names))
	for i, name := range names {
		best, err := driver.Pick(name, matchNames[i])
		if err != nil {
			return nil, err
		}
		if best >= 0 {
			tables[i] = matches[i][best].table()
		}
	}
	return tables, nil
}

// lookUp runs tables.sql. Planning it costs far more than running it, so it is prepared once for each connection.
func (s *session) lookUp(ctx context.Context, names []dialect.TableName) ([][][]byte, error) {
	if len(names) == 0 {
		return nil, nil
	}
	schemas, tables := make([]string, len(names)), make([]string, len(names))
	for i, name := range names {
		schemas[i], tables[i] = name.Schema, name.Name
	}
	pipeline := s.StartPipeline(ctx)
	if !s.tablesPrepared {
		pipeline.SendDeallocate(tablesStatement)
		pipeline.SendPrepare(tablesStatement, tablesQuery(), nil)
	}
	// The server would plan the query anew for each of its first five uses, which takes longer than running it.
	pipeline.SendQueryParams("SELECT pg_catalog.set_config('plan_cache_mode', 'force_generic_plan', true)", nil, nil, nil, nil)
	pipeline.SendQueryPrepared(tablesStatement, [][]byte{textArray(schemas), textArray(tables)}, nil, nil)
	pipeline.SendQueryParams("SELECT pg_catalog.set_config('plan_cache_mode', NULL, true)", nil, nil, nil, nil)
	var results []*pgconn.Result
	err := pipeline.Sync()
	for err == nil && len(results) < 2 {
		var next any
		next, err = pipeline.GetResults()
		if reader, ok := next.(*pgconn.ResultReader); ok && err == nil {
			result := reader.Read()
			results, err = append(results, result), result.Err
		}
	}
	err = cmp.Or(err, pipeline.Close())
	s.tablesPrepared = err == nil
	if err != nil {
		return nil, err
	}
	return results[1].Rows, nil
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func textArray(values []string) []byte {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = `"` + arrayEscapes.Replace(value) + `"`
	}
	return []byte("{" + strings.Join(quoted, ",") + "}")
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
	all := c.Attributes
	table.Columns = slices.Grow(table.Columns, len(all.Numbers))
	for i, number := range all.Numbers {
		column := dialect.Column{Name: all.Names[i], NotNull: slices.Contains(all.NotNull, number),
			HasDefault: slices.Contains(all.HasDefault, number), Generated: slices.Contains(all.Generated, number), Identity: slices.Contains(all.Identity, number)}
		if described, uncommon := all.Described[number]; uncommon {
			column.Type, column.Collation = described.parse(), described.collation()
		} else {
			column.Type, _ = commonType(all.OIDs[i], all.Modifiers[i])
		}
		if collation, named := all.Collations[number]; named && column.Collation == nil && column.Type.Kind == dialect.Text {
			column.Collation = collation.parse()
		}
		if column.NotNull && slices.Contains(c.MayHoldNulls, number) { // it still binds the rows that are written
			column.NotNull = false
			table.Checks = append(table.Checks, dialect.Check{
				Name: column.Name + "_not_null", Columns: []string{column.Name}, Condition: dialect.Postgres.Ident(column.Name) + " IS NOT NULL",
			})
		}
		table.Columns = append(table.Columns, column)
	}
	named := func(numbers []int) (names []string) {
		for _, number := range numbers {
			if i := slices.Index(all.Numbers, number); i >= 0 { // a check may also read the whole row, or a system column
				names = append(names, all.Names[i])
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
