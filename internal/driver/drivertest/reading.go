package drivertest

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

var readingTests = map[string]func(*fixture){
	"values are spelled exactly":     spellsValues,
	"describe":                       describes,
	"tables":                         readsTables,
	"tables follow changes":          followsChanges,
	"list":                           lists,
	"errors have causes":             namesWhatIsMissing,
	"a transaction has one snapshot": keepsSnapshot,
	"cancelling keeps the session":   cancels,
	"a failing receiver":             survivesReceiver,
	"a failing writer":               survivesWriter,
}

var errOutside = errors.New("a failure outside the driver")

const sample = `CREATE TABLE t (i bigint, n decimal(12,3), f double precision, v varchar(9), d date, c time);
	INSERT INTO t VALUES (-9223372036854775807, -0.5, 1e22, 'é''', '0999-12-31', '23:59:58'), (0, 0, 0.1, '', NULL, NULL)`

func spellsValues(f *fixture) {
	const want = "-9223372036854775807|-0.500|1e+22|é'|0999-12-31|23:59:58\n0|0.000|0.1||~|~"
	const query = "SELECT * FROM t ORDER BY i -- the end"
	f.given(sample)
	Equal(f, Rows(f, f.s, query), want)

	from, err := f.s.Describe(f.Context(), query)
	Must(f, err)
	to := slices.Clone(from)
	for i := range to {
		to[i].Type = dialect.Type{Kind: dialect.Text}
	}
	var lines []string
	Must(f, wire.EachRow(to, func(w io.Writer) error { return f.s.Export(f.Context(), query, from, to, w) }, func(fields [][]byte) error {
		cells := make([]string, len(fields))
		for i, field := range fields {
			cells[i] = string(field)
			if field == nil {
				cells[i] = "~"
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
		return nil
	}))
	Equal(f, strings.Join(lines, "\n"), want)
}

func describes(f *fixture) {
	f.given(sample)
	columns, err := f.s.Describe(f.Context(), "SELECT i AS "+f.Dialect().Ident("An id")+", n, f, d FROM t;")
	Must(f, err)
	Equal(f, Signature(columns), "An id bigint, n decimal(12,3), f double, d date")
	_, err = f.s.Describe(f.Context(), f.Endless)
	Must(f, err)

	var empty driver.Result
	Must(f, f.s.Query(f.Context(), "SELECT i, n FROM t WHERE i = 5", &empty))
	Equal(f, Signature(empty.Header), "i bigint, n decimal(12,3)")

	if f.Dialect().Features().Transactions {
		Must(f, f.s.Begin(f.Context()))
		if _, err = f.s.Describe(f.Context(), "SELECT nowhere FROM t"); err == nil {
			f.Fatal("a query with an unknown column was described")
		}
		Must(f, f.s.Query(f.Context(), "SELECT i FROM t", &empty))
		Must(f, f.s.Commit(f.Context()))
	}
}

func readsTables(f *fixture) {
	parent := f.Dialect().Ident("Par'ent")
	f.given(`CREATE TABLE ` + parent + ` (a integer, b integer, PRIMARY KEY (b, a));
		CREATE TABLE child (u integer UNIQUE, id integer PRIMARY KEY, x integer NOT NULL DEFAULT 1, y integer CHECK (y > 0),
			FOREIGN KEY (y, x) REFERENCES ` + parent + ` (b, a));
		CREATE UNIQUE INDEX child_xu ON child (x, u);
		CREATE INDEX child_y ON child (y);
		CREATE VIEW v AS SELECT id FROM child`)
	tables, err := f.s.Tables(f.Context(), []dialect.TableName{
		{Name: "child"}, {Schema: f.Schema, Name: "nothing"}, {Schema: strings.ToUpper(f.Schema), Name: "PAR'ENT"},
		{Name: "V"}, {Schema: "nowhere", Name: "child"},
	})
	Must(f, err)
	if len(tables) != 5 || tables[0] == nil || tables[1] != nil || tables[2] == nil || tables[3] == nil || tables[4] != nil {
		f.Fatalf("got %v", tables)
	}
	child, view, integer := tables[0], tables[3], dialect.Type{Kind: dialect.Integer, Bits: 32}
	Equal(f, child.Name, dialect.TableName{Schema: f.Schema, Name: "child"})
	Equal(f, child.Columns, []dialect.Column{
		{Name: "u", Type: integer}, {Name: "id", Type: integer, NotNull: true},
		{Name: "x", Type: integer, NotNull: true, HasDefault: true}, {Name: "y", Type: integer},
	})
	var uniques []string
	for _, unique := range child.Uniques {
		uniques = append(uniques, strings.Join(unique.Columns, "+"))
	}
	slices.Sort(uniques[1:])
	Equal(f, uniques, []string{"id", "u", "x+u"})
	Equal(f, child.ForeignKeys, []dialect.ForeignKey{
		{Name: child.ForeignKeys[0].Name, Columns: []string{"y", "x"}, Parent: tables[2].Name, To: []string{"b", "a"}},
	})
	Equal(f, tables[2].Name.Name, "Par'ent")
	Equal(f, []bool{child.Plain, child.Stored, view.Plain, view.Stored}, []bool{true, true, false, false})
	Equal(f, Signature(view.Columns), "id integer")
	if f.Admin == nil {
		Equal(f, child.Checks[0].Columns, []string{"y"})
		Equal(f, Rows(f, f.s, "SELECT "+child.Checks[0].Condition+" FROM (VALUES (0), (1)) v (y)"), "false\ntrue")
	}
}

func followsChanges(f *fixture) {
	signature := func(name string) string {
		if table := Table(f, f.s, "", name); table != nil {
			return Signature(table.Columns)
		}
		return "none"
	}
	for _, step := range []struct{ sql, t, u string }{
		{"SELECT 1", "none", "none"},
		{"CREATE TABLE t (a integer)", "a integer", "none"},
		{"ALTER TABLE t ADD COLUMN b date", "a integer, b date", "none"},
		{"ALTER TABLE t RENAME TO u", "none", "a integer, b date"},
		{"CREATE TABLE t AS SELECT b FROM u", "b date", "a integer, b date"},
		{"DROP TABLE u", "b date", "none"},
	} {
		f.given(step.sql)
		Equal(f, []string{step.sql, signature("t"), signature("u")}, []string{step.sql, step.t, step.u})
	}
}

func lists(f *fixture) {
	f.given("CREATE TABLE km_b (i integer); CREATE TABLE kmxa (i integer); CREATE VIEW km_a AS SELECT 1 AS i")
	listed, err := f.s.List(f.Context(), f.Schema, "km_")
	Must(f, err)
	want := []driver.Listed{
		{Name: dialect.TableName{Schema: f.Schema, Name: "km_a"}, View: true}, {Name: dialect.TableName{Schema: f.Schema, Name: "km_b"}},
	}
	Equal(f, listed, want)
	listed, err = f.s.List(f.Context(), "", "")
	Must(f, err)
	if !slices.Contains(listed, want[1]) || slices.ContainsFunc(listed, func(l driver.Listed) bool { return l.Name.Schema == "information_schema" }) {
		f.Errorf("all schemas hold %v", listed)
	}
}

func namesWhatIsMissing(f *fixture) {
	f.given(sample)
	for _, query := range []string{"SELECT nope FROM t", "SELECT t.nope FROM t"} {
		_, err := f.s.Describe(f.Context(), query)
		Fails(f, err, driver.UnknownColumn, "nope")
	}
	Fails(f, f.s.Query(f.Context(), "SELECT * FROM nope", &driver.Result{}), driver.UnknownTable, "nope")
	Fails(f, f.s.Query(f.Context(), "SELECT * FROM nowhere.t", &driver.Result{}), driver.UnknownTable, "")
	Fails(f, f.s.Query(f.Context(), "SELEKT", &driver.Result{}), driver.Other, "")
}

func keepsSnapshot(f *fixture) {
	f.given("CREATE TABLE a (i integer); CREATE TABLE b (i integer)")
	Must(f, f.s.Begin(f.Context()))
	Fails(f, f.s.Begin(f.Context()), driver.Other, "")
	Equal(f, Rows(f, f.s, "SELECT count(*) FROM a"), "0")
	f.given("INSERT INTO b VALUES (1)")
	Equal(f, Rows(f, f.s, "SELECT count(*) FROM b"), "0")
	Must(f, f.s.Commit(f.Context()))
	Equal(f, Rows(f, f.s, "SELECT count(*) FROM b"), "1")
	Must(f, f.s.Rollback(f.Context()))
}

func cancels(f *fixture) {
	for _, delay := range []time.Duration{0, 100 * time.Microsecond, 50 * time.Millisecond} {
		Must(f, f.s.Begin(f.Context()))
		ctx, cancel := context.WithTimeout(f.Context(), delay)
		if err := f.s.Query(ctx, f.Endless, &driver.Result{}); !errors.Is(err, context.DeadlineExceeded) {
			f.Errorf("got %v", err)
		}
		Must(f, f.s.Rollback(ctx))
		cancel()
		Equal(f, Rows(f, f.s, "SELECT 1"), "1")
	}
}

type failingReceiver struct{ driver.Result }

func (*failingReceiver) Row([]driver.Value) error { return errOutside }

func survivesReceiver(f *fixture) {
	Equal(f, f.s.Query(f.Context(), f.Many, &failingReceiver{}), errOutside)
	Must(f, f.s.Begin(f.Context()))
	Equal(f, f.s.Query(f.Context(), "SELECT 1", &failingReceiver{}), errOutside)
	Equal(f, Rows(f, f.s, "SELECT 1"), "1")
	Must(f, f.s.Commit(f.Context()))
}

type writerFunc func([]byte) (int, error)

func (write writerFunc) Write(p []byte) (int, error) { return write(p) }

func survivesWriter(f *fixture) {
	columns, err := f.s.Describe(f.Context(), f.Many)
	Must(f, err)
	for _, to := range [][]dialect.Column{columns, {{Type: dialect.Type{Kind: dialect.Text}}}} {
		err = f.s.Export(f.Context(), f.Many, columns, to, writerFunc(func([]byte) (int, error) { return 0, errOutside }))
		Equal(f, err, errOutside)

		ctx, cancel := context.WithCancel(f.Context())
		err = f.s.Export(ctx, f.Many, columns, to, writerFunc(func(p []byte) (int, error) {
			cancel()
			return len(p), nil
		}))
		Equal(f, err, context.Canceled)
		Equal(f, Rows(f, f.s, "SELECT 1"), "1")
	}
}
