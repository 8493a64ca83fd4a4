package executor

import (
	"context"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/driver"
)

// maxCachedRows is how many rows may pass through a series' work tables before they are made anew. Emptying a table
// leaves its space taken, and every scan has to step over that.
const maxCachedRows = 20_000

// cachedTable is a work table that a stream keeps.
type cachedTable struct{ connection, table string }

// workCache holds the work tables that one batch leaves to the next, with their shapes. Making and dropping them each time
// would cost more than a small batch's work, and bloat the database's catalog.
type workCache struct {
	kept, made map[cachedTable]string
	// rows counts what has been read since the cache was last empty.
	rows int64
	// lastRun is the batch that left the tables. Any other run on the target drops them.
	lastRun string
}

// send sends a statement of a series, which may be nil. One that makes a work table uses a kept one if it can.
func (s *Series) send(ctx context.Context, t *task, stmt step.Statement) (step.Result, error) {
	if s == nil {
		return t.sendRecorded(ctx, stmt)
	}
	work := stmt.Creates
	if work == nil || work.Clear == "" {
		s.cache.evictAltered(stmt)
		return t.sendRecorded(ctx, stmt)
	}
	key := cachedTable{stmt.Connection, work.Name}
	shape, err := t.shapeOf(ctx, stmt)
	if err != nil {
		return step.Result{}, err
	}
	s.cache.made[key] = shape
	keptShape, kept := s.cache.kept[key]
	if !kept {
		return t.sendRecorded(ctx, stmt)
	}
	first := stmt
	if state := t.setting.State; shape == keptShape && state != nil && state.RunID == s.cache.lastRun {
		first.SQL, stmt.SQL = work.Clear, work.Fill
	} else {
		drop := t.sql(stmt.Connection).DropTable(key.table)
		if drop.Err != nil {
			return step.Result{}, drop.Err
		}
		first.SQL = drop.SQL
	}
	_, err = t.sendRecorded(ctx, first)
	// A run that left no state, such as a dry one, may have dropped it. The next attempt makes its own.
	if causeOf(err) == driver.UnknownTable {
		err = &driver.Error{Cause: driver.Conflict, Message: "another run has dropped the stream's work tables"}
	}
	if err != nil || stmt.SQL == "" {
		return step.Result{}, err
	}
	return t.sendRecorded(ctx, stmt)
}

// shapeOf sums up the columns of the work table that a statement makes. The database says which those of a query are.
func (t *task) shapeOf(ctx context.Context, stmt step.Statement) (string, error) {
	columns := stmt.Creates.Columns
	if query := stmt.Creates.Query; query != "" {
		session, err := t.join(ctx, stmt.Connection, stmt.AtSource && t.commit.readsApart(t, stmt.Connection))
		if err != nil {
			return "", err
		}
		if columns, err = session.Describe(ctx, query); err != nil {
			return "", err
		}
	}
	var parts []string
	for _, c := range columns {
		parts = append(parts, c.Name, c.Type.String())
		if c.Collation != nil {
			parts = append(parts, c.Collation.Name)
		}
	}
	return store.Hash(parts...), nil
}

// evictAltered gives up the tables that a KM's statement may have altered, since doing that twice may fail or pile up indexes.
// Giving one up is always right, so that is done unless the step says that it is a query, or changes or counts rows.
func (s *workCache) evictAltered(stmt step.Statement) {
	if !stmt.IsUndeclared() || stmt.Counter != nil {
		return
	}
	for key := range s.made {
		if strings.Contains(stmt.SQL, key.table) {
			s.made[key] = ""
		}
	}
}

// keepsCached reports whether a task leaves a work table in place: one of its own for the next batch, or another series'.
func (s *Series) keepsCached(t *task, key cachedTable) bool {
	owner, _ := t.executor.cachedTables.Load(key)
	if s == nil || owner != nil && owner != s {
		return owner != nil
	}
	shape, made := s.cache.made[key]
	if !made {
		shape = s.cache.kept[key]
	}
	if shape != "" && t.unit.committed && t.setting.Attempt == 0 && s.cache.rows+t.tally.Counts[step.Read]-t.tally.Counts[step.Held] < maxCachedRows {
		s.cache.kept[key] = shape
		t.executor.cachedTables.Store(key, s)
		return true
	}
	delete(s.cache.kept, key)
	delete(s.cache.made, key)
	t.executor.cachedTables.Delete(key)
	return false
}

// clearCache forgets the kept tables, so that the next run on their target drops them.
func (s *Series) clearCache() {
	for key := range s.cache.kept {
		s.executor.cachedTables.Delete(key)
	}
	s.cache = workCache{kept: map[cachedTable]string{}, made: map[cachedTable]string{}}
	s.generation++
}
