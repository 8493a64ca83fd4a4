package main

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/testdb"
)

// Autovacuum is off, or one side's writes would wake it during the other's turn. fsync stays on.
// A short retry interval lets a subscriber start as soon as it is enabled.
var postgresSettings = []string{"shared_buffers=2GB", "max_wal_size=8GB", "wal_level=logical", "autovacuum=off", "wal_retrieve_retry_interval=10ms"}

type postgresServer struct {
	process *testdb.Server
	psql    string
	admin   url.URL
	version string
}

// startPostgres starts a server that ends with its owner.
func startPostgres(ctx context.Context, owner *cleanup, settings ...string) (*postgresServer, error) {
	psql, err := testdb.PostgresProgram("psql")
	if err != nil {
		return nil, err
	}
	server, err := testdb.StartPostgres(slices.Concat(postgresSettings, settings)...)
	if err != nil {
		return nil, err
	}
	owner.atClose(server.Stop)
	address, err := server.NewDatabase()
	if err != nil {
		return nil, err
	}
	admin, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	s := &postgresServer{process: server, psql: psql, admin: *admin}
	// New databases inherit the extension.
	version, err := s.database(emptyDatabase).query(ctx, "CREATE EXTENSION pg_prewarm; SHOW server_version")
	s.version, _, _ = strings.Cut(version, " ")
	return s, err
}

const emptyDatabase = "template1"

func (s *postgresServer) database(name string) *postgresDatabase { return &postgresDatabase{s, name} }

// clone replaces a database with a copy of another's files, which is far cheaper than loading it again.
func (s *postgresServer) clone(ctx context.Context, name, original string) (*postgresDatabase, error) {
	script := fmt.Sprintf("DROP DATABASE IF EXISTS %s (FORCE); CREATE DATABASE %[1]s TEMPLATE %s STRATEGY FILE_COPY", name, original)
	return s.database(name), execute(ctx, s.database(strings.TrimPrefix(s.admin.Path, "/")), script)
}

type postgresDatabase struct {
	server *postgresServer
	name   string
}

func (d *postgresDatabase) url() string {
	address := d.server.admin
	address.Path = d.name
	return address.String()
}

func (d *postgresDatabase) psql() commandLine {
	return commandLine{d.server.psql, "-XqAt", "-v", "ON_ERROR_STOP=1", d.url()}
}

func (d *postgresDatabase) client(scriptFile string) commandLine {
	return d.psql().with("-f", scriptFile)
}

func (d *postgresDatabase) query(ctx context.Context, script string) (string, error) {
	output, err := d.psql().run(ctx, script)
	return strings.TrimSpace(output), err
}

func (d *postgresDatabase) digest(ctx context.Context, query string) (string, error) {
	return d.query(ctx, "SELECT count(*) || ' rows, hash ' || coalesce(sum(hashtextextended(CAST(r AS text), 0)), 0) FROM ("+query+") r")
}

func (d *postgresDatabase) save(ctx context.Context) error {
	if err := execute(ctx, d, "VACUUM (ANALYZE)"); err != nil {
		return err
	}
	_, err := d.server.clone(ctx, d.name+"_saved", d.name)
	return err
}

func (d *postgresDatabase) restore(ctx context.Context) error {
	_, err := d.server.clone(ctx, d.name, d.name+"_saved")
	return err
}

func (d *postgresDatabase) warm(ctx context.Context, schemas ...string) error {
	return execute(ctx, d, render("warm", schemas))
}
