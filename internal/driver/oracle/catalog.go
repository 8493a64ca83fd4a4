package oracle

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

var (
	//go:embed list.sql
	listSQL string
	//go:embed find.sql
	findSQL string
	//go:embed columns.sql
	columnsSQL string
	//go:embed constraints.sql
	constraintsSQL string
)

const (
	// namesPerQuery keeps lists well within Oracle's 1,000 items.
	namesPerQuery = 500
	// maxSynonyms bounds a chain of synonyms, which may be a loop.
	maxSynonyms = 8
)

func literal(name string) string { return dialect.Oracle.Literal(dialect.ToOracleCatalog(name)) }

func nameOf(value driver.Value) string { return dialect.FromOracleCatalog(value.Text) }

func tableOf(row []driver.Value) dialect.TableName {
	return dialect.TableName{Schema: nameOf(row[0]), Name: nameOf(row[1])}
}

// anyCase is a name as it is matched when case is ignored.
func anyCase(name string) string { return strings.ToUpper(dialect.ToOracleCatalog(name)) }

func (s *session) List(ctx context.Context, schema, prefix string) ([]driver.Listed, error) {
	owners, names := "oracle_maintained = 'N'", "1 = 1"
	if schema != "" {
		owners = "username = " + literal(schema)
	}
	if prefix != "" {
		names = "INSTR(UPPER(o.name), " + dialect.Oracle.Literal(anyCase(prefix)) + ") = 1"
	}
	rows, err := driver.Fetch(ctx, s, fmt.Sprintf(listSQL, owners, names))
	var listed []driver.Listed
	for _, row := range rows {
		if name := tableOf(row); strings.HasPrefix(name.Name, prefix) && (schema == "" || anyCase(name.Schema) == anyCase(schema)) {
			listed = append(listed, driver.Listed{Name: name, View: row[2].Text == "true"})
		}
	}
	slices.SortFunc(listed, func(a, b driver.Listed) int {
		return cmp.Or(strings.Compare(a.Name.Schema, b.Name.Schema), strings.Compare(a.Name.Name, b.Name.Name))
	})
	return listed, err
}

// Tables gives the table behind a private synonym, under the table's own name.
func (s *session) Tables(ctx context.Context, names []dialect.TableName) ([]*dialect.Table, error) {
	var tables []*dialect.Table
	for some := range slices.Chunk(names, namesPerQuery) {
		known := map[dialect.TableName]*dialect.Table{}
		found, err := s.find(ctx, some, known, 0)
		if err == nil && len(known) > 0 {
			err = s.addDetails(ctx, known)
		}
		if err != nil {
			return nil, err
		}
		tables = append(tables, found...)
	}
	return tables, nil
}

// find resolves names, and adds the tables that they mean to known.
func (s *session) find(ctx context.Context, names []dialect.TableName, known map[dialect.TableName]*dialect.Table, depth int) ([]*dialect.Table, error) {
	owners, wanted := []string{"UPPER(SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA'))"}, []string{}
	for _, name := range names {
		owners, wanted = append(owners, dialect.Oracle.Literal(anyCase(name.Schema))), append(wanted, dialect.Oracle.Literal(anyCase(name.Name)))
	}
	slices.Sort(owners)
	rows, err := driver.Fetch(ctx, s, fmt.Sprintf(findSQL, strings.Join(slices.Compact(owners), ", "), strings.Join(wanted, ", ")))
	tables := make([]*dialect.Table, len(names))
	if err != nil || len(rows) == 0 {
		return tables, err
	}
	candidates, ownSchema := map[[2]string][][]driver.Value{}, nameOf(rows[0][6])
	for _, row := range rows {
		key := [2]string{strings.ToUpper(row[0].Text), strings.ToUpper(row[1].Text)}
		candidates[key] = append(candidates[key], row)
	}
	for i, name := range names {
		name.Schema = cmp.Or(name.Schema, ownSchema)
		row, err := pick(name, candidates[[2]string{anyCase(name.Schema), anyCase(name.Name)}])
		switch {
		case err != nil:
			return nil, err
		case row == nil || depth == maxSynonyms:
		case row[2].Text == "synonym":
			behind, err := s.find(ctx, []dialect.TableName{tableOf(row[4:])}, known, depth+1)
			if err != nil {
				return nil, err
			}
			tables[i] = behind[0]
		default:
			found := &dialect.Table{Name: tableOf(row), Plain: row[2].Text == "plain", Stored: row[2].Text != "view"}
			found.Rows, _ = strconv.ParseInt(row[3].Text, 10, 64) // NULL without statistics
			tables[i] = cmp.Or(known[found.Name], found)
			known[found.Name] = tables[i]
		}
	}
	return tables, nil
}

func pick(name dialect.TableName, rows [][]driver.Value) ([]driver.Value, error) {
	matches := make([]dialect.TableName, len(rows))
	for i, row := range rows {
		matches[i] = tableOf(row)
	}
	same := func(name string) string { return dialect.FromOracleCatalog(dialect.ToOracleCatalog(name)) }
	best, err := driver.Pick(dialect.TableName{Schema: same(name.Schema), Name: same(name.Name)}, matches)
	if best < 0 {
		return nil, err
	}
	return rows[best], nil
}

func (s *session) addDetails(ctx context.Context, tables map[dialect.TableName]*dialect.Table) error {
	var pairs []string
	for name := range tables {
		pairs = append(pairs, "("+literal(name.Schema)+", "+literal(name.Name)+")")
	}
	slices.Sort(pairs)
	for _, part := range []struct {
		sql string
		add func(*dialect.Table, []driver.Value)
	}{{columnsSQL, addColumn}, {constraintsSQL, addConstraint}} {
		rows, err := driver.Fetch(ctx, s, fmt.Sprintf(part.sql, strings.Join(pairs, ", ")))
		if err != nil {
			return err
		}
		for _, row := range rows {
			if t := tables[tableOf(row)]; t != nil {
				part.add(t, row[2:])
			}
		}
	}
	for _, t := range tables {
		tidy(t)
	}
	return nil
}

func addColumn(t *dialect.Table, row []driver.Value) {
	// A default can only be taken away by setting it to NULL.
	fallback := strings.TrimSpace(row[5].Text)
	hasDefault := fallback != "" && !strings.EqualFold(fallback, "NULL") || !row[4].Null
	t.Columns = append(t.Columns, dialect.Column{
		Name: nameOf(row[0]), Type: parseType(row[1].Text), NotNull: row[2].Text == "N",
		HasDefault: hasDefault, Generated: row[3].Text == "YES" && hasDefault || row[4].Text == "ALWAYS",
	})
}

func addConstraint(t *dialect.Table, row []driver.Value) {
	name, isFirst, column := nameOf(row[1]), row[2].Text == "1", nameOf(row[3])
	switch row[0].Text {
	case "C":
		if len(t.Checks) == 0 || t.Checks[len(t.Checks)-1].Name != name {
			t.Checks = append(t.Checks, dialect.Check{Name: name, Condition: row[7].Text})
		}
		check := &t.Checks[len(t.Checks)-1]
		check.Columns = append(check.Columns, column)
	case "R":
		if isFirst {
			t.ForeignKeys = append(t.ForeignKeys, dialect.ForeignKey{Name: name, Parent: tableOf(row[4:])})
		}
		key := &t.ForeignKeys[len(t.ForeignKeys)-1]
		key.Columns, key.To = append(key.Columns, column), append(key.To, nameOf(row[6]))
	default:
		if isFirst {
			t.Uniques = append(t.Uniques, dialect.Unique{Name: name})
		}
		unique := &t.Uniques[len(t.Uniques)-1]
		unique.Columns = append(unique.Columns, column)
	}
}

// tidy drops what the catalog says twice, and what it says only in part. The database still enforces the latter.
func tidy(t *dialect.Table) {
	seen := map[string]bool{}
	t.Uniques = slices.DeleteFunc(t.Uniques, func(u dialect.Unique) bool { // a key has an index too
		key := strings.Join(slices.Sorted(slices.Values(u.Columns)), "\x00")
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
	t.ForeignKeys = slices.DeleteFunc(t.ForeignKeys, func(k dialect.ForeignKey) bool { return k.Parent.Name == "" })
	t.Checks = slices.DeleteFunc(t.Checks, func(c dialect.Check) bool {
		cut := len(c.Condition) > maxVarchar-4
		return cut || slices.ContainsFunc(t.Columns, func(column dialect.Column) bool {
			return column.NotNull && c.Condition == dialect.Oracle.Ident(column.Name)+" IS NOT NULL"
		})
	})
}
