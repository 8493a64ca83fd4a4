package executor

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/driver"
)

// dropWork drops the work tables of this attempt, and those of any that died. A dry run drops only its own.
func (t *task) dropWork(ctx context.Context) error {
	for _, connection := range slices.Compact([]string{t.setting.TargetConn, t.setting.Staging}) {
		s, err := t.session(ctx, connection, false)
		if err != nil {
			return err
		}
		// A KM may have made something other than a table under one of the plan's names, which the catalog then tells.
		if named, complete := t.namedWork(ctx, s, connection); complete && t.drop(ctx, connection, named) == nil {
			continue
		}
		prefix := t.job.WorkPrefix(t.setting, connection)
		if t.run.Dry() { // it must not disturb a stream, which keeps its work tables between batches
			prefix = t.job.AttemptPrefix(t.setting, connection)
		}
		listed, err := s.List(ctx, t.executor.Planner.Project.WorkSchema, prefix)
		if err == nil && len(listed) > 0 {
			err = t.commit.checkLock(ctx)
		}
		if err == nil {
			err = t.drop(ctx, connection, listed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// namedWork lists the work tables that the plan names, and reports whether there can be no others. Asking the catalog
// each time would make a run grow with the square of its mappings, since DuckDB can only list all its tables.
func (t *task) namedWork(ctx context.Context, s driver.Session, connection string) (named []driver.Listed, complete bool) {
	d, _ := t.Dialect(connection) // the session has opened it
	if t.plan == nil || t.setting.Attempt > 0 || t.run.series != nil || !t.unit.committed || !d.Features().TransactionalDDL {
		return nil, false
	}
	once, _ := t.run.found.LoadOrStore(connection, sync.OnceValues(func() ([]driver.Listed, error) {
		return s.List(ctx, t.executor.Planner.Project.WorkSchema, job.WorkStart)
	}))
	found, err := once.(func() ([]driver.Listed, error))()
	prefix := t.job.WorkPrefix(t.setting, connection)
	for _, name := range t.plan.Work[connection] {
		named = append(named, driver.Listed{Name: name})
	}
	return named, err == nil && !slices.ContainsFunc(found, func(entry driver.Listed) bool { return strings.HasPrefix(entry.Name.Name, prefix) })
}

func (t *task) drop(ctx context.Context, connection string, entries []driver.Listed) error {
	sql := t.sql(connection)
	var drops []store.Statement
	var tables []string
	for _, entry := range entries {
		if name := entry.Name.Quote(sql.Names.Dialect); entry.View {
			drops = append(drops, sql.DropView(name))
		} else if !t.run.series.keepsCached(t, cachedTable{connection, name}) {
			tables = append(tables, name)
		}
	}
	for _, drop := range append(drops, sql.DropTables(tables)...) {
		if err := t.do(ctx, drop); err != nil {
			return err
		}
	}
	return nil
}
