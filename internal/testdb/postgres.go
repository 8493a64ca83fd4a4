package testdb

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// PostgresProgram returns the path of one of PostgreSQL's programs, such as psql. They are those of the first
// pg_config on PATH, so putting another version's folder there chooses it. Under root, nobody must be able to run them.
func PostgresProgram(name string) (string, error) {
	dir, err := exec.CommandContext(context.Background(), "pg_config", "--bindir").Output()
	if err == nil {
		name, err = exec.LookPath(filepath.Join(strings.TrimSpace(string(dir)), name))
	}
	if err != nil {
		return "", fmt.Errorf("PostgreSQL is %w: %w", ErrMissing, err)
	}
	return name, nil
}

// StartPostgres starts a PostgreSQL server with logical decoding on. Each setting is NAME=VALUE.
func StartPostgres(settings ...string) (*Server, error) {
	initdb, err := PostgresProgram("initdb")
	if err != nil {
		return nil, err
	}
	return start(product{
		scheme: "postgres", admin: "postgres", options: "?sslmode=disable", stopSignal: "INT",
		install: func(s *Server) []string {
			return []string{initdb, "-D", s.dataDir(), "-U", s.admin, "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"}
		},
		serve: func(s *Server) []string {
			line := []string{filepath.Join(filepath.Dir(initdb), "postgres"), "-D", s.dataDir(), "-p", strconv.Itoa(s.port)}
			for _, setting := range append([]string{"listen_addresses=127.0.0.1", "unix_socket_directories=", "wal_level=logical", "max_replication_slots=100"}, settings...) {
				line = append(line, "-c", setting)
			}
			return line
		},
		exec: func(ctx context.Context, s *Server, sql string) error {
			conn, err := pgconn.Connect(ctx, s.url("postgres"))
			if err != nil {
				return err
			}
			return errors.Join(conn.Exec(ctx, sql).Close(), conn.Close(ctx))
		},
	})
}
