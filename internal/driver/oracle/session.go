package oracle

import (
	"cmp"
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/godror/godror"

	"github.com/kmrun/kmrun/internal/driver"
)

const breakInterval = time.Second

type session struct {
	database *database
	conn     connection // nil once the session is closed

	tx sqldriver.Tx
	// writing means that tx was begun to write. Failed means that one of its statements did: Oracle takes back only that one.
	writing, failed bool
	locks           map[string]int
	// touched means that the server may hold settings, temporary rows or a package's state, which only a new session is rid of.
	touched bool
}

// interruptibly runs calls to the server, and breaks them off when ctx ends. They get a context that never does, since
// godror would answer that by closing the connection.
func (s *session) interruptibly(ctx context.Context, calls func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.conn == nil {
		return driver.ErrClosed
	}
	var broken atomic.Bool
	steady := context.WithoutCancel(ctx)
	stop := driver.Interrupter(ctx, breakInterval, func() {
		broken.Store(true)
		_ = s.conn.Break() // the call itself reports a lost connection
	})
	err := calls(steady)
	stop()
	if broken.Load() {
		s.touched = true
		_ = s.conn.Ping(steady) // takes a break that came between two calls, which would otherwise hit the next one
	}
	return err
}

// prepare gives a statement and its arguments. Those that are godror's options go to the statement itself.
func (s *session) prepare(ctx context.Context, text string, args []any) (sqldriver.Stmt, []sqldriver.NamedValue, error) {
	prepared, err := s.conn.PrepareContext(ctx, text)
	if err != nil {
		return nil, nil, err
	}
	var values []sqldriver.NamedValue
	for _, arg := range args {
		value := sqldriver.NamedValue{Ordinal: len(values) + 1, Value: arg}
		if named, ok := arg.(sql.NamedArg); ok {
			value.Name, value.Value = named.Name, named.Value
		}
		if !errors.Is(prepared.(sqldriver.NamedValueChecker).CheckNamedValue(&value), sqldriver.ErrRemoveArgument) {
			values = append(values, value)
		}
	}
	return prepared, values, nil
}

// execute sends a statement that has no result, as it stands.
func (s *session) execute(ctx context.Context, text string, args ...any) (written int64, err error) {
	err = s.interruptibly(ctx, func(ctx context.Context) error {
		prepared, values, err := s.prepare(ctx, text, args)
		if err != nil {
			return err
		}
		defer prepared.Close()
		result, err := prepared.(sqldriver.StmtExecContext).ExecContext(ctx, values)
		if err == nil && result != nil {
			written, err = result.RowsAffected()
		}
		return err
	})
	return written, s.failure(ctx, err, text)
}

func (s *session) failure(ctx context.Context, err error, text string) error {
	s.failed = s.failed || err != nil && s.tx != nil
	return classify(ctx, err, text)
}

func (s *session) Exec(ctx context.Context, text string) (int64, error) {
	return s.run(ctx, parse(text), nil)
}

func (s *session) Query(ctx context.Context, text string, to driver.Receiver) error {
	_, err := s.run(ctx, parse(text), to)
	return err
}

func (s *session) run(ctx context.Context, st statement, to driver.Receiver, args ...any) (int64, error) {
	switch st.kind {
	case blank:
		return 0, nil
	case query:
		return 0, s.deliver(ctx, st.sql, to, args)
	default:
	}
	if word := st.commitsAt(); word != "" && s.tx != nil {
		s.failed = true
		return 0, &driver.Error{Message: "Oracle would end the open transaction at this " + word +
			", so it was not sent; put it under `prepare`, or in a KM's step with phase=prepare"}
	}
	s.touched = true
	if st.kind == block {
		return 0, s.call(ctx, st.sql, args) // whose count is 1, whatever it did
	}
	if st.kind == storedCode {
		args = append(args, godror.WarningAsError())
	}
	written, err := s.execute(ctx, st.sql, args...)
	if table := st.filledTable(); err == nil && table != "" {
		return s.count(ctx, table)
	}
	return written, err
}

// call runs PL/SQL, which inside a transaction that writes must not commit, or run DDL.
func (s *session) call(ctx context.Context, text string, args []any) (err error) {
	if s.writing {
		if _, err := s.execute(ctx, "ALTER SESSION DISABLE COMMIT IN PROCEDURE"); err != nil {
			return err
		}
		defer func() {
			_, restored := s.execute(context.WithoutCancel(ctx), "ALTER SESSION ENABLE COMMIT IN PROCEDURE")
			err = cmp.Or(err, restored)
		}()
	}
	// godror would otherwise run it again after ORA-04068, though a part of it may have committed.
	_, err = s.execute(ctx, text, append(args, godror.NoRetry())...)
	return err
}

// count makes up for the client library, which reports no rows for any DDL.
func (s *session) count(ctx context.Context, table string) (int64, error) {
	rows, err := driver.Fetch(ctx, s, "SELECT COUNT(*) FROM "+table)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(rows[0][0].Text, 10, 64)
}

// Begin starts a transaction that can write too, but Oracle then fails it if another session has written a nearby row.
func (s *session) Begin(ctx context.Context) error { return s.begin(ctx, "SERIALIZABLE") }

func (s *session) BeginWrite(ctx context.Context) error {
	err := s.begin(ctx, "READ COMMITTED")
	s.writing = s.writing || err == nil
	return err
}

// begin sets the level itself: godror sends its own SET TRANSACTION while it still commits every statement.
func (s *session) begin(ctx context.Context, level string) error {
	if s.tx != nil {
		return driver.ErrInTransaction
	}
	err := s.interruptibly(ctx, func(ctx context.Context) (err error) {
		s.tx, err = s.conn.BeginTx(ctx, sqldriver.TxOptions{})
		return err
	})
	if err != nil {
		return classify(ctx, err, "")
	}
	if _, err := s.execute(ctx, "SET TRANSACTION ISOLATION LEVEL "+level); err != nil {
		return cmp.Or(err, s.Rollback(ctx))
	}
	return nil
}

func (s *session) Commit(ctx context.Context) error {
	if s.failed {
		return cmp.Or(s.Rollback(ctx), error(driver.ErrAborted))
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.end(ctx, sqldriver.Tx.Commit)
}

func (s *session) Rollback(ctx context.Context) error { return s.end(ctx, sqldriver.Tx.Rollback) }

func (s *session) end(ctx context.Context, how func(sqldriver.Tx) error) error {
	tx := s.tx
	s.tx, s.writing, s.failed = nil, false, false
	if tx == nil {
		return nil
	}
	err := how(tx)
	// godror is back to committing every statement, and the next one would take along what is left of the transaction.
	if err != nil && tx.Rollback() != nil {
		s.touched = true
		_ = s.conn.Close()
	}
	return classify(context.WithoutCancel(ctx), err, "")
}

func (s *session) Close() error {
	if s.conn == nil {
		return nil
	}
	ctx := context.Background()
	// The server frees a closed session's locks only some time later. If any of this fails, the session has ended.
	clean := s.Rollback(ctx) == nil && s.unlockAll(ctx) == nil && !s.touched
	conn := s.conn
	s.conn = nil
	if clean {
		return s.database.idle.Put(conn)
	}
	return conn.Close()
}
