package doctor

import (
	"cmp"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// demand is what the project asks of one connection, besides that it answers.
type demand struct {
	// workSchema means that kmrun keeps tables of its own there.
	workSchema bool
	// journal means that one reads it, and watermark that an incremental source does.
	journal, watermark bool
	sources            []sourceTable
	targets            []*mapping.Table
}

type sourceTable struct {
	*mapping.Table
	// mayBeMissing is for a table that a run makes, or that its journal answers for.
	mayBeMissing bool
}

// demands has an entry for each connection that the project uses.
func (d *doctor) demands() map[string]*demand {
	all := map[string]*demand{}
	on := func(connection string) *demand {
		if all[connection] == nil {
			all[connection] = &demand{}
		}
		return all[connection]
	}
	read := func(table *mapping.Table, mayBeMissing bool) {
		wanted := on(table.Connection)
		wanted.sources = append(wanted.sources, sourceTable{table, mayBeMissing})
	}
	for _, j := range d.Spec.Journals {
		on(j.Store).workSchema, on(j.Connection).journal = true, true
		for i := range j.Tables {
			read(&j.Tables[i], true)
		}
	}
	for _, m := range d.Spec.Mappings {
		if m.Target == nil {
			continue
		}
		tables, connections := m.Reads()
		for _, connection := range connections {
			on(connection)
		}
		if source := m.Source; source.Incremental != nil && source.Table != nil {
			on(source.Connection).watermark = true
		}
		for _, table := range tables {
			read(table, len(d.Spec.Writers(table)) > 0 || m.MayMakeSources())
		}
		if table := m.Target.Table; table != nil {
			wanted := on(table.Connection)
			wanted.targets = append(wanted.targets, table)
		}
		for _, connection := range d.workConnections(m) {
			on(connection).workSchema = true
		}
	}
	return all
}

// workConnections are where a mapping keeps its work tables and its state.
func (d *doctor) workConnections(m *mapping.Mapping) []string {
	if job, err := d.Planner.Job(m); err == nil {
		if staging, targetConn, err := job.Connections(d.dialect); err == nil {
			return []string{staging, targetConn}
		}
	}
	// One of them has a wrong URL or cannot be written to, which its examination will show.
	targetConn := mapping.DefaultConnection
	if m.Target.Table != nil {
		targetConn = m.Target.Table.Connection
	}
	return []string{cmp.Or(m.Staging.Text, targetConn), targetConn}
}

func (d *doctor) dialect(connection string) (dialect.Dialect, error) {
	db, err := d.openToRead(connection)
	if err != nil {
		return nil, err
	}
	return db.Dialect(), db.Close()
}

// openToRead gives a database that makes no file, and has not connected yet.
func (d *doctor) openToRead(connection string) (driver.Database, error) {
	url, err := d.Spec.URL(connection)
	if err != nil {
		return nil, err
	}
	return d.Reader().Open(url)
}
