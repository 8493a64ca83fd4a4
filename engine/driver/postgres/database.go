// Package postgres is the driver for PostgreSQL.
package postgres

import (
	"bufio"
	"context"
	"errors"
	"io"
	"maps"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/driver"
)

const (
	connectTimeout = 15 * time.Second
	// A connection that has been idle for longer is pinged before it is used again.
	trustedIdleTime = time.Second
	bufferSize      = 64 << 10
)

// Settings are sent at start-up, so that RESET ALL returns to them.
var (
	// fixedSettings decide how values are spelled, so no URL may change them.
	fixedSettings = map[string]string{
		"timezone": "UTC", "datestyle": "ISO, MDY", "intervalstyle": "postgres", "client_encoding": "UTF8",
		"extra_float_digits": "3", "bytea_output": "hex", "standard_conforming_strings": "on",
	}
	// The planner takes half of a flow's rows to be changes, where few are, and at its usual price for gathering rows it
	// would compare them in one process.
	defaultSettings = map[string]string{"application_name": "kmrun", "jit": "off", "work_mem": "256MB", "parallel_tuple_cost": "0.01"}
)

type database struct {
	config *pgconn.Config

	mu     sync.Mutex
	idle   []*connection
	closed bool
}

// Open prepares to connect to a postgres:// or postgresql:// URL. Certificate files that it names are relative to the
// project.
func Open(address, projectDir string) (driver.Database, error) {
	u, err := driver.ParseURL(address, "postgres", "postgresql")
	if err != nil {
		return nil, err
	}
	config, err := pgconn.ParseConfig(withProjectPaths(u, projectDir))
	if err != nil {
		return nil, withoutURL(err)
	}
	settings := map[string]string{}
	for name, value := range config.RuntimeParams {
		settings[strings.ToLower(name)] = value
	}
	for name, value := range defaultSettings {
		if _, set := settings[name]; !set && !strings.Contains(settings["options"], name+"=") {
			settings[name] = value
		}
	}
	maps.Copy(settings, fixedSettings)
	config.RuntimeParams = settings
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler { return &canceller{conn: conn} }
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, bufferSize), w)
	}
	return &database{config: config}, nil
}

func withProjectPaths(u *url.URL, projectDir string) string {
	query := u.Query()
	for _, name := range []string{"sslrootcert", "sslcert", "sslkey", "passfile"} {
		if path := query.Get(name); path != "" && path != "system" && !filepath.IsAbs(path) {
			query.Set(name, filepath.Join(projectDir, path))
		}
	}
	// PostgreSQL's URLs take a plus sign literally.
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	return u.String()
}

// withoutURL keeps only the reason, because the library hides passwords in a URL on a best-effort basis.
func withoutURL(err error) error {
	parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok {
		return errors.New("the URL is not valid")
	}
	parseErr.ConnString = ""
	return errors.New("the URL is not valid: " + strings.TrimPrefix(parseErr.Error(), "cannot parse ``: "))
}

func (*database) Dialect() dialect.Dialect { return dialect.Postgres }

func (d *database) Session(ctx context.Context) (driver.Session, error) {
	for {
		conn, err := d.takeIdle()
		if err != nil {
			return nil, err
		}
		if conn == nil {
			if conn, err = connect(ctx, d.config); err != nil {
				return nil, err
			}
		} else if time.Since(conn.idleSince) > trustedIdleTime && conn.Ping(ctx) != nil {
			conn.discard()
			continue
		}
		return &session{connection: conn, database: d}, nil
	}
}

func (d *database) takeIdle() (conn *connection, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, driver.ErrClosed
	}
	if last := len(d.idle) - 1; last >= 0 {
		conn, d.idle = d.idle[last], d.idle[:last]
	}
	return conn, nil
}

// release takes a connection back. One that cannot be reset is closed, which ends its transaction and locks as well.
func (d *database) release(conn *connection) {
	reusable := conn.reset() == nil
	d.mu.Lock()
	defer d.mu.Unlock()
	if reusable && !d.closed {
		conn.idleSince = time.Now()
		d.idle = append(d.idle, conn)
		return
	}
	conn.discard()
	if !reusable { // whatever cut this one has probably cut the others
		for _, other := range d.idle {
			other.idleSince = time.Time{}
		}
	}
}

func (d *database) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, conn := range d.idle {
		conn.discard()
	}
	d.idle, d.closed = nil, true
	return nil
}
