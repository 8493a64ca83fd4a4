package mappings_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/internal/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

func TestExamples(t *testing.T) {
	projects, err := filepath.Glob("*/mappings")
	if err != nil || len(projects) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, folder := range projects {
		name := filepath.Dir(folder)
		t.Run(name+"/duckdb", func(t *testing.T) { runTwice(t, name, "duckdb:warehouse.duckdb") })
		t.Run(name+"/postgres", func(t *testing.T) { runTwice(t, name, testdb.Postgres(t)) })
	}
}

// runTwice expects the rows of testdata/NAME.txtar both times.
func runTwice(t *testing.T, name, warehouse string) {
	t.Setenv("WAREHOUSE_URL", warehouse)
	expected, err := txtar.ParseFile(filepath.Join("testdata", name+".txtar"))
	if err != nil {
		t.Fatal(err)
	}
	dir := freshCopy(t, name)
	runAndCompare(t, dir, expected)
	for _, m := range runAndCompare(t, dir, expected).Mappings {
		if m.Inserted+m.Updated+m.Deleted > 0 {
			t.Errorf("the second run wrote rows: %+v", m)
		}
	}
}

// freshCopy leaves out the warehouse that a run in the checkout has made.
func freshCopy(t *testing.T, project string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(project)); err != nil {
		t.Fatal(err)
	}
	leftovers, err := fs.Glob(os.DirFS(dir), "*.duckdb*")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range leftovers {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func runAndCompare(t *testing.T, dir string, expected *txtar.Archive) *engine.Result {
	t.Helper()
	project, err := engine.Load(dir, engine.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer project.Close()
	result, err := project.Run(t.Context(), engine.RunOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for _, query := range expected.Files {
		var got rows
		if err := project.Query(t.Context(), "", query.Name, &got); err != nil {
			t.Fatal(err)
		}
		if got.String() != string(query.Data) {
			t.Errorf("%s\ngot:\n%swant:\n%s", query.Name, got.String(), query.Data)
		}
	}
	return result
}

type rows struct{ strings.Builder }

func (*rows) Columns([]engine.Column) error { return nil }

func (r *rows) Row(values []engine.Value) error {
	cells := make([]string, len(values))
	for i, value := range values {
		if cells[i] = value.Text; value.Null {
			cells[i] = "NULL"
		}
	}
	r.WriteString(strings.Join(cells, "|") + "\n")
	return nil
}
