package engine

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
func (p *Project) demands() map[string]*demand {
	all := map[string]*demand{}
	on := func(connection string) *demand {
		if all[connection] == nil {
			all[connection] = &demand{}
		}
		return all[connection]
	}
	read := func(table *mapping.Table, mayBeMissing bool) {
		d := on(table.Connection)
		d.sources = append(d.sources, sourceTable{table, mayBeMissing})
	}
	for _, j := range p.spec.Journals {
		on(j.Store).workSchema, on(j.Connection).journal = true, true
		for i := range j.Tables {
			read(&j.Tables[i], true)
		}
	}
	for _, m := range p.spec.Mappings {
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
			read(table, len(p.spec.Writers(table)) > 0 || m.MayMakeSources())
		}
		if table := m.Target.Table; table != nil {
			d := on(table.Connection)
			d.targets = append(d.targets, table)
		}
		for _, connection := range p.workConnections(m) {
			on(connection).workSchema = true
		}
	}
	return all
}

// workConnections are where a mapping keeps its work tables and its state.
func (p *Project) workConnections(m *mapping.Mapping) []string {
	if job, err := p.planner.Job(m); err == nil {
		if staging, targetConn, err := job.Connections(p.dialect); err == nil {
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

func (p *Project) dialect(connection string) (dialect.Dialect, error) {
	db, err := p.openToRead(connection)
	if err != nil {
		return nil, err
	}
	return db.Dialect(), db.Close()
}

// openToRead gives a database that makes no file, and has not connected yet.
func (p *Project) openToRead(connection string) (driver.Database, error) {
	url, err := p.spec.URL(connection)
	if err != nil {
		return nil, err
	}
	return p.reader().Open(url)
}
