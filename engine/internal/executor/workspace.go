package executor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/file"
)

// workspace holds one attempt's sessions. It is the catalog through which the mapping is described.
type workspace struct {
	executor *Executor
	job      *job.Job
	setting  job.Setting
	// commit is nil in a workspace for no mapping.
	commit protocol

	sessions map[sessionKey]driver.Session
	tables   map[tableKey]*dialect.Table
	// readStates holds the states that a preview has read ahead, by mapping.
	readStates map[stateKey]map[string]string
	// dryRun lends the sessions in a dry run.
	dryRun *dryRun
	// folder holds the files of the KMs' steps, once there are any.
	folder string
}

// sessionKey tells a connection's session for reading a source from the one for writing, since a pipe needs both at once.
type sessionKey struct {
	connection string
	atSource   bool
}

type tableKey struct {
	connection string
	name       dialect.TableName
}

// bareWorkspace is a workspace for no mapping.
func (e *Executor) bareWorkspace() *workspace {
	return &workspace{executor: e, sessions: map[sessionKey]driver.Session{}, tables: map[tableKey]*dialect.Table{}}
}

func (e *Executor) newWorkspace(j *job.Job, setting job.Setting) (*workspace, error) {
	w := e.bareWorkspace()
	w.job, w.setting = j, setting
	var err error
	w.setting.Staging, w.setting.TargetConn, err = j.Connections(e.Dialect)
	w.commit = w.chooseProtocol()
	// On a lake, recovery needs a record of each batch, and a kept work table would only pile up snapshots. A mapping with a
	// period may commit several times in one batch of a stream.
	if (w.isLake(w.setting.TargetConn) || j.Mapping.Period != nil) && w.setting.Batch != nil {
		w.setting.Batch = &job.Batch{}
	}
	return w, err
}

func (w *workspace) session(ctx context.Context, connection string, atSource bool) (driver.Session, error) {
	key := sessionKey{connection, atSource && (connection == w.setting.TargetConn || connection == w.setting.Staging)}
	if s := w.sessions[key]; s != nil {
		return s, nil
	}
	if w.dryRun != nil {
		s, err := w.dryRun.session(ctx, w, key)
		if err == nil {
			w.sessions[key] = s
		}
		return s, err
	}
	s, err := w.executor.Session(ctx, connection)
	if err == nil {
		w.sessions[key] = s
	}
	return s, err
}

// close ends the sessions, and so releases the target's lock.
func (w *workspace) close() {
	w.dropFolder()
	for _, s := range w.sessions {
		_ = s.Close() // a session that cannot be reset is thrown away
	}
	clear(w.sessions)
}

func (w *workspace) Dialect(name string) (dialect.Dialect, error) { return w.executor.Dialect(name) }

func (w *workspace) Tables(ctx context.Context, connection string, names ...dialect.TableName) ([]*dialect.Table, error) {
	unread := slices.DeleteFunc(slices.Clone(names), func(name dialect.TableName) bool {
		_, read := w.tables[tableKey{connection, name}]
		return read
	})
	if len(unread) > 0 {
		s, err := w.session(ctx, connection, false)
		if err != nil {
			return nil, err
		}
		found, err := s.Tables(ctx, unread)
		if err != nil {
			return nil, err
		}
		for i, table := range found {
			w.tables[tableKey{connection, unread[i]}] = table
			if table != nil {
				w.tables[tableKey{connection, table.Name}] = table
			}
		}
	}
	tables := make([]*dialect.Table, len(names))
	for i, name := range names {
		tables[i] = w.tables[tableKey{connection, name}]
	}
	return tables, nil
}

func (w *workspace) TableNames(ctx context.Context, connection string) ([]string, error) {
	s, err := w.session(ctx, connection, false)
	if err != nil {
		return nil, err
	}
	listed, err := s.List(ctx, "", "")
	var names []string
	for _, entry := range listed {
		if entry.Name.Schema != w.executor.Planner.Project.WorkSchema {
			names = append(names, entry.Name.String())
		}
	}
	return names, err
}

func (w *workspace) Describe(ctx context.Context, connection, query string) ([]dialect.Column, error) {
	s, err := w.session(ctx, connection, false)
	if err != nil {
		return nil, err
	}
	return s.Describe(ctx, query)
}

func (w *workspace) HasRows(ctx context.Context, connection string, table dialect.TableName) (bool, error) {
	d, err := w.Dialect(connection)
	if err != nil {
		return false, err
	}
	return w.anyRow(ctx, connection, table.Quote(d))
}

func (w *workspace) anyRow(ctx context.Context, connection, relation string) (bool, error) {
	rows, err := w.ask(ctx, w.sql(connection).AnyRow(relation))
	return len(rows) > 0, err
}

// Database is the database's own ID, or else its address.
func (w *workspace) Database(ctx context.Context, connection string) (string, error) {
	allowed, err := w.ask(ctx, w.sql(connection).MayIdentifyDatabase())
	if err != nil {
		return "", err
	}
	if len(allowed) == 0 {
		return w.executor.Planner.Project.Address(connection)
	}
	rows, err := w.ask(ctx, w.sql(connection).IdentifyDatabase())
	if err != nil {
		return "", err
	}
	return rows[0]["id"], nil
}

func (w *workspace) Files(ctx context.Context, spec *mapping.File, source file.Source) (file.Source, []dialect.Column, error) {
	source.Dir = w.executor.Planner.Project.Dir
	if source.Files == nil {
		var err error
		if source.Files, err = file.Match(source.Dir, spec.Path); err != nil {
			return source, nil, err
		}
	}
	if len(source.Files) == 0 {
		return source, nil, diag.Errorf(diag.Failed, spec.Pos, "no file matches %s", spec.Path).WithHint("paths are relative to the project")
	}
	columns, err := source.Columns(ctx)
	return source, columns, err
}

func (w *workspace) Match(pattern string) ([]file.Entry, error) {
	dir := w.executor.Planner.Project.Dir
	path := pattern
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(pattern, "*?[") {
		return nil, nil
	}
	return file.Match(dir, pattern)
}

func (w *workspace) Digest(entry file.Entry) (string, error) {
	return file.Digest(w.executor.Planner.Project.Dir, entry)
}

func (w *workspace) Growth(ctx context.Context, source file.Source, entry file.Entry, loaded store.File) (*file.Growth, error) {
	source.Dir = w.executor.Planner.Project.Dir
	return source.Growth(ctx, entry, loaded.Size, loaded.Digest)
}
