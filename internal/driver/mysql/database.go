package mysql

import (
	"cmp"
	"context"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

const connectTimeout = 15 * time.Second

// parameters are those that a URL may have. All but socket are the library's own.
var parameters = []string{"tls", "timeout", "compress", "allowCleartextPasswords", "socket"}

// setUp runs in each new session. The long timeouts are for a target that is slow to take rows, and for a snapshot
// that waits while other sources are read. Only MariaDB runs what is in the comment, which MySQL lacks or keeps for
// administrators.
var setUp = []string{
	"SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, sql_select_limit = 18446744073709551615, " +
		"group_concat_max_len = 1073741824, net_write_timeout = 3600, wait_timeout = 86400 " +
		"/*M!100300 , idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, max_error_count = 65535 */",
	"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
}

type database struct {
	connector sqldriver.Connector
	timeout   time.Duration
	closed    atomic.Bool
	// collations holds each *dialect.Collation that has been read, by its name.
	collations sync.Map
}

// connection is what the library's connections can do. They are used without database/sql, which would copy each value
// and close a connection whose statement is cancelled.
type connection interface {
	sqldriver.Conn
	sqldriver.ConnPrepareContext
	sqldriver.ExecerContext
	sqldriver.QueryerContext
}

// Open prepares to connect to a mysql:// or mariadb:// URL. A socket that it names is relative to the project.
func Open(address, projectDir string) (driver.Database, error) {
	u, err := driver.ParseURL(address, "mysql", "mariadb")
	if err != nil {
		return nil, err
	}
	config, err := configure(u, projectDir)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, errors.New("the URL is not valid")
	}
	return &database{connector: connector, timeout: config.Timeout}, nil
}

func configure(u *url.URL, projectDir string) (*mysql.Config, error) {
	errParameter := errors.New("the URL has a wrong parameter or value; it takes " + strings.Join(parameters, ", "))
	query := u.Query()
	for name := range query {
		if !slices.Contains(parameters, name) {
			return nil, errParameter
		}
	}
	socket := query.Get("socket")
	query.Del("socket")
	if socket == "" && !query.Has("tls") {
		query.Set("tls", "preferred")
	}
	// The address has to be known when the parameters are read, since TLS checks the server's name against it.
	address := net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), "3306"))
	config, err := mysql.ParseDSN("tcp(" + address + ")/?" + query.Encode())
	if err != nil {
		return nil, errParameter
	}
	if socket != "" {
		if !filepath.IsAbs(socket) {
			socket = filepath.Join(projectDir, socket)
		}
		config.Net, config.Addr = "unix", socket
	}
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	config.Timeout, config.Logger = cmp.Or(config.Timeout, connectTimeout), &mysql.NopLogger{}
	// A tinyint(1) can hold more than two values.
	return config, config.Apply(mysql.TinyInt1IsBool(false))
}

func (*database) Dialect() dialect.Dialect { return dialect.MySQL }

// Session connects anew each time, since the library cannot reset a connection's variables.
func (d *database) Session(ctx context.Context) (driver.Session, error) {
	if d.closed.Load() {
		return nil, driver.ErrClosed
	}
	conn, err := d.connect(ctx)
	if err != nil {
		return nil, classify(ctx, err)
	}
	s := &session{database: d, conn: conn}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// connect bounds the login too, for which the library would wait for ever.
func (d *database) connect(ctx context.Context) (connection, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	conn, err := d.connector.Connect(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("the server did not answer within %s", d.timeout)
	}
	if err != nil {
		return nil, err
	}
	return conn.(connection), nil
}

func (d *database) Close() error {
	d.closed.Store(true)
	return nil
}
