package describe

import (
	"context"
	"maps"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Label starts the names of the mapping's lasting tables. A renamed mapping keeps its own, so a new one may find its
// name taken.
func (d *Description) Label() string {
	if d.State != nil {
		return d.State.Label
	}
	label, others := d.Mapping.Name, slices.Collect(maps.Values(d.Others))
	for slices.ContainsFunc(others, func(other *store.State) bool { return other.Label == label }) {
		label += "_"
	}
	return label
}

func (d *Description) StateKey() string { return d.TargetKey(d.Target) }

func (d *Description) ErrorTable() dialect.TableName { return d.Names.Errors(d.Mapping.Name) }

// ErrorColumns are those of the error table that a run fills.
func (d *Description) ErrorColumns() []dialect.Column {
	columns := d.Flow.Plain()
	for _, name := range flow.ErrorColumns {
		t := flow.TextType
		if name == "km_rejected_at" {
			t = flow.InstantType
		}
		columns = append(columns, dialect.Column{Name: name, Type: t})
	}
	return append(columns, dialect.Column{Name: flow.RowColumn, Type: flow.BigintType})
}

func (d *Description) WaitingTable() dialect.TableName {
	return d.Names.Waiting(d.Label(), d.StateKey())
}

func (d *Description) BoundaryTable() dialect.TableName {
	return d.Names.Owned(d.Label(), "boundary", d.StateKey())
}

func (d *Description) UnmatchedTable() dialect.TableName {
	return d.Names.Owned(d.Label(), "unmatched", d.StateKey())
}

func (d *Description) StateTableName(name string) dialect.TableName {
	return d.Names.Owned(d.Target.Name, name, d.StateKey())
}

func (d *Description) DescribeOwn(ctx context.Context, catalog flow.Catalog, names ...dialect.TableName) error {
	if len(names) == 0 {
		return nil
	}
	tables, err := catalog.Tables(ctx, d.TargetConn, names...)
	for i, table := range tables {
		d.OwnTables[names[i]] = table
	}
	return err
}

// PrivateTable gives a name that no other attempt uses.
func (d *Description) PrivateTable(connection, name string) dialect.TableName {
	names := store.Names{Dialect: d.Dialects[connection], Schema: d.Names.Schema}
	return names.Table(d.AttemptPrefix(d.Setting, connection) + name)
}

// WorkTable names a table that is private to this attempt, and notes that it has to be dropped.
func (d *Description) WorkTable(connection, name string) dialect.TableName {
	table := d.PrivateTable(connection, name)
	if !slices.Contains(d.WorkTables[connection], table) {
		d.WorkTables[connection] = append(d.WorkTables[connection], table)
	}
	return table
}

// WaitingName is the quoted name of the waiting table, or "" if the mapping has none.
func (d *Description) WaitingName() string {
	if !d.Recycles() {
		return ""
	}
	return d.WaitingTable().Quote(d.TargetDialect())
}
