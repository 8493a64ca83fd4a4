package engine_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"pgregory.net/rapid"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/internal/testdb"
)

// null is how the tests spell NULL.
const null = "~"

// tester is what testing.T and rapid.T have in common.
type tester interface {
	rapid.TB
	Cleanup(func())
	Context() context.Context
}

// eachDatabase runs a test with the URL of a DuckDB and of a PostgreSQL database.
func eachDatabase(t *testing.T, test func(t *testing.T, url string)) {
	t.Parallel()
	t.Run("duckdb", func(t *testing.T) {
		t.Parallel()
		test(t, "duckdb:warehouse.duckdb")
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, testdb.Postgres(t))
	})
}

// fixture is a project whose one mapping, t, starts with an empty table src.t and no target. The connection other
// leads to the warehouse as well, so that a source on it has to be loaded like one on another server.
type fixture struct {
	tester
	project  *engine.Project
	dir      string
	postgres bool
}

func newFixture(t tester, url, mapping string) *fixture {
	t.Helper()
	f := &fixture{tester: t, postgres: strings.HasPrefix(url, "postgres")}
	var err error
	f.dir, err = os.MkdirTemp("", "kmrun-test-")
	f.must(err)
	t.Cleanup(func() { f.must(os.RemoveAll(f.dir)) })
	f.must(os.CopyFS(f.dir, fstest.MapFS{
		"kmrun.yaml":      {Data: fmt.Appendf(nil, "connections: {warehouse: %q, other: %[1]q}", url)},
		"mappings/t.yaml": {Data: []byte(mapping)},
	}))
	t.Logf("mapping:\n%s", mapping)
	f.project = f.load()
	f.exec(`DROP SCHEMA IF EXISTS src CASCADE; DROP SCHEMA IF EXISTS dw CASCADE; DROP SCHEMA IF EXISTS kmrun CASCADE;
		CREATE SCHEMA src;
		CREATE TABLE src.t (id integer, v text, one text, every text, kept text, audit text, seen timestamp, gone boolean)`)
	return f
}

// load opens the project with connections of its own.
func (f *fixture) load() *engine.Project {
	f.Helper()
	project, err := engine.Load(f.dir, engine.Options{})
	f.must(err)
	f.Cleanup(func() { f.must(project.Close()) })
	return project
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) exec(script string) {
	f.Helper()
	f.must(f.project.Query(f.Context(), "", script, new(lines)))
}

// query returns a result's rows in sorted order.
func (f *fixture) query(sql string) []string {
	f.Helper()
	var rows lines
	f.must(f.project.Query(f.Context(), "", sql, &rows))
	return slices.Sorted(slices.Values(rows))
}

// lines receives each row as its values with | between them.
type lines []string

func (*lines) Columns([]engine.Column) error { return nil }

func (l *lines) Row(values []engine.Value) error {
	cells := make([]string, len(values))
	for i, value := range values {
		if cells[i] = value.Text; value.Null {
			cells[i] = null
		}
	}
	*l = append(*l, line(cells...))
	return nil
}

func line(cells ...string) string { return strings.Join(cells, "|") }

// expect compares rows in any order.
func (f *fixture) expect(what string, got, want []string) {
	f.Helper()
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		f.Fatalf("%s:\n  %s\nwant:\n  %s", what, strings.Join(got, "\n  "), strings.Join(want, "\n  "))
	}
}

type counts struct{ read, inserted, updated, deleted, unchanged, superseded, rejected int64 }

func countsOf(result *engine.Result) counts {
	m := result.Mappings[0]
	return counts{m.Read, m.Inserted, m.Updated, m.Deleted, m.Unchanged, m.Superseded, m.Rejected}
}

func (c counts) written() int64 { return c.inserted + c.updated + c.deleted }

// run runs the mapping, which must succeed and account for every row that it read.
func (f *fixture) run(opts engine.RunOptions) counts {
	f.Helper()
	result, err := f.project.Run(f.Context(), opts)
	f.must(err)
	c := countsOf(result)
	if c.read != c.inserted+c.updated+c.unchanged+c.superseded+c.rejected {
		f.Fatalf("the counts do not add up: %+v", c)
	}
	return c
}

func (f *fixture) expectCounts(got, want counts) {
	f.Helper()
	if got != want {
		f.Fatalf("counts: %+v\n  want: %+v", got, want)
	}
}

// day is the start of the nth day of 2020.
func day(n int) time.Time { return time.Date(2020, time.January, n, 0, 0, 0, 0, time.UTC) }

// stamp spells a day as a timestamp, so that the order of stamps is that of their days.
func stamp(n int) string { return day(n).Format(time.DateTime) }
