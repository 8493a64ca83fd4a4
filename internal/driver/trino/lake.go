package trino

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

//go:embed history.sql
var historySQL string

const iceberg = "iceberg"

func (s *session) Announce(record func(driver.Ticket) error) { s.announce = record }

func (s *session) CanWrite(ctx context.Context) error {
	rows, err := driver.Fetch(ctx, s, "SELECT connector_name FROM system.metadata.catalogs WHERE catalog_name = "+dialect.Trino.Literal(s.catalog))
	switch {
	case err != nil:
		return err
	case len(rows) == 0:
		return &driver.Error{Message: "the server has no catalog " + s.catalog + "; SHOW CATALOGS lists those that it has"}
	case rows[0][0].Text != iceberg:
		return fmt.Errorf("catalog %s has the connector %s, and so can only be a source; targets and work tables need %s", s.catalog, rows[0][0].Text, iceberg)
	}
	return nil
}

// metadata names one of the tables that describe an Iceberg table.
func (s *session) metadata(table dialect.TableName, part string) string {
	table = s.qualify(table)
	table.Name += "$" + part
	return table.Quote(dialect.Trino)
}

// Pin gives up on what has no snapshot, such as a materialized view, and on a table whose columns have changed since
// its last one, which would show the old ones.
func (s *session) Pin(ctx context.Context, table *dialect.Table) (string, error) {
	if !table.Stored {
		return "", nil
	}
	rows, err := driver.Fetch(ctx, s, "SELECT snapshot_id FROM "+s.metadata(table.Name, "refs")+" WHERE name = 'main'")
	if failure, ok := errors.AsType[*driver.Error](err); ok && failure.Cause != driver.Disconnected {
		return "", nil
	}
	if err != nil || len(rows) == 0 {
		return "", err
	}
	clause := " FOR VERSION AS OF BIGINT " + dialect.Trino.Literal(rows[0][0].Text)
	columns, err := s.Describe(ctx, "SELECT * FROM "+table.Name.Quote(dialect.Trino)+clause)
	if err != nil || !slices.EqualFunc(columns, table.Columns, func(a, b dialect.Column) bool { return a.Name == b.Name && a.Type.Equal(b.Type) }) {
		return "", err
	}
	return clause, nil
}

// snapshot is one commit to a table.
type snapshot struct {
	parent, query string
	// second is when it was committed, spelled as a query's ID starts.
	second string
	driver.Commit
}

// since gives the snapshots that lead up to a table's present state, newest first, as far back as a statement's start.
// A table that is gone has none.
func (s *session) since(ctx context.Context, table dialect.TableName, ticket driver.Ticket) ([]snapshot, error) {
	rows, err := driver.Fetch(ctx, s, fmt.Sprintf(historySQL, s.metadata(table, "snapshots"), s.metadata(table, "refs")))
	if failure, ok := errors.AsType[*driver.Error](err); ok && failure.Cause == driver.UnknownTable {
		return nil, nil
	}
	count := func(v driver.Value) int64 {
		n, _ := strconv.ParseInt(v.Text, 10, 64) // a count of 0 is left out
		return n
	}
	all, next := map[string]snapshot{}, ""
	for _, row := range rows {
		all[row[0].Text] = snapshot{parent: row[1].Text, second: row[3].Text, query: row[4].Text,
			Commit: driver.Commit{Added: count(row[5]), Removed: count(row[6]) + count(row[7])}}
		if row[2].Text == "true" {
			next = row[0].Text
		}
	}
	var line []snapshot
	for next != "" {
		found, kept := all[next]
		if !kept {
			return line, driver.ErrHistoryLost
		}
		// Snapshots expire by age, so none that is younger than this one is missing.
		line, next = append(line, found), found.parent
		if found.second < ticket.ID[:min(len(found.second), len(ticket.ID))] {
			break
		}
	}
	return line, err
}

func (s *session) Landed(ctx context.Context, table dialect.TableName, ticket driver.Ticket) (*driver.Commit, error) {
	line, err := s.since(ctx, table, ticket)
	if i := slices.IndexFunc(line, func(one snapshot) bool { return one.query == ticket.ID }); i >= 0 {
		return &line[i].Commit, nil
	}
	return nil, err
}

func (s *session) Undo(ctx context.Context, table dialect.TableName, tickets []driver.Ticket) error {
	line, err := s.since(ctx, table, tickets[0])
	if err != nil {
		return err
	}
	for _, one := range slices.Backward(line) {
		if !slices.ContainsFunc(tickets, func(ticket driver.Ticket) bool { return ticket.ID == one.query }) {
			continue
		}
		d, name := dialect.Trino, s.qualify(table)
		sql := fmt.Sprintf("CALL system.rollback_to_snapshot(%s, %s, BIGINT %s)", d.Literal(name.Schema), d.Literal(name.Name), d.Literal(one.parent))
		if one.parent == "" {
			sql = "DELETE FROM " + name.Quote(d)
		}
		_, err := s.write(ctx, sql, s.announce)
		return err
	}
	return nil
}
