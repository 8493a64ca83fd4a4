package mapping

import (
	"cmp"
	"maps"
	"slices"
)

// Clone copies a mapping so deeply that its sources, files and target can be changed. The same goes for the mappings
// that it reuses.
func (m *Mapping) Clone() *Mapping {
	c := *m
	c.Source, c.Joins = m.Source.clone(), slices.Clone(m.Joins)
	for i := range c.Joins {
		c.Joins[i].Source = c.Joins[i].Source.clone()
	}
	if m.Target != nil {
		c.Target = new(*m.Target)
		if c.Target.File != nil {
			c.Target.File = new(*c.Target.File)
		}
	}
	return &c
}

func (s Source) clone() Source {
	switch {
	case s.File != nil:
		s.File = new(*s.File)
	case s.Mapping != nil:
		s.Mapping = s.Mapping.Clone()
	}
	s.Union = slices.Clone(s.Union)
	for i := range s.Union {
		s.Union[i] = s.Union[i].clone()
	}
	return s
}

// Walk visits the mapping's sources, and then those inside each union or reused mapping for which visit returns true.
func (m *Mapping) Walk(visit func(*Source) bool) {
	var walk func(s *Source)
	walk = func(s *Source) {
		if !visit(s) {
			return
		}
		if s.Mapping != nil {
			s.Mapping.Walk(visit)
		}
		for i := range s.Union {
			walk(&s.Union[i])
		}
	}
	walk(&m.Source)
	for i := range m.Joins {
		walk(&m.Joins[i].Source)
	}
}

// Move gives the file another path, which needs no variable.
func (f *File) Move(path string) { f.Path, f.template, f.unfilled = path, nil, nil }

// PathWith gives a file's path under some other variables. If one is still missing, it is the template.
func (p *Project) PathWith(f *File, vars map[string]Value) string {
	other := &Project{Vars: maps.Clone(p.Vars)}
	maps.Copy(other.Vars, vars)
	if path, err := other.render(f.template, f.Pos, Env{}); err == nil && f.template != nil {
		return path
	}
	return f.Path
}

// Is reports whether two names stand for one table, as far as can be told without a catalog.
func (t *Table) Is(other *Table) bool { return tableLocation(t) == tableLocation(other) }

// Table reads a table's name as a mapping would write it.
func (p *Project) Table(connection string, written Name) (*Table, error) {
	name, err := p.tableName(written)
	return &Table{Connection: connection, Name: name, Pos: written.Pos}, err
}

// Mentioned returns the names in a mapping's SQL that could be tables.
func (p *Project) Mentioned(m *Mapping) []*Table {
	var tables []*Table
	used := usageOf(m)
	for _, text := range used.texts {
		tables = append(tables, likelyTables(p.mentions(text, used.aliases))...)
	}
	return tables
}

// Isolation describes a project that stands in for part of another.
type Isolation struct {
	Dir string
	// URLs are its only connections.
	URLs map[string]string
	// WorkSchema, if set, replaces the project's.
	WorkSchema string
	Vars       map[string]Value
	// Copies holds the mappings that it runs, by their originals.
	Copies   map[*Mapping]*Mapping
	Journals []*Journal
}

// Isolate makes a project that knows none of this one's URLs.
func (p *Project) Isolate(i Isolation) *Project {
	isolated := &Project{Dir: i.Dir, Context: p.Context, WorkSchema: cmp.Or(i.WorkSchema, p.WorkSchema), oneSchema: p.oneSchema,
		macros: p.macros, KMPath: p.KMPath, Journals: i.Journals, Vars: maps.Clone(p.Vars),
		connections: map[string]Name{}, schemas: p.schemas, models: p.models, secrets: &secrets{},
		writers: maps.Clone(p.writers), parents: map[*Mapping][]*Mapping{}, aliases: p.aliases, scripted: p.scripted, inferred: p.inferred}
	isolated.earlier = isolated.parents
	maps.Copy(isolated.Vars, i.Vars)
	for name, url := range i.URLs {
		isolated.connections[name] = Name{Text: url}
	}
	for _, original := range p.Mappings {
		m := i.Copies[original]
		if m == nil {
			continue
		}
		isolated.Mappings = append(isolated.Mappings, m)
		for _, parent := range p.parents[original] {
			if copied := i.Copies[parent]; copied != nil {
				isolated.parents[m] = append(isolated.parents[m], copied)
			}
		}
		at := p.targetLocation(original.Target)
		writers := slices.Clone(isolated.writers[at])
		writers[slices.Index(writers, original)] = m
		isolated.writers[at] = writers
	}
	return isolated
}
