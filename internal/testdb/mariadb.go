package testdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// StartMariaDB starts a MariaDB server. Each setting is NAME=VALUE.
func StartMariaDB(settings ...string) (*Server, error) {
	installer, installerErr := exec.LookPath("mariadb-install-db")
	daemon, err := exec.LookPath("mariadbd")
	if err != nil {
		daemon, err = exec.LookPath("/usr/sbin/mariadbd") // not on an ordinary user's path in Debian
	}
	if err := errors.Join(installerErr, err); err != nil {
		return nil, fmt.Errorf("MariaDB is %w: %w", ErrMissing, err)
	}
	common := func(program string, s *Server, more ...string) []string {
		return append([]string{program, "--no-defaults", "--datadir=" + s.dataDir(), "--innodb-log-file-size=16M", "--skip-name-resolve"}, more...)
	}
	return start(product{
		scheme: "mysql", admin: "root", stopSignal: "TERM",
		install: func(s *Server) []string {
			return common(installer, s, "--auth-root-authentication-method=normal", "--skip-test-db")
		},
		serve: func(s *Server) []string {
			line := common(daemon, s, "--bind-address=127.0.0.1", "--port="+strconv.Itoa(s.port),
				"--socket="+filepath.Join(s.dir, "socket"), "--character-set-server=utf8mb4")
			for _, setting := range settings {
				line = append(line, "--"+setting)
			}
			return line
		},
		exec: func(ctx context.Context, s *Server, statement string) error {
			return execMariaDB(ctx, s.admin, s.address(), "", statement)
		},
	})
}

// ExecMariaDB runs statements in a database that this package made, which kmrun's own driver can only read.
func ExecMariaDB(ctx context.Context, databaseURL, statements string) error {
	parsed, err := url.Parse(databaseURL)
	if err != nil {
		return err
	}
	return execMariaDB(ctx, parsed.User.Username(), parsed.Host, strings.TrimPrefix(parsed.Path, "/"), statements)
}

func execMariaDB(ctx context.Context, user, address, database, statements string) error {
	config := mysql.NewConfig()
	config.User, config.Net, config.Addr, config.DBName, config.MultiStatements = user, "tcp", address, database, true
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return err
	}
	db := sql.OpenDB(connector)
	_, err = db.ExecContext(ctx, statements)
	return errors.Join(err, db.Close())
}
