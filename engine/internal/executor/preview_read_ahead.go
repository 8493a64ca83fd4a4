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

// readAhead holds the catalogs' entries for some mappings that are previewed one after another.
type readAhead struct {
	jobs   []*job.Job
	once   sync.Once
	tables map[tableKey]*dialect.Table
}

// fill gives a workspace the entries in place of its own.
func (r *readAhead) fill(ctx context.Context, w *workspace) {
	r.read(ctx, w)
	w.tables = maps.Clone(r.tables)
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
		r.tables = maps.Clone(w.tables)
	})
}
