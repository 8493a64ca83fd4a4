package project

import (
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/mapping"
)

// layoutReader asks a connection for its layout. It deals with a failure itself.
type layoutReader func(connection string, functions bool) (mapping.Layout, error)

// Arranged returns the project in the order that its databases show to be needed: a mapping that reads a view, for one,
// follows those that write the tables behind it. A run of one mapping in its own schemas has no need to ask.
func (p *Project) Arranged(opts Request, read layoutReader) *Project {
	mappings, err := p.Spec.Select(opts.Select)
	// Any mapping may read a journal's targets through a view, and then a run of one of those has to know.
	if opts.ChangedSince != "" || len(p.Spec.Journals) > 0 || slices.ContainsFunc(opts.Select, func(selector string) bool { return strings.Contains(selector, "+") }) {
		mappings, err = p.Spec.Select(nil)
	}
	if err != nil || len(mappings) < 2 && !p.Spec.MovesSchemas() {
		return p
	}
	var connections []string
	reads, functions := p.Spec.MovesSchemas(), false
	for _, m := range mappings {
		tables, withSQL := m.Reads()
		reads, functions = reads || len(tables)+len(withSQL) > 0, functions || m.MayCall()
		if table := m.Target.Table; table != nil && !slices.Contains(connections, table.Connection) {
			connections = append(connections, table.Connection)
		}
	}
	if !reads {
		return p
	}
	layouts := map[string]mapping.Layout{}
	for _, connection := range connections {
		if layout, err := read(connection, functions); err == nil {
			layouts[connection] = layout
		}
	}
	arranged := *p
	arranged.Spec = p.Spec.Arrange(layouts)
	return &arranged
}

// ArrangedBy is arranged for a command that changes nothing. A connection that fails is left for its mappings to report.
func (p *Project) ArrangedBy(ctx context.Context, reader *executor.Executor, opts Request) *Project {
	return p.Arranged(opts, func(connection string, functions bool) (mapping.Layout, error) {
		return reader.Layout(ctx, connection, functions)
	})
}
