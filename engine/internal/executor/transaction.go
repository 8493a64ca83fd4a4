package executor

import (
	"context"

	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/driver"
)

// Transaction calls body so that each session which it touches joins in.
func (t *task) Transaction(ctx context.Context, kind step.TransactionKind, body func() (commit bool, err error)) error {
	final := kind == step.Write
	t.open = map[driver.Session]string{}
	ending, done := store.Ending(ctx)
	defer done()
	defer func() {
		for s := range t.open {
			_ = s.Rollback(ending) // a session that cannot roll back has lost its transaction anyway
		}
		t.open = nil
	}()
	if commit, err := body(); !commit || err != nil {
		return err
	}
	if !final || t.plan.Mode != step.Staged { // or it has read no source
		for s, connection := range t.open {
			if err := t.checkSnapshot(ctx, s, connection); err != nil {
				return err
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// The target commits first: a step on a source, such as marking rows as read, must never land without it.
	if targetSession := t.sessions[sessionKey{connection: t.stateConn()}]; t.open[targetSession] != "" {
		commit := targetSession.Commit
		if final {
			commit = func(ctx context.Context) error { return t.unit.commit(ctx, targetSession) }
		}
		if err := commit(ending); err != nil {
			return stepError(step.Statement{Name: "commit", Pos: t.job.Mapping.Pos}, err)
		}
		delete(t.open, targetSession)
	}
	for s := range t.open {
		if final && t.unit.shared != nil {
			t.unit.following = append(t.unit.following, s)
		} else if err := s.Commit(ending); err != nil {
			return err
		}
		delete(t.open, s)
	}
	return nil
}

// join returns a session that takes part in the current transaction, if there is one.
func (t *task) join(ctx context.Context, connection string, atSource bool) (driver.Session, error) {
	s, err := t.session(ctx, connection, atSource)
	if err != nil || t.open == nil || t.open[s] != "" || s == t.unit.shared && t.enclosed() {
		return s, err
	}
	t.open[s] = connection
	if !atSource && (connection == t.stateConn() || connection == t.setting.Staging) {
		return s, driver.BeginWrite(ctx, s)
	}
	return s, s.Begin(ctx)
}

// checkSnapshot has the mapping start again if a session's transaction has read a table that its snapshot does not cover.
func (t *task) checkSnapshot(ctx context.Context, s driver.Session, connection string) error {
	stmt := t.sql(connection).Rewritten()
	if stmt.Err != nil || stmt.SQL == "" {
		return stmt.Err
	}
	rows, err := driver.Fetch(ctx, s, stmt.SQL)
	if len(rows) > 0 {
		return &driver.Error{Cause: driver.Conflict, Message: rows[0][0].Text + " on connection " + connection + " was truncated or replaced while the mapping was reading"}
	}
	return stepError(step.FromCore(stmt.Step, connection, stmt.SQL), err)
}
