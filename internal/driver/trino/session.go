package trino

import (
	"cmp"
	"context"
	sqldriver "database/sql/driver"
	"slices"

	"github.com/trinodb/trino-go-client/trino"

	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/sqltext"
)

var errNoLocks = &driver.Error{Message: "Trino has no locks; name a connection that has them with `state:` in kmrun.yaml"}

// session uses the library's connection without database/sql, which would copy each value.
type session struct {
	*database
	conn     *trino.Conn
	announce func(driver.Ticket) error
	// latest is the ticket of its last statement.
	latest driver.Ticket
}

type statement interface {
	sqldriver.Stmt
	sqldriver.StmtExecContext
	sqldriver.StmtQueryContext
}

// submit hands a statement to use. If that fails or ctx ends, the statement is stopped on the server.
func (s *session) submit(ctx context.Context, sql string, record func(driver.Ticket) error, use func(context.Context, statement) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	prepared, err := s.conn.PrepareContext(ctx, sql)
	if err != nil {
		return classify(ctx, err)
	}
	sent := &submission{record: record}
	polling, stopPolling := context.WithCancel(context.WithValue(ctx, submissionKey{}, sent))
	if err = use(polling, prepared.(statement)); err != nil {
		_ = s.cancel(ctx, sent.ticket) // failing that, the server gives up a statement that nobody polls
	}
	stopPolling()
	s.latest = sent.ticket
	return cmp.Or(sent.refusal, err, prepared.Close())
}

// write runs one statement, whose ticket goes to record.
func (s *session) write(ctx context.Context, sql string, record func(driver.Ticket) error) (written int64, err error) {
	err = s.submit(ctx, sql, record, func(polling context.Context, prepared statement) error {
		result, err := prepared.ExecContext(polling, nil)
		if err == nil {
			written, err = result.RowsAffected()
		}
		return classify(ctx, err)
	})
	return written, err
}

// read runs one query and hands its rows to use, which reads them to their end or fails.
func (s *session) read(ctx context.Context, sql string, use func(sqldriver.Rows) error) error {
	return s.submit(ctx, sql, nil, func(polling context.Context, prepared statement) error {
		rows, err := prepared.QueryContext(polling, nil)
		if err != nil {
			return classify(ctx, err)
		}
		return use(rows)
	})
}

func (s *session) Exec(ctx context.Context, sql string) (total int64, err error) {
	for _, one := range sqltext.Statements(sql) {
		written, err := s.write(ctx, one, s.announce)
		if err != nil {
			return 0, err
		}
		total += written
	}
	return total, nil
}

// resultless start the statements whose only result is a count, which Trino gives as a row.
var resultless = []string{"insert", "update", "delete", "merge", "create", "alter", "drop", "analyze", "refresh", "truncate"}

// harmless start the statements that cannot change a table. Any other may, as CALL or EXECUTE IMMEDIATE does.
var harmless = []string{"select", "with", "values", "table", "(", "show", "describe", "set", "reset"}

func (s *session) Query(ctx context.Context, sql string, to driver.Receiver) (err error) {
	for _, one := range sqltext.Statements(sql) {
		first := sqltext.Tokens(one)[0]
		if slices.ContainsFunc(resultless, first.Is) || s.announce != nil && !slices.ContainsFunc(harmless, first.Is) {
			_, err = s.write(ctx, one, s.announce)
		} else {
			err = s.read(ctx, one, func(rows sqldriver.Rows) error { return receive(ctx, rows, to) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Begin, Commit and Rollback have nothing to do: each statement reads the latest snapshots and commits by itself.
func (*session) Begin(context.Context) error    { return nil }
func (*session) Commit(context.Context) error   { return nil }
func (*session) Rollback(context.Context) error { return nil }

func (*session) Lock(context.Context, string, func()) error { return errNoLocks }
func (*session) Unlock(context.Context, string) error       { return errNoLocks }

func (s *session) Close() error { return s.conn.Close() }
