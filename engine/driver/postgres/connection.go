package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kmrun/kmrun/engine/driver"
)

const (
	// patience is how long a server may take to cancel a statement or reset a session before its connection is cut.
	patience       = 10 * time.Second
	cancelInterval = 200 * time.Millisecond

	// watchClient makes the server notice a killed client in the middle of a statement. Servers before version 14 and
	// on some systems refuse it, so it cannot be sent at start-up.
	watchClient = "SET client_connection_check_interval = '1s';"
	// resetSession is DISCARD ALL, except that it keeps the plan of the catalog query.
	resetSession = "CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ALL; UNLISTEN *; " +
		"SELECT pg_catalog.pg_advisory_unlock_all(); DISCARD TEMP; DISCARD SEQUENCES;"
)

// The states of a connection's transaction.
const (
	noTransaction      = 'I'
	abortedTransaction = 'E'
)

// connection outlives the sessions that use it.
type connection struct {
	*pgconn.PgConn
	resetSQL  string
	idleSince time.Time
	// tablesPrepared means that the server holds the catalog query, and userPrepared that it may hold a user's.
	tablesPrepared, userPrepared bool
}

func connect(ctx context.Context, config *pgconn.Config) (*connection, error) {
	pg, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, classify(ctx, err, true)
	}
	conn := &connection{PgConn: pg, resetSQL: resetSession}
	if _, set := config.RuntimeParams["client_connection_check_interval"]; !set && pg.Exec(ctx, watchClient).Close() == nil {
		conn.resetSQL += watchClient
	}
	return conn, nil
}

func (c *connection) reset() error {
	sql := c.resetSQL
	if c.TxStatus() != noTransaction {
		sql = "ROLLBACK; " + sql
	}
	if c.userPrepared {
		sql += "DEALLOCATE ALL"
		c.tablesPrepared, c.userPrepared = false, false
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return c.Exec(ctx, sql).Close()
}

func (c *connection) discard() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.Close(ctx) // the socket is closed even if the server cannot be told
}

// canceller answers a cancelled context with cancel requests, where the library would cut the connection.
type canceller struct {
	conn *pgconn.PgConn
	stop func()
}

func (c *canceller) HandleCancel(ctx context.Context) {
	deadline := time.Now().Add(patience)
	_ = c.conn.Conn().SetDeadline(deadline)
	c.stop = driver.Interrupter(ctx, cancelInterval, func() {
		requestCtx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
		defer cancel()
		_ = c.conn.CancelRequest(requestCtx) // if no request gets through, the deadline ends the statement
	})
}

func (c *canceller) HandleUnwatchAfterCancel() {
	c.stop()
	_ = c.conn.Conn().SetDeadline(time.Time{})
}
