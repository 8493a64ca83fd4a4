package mapping

import "slices"

// FileWriters returns the mappings whose target is f, or one of the files of its glob, in dependency order.
func (p *Project) FileWriters(f *File) []*Mapping {
	at := p.fileLocation(f)
	if !at.isGlob() {
		return p.writers[at]
	}
	return slices.DeleteFunc(slices.Clone(p.Mappings), func(m *Mapping) bool {
		return m.Target == nil || m.Target.File == nil || !at.matches(p.fileLocation(m.Target.File))
	})
}

// KnownTables finds the tables in a query that a mapping writes or a model describes. Only the database could tell
// any others from the query's own names.
func (p *Project) KnownTables(query SQL, connection string) []*Table {
	var tables []*Table
	for _, named := range p.mentions(usedSQL{SQL: query, connection: connection}, nil) {
		if at := tableLocation(&named.table); p.writers[at] != nil || p.models[at] != nil {
			tables = append(tables, &named.table)
		}
	}
	return tables
}
