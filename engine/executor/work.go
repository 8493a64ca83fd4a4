package executor

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/driver"
	"github.com/kmrun/kmrun/engine/plan"
	"github.com/kmrun/kmrun/engine/sqltext"
)

// workLog tells from an attempt's statements which work tables it has made. Asking the catalog each time would make a
// run grow with the square of its mappings, since DuckDB can only list all its tables.
type workLog struct {
	made []madeTable
	// unsure means that a statement has named a work table which none was seen to make.
	unsure bool
}

type madeTable struct{ connection, name string }

func (t *task) noteWork(step plan.Step) {
	prefix := t.job.WorkPrefix(t.setting, step.Connection)
	if created := sqltext.Tokens(step.SQL[:min(len(step.SQL), 300)]); len(created) > 0 && created[0].Is("create") {
		at := slices.IndexFunc(created, func(token sqltext.Token) bool { return token.Is("table") })
		if (at == 1 || at == 2 && created[1].Is("unlogged")) && len(created) > at+4 && strings.HasPrefix(created[at+3].Text, prefix) {
			t.log.made = append(t.log.made, madeTable{step.Connection, created[at+3].Text})
		}
	}
	for _, rest := range strings.Split(step.SQL, prefix)[1:] {
		name, _, _ := strings.Cut(rest, `"`)
		t.log.unsure = t.log.unsure || !slices.Contains(t.log.made, madeTable{step.Connection, prefix + name})
	}
}

// workTables lists those that this attempt has made, and those of any that died.
func (t *task) workTables(ctx context.Context, connection string) ([]driver.Listed, error) {
	s, err := t.session(ctx, connection, false)
	if err != nil {
		return nil, err
	}
	schema, prefix := t.executor.Planner.Project.WorkSchema, t.job.WorkPrefix(t.setting, connection)
	d, _ := t.Dialect(connection) // the session has opened it
	if t.log.unsure || t.setting.Attempt > 0 || t.run.series != nil || !t.unit.committed || !d.Features().TransactionalDDL {
		return s.List(ctx, schema, prefix)
	}
	once, _ := t.run.found.LoadOrStore(connection, sync.OnceValues(func() ([]driver.Listed, error) { return s.List(ctx, schema, plan.WorkStart) }))
	found, err := once.(func() ([]driver.Listed, error))()
	if err != nil || slices.ContainsFunc(found, func(entry driver.Listed) bool { return strings.HasPrefix(entry.Name.Name, prefix) }) {
		return s.List(ctx, schema, prefix)
	}
	var listed []driver.Listed
	for _, table := range t.log.made {
		if table.connection == connection {
			listed = append(listed, driver.Listed{Name: dialect.TableName{Schema: schema, Name: table.name}})
		}
	}
	return listed, nil
}

func (t *task) dropWork(ctx context.Context) error {
	for _, connection := range slices.Compact([]string{t.setting.Home, t.setting.Staging}) {
		with, err := t.operands(connection)
		if err != nil {
			return err
		}
		listed, err := t.workTables(ctx, connection)
		if err == nil && len(listed) > 0 {
			err = t.checkLock(ctx)
		}
		if err != nil {
			return err
		}
		for _, entry := range listed {
			if with.Table, with.Kind = entry.Name.Quote(with.Names.Dialect), "TABLE"; entry.View {
				with.Kind = "VIEW"
			} else if t.run.series.spares(t, shelved{connection, with.Table}) {
				continue
			}
			if _, err := t.ask(ctx, connection, "drop_work", with); err != nil {
				return err
			}
		}
	}
	return nil
}
