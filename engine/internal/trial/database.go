package trial

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/oracle"
	"github.com/kmrun/kmrun/internal/driver/wire"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// ownSchema holds the tables that only a test needs.
const ownSchema = "kmrun_test"

// database is a session on one of the scratch connections.
type database struct {
	driver.Session
	dialect.Dialect
	tables   int
	ownTable func(name string) dialect.TableName
	// array is how the database spells an array that holds only 1.
	array string
}

func (t *trial) database(ctx context.Context, connection string) (*database, error) {
	if db := t.databases[connection]; db != nil {
		return db, nil
	}
	d, err := t.area.Dialect(connection)
	if err != nil {
		return nil, err
	}
	s, err := t.area.Session(ctx, connection)
	if err != nil {
		return nil, err
	}
	db := &database{Session: s, Dialect: d, ownTable: t.ownTable}
	t.databases[connection] = db
	if d == dialect.Oracle { // which has no arrays, and only the one schema
		return db, nil
	}
	rows, err := driver.Fetch(ctx, s, "SELECT CAST(ARRAY[1] AS text)")
	if err != nil {
		return nil, err
	}
	db.array = rows[0][0].Text
	return db, db.createSchema(ctx, t.ownTable("").Schema)
}

func (db *database) exec(ctx context.Context, parts ...string) error {
	_, err := db.Exec(ctx, strings.Join(parts, " "))
	return err
}

func (db *database) script(ctx context.Context, script string) error {
	for _, statement := range sqltext.Statements(script) {
		if err := db.exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (db *database) createSchema(ctx context.Context, schema string) error {
	if schema == "" {
		return nil
	}
	return db.exec(ctx, "CREATE SCHEMA IF NOT EXISTS", db.Ident(schema))
}

func (db *database) createSequence(ctx context.Context, name dialect.TableName) error {
	if err := db.createSchema(ctx, name.Schema); err != nil {
		return err
	}
	if db.Dialect != dialect.Oracle {
		return db.exec(ctx, "CREATE SEQUENCE IF NOT EXISTS", name.Quote(db))
	}
	const nameIsTaken = 955
	if err := db.exec(ctx, "CREATE SEQUENCE", name.Quote(db)); oracle.Code(err) != nameIsTaken {
		return err
	}
	return nil
}

// find returns nil for a table that does not exist.
func (db *database) find(ctx context.Context, name dialect.TableName) (*dialect.Table, error) {
	tables, err := db.Tables(ctx, []dialect.TableName{name})
	if err != nil {
		return nil, err
	}
	return tables[0], nil
}

func (db *database) create(ctx context.Context, name dialect.TableName, columns, key []dialect.Column) error {
	var parts []string
	for _, c := range columns {
		parts = append(parts, db.Ident(c.Name)+" "+db.TypeName(c.Type))
	}
	if len(key) > 0 {
		parts = append(parts, "PRIMARY KEY ("+dialect.QuoteNames(db, key)+")")
	}
	return db.exec(ctx, "CREATE TABLE", name.Quote(db), "(", strings.Join(parts, ", "), ")")
}

func (db *database) insert(ctx context.Context, name dialect.TableName, columns []dialect.Column, rows []row) error {
	if len(rows) == 0 {
		return nil
	}
	query, err := db.typed(ctx, columns, rows)
	if err != nil {
		return err
	}
	return db.exec(ctx, "INSERT INTO", name.Quote(db), "(", dialect.QuoteNames(db, columns), ")", query)
}

// typed gives a query for rows as values of the columns' types. A value that would be rounded or cut is a mistake.
func (db *database) typed(ctx context.Context, columns []dialect.Column, rows []row) (string, error) {
	table, err := db.storeText(ctx, columns, rows)
	if err != nil {
		return "", err
	}
	items := make([]string, len(columns))
	for i, c := range columns {
		name := db.Ident(c.Name)
		conversion, err := db.Convert("r."+name, flow.TextType, c.Type)
		if err != nil { // only the database can read this type
			conversion.Value = "CAST(r." + name + " AS " + db.TypeName(c.Type) + ")"
		}
		items[i] = conversion.Value + " AS " + name
		if conversion.Setup != "" {
			if err := db.exec(ctx, conversion.Setup); err != nil {
				return "", err
			}
		}
		if conversion.Misfit == "" {
			continue
		}
		misfits, err := driver.Fetch(ctx, db, "SELECT r."+name+" FROM "+table+" r WHERE "+conversion.Misfit)
		if err != nil {
			return "", err
		}
		if len(misfits) > 0 {
			text := misfits[0][0].Text
			at := slices.IndexFunc(rows, func(cells row) bool { return db.spellAs(cells[fold(c.Name)], c.Type) == text })
			return "", diag.Invalidf(rows[at][fold(c.Name)].Pos, "%q is not a valid value for column %s, whose type is %s", text, c.Name, c.Type)
		}
	}
	return "SELECT " + strings.Join(items, ", ") + " FROM " + table + " r", nil
}

func (db *database) storeText(ctx context.Context, columns []dialect.Column, rows []row) (string, error) {
	db.tables++
	table, texts := db.ownTable(fmt.Sprint("text_", db.tables)), make([]dialect.Column, len(columns))
	for i, c := range columns {
		texts[i] = dialect.Column{Name: c.Name, Type: flow.TextType}
	}
	var stream bytes.Buffer
	w := wire.NewWriter(&stream)
	for _, cells := range rows {
		if err := w.Row(len(columns)); err != nil {
			return "", err
		}
		for _, c := range columns {
			if cell := cells[fold(c.Name)]; cell.Kind == mapping.Null {
				w.Null()
			} else {
				w.Text(db.spellAs(cell, c.Type))
			}
		}
	}
	if err := w.Close(); err != nil {
		return "", err
	}
	if err := db.create(ctx, table, texts, nil); err != nil {
		return "", err
	}
	_, err := db.Import(ctx, table, texts, &stream)
	return table.Quote(db), err
}

var elementEscape = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// spellAs spells a list as an array where the column is one, and true as 1 where the database has only numbers for it.
func (db *database) spellAs(v mapping.Value, t dialect.Type) string {
	if digit, found := map[string]string{"true": "1", "false": "0"}[strings.ToLower(v.Text)]; found && db.Features().NoBooleans && t.Kind == dialect.Decimal {
		return digit
	}
	if v.Kind != mapping.List || t.Kind != dialect.Array {
		return spell(v)
	}
	parts := make([]string, len(v.Items))
	for i, item := range v.Items {
		parts[i] = db.spellAs(item, *t.Elem)
		switch item.Kind {
		case mapping.Null:
			parts[i] = "NULL"
		case mapping.String:
			parts[i] = `"` + elementEscape.Replace(parts[i]) + `"`
		}
	}
	return strings.Replace(db.array, "1", strings.Join(parts, ","), 1)
}

// spelledFor gives, for each file, the dialect that knows the most of its columns' types. A model spells them as its own
// database does, and Oracle's DATE has a time of day.
func (db *database) spelledFor(columns []mapping.ModelColumn) map[string]dialect.Dialect {
	best, most := map[string]dialect.Dialect{}, map[string]int{}
	for _, d := range []dialect.Dialect{db.Dialect, dialect.Postgres, dialect.Oracle, dialect.MySQL, dialect.Trino} {
		known := map[string]int{}
		for _, c := range columns {
			file := c.Type.Pos.File
			if t, err := d.ParseType(c.Type.Text); err == nil && t.Kind != dialect.Native {
				known[file]++
			}
			if best[file] == nil || known[file] > most[file] {
				best[file], most[file] = d, known[file]
			}
		}
	}
	return best
}

func (db *database) parseType(spelling mapping.Name, spelledFor dialect.Dialect) (dialect.Type, error) {
	t, err := spelledFor.ParseType(spelling.Text)
	if err == nil && spelledFor != db.Dialect {
		t, _, err = db.Carry(t)
	}
	return t, mistake(spelling.Pos, err)
}

// resolve finds the columns that a grid names, and names the grid's cells after them.
func resolve(g *grid, columns []dialect.Column, of string) ([]dialect.Column, error) {
	var names []string
	for _, c := range columns {
		names = append(names, c.Name)
	}
	var found []dialect.Column
	for _, name := range g.names {
		i, err := dialect.Resolve(name.Text, names)
		switch {
		case err != nil:
			return nil, mistake(name.Pos, err)
		case i < 0:
			return nil, diag.Unknown(name.Pos, "column of "+of, name.Text, names)
		case slices.ContainsFunc(found, func(c dialect.Column) bool { return c.Name == names[i] }):
			return nil, diag.Invalidf(name.Pos, "column %s is listed twice, under different spellings", names[i])
		}
		found = append(found, columns[i])
		for _, cells := range g.rows {
			if cell, ok := cells[fold(name.Text)]; ok {
				cells[fold(names[i])] = cell
			}
		}
	}
	return found, nil
}
