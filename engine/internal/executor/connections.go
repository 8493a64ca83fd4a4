package executor

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// setupLock makes runs take turns at creating what several mappings share.
const setupLock = "kmrun setup"

// connection is one of the project's connections, once something has needed it.
type connection struct {
	driver.Database

	mu sync.Mutex
	// ready means that its work schema is known to be there, in this program's format.
	ready bool
	// lake is its ID, if it has no transactions and the state connection is known to know it.
	lake atomic.Pointer[string]
	// builtIn are the database's own functions, where it has listed them all.
	builtIn atomic.Pointer[flow.Functions]
}

func (e *Executor) connection(name string) (*connection, error) {
	name = job.ProjectConnection(name)
	e.mu.Lock()
	defer e.mu.Unlock()
	if c := e.connections[name]; c != nil {
		return c, nil
	}
	url, err := e.Planner.Project.URL(name)
	if err != nil {
		return nil, err
	}
	db, err := e.Open(url)
	if err != nil {
		return nil, diag.Invalidf(diag.Pos{}, "connection %s: %w", name, err)
	}
	if e.connections == nil {
		e.connections = map[string]*connection{}
	}
	e.connections[name] = &connection{Database: db}
	return e.connections[name], nil
}

// Session opens a session on one of the project's connections.
func (e *Executor) Session(ctx context.Context, name string) (driver.Session, error) {
	c, err := e.connection(name)
	if err != nil {
		return nil, err
	}
	s, err := c.Session(ctx)
	if err != nil {
		return nil, fmt.Errorf("connection %s: %w", name, err)
	}
	return s, nil
}

// Dialect is that of one of the project's connections.
func (e *Executor) Dialect(name string) (dialect.Dialect, error) {
	c, err := e.connection(name)
	if err != nil {
		return nil, err
	}
	return c.Dialect(), nil
}

// Store reports whether a connection has kmrun's tables, after making them if create is set.
func (e *Executor) Store(ctx context.Context, name string, create bool) (bool, error) {
	w := e.bareWorkspace()
	defer w.close()
	if w.isLake(name) {
		return false, diag.Invalidf(diag.Pos{}, "connection %s has no transactions, so it cannot keep a journal", name).
			WithHint("name a connection that has transactions with `state: NAME` in kmrun.yaml")
	}
	if create {
		return true, w.ensureStore(ctx, name)
	}
	return w.hasStore(ctx, name)
}

// Close closes every connection. The executor opens them again if it is used afterwards.
func (e *Executor) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	var errs []error
	for _, c := range e.connections {
		errs = append(errs, c.Close())
	}
	e.connections = nil
	return errors.Join(errs...)
}

// hasStore reports whether a connection has kmrun's tables, and refuses tables that a later kmrun wrote.
func (w *workspace) hasStore(ctx context.Context, name string) (bool, error) {
	s, err := w.session(ctx, name, false)
	if err != nil {
		return false, err
	}
	sql := w.sql(name)
	tables, err := s.Tables(ctx, []dialect.TableName{sql.Names.Table("format")})
	if err != nil || tables[0] == nil {
		return false, err
	}
	rows, err := w.ask(ctx, sql.ReadFormat())
	if err != nil {
		return false, err
	}
	err = checkFormat(rows, sql.Names.Schema, name)
	return err == nil, err
}

func checkFormat(rows []module.Row, schema, connection string) error {
	if len(rows) != 1 || rows[0]["version"] != strconv.Itoa(store.Version) {
		return diag.Errorf(diag.Failed, diag.Pos{}, "schema %s of connection %s is not in format %d, which this kmrun writes", schema, connection, store.Version).
			WithHint("upgrade kmrun, or set another work_schema")
	}
	return nil
}

// ensureStore makes a connection's work schema, unless it is there.
func (w *workspace) ensureStore(ctx context.Context, name string) error {
	if w.isLake(name) {
		return w.ensureLake(ctx, name)
	}
	c, err := w.executor.connection(name)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ready {
		if c.ready, err = w.hasStore(ctx, name); err == nil && !c.ready {
			err = w.serially(ctx, name, func() error { return w.createStore(ctx, name) })
			c.ready = err == nil
		}
	}
	return err
}

func (w *workspace) createStore(ctx context.Context, connection string) error {
	if made, err := w.hasStore(ctx, connection); made || err != nil {
		return err
	}
	sql := w.sql(connection)
	var creates []store.Statement
	for _, name := range store.Tables {
		// A run that died may have made some of them.
		found, err := w.Tables(ctx, connection, sql.Names.Table(name))
		if err != nil {
			return err
		}
		if found[0] == nil {
			creates = append(creates, sql.CreateTable(name))
		}
	}
	clear(w.tables)
	if err := w.ensureWorkSchema(ctx, connection); err != nil {
		return err
	}
	return w.do(ctx, creates...)
}

// ensureWorkSchema looks first, since even with IF NOT EXISTS making a schema takes a privilege that the user may lack.
func (w *workspace) ensureWorkSchema(ctx context.Context, connection string) error {
	sql := w.sql(connection)
	schemas, err := w.schemas(ctx, connection)
	if err != nil || schemas[sql.Names.Dialect.Fold(sql.Names.Schema)] {
		return err
	}
	return w.do(ctx, sql.CreateSchema(sql.Names.Schema))
}

func (w *workspace) schemas(ctx context.Context, name string) (map[string]bool, error) {
	sql := w.sql(name)
	rows, err := w.ask(ctx, sql.Schemas())
	schemas := map[string]bool{}
	for _, row := range rows {
		schemas[sql.Names.Dialect.Fold(row["name"])] = true
	}
	return schemas, err
}

// serially runs do while no other run sets anything up on the connection.
func (w *workspace) serially(ctx context.Context, name string, do func() error) error {
	s, err := w.session(ctx, w.stateConnOf(name), false)
	if err != nil {
		return err
	}
	if err := s.Lock(ctx, setupLock, nil); err != nil {
		return err
	}
	err = do()
	ending, done := store.Ending(ctx)
	defer done()
	if unlocked := s.Unlock(ending, setupLock); err == nil {
		err = unlocked
	}
	return err
}
