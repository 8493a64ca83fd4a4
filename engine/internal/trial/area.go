package trial

import (
	"context"
	"errors"
	"net/url"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// InMemory is the URL of an embedded scratch database.
const InMemory = "duckdb::memory:"

// scratchArea is the databases of one test.
type scratchArea struct {
	urls map[string]string
	// workSchema is set if kmrun's own tables cannot be in the project's work schema.
	workSchema string
	drops      []func() error
}

func (a *scratchArea) drop() (err error) {
	for _, drop := range a.drops {
		err = errors.Join(err, drop())
	}
	return err
}

// makeArea gives each connection a database of its own. The caller drops the area, also after an error.
func (t *trial) makeArea(ctx context.Context, a *scratchArea) error {
	a.urls = map[string]string{}
	add := func(connections ...string) error {
		address, drop, err := t.Scratch(ctx)
		if err != nil {
			return err
		}
		a.drops = append(a.drops, drop)
		for _, connection := range connections {
			a.urls[connection] = address
		}
		return nil
	}
	if t.Project.InOneSchema() {
		// A database is then one user's schema. A project has one work schema, so the connections that need it share a user.
		working := t.workingConnections()
		if err := t.checkShared(working); err != nil {
			return err
		}
		if err := add(working...); err != nil {
			return err
		}
		address, err := url.Parse(a.urls[working[0]])
		if err != nil {
			return errors.New("the scratch database's URL is not valid")
		}
		a.workSchema = address.User.Username()
	}
	for _, connection := range t.connections() {
		switch meant := t.Dialects[connection]; {
		case a.urls[connection] != "":
		case t.Project.InOneSchema() && meant != nil && meant != dialect.Oracle: // DuckDB takes more of other databases' SQL
			a.urls[connection] = InMemory
		default:
			if err := add(connection); err != nil {
				return err
			}
		}
	}
	return nil
}

// workingConnections are those on which kmrun may keep tables of its own.
func (t *trial) workingConnections() []string {
	working := []string{mapping.DefaultConnection}
	for _, m := range t.copies {
		working = append(working, targetConn(m))
		if m.Staging.Text != "" {
			working = append(working, m.Staging.Text)
		}
	}
	for _, j := range t.journals {
		working = append(working, j.Store)
	}
	return working
}

// checkShared refuses two tables that would become one.
func (t *trial) checkShared(connections []string) error {
	var tables []*mapping.Table
	for _, in := range t.inputs {
		tables = append(tables, in.table)
	}
	for _, m := range t.copies {
		tables = append(tables, m.Target.Table)
	}
	seen := map[string]string{}
	for _, table := range tables {
		if table == nil || !slices.Contains(connections, table.Connection) {
			continue
		}
		name := fold(table.Name.Name)
		if other := seen[name]; other != "" && other != table.Connection {
			return diag.Invalidf(t.Test.Pos, "connections %s and %s both have a table %s, and on Oracle this test gives them one schema", other, table.Connection, table.Name).
				WithHint("run it without --connection")
		}
		seen[name] = table.Connection
	}
	return nil
}

// ownTable names a table that only a test needs.
func (t *trial) ownTable(name string) dialect.TableName {
	if t.Project.InOneSchema() {
		return dialect.TableName{Name: ownSchema + "_" + name}
	}
	return dialect.TableName{Schema: ownSchema, Name: name}
}
