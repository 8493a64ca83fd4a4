package executor

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/duckdb"
)

// fixture is an executor on an in-memory DuckDB, whose table src has the rows 1,a and 2,b.
type fixture struct {
	*testing.T
	*Executor
	// fault, if set, runs each statement and each commit in their place. A commit's SQL is COMMIT.
	fault func(sql string, send func() error) error
}

// newFixture takes the definitions of the mappings a, b and so on.
func newFixture(t *testing.T, definitions ...string) *fixture {
	t.Parallel()
	f, dir := &fixture{T: t}, t.TempDir()
	f.must(os.Mkdir(filepath.Join(dir, "mappings"), 0o755))
	f.must(os.WriteFile(filepath.Join(dir, "kmrun.yaml"), []byte(`connections: {warehouse: "duckdb::memory:"}`), 0o644))
	for i, definition := range definitions {
		f.must(os.WriteFile(filepath.Join(dir, "mappings", string(rune('a'+i))+".yaml"), []byte(definition), 0o644))
	}
	project, err := mapping.Load(dir, mapping.Options{})
	f.must(err)
	f.Executor = &Executor{
		Planner: &job.Planner{Project: project, Library: library},
		Open: func(url string) (driver.Database, error) {
			db, err := duckdb.Open(url, dir)
			return faultyDatabase{db, f}, err
		},
	}
	t.Cleanup(func() { f.must(f.Close()) })
	f.sql("CREATE TABLE src AS SELECT * FROM (VALUES (1, 'a'), (2, 'b')) v (id, v)")
	return f
}

var library = module.NewLibrary("testdata")

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// sql gives a statement's rows, with commas between the values and spaces between the rows.
func (f *fixture) sql(statement string) string {
	f.Helper()
	s, err := f.Session(f.Context(), mapping.DefaultConnection)
	f.must(err)
	defer s.Close()
	rows, err := driver.Fetch(f.Context(), s, statement)
	f.must(err)
	var lines []string
	for _, row := range rows {
		var values []string
		for _, value := range row {
			values = append(values, value.Text)
		}
		lines = append(lines, strings.Join(values, ","))
	}
	slices.Sort(lines)
	return strings.Join(lines, " ")
}

func (f *fixture) expect(query, want string) {
	f.Helper()
	if got := f.sql(query); got != want {
		f.Errorf("%s\n got: %s\nwant: %s", query, got, want)
	}
}

func newTestRun() *Run {
	return &Run{ID: store.NewRunID(time.Now()), Now: time.Now().Truncate(time.Microsecond)}
}

// execute runs some mappings as one unit.
func (f *fixture) execute(run *Run, names ...string) []Outcome {
	f.Helper()
	var work []Work
	for _, m := range f.Planner.Project.Mappings {
		if slices.Contains(names, m.Name) {
			job, err := f.Planner.Job(m)
			f.must(err)
			work = append(work, Work{job, silent{}})
		}
	}
	return f.Execute(f.Context(), run, work)
}

// load runs the mapping a, which has to succeed.
func (f *fixture) load() Outcome {
	f.Helper()
	outcome := f.execute(newTestRun(), "a")[0]
	f.must(outcome.Err)
	return outcome
}

func (f *fixture) expectFailure(outcome Outcome, text string) {
	f.Helper()
	if outcome.Err == nil || !strings.Contains(outcome.Err.Error(), text) {
		f.Fatalf("got the error %v, want one with %q", outcome.Err, text)
	}
}

func (f *fixture) expectNoWorkTables() {
	f.Helper()
	f.expect("SELECT table_name FROM duckdb_tables() WHERE starts_with(table_name, 'w_')", "")
}

type faultyDatabase struct {
	driver.Database
	fixture *fixture
}

func (d faultyDatabase) Session(ctx context.Context) (driver.Session, error) {
	s, err := d.Database.Session(ctx)
	return &faultySession{s, d.fixture}, err
}

type faultySession struct {
	driver.Session
	fixture *fixture
}

func (s *faultySession) send(sql string, send func() error) error {
	if s.fixture.fault == nil {
		return send()
	}
	return s.fixture.fault(sql, send)
}

func (s *faultySession) Exec(ctx context.Context, sql string) (n int64, err error) {
	err = s.send(sql, func() (err error) {
		n, err = s.Session.Exec(ctx, sql)
		return err
	})
	return n, err
}

func (s *faultySession) Query(ctx context.Context, sql string, to driver.Receiver) error {
	return s.send(sql, func() error { return s.Session.Query(ctx, sql, to) })
}

func (s *faultySession) Commit(ctx context.Context) error {
	return s.send("COMMIT", func() error { return s.Session.Commit(ctx) })
}
