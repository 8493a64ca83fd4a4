package mapping

import (
	"cmp"
	"slices"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// deferral holds the tables that SQL finds in another context.
type deferral struct {
	tables map[location]dialect.TableName
	// scripts are the places of prepare, before and after, which may write what they name and so are never sent there.
	scripts map[diag.Pos]bool
}

func (d deferral) redirect(name dialect.TableName, pos diag.Pos) dialect.TableName {
	if there, deferred := d.tables[tableLocation(&Table{Name: name})]; deferred && !d.scripts[pos] {
		return there
	}
	return name
}

// Defer redirects the chosen mappings to another context for each table or file that only unchosen mappings write. It
// changes the project, so nothing else may be using the project at the time.
func (p *Project) Defer(other *Project, chosen []*Mapping) error {
	d := &deferrer{Project: p, other: other, chosen: map[*Mapping]bool{}, twins: map[string]*Mapping{}, moved: map[*Table]bool{}, files: map[location]string{}}
	p.deferral = deferral{tables: map[location]dialect.TableName{}, scripts: map[diag.Pos]bool{}}
	for _, m := range other.Mappings {
		d.twins[m.Name] = m
	}
	for _, m := range chosen {
		d.chosen[m] = true
	}
	for _, m := range p.Mappings {
		if m.Target != nil && m.Target.File != nil && !d.chosen[m] {
			d.files[p.fileLocation(m.Target.File)] = d.twins[m.Name].Target.File.Path
		}
	}
	for _, m := range chosen {
		d.refuseShared(m)
		d.deferSQL(m)
		d.deferSources(m)
	}
	return d.errs.Err()
}

type deferrer struct {
	*Project
	other  *Project
	chosen map[*Mapping]bool
	twins  map[string]*Mapping
	moved  map[*Table]bool
	files  map[location]string
	errs   diag.List
}

// elsewhere gives the other context's table if no chosen mapping writes this one. Otherwise it gives the table itself.
func (d *deferrer) elsewhere(table *Table) *Table {
	writers := d.Writers(table)
	if d.moved[table] || len(writers) == 0 || slices.ContainsFunc(writers, func(m *Mapping) bool { return d.chosen[m] }) {
		return table
	}
	there := *d.twins[writers[0].Name].Target.Table
	ours, err := d.URL(table.Connection)
	d.errs.Add(err)
	theirs, err := d.other.URL(there.Connection)
	d.errs.Add(err)
	if ours != theirs {
		written := d.other.connections[there.Connection]
		there.Connection += "@" + d.other.Context
		d.connections[there.Connection], d.secrets = written, &secrets{}
	}
	// The writers say whether it is a history.
	there.Pos, d.moved[&there] = table.Pos, true
	if d.Writers(&there) == nil {
		d.writers[tableLocation(&there)] = writers
	}
	return &there
}

func (d *deferrer) deferSources(m *Mapping) {
	sourceConn := m.Source.Connection
	m.Walk(func(s *Source) bool {
		if s.Table != nil {
			s.Table = d.elsewhere(s.Table)
			s.Connection = s.Table.Connection
		} else if s.File != nil {
			s.File.Path = cmp.Or(d.files[d.fileLocation(s.File)], s.File.Path)
		}
		return true
	})
	// A file is staged at its source by default, and nothing may be written in the other context.
	if m.Target.File != nil && m.Source.Connection != sourceConn {
		m.Staging.Text = cmp.Or(m.Staging.Text, sourceConn)
	}
	m.Checks = slices.Clone(m.Checks)
	for i, check := range m.Checks {
		if check.Parent != nil {
			m.Checks[i].Parent = d.elsewhere(check.Parent)
		}
	}
}

func (d *deferrer) deferSQL(m *Mapping) {
	used := usageOf(m)
	for _, text := range used.texts {
		if text.script {
			d.deferral.scripts[text.Pos] = true
			continue
		}
		for _, named := range d.mentions(text, used.aliases) {
			table := named.table
			if table == nil || named.certainty != certain {
				continue
			}
			if there := d.elsewhere(table); there.Connection != table.Connection {
				d.errs.Add(diag.Invalidf(text.Pos, "this SQL cannot reach %s of context %s, which is in another database", there.Name, d.other.Context).
					WithHint("run mapping %s too, or list the table under `joins`", d.Writers(table)[0].Name))
			} else {
				d.deferral.tables[tableLocation(&Table{Name: table.Name})] = there.Name
			}
		}
	}
}
