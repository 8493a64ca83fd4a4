package record

import (
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// JSON and workbooks have only the columns and types that today's values show. A mapping's state remembers what earlier
// files showed, so that a key which every object leaves out can be told from a typing mistake.

// sourceLabel tells a mapping's sources apart, those of reused mappings included.
func sourceLabel(d *describe.Description, m *mapping.Mapping, source *mapping.Source) string {
	if m == d.Mapping {
		return source.As
	}
	return m.Name + "." + source.As
}

// SeenColumns gives the columns that earlier runs have found in a source's files.
func SeenColumns(d *describe.Description, m *mapping.Mapping, source *mapping.Source) []dialect.Column {
	if d.State == nil {
		return nil
	}
	if d.State.FileColumns == nil && source == &d.Mapping.Source && len(m.Joins) == 0 {
		return copiedColumns(d)
	}
	var columns []dialect.Column
	for _, seen := range d.State.FileColumns[sourceLabel(d, m, source)] {
		c := dialect.Column{Name: seen.Name}
		if seen.Type != "" {
			c.Type, _ = dialect.Postgres.ParseType(seen.Type) // a type that cannot be read stays unknown
		}
		columns = append(columns, c)
	}
	return columns
}

// copiedColumns stands in for SeenColumns where a state has none. It finds the source columns that the last run copied.
func copiedColumns(d *describe.Description) []dialect.Column {
	sources := map[string]string{}
	for name := range d.State.Columns {
		sources[store.Hash(strings.ToLower(name))] = strings.ToLower(name)
	}
	for _, c := range d.Mapping.Columns {
		name := strings.ToLower(job.Unquote(strings.TrimPrefix(c.Expr.Text, d.Mapping.Source.As+".")))
		sources[store.Hash(name)] = name
	}
	var columns []dialect.Column
	for _, target := range slices.Sorted(maps.Keys(d.State.Columns)) {
		if name := sources[d.State.Columns[target].Expr]; name != "" {
			columns = append(columns, dialect.Column{Name: name})
		}
	}
	return columns
}

// eachFileInput visits the file sources of a flow, at any depth.
func eachFileInput(f *flow.Flow, inputs []*flow.Input, visit func(*flow.Flow, *flow.Input)) {
	for _, in := range inputs {
		eachFileInput(f, in.Members, visit)
		if in.Reused != nil {
			eachFileInput(in.Reused, in.Reused.Inputs, visit)
		}
		if in.Spec.File != nil {
			visit(f, in)
		}
	}
}

// nextFileColumns is what the next run has to know. A key that no object has and that nothing reads is forgotten.
func nextFileColumns(d *describe.Description) map[string][]store.FileColumn {
	next := map[string][]store.FileColumn{}
	eachFileInput(d.Flow, d.Flow.Inputs, func(f *flow.Flow, in *flow.Input) {
		if in.Files.Seen == nil {
			return
		}
		unread := map[string]bool{}
		for _, name := range in.Files.Absent {
			unread[name] = len(in.Files.Absent) < len(in.Files.Seen)
		}
		for _, field := range in.Used() {
			delete(unread, field.Name)
		}
		columns := []store.FileColumn{}
		for _, c := range in.Files.Seen {
			seen := store.FileColumn{Name: c.Name}
			if c.Type.Kind != dialect.Unknown {
				seen.Type = c.Type.String()
			}
			if !unread[c.Name] {
				columns = append(columns, seen)
			}
		}
		next[sourceLabel(d, f.Mapping, in.Spec)] = columns
	})
	return next
}

// absentKeyNotes names the keys that were read as NULL, since the writer of the files may have renamed one.
func (p *Recorder) absentKeyNotes() step.List {
	var notes step.List
	eachFileInput(p.Flow, p.Flow.Inputs, func(_ *flow.Flow, in *flow.Input) {
		absent := slices.DeleteFunc(in.Used(), func(field *flow.Field) bool { return !field.Absent() || field.OnlyKept })
		if len(absent) == 0 || len(in.Files.Absent) == len(in.Files.Seen) || p.Traits().Exhausted && in == p.Flow.Inputs[0] {
			return
		}
		var names []string
		for _, field := range absent {
			names = append(names, field.Name)
		}
		notes = append(notes, step.Notef("no JSON object in %s has these keys, so they were read as NULL: %s", in.Spec.File.Path, strings.Join(names, ", ")))
	})
	return notes
}
