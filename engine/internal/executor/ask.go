package executor

import (
	"context"

	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/driver"
)

// sql gives the engine's own statements on a connection, about the workspace's mapping if it has one.
func (w *workspace) sql(connection string) store.Statements {
	d, err := w.Dialect(connection)
	if err != nil {
		return store.Statements{Err: err}
	}
	if w.job == nil {
		return w.executor.Planner.Statements(connection, d)
	}
	return w.job.Statements(connection, d, w.setting)
}

// onTarget and onState give those on the target's connection, and on the one that has its state.
func (w *workspace) onTarget() store.Statements { return w.sql(w.setting.TargetConn) }
func (w *workspace) onState() store.Statements  { return w.sql(w.stateConn()) }

// do runs some of the engine's own statements, until one fails.
func (w *workspace) do(ctx context.Context, statements ...store.Statement) error {
	for _, stmt := range statements {
		if _, err := w.ask(ctx, stmt); err != nil {
			return err
		}
	}
	return nil
}

// ask runs one of the engine's own statements, and gives its rows.
func (w *workspace) ask(ctx context.Context, stmt store.Statement) ([]module.Row, error) {
	var result store.Result
	err := w.askInto(ctx, stmt, &result)
	return result.Rows, err
}

func (w *workspace) askInto(ctx context.Context, stmt store.Statement, to driver.Receiver) error {
	if stmt.Err != nil || stmt.SQL == "" {
		return stmt.Err
	}
	return w.query(ctx, step.FromCore(stmt.Step, stmt.Connection, stmt.SQL), to)
}

// Ask implements job.Catalog.
func (w *workspace) Ask(ctx context.Context, query step.Statement) ([]module.Row, error) {
	var result store.Result
	err := w.query(ctx, query, &result)
	return result.Rows, err
}

// query sends a statement that is no part of a plan, and so is left out of the run's record.
func (w *workspace) query(ctx context.Context, stmt step.Statement, to driver.Receiver) error {
	s, err := w.session(ctx, stmt.Connection, false)
	if err != nil {
		return err
	}
	return stepError(stmt, s.Query(ctx, stmt.SQL, to))
}
