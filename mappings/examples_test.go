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

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	found, err := filepath.Glob(pattern)
	if err != nil || len(found) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return found
}

// TestExamplesOwnTests is `kmrun test` on every example, and on the project that `kmrun init` writes.
func TestExamplesOwnTests(t *testing.T) {
	for _, folder := range append(glob(t, "*/mappings"), "../cmd/kmrun/starter/mappings") {
		dir := filepath.Dir(folder)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			project, err := engine.Load(dir, engine.Options{})
			if err != nil {
				t.Fatal(err)
			}
			defer project.Close()
			results, err := project.Test(t.Context(), engine.TestOptions{})
			for _, r := range results {
				if r.Status != engine.Succeeded {
					t.Errorf("%s: %s\n%s", r.Subject, r.Name, r.Error)
				}
			}
			if err != nil || len(results) == 0 {
				t.Errorf("%d tests ran: %v", len(results), err)
			}
		})
	}
}

// TestExamples runs the examples that need no server but the warehouse, each of which has a file in testdata.
func TestExamples(t *testing.T) {
	for _, expected := range glob(t, "testdata/*.txtar") {
		name := strings.TrimSuffix(filepath.Base(expected), ".txtar")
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
