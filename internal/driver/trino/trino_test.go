package trino_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
	dt "github.com/kmrun/kmrun/internal/driver/drivertest"
	"github.com/kmrun/kmrun/internal/driver/duckdb"
	"github.com/kmrun/kmrun/internal/driver/trino"
	"github.com/kmrun/kmrun/internal/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

const endless = "SELECT count(*) AS n FROM tpch.sf100000.orders WHERE comment LIKE '%x'"

// lake gives a session whose default schema is empty, and its URL.
func lake(t *testing.T, parameters string) (driver.Session, string) {
	t.Helper()
	url := testdb.Trino(t) + "/main" + parameters
	s := dt.Connect(t, dt.Open(t, trino.Open, url))
	dt.Exec(t, s, "CREATE SCHEMA main")
	return s, url
}

func TestTrinoDriver(t *testing.T) {
	lacks := map[string]string{"tables": "constraints", "a_transaction_has_one_snapshot": "transactions", "values_are_spelled_exactly": "casts that INSERT implies", "describe": "casts that INSERT implies", "errors_have_causes": "casts that INSERT implies"}
	dt.Run(t, func(t *testing.T) dt.Subject {
		if missing := lacks[path.Base(t.Name())]; missing != "" {
			t.Skip("Trino has no " + missing)
		}
		s, url := lake(t, "")
		db, err := trino.Open(url, "")
		dt.Must(t, err)
		// The tests that write all need transactions, and those below stand in for them.
		return dt.Subject{Database: db, Schema: "main", Endless: endless, Many: "SELECT orderkey FROM tpch.sf1.orders", Admin: func(sql string) error {
			_, err := s.Exec(t.Context(), sql)
			return err
		}}
	})
}

func TestTrinoCatalogAndErrors(t *testing.T) {
	s, _ := lake(t, "")
	dt.Equal(t, dt.Exec(t, s, `CREATE TABLE "It's" (i integer NOT NULL, a array(decimal(5,2))); INSERT INTO "it's" VALUES (1, NULL), (2, NULL); CREATE VIEW v AS SELECT i FROM "it's"`), 2)
	table, view := dt.Table(t, s, "MAIN", "IT'S"), dt.Table(t, s, "", "v")
	dt.Equal(t, fmt.Sprint(table.Name, dt.Signature(table.Columns), table.Columns[0].NotNull, table.Stored, view.Stored), "main.it'si integer, a decimal(5,2)[]true true false")
	dt.Equal(t, dt.Table(t, s, "nowhere", "v"), nil)

	columns, err := s.Describe(t.Context(), "SELECT SMALLINT '1' a, 'abc' b, CAST('' AS varchar) c, 1.50 d, now() e, NULL f;")
	dt.Must(t, err)
	dt.Equal(t, dt.Signature(columns), "a smallint, b varchar(3), c text, d decimal(3,2), e timestamptz(3), f unknown")
	dt.Equal(t, dt.Rows(t, s, `SELECT TIMESTAMP '2026-01-01 09:00:00.123456789 Asia/Tokyo', TIME '10:00:00+02:00', INTERVAL '1' DAY, MAP(ARRAY['k'], ARRAY[1]), CAST(ROW(1) AS row(a int)), ARRAY[ARRAY[1], NULL]`),
		`2026-01-01 00:00:00.123456789+00|10:00:00+02:00|1 00:00:00.000|{"k":1}|{"a":1}|[[1],null]`)
	for sql, want := range map[string]driver.Error{
		"SELECT v.nope FROM v":                        {Cause: driver.UnknownColumn, Name: "nope"},
		"SELECT * FROM nope":                          {Cause: driver.UnknownTable, Name: "nope"},
		`INSERT INTO "it's" VALUES (NULL, NULL)`:      {Cause: driver.Violation},
		"SELECT CAST('x' AS integer)":                 {Cause: driver.BadValue},
		"SELECT DATE '9999-12-31' + INTERVAL '1' DAY": {Cause: driver.BadValue},
		"SELEKT": {},
	} {
		dt.Fails(t, s.Query(t.Context(), sql, &driver.Result{}), want.Cause, want.Name)
	}
}

func carry(d dialect.Dialect) func(dialect.Type) dialect.Type {
	return func(t dialect.Type) dialect.Type {
		carried, _, _ := d.Carry(t)
		return carried
	}
}

// create makes table t for the rows of a query on another database.
func create(t *testing.T, s driver.Session, d dialect.Dialect, source driver.Session, query string) {
	t.Helper()
	columns, err := source.Describe(t.Context(), query)
	dt.Must(t, err)
	var definitions []string
	for _, c := range columns {
		definitions = append(definitions, d.Ident(c.Name)+" "+d.TypeName(carry(d)(c.Type)))
	}
	dt.Exec(t, s, "DROP TABLE IF EXISTS t; CREATE TABLE t ("+strings.Join(definitions, ", ")+")")
}

func TestTrinoValuesMakeTheRoundTrip(t *testing.T) {
	s, _ := lake(t, "")
	duck := dt.Connect(t, dt.Open(t, duckdb.Open, "duckdb:test.duckdb"))
	const query = `SELECT * FROM (VALUES
		(1, true, (-32768)::smallint, -9223372036854775808, -0.000000000000000001::decimal(38,18), 0.1::real, 5e-324::double, 'é''"\' || chr(0) || chr(10) || '😀', '\x00\xff'::blob,
			DATE '0001-01-01', TIME '23:59:59.999999', TIMESTAMP '1582-10-10 00:00:00.000001', TIMESTAMPTZ '1969-12-31 23:59:59.999999+00', '01234567-89ab-cdef-0123-456789abcdef'::uuid,
			['a,', NULL, 'null'], [[1.5, NULL], [2, 3]], [TIMESTAMPTZ '2026-01-01 00:00:00+00'], ['\x01'::blob], ['nan'::double]),
		(2, false, 0, 0, 0, 'nan', '-inf', '', '', DATE '9999-12-31', TIME '00:00', TIMESTAMP '9999-12-31 23:59:59.999999', NULL, NULL, [], [], [], [], []),
		(3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)) v`
	create(t, s, dialect.Trino, duck, query)
	dt.Must(t, dt.Copy(t, duck, query, s, "t", carry(dialect.Trino)))
	create(t, duck, dialect.DuckDB, s, "SELECT * FROM t")
	dt.Must(t, dt.Copy(t, s, "SELECT * FROM t", duck, "t", carry(dialect.DuckDB)))
	dt.Equal(t, dt.Rows(t, duck, "SELECT * FROM t ORDER BY 1"), dt.Rows(t, duck, query))

	for _, misfit := range []string{"'infinity'::date", "'0001-01-01 (BC)'::timestamp", "TIME '24:00:00'"} {
		dt.Fails(t, dt.Copy(t, duck, "SELECT "+misfit+" AS v", s, "t", carry(dialect.Trino)), driver.BadValue, "v")
	}
	dt.Fails(t, dt.Copy(t, s, "SELECT TIMESTAMP '2026-01-01 00:00:00.0000001' AS v", duck, "t", carry(dialect.Trino)), driver.BadValue, "")
}

func TestTrinoImportsInBatches(t *testing.T) {
	s, _ := lake(t, "?max_query_length=10000")
	duck := dt.Connect(t, dt.Open(t, duckdb.Open, "duckdb:test.duckdb"))
	dt.Exec(t, s, "CREATE TABLE t (i bigint, v varchar)")
	statements := 0
	s.(driver.Lake).Announce(func(driver.Ticket) error { statements++; return nil })
	dt.Must(t, dt.Copy(t, duck, "SELECT i, 'row ' || i AS v FROM range(1500) r (i)", s, "t", dt.Unchanged))
	dt.Equal(t, statements, 3)
	dt.Equal(t, dt.Rows(t, s, "SELECT count(DISTINCT i), count(*) FROM t WHERE v = format('row %d', i)"), "1500|1500")
	if err := dt.Copy(t, duck, "SELECT repeat('x', 10000) AS v", s, "t", dt.Unchanged); err == nil || !strings.Contains(err.Error(), "max_query_length") {
		t.Errorf("a row that is too long gave %v", err)
	}
	_, err := s.Import(t.Context(), dialect.TableName{Name: "t"}, nil, strings.NewReader(""))
	dt.Equal(t, err != nil && !errors.Is(err, io.EOF), true)
}

func TestTrinoTakesFromAnotherCatalog(t *testing.T) {
	s, url := lake(t, "")
	server, _, _ := strings.Cut(url, "/lake")
	tpch := dt.Connect(t, dt.Open(t, trino.Open, server+"/tpch/tiny"))
	take := func(query string) (int64, error) {
		from, err := tpch.Describe(t.Context(), query)
		dt.Must(t, err)
		return s.(driver.Neighbour).Take(t.Context(), tpch, query, from, dialect.TableName{Name: "t"}, dt.Table(t, s, "", "t").Columns)
	}
	dt.Exec(t, s, "CREATE TABLE t (name varchar, at timestamp)")
	dt.Equal(t, s.(driver.Neighbour).Adjoins(tpch), true)
	count, err := take("SELECT name, TIMESTAMP '2026-01-01 00:00:00.000000000' FROM nation")
	dt.Must(t, err)
	dt.Equal(t, count, 25)
	_, err = take("SELECT name, TIMESTAMP '2026-01-01 00:00:00.000000001' FROM nation")
	dt.Fails(t, err, driver.BadValue, "")
	if err := tpch.(driver.Lake).CanWrite(t.Context()); err == nil {
		t.Error("tpch can be written")
	}
}

func TestTrinoPin(t *testing.T) {
	s, _ := lake(t, "")
	dt.Exec(t, s, "CREATE TABLE t AS SELECT 1 AS i")
	pin := func() string {
		clause, err := s.(driver.Lake).Pin(t.Context(), dt.Table(t, s, "", "t"))
		dt.Must(t, err)
		return clause
	}
	clause := pin()
	dt.Exec(t, s, "INSERT INTO t VALUES (2); ALTER TABLE t ADD COLUMN j integer")
	dt.Equal(t, dt.Rows(t, s, "SELECT i FROM t"+clause), "1")
	dt.Equal(t, pin(), "")
}

func TestTrinoTickets(t *testing.T) {
	s, url := lake(t, "")
	lake, table, ctx := s.(driver.Lake), dialect.TableName{Name: "t"}, t.Context()
	dt.Exec(t, s, "CREATE TABLE t AS SELECT BIGINT '0' AS n")
	var tickets []driver.Ticket
	announce := func(then func() error) {
		lake.Announce(func(ticket driver.Ticket) error { tickets = append(tickets, ticket); return then() })
	}
	landed := func() *driver.Commit {
		commit, err := lake.Landed(ctx, table, tickets[len(tickets)-1])
		dt.Must(t, err)
		return commit
	}
	other := dt.Connect(t, dt.Open(t, trino.Open, url))

	// A statement whose ticket cannot be recorded never starts, and nor does one that is stopped before its first poll.
	for _, then := range []func() error{
		func() error { return context.DeadlineExceeded },
		func() error { return other.(driver.Lake).Stop(ctx, tickets[len(tickets)-1], nil) },
	} {
		announce(then)
		if _, err := s.Exec(ctx, "INSERT INTO t VALUES (1)"); err == nil {
			t.Error("the statement ran")
		}
		dt.Must(t, lake.Stop(ctx, tickets[len(tickets)-1], nil))
		dt.Equal(t, landed(), nil)
	}

	// Another client stops one that is running.
	stopped := make(chan error, 1)
	announce(func() error {
		go func(ticket driver.Ticket) {
			for running := false; !running; {
				rows, err := driver.Fetch(ctx, other, "SELECT 1 FROM system.runtime.tasks WHERE query_id = '"+ticket.ID+"'")
				running = err != nil || len(rows) > 0
			}
			stopped <- other.(driver.Lake).Stop(ctx, ticket, nil)
		}(tickets[len(tickets)-1])
		return nil
	})
	_, err := s.Exec(ctx, "INSERT INTO t "+endless)
	dt.Fails(t, err, driver.Other, "")
	dt.Must(t, <-stopped)

	// A statement of a coordinator that this one has replaced is over. One of another cluster has to be waited out.
	earlier := driver.Ticket{ID: "20200101_000000_00001_other", Server: tickets[0].Server}
	dt.Must(t, lake.Stop(ctx, earlier, nil))
	earlier.Server = "another.example:8080"
	impatient, cancel := context.WithCancel(ctx)
	dt.Equal(t, lake.Stop(impatient, earlier, cancel), context.Canceled)

	// A commit is found behind those of others, and undone with all that follow it.
	tickets = nil
	announce(func() error { return nil })
	dt.Exec(t, s, "INSERT INTO t VALUES (1), (2); UPDATE t SET n = 3 WHERE n = 2")
	dt.Exec(t, other, "ALTER TABLE t EXECUTE optimize")
	dt.Equal(t, landed(), &driver.Commit{Added: 1, Removed: 1})
	lake.Announce(nil)
	for range 2 {
		dt.Must(t, lake.Undo(ctx, table, tickets))
		dt.Equal(t, dt.Rows(t, s, "SELECT n FROM t"), "0")
	}
	dt.Equal(t, landed(), nil)

	dt.Exec(t, s, "INSERT INTO t VALUES (4); ALTER TABLE t EXECUTE expire_snapshots(retention_threshold => '0s')")
	_, err = lake.Landed(ctx, table, tickets[0])
	dt.Equal(t, err, driver.ErrHistoryLost)
}

func TestTrinoSaysWhatAStatementWouldDo(t *testing.T) {
	s, url := lake(t, "")
	catalog := path.Base(path.Dir(url))
	dt.Exec(t, s, "CREATE TABLE a WITH (partitioning = ARRAY['p']) AS SELECT 1 AS p, 1 AS v; CREATE TABLE b (p integer, v integer); CREATE VIEW over_a AS SELECT * FROM a")
	dt.Exec(t, s, "SET SESSION "+catalog+".extended_statistics_enabled = true")
	for sql, want := range map[string]string{
		"(SELECT * FROM over_a WHERE p = 7);":        "reads [main.a]",
		`SELECT * FROM "a$snapshots"`:                "reads [main.a]",
		"SELECT * FROM tpch.tiny.region":             "reads [tpch.tiny.region]",
		"SET SESSION query_max_run_time = '1h'":      "reads []",
		"/* a */ INSERT INTO A SELECT * FROM b":      "reads [main.b], rows of main.a",
		"UPDATE a SET v = 2":                         "reads [main.a], rows of main.a",
		"DELETE FROM a WHERE v = 1":                  "reads [main.a], rows of main.a",
		"DELETE FROM a WHERE p = 1":                  "reads [], rows of main.a",
		"DELETE FROM a WHERE 1 = 0":                  "reads [], rows of main.a",
		"DELETE FROM a":                              "reads [], rows of main.a",
		"EXECUTE IMMEDIATE 'DELETE FROM a'":          "reads [], rows of main.a",
		"TRUNCATE TABLE a":                           "reads [], rows of main.a",
		"CREATE OR REPLACE TABLE a AS SELECT 1 AS p": "reads [], all of main.a",
		`CREATE TABLE "main"."C" (LIKE a)`:           "reads [], all of main.c",
		`DROP TABLE IF EXISTS ` + catalog + `.x."a"`: "reads [], all of x.a",
		"DROP TABLE other.main.a":                    "reads [], all of other.main.a",
		"ALTER TABLE a ADD COLUMN w integer":         "reads [], all of main.a",
		"ALTER TABLE a EXECUTE optimize":             "reads [], all of main.a",
		"ALTER TABLE a EXECUTE expire_snapshots":     "reads [], all of main.a",
		"ANALYZE a":                                  "reads [main.a], all of main.a",
		"CALL system.unregister_table('main', 'a')":  "reads [], all of ",
		"SELECT 1; DELETE FROM a":                    "reads [], all of ",

		"MERGE INTO a USING (VALUES 1) n (p) ON a.p = n.p WHEN MATCHED THEN DELETE": "reads [main.a], rows of main.a",
	} {
		effects, err := s.(driver.Lake).Effects(t.Context(), sql)
		got := fmt.Sprint("reads ", effects.Reads)
		if effects.Changes {
			got += map[bool]string{true: ", rows of ", false: ", all of "}[effects.OnlyRows] + effects.Table.String()
		}
		if err != nil || got != want {
			t.Errorf("%s: got %s and %v, want %s", sql, got, err, want)
		}
	}
	rows, err := driver.Fetch(t.Context(), s, "SELECT * FROM a")
	dt.Must(t, err)
	dt.Equal(t, len(rows) == 1 && len(rows[0]) == 2 && rows[0][1].Text == "1", true)
}
