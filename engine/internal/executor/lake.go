package executor

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// isLake reports whether a connection can be written but has no transactions.
func (w *workspace) isLake(connection string) bool {
	d, err := w.Dialect(connection)
	return err == nil && job.IsLake(d)
}

// stateConnOf names the connection that holds the state and the locks for what is written on another.
func (w *workspace) stateConnOf(connection string) string {
	d, err := w.Dialect(connection)
	if err != nil {
		return connection // its first use reports that
	}
	return w.executor.Planner.StateConn(connection, d)
}

// stateConn is the target's connection, unless that is a lake.
func (w *workspace) stateConn() string { return w.stateConnOf(w.setting.TargetConn) }

func (w *workspace) lake(ctx context.Context, connection string) (driver.Lake, error) {
	s, err := w.session(ctx, connection, false)
	if err != nil {
		return nil, err
	}
	lake, ok := s.(driver.Lake)
	if !ok {
		return nil, fmt.Errorf("connection %s has neither transactions nor a history of its commits", connection)
	}
	return lake, nil
}

// Pin implements commit.Pinner.
func (w *workspace) Pin(ctx context.Context, connection string, table *dialect.Table) (string, error) {
	s, err := w.session(ctx, connection, false)
	if lake, ok := s.(driver.Lake); ok {
		return lake.Pin(ctx, table)
	}
	return "", err
}

// Pin lets a plan show what a run would send.
func (f predictedTables) Pin(ctx context.Context, connection string, table *dialect.Table) (string, error) {
	if connected, ok := f.Catalog.(*workspace); ok {
		return connected.Pin(ctx, connection, table)
	}
	return "", nil
}

// ensureLake gets a lake ready for work tables, and for targets too if the mapping's target is on it.
func (w *workspace) ensureLake(ctx context.Context, name string) error {
	holdsTarget := name == w.setting.TargetConn
	if holdsTarget {
		if err := w.ensureStore(ctx, w.stateConn()); err != nil {
			return err
		}
		// A lake that has its ID has been written before. Any failure comes again below, after those with plainer causes.
		if w.identifyLake(ctx) == nil && w.setting.Lake != "" {
			return nil
		}
	}
	lake, err := w.lake(ctx, name)
	if err != nil {
		return err
	}
	if err := lake.CanWrite(ctx); err != nil {
		return fmt.Errorf("connection %s: %w", name, err)
	}
	if !holdsTarget {
		return w.ensureWorkSchema(ctx, name)
	}
	return w.serially(ctx, name, func() error {
		if err := w.identifyLake(ctx); err != nil || w.setting.Lake != "" {
			return err
		}
		return w.nameLake(ctx)
	})
}

// identifyLake reads the ID of the target's connection, if it is a lake that has one. An ID, unlike a URL, is the same from
// every cluster, and new when the lake is. Runs exclude each other only if they agree on the state connection, so one
// that does not know the ID is refused.
func (w *workspace) identifyLake(ctx context.Context) error {
	targetConn := w.setting.TargetConn
	if w.setting.Lake != "" || !w.isLake(targetConn) {
		return nil
	}
	c, err := w.executor.connection(targetConn)
	if err != nil {
		return err
	}
	if id := c.lake.Load(); id != nil {
		w.setting.Lake = *id
		return nil
	}
	sql := w.onTarget()
	rows, err := w.ask(ctx, sql.ReadFormat())
	if causeOf(err) == driver.UnknownTable {
		return nil
	} else if err != nil {
		return err
	}
	if err := checkFormat(rows, sql.Names.Schema, targetConn); err != nil {
		return err
	}
	id := rows[0]["lake"]
	if known, err := w.knowsLake(ctx, id); err != nil {
		return err
	} else if !known {
		return diag.Invalidf(w.executor.Planner.Project.State.Pos, "earlier runs kept the state for connection %s somewhere other than on %s",
			targetConn, job.ProjectConnection(w.stateConn())).
			WithHint("set `state` to the connection that they used; if that database is lost, run DROP TABLE %s on %s, "+
				"and each mapping will treat its target as one that another tool filled", sql.Names.Table("format"), targetConn)
	}
	w.setting.Lake = id
	c.lake.Store(&id)
	return nil
}

func (w *workspace) knowsLake(ctx context.Context, id string) (bool, error) {
	if stored, err := w.hasStore(ctx, w.stateConn()); !stored {
		return false, err
	}
	rows, err := w.ask(ctx, w.onState().ForTarget(id).ReadState())
	return len(rows) > 0, err
}

// nameLake tells the state connection first, so that a crash cannot leave a lake with an ID that nobody knows.
func (w *workspace) nameLake(ctx context.Context) error {
	id := strings.ToLower(rand.Text()[:10])
	if err := w.do(ctx, w.onState().ForMapping(store.LakeRow).ForTarget(id).SaveState("{}", true)); err != nil {
		return err
	}
	if err := w.ensureWorkSchema(ctx, w.setting.TargetConn); err != nil {
		return err
	}
	if err := w.do(ctx, w.onTarget().CreateLakeFormat(id)); err != nil {
		return err
	}
	w.setting.Lake = id
	return nil
}
