package executor

import (
	"context"
	"maps"
	"sync"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/internal/dialect"
)

// readTogether is how many mappings' tables a preview asks a catalog about at once.
const readTogether = 25

// readAhead holds the catalogs' entries and the states of some mappings that are previewed one after another.
type readAhead struct {
	jobs   []*job.Job
	once   sync.Once
	tables map[tableKey]*dialect.Table
	states map[stateKey]map[string]string
}

// stateKey is a target as the table state of a connection names it.
type stateKey struct{ connection, target string }

// fill gives a workspace the entries in place of its own.
func (r *readAhead) fill(ctx context.Context, w *workspace) {
	r.read(ctx, w)
	w.tables, w.readStates = maps.Clone(r.tables), r.states
}

// read asks the catalogs through a workspace, unless another has.
func (r *readAhead) read(ctx context.Context, w *workspace) {
	r.once.Do(func() {
		names := map[string][]dialect.TableName{}
		for _, job := range r.jobs {
			m := job.Mapping
			if source := m.Source.Table; source != nil {
				names[source.Connection] = append(names[source.Connection], source.Name)
			}
			if target := m.Target.Table; target != nil {
				if sql := w.sql(target.Connection); sql.Err == nil {
					names[target.Connection] = append(names[target.Connection], target.Name, sql.Names.Errors(m.Name))
				}
			}
		}
		for connection, some := range names {
			_, _ = w.Tables(ctx, connection, some...) // each mapping asks again, and reports its own failure
		}
		r.tables, r.states = maps.Clone(w.tables), map[stateKey]map[string]string{}
		for connection := range names {
			r.readStates(ctx, w, connection)
		}
	})
}

// readStates reads what a connection stores about its own targets among the tables.
func (r *readAhead) readStates(ctx context.Context, w *workspace, connection string) {
	var targets []string
	for _, j := range r.jobs {
		if target := j.Mapping.Target.Table; target != nil && target.Connection == connection {
			if table := r.tables[tableKey{connection, target.Name}]; table != nil {
				targets = append(targets, j.TargetKey(table.Name))
			}
		}
	}
	if len(targets) < 2 || w.stateConnOf(connection) != connection {
		return
	}
	rows, err := w.ask(ctx, w.sql(connection).ReadTargetStates(targets))
	if err != nil { // each mapping asks again, if the table state is there
		return
	}
	for _, target := range targets {
		r.states[stateKey{connection, target}] = map[string]string{}
	}
	for _, row := range rows {
		if stored := r.states[stateKey{connection, row["target"]}]; stored != nil {
			stored[row["mapping"]] = row["state"]
		}
	}
}
