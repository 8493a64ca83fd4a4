package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kmrun/kmrun/internal/testdb"
)

// withServers stops the servers that the tests started, once all have run.
type withServers struct{ m *testing.M }

func (w withServers) Run() int {
	_ = os.Unsetenv("GITHUB_ACTIONS") // a scenario's failures are not the pipeline's
	return testdb.Main(w.m)
}

type testKey struct{}

func keepTest(env *testscript.Env) error {
	env.Values[testKey{}] = env.T()
	return nil
}

// database postgres|mariadb VARIABLE sets the variable to the URL of a new, empty database, and DATABASE to its name.
func database(ts *testscript.TestScript, _ bool, args []string) {
	create := map[string]func(testing.TB) string{"postgres": testdb.Postgres, "mariadb": testdb.MariaDB}[args[0]]
	address, err := url.Parse(create(ts.Value(testKey{}).(testing.TB)))
	ts.Check(err)
	ts.Setenv(args[1], address.String())
	ts.Setenv("DATABASE", strings.TrimPrefix(address.Path, "/"))
}

// login VARIABLE URL USER [PASSWORD] sets the variable to the URL with another user.
func login(ts *testscript.TestScript, _ bool, args []string) {
	address, err := url.Parse(args[1])
	ts.Check(err)
	if address.User = url.User(args[2]); len(args) > 3 {
		address.User = url.UserPassword(args[2], args[3])
	}
	ts.Setenv(args[0], address.String())
}

// administer URL FILE runs a script on a server. kmrun sql would not do, since it only reads from MariaDB.
func administer(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(execScript(args[0], ts.ReadFile(args[1])))
}

var fixStatement = regexp.MustCompile(`(?m)^  fix: (.*;)$`)

// mend URL runs the statements that doctor has just printed.
func mend(ts *testscript.TestScript, _ bool, args []string) {
	for _, match := range fixStatement.FindAllStringSubmatch(ts.ReadFile("stdout"), -1) {
		ts.Check(execScript(args[0], match[1]))
	}
}

func execScript(serverURL, script string) error {
	ctx := context.Background()
	address, err := url.Parse(serverURL)
	if err != nil {
		return err
	}
	if address.Scheme == "postgres" {
		conn, err := pgconn.Connect(ctx, serverURL)
		if err != nil {
			return err
		}
		return errors.Join(conn.Exec(ctx, script).Close(), conn.Close(ctx))
	}
	db, err := sql.Open("mysql", fmt.Sprintf("%s@tcp(%s)%s?multiStatements=true", address.User, address.Host, address.Path))
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, script)
	return errors.Join(err, db.Close())
}
