package plan_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kmrun/kmrun/engine/internal/plantest"

	"github.com/kmrun/kmrun/engine/internal/plan"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

var (
	update  = flag.Bool("update", false, "rewrite the golden plans in testdata")
	spelled = flag.String("spell", "", "write every plan with all its SQL to this folder, to compare two commits by")
)

var goldenSources = map[string]string{
	"table":     "source: src.item",
	"server":    "source: {connection: crm, table: src.item}",
	"file":      "source: {file: in/*.csv}",
	"watermark": "source: {connection: crm, table: src.item, incremental: {column: id}}",
	"files":     "source: {file: in/*.csv, incremental: files}",
	"journal":   "source: {journal: j}",
	"following": "source: {journal: j, as: i}\njoins: [{table: src.shop, as: s, on: s.id = i.shop}]\ncolumns: {id: i.id, name: i.name, city: s.city}",
}

var goldenIKMs = [][2]string{
	{"append", "target: dw.product\nikm: append"},
	{"replace", "target: dw.product\nikm: {use: append, truncate: true}"},
	{"merge", "target: dw.product\nkey: [id]\nikm: {use: merge, deletes: delete}"},
	{"scd2", "target: dw.product\nkey: [id]\nikm: scd2"},
	{"recycling slice", "target: {table: dw.product, where: id > 0}\nkey: [id]\nckm: {max_errors: 5, recycle: true}\nchecks: [{not_null: name}]"},
}

// A golden file lists the steps of one kind of source under each IKM and dialect, for a new and for a filled target. Each
// statement is spelled once for PostgreSQL, and is otherwise known by its hash. After a change that is meant, run
//
//	go test ./engine/internal/plan -update
func TestGoldenPlans(t *testing.T) {
	for name, source := range goldenSources {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var g golden
			for _, ikm := range goldenIKMs {
				for _, d := range []dialect.Dialect{dialect.Postgres, dialect.DuckDB, dialect.Oracle, dialect.Trino} {
					g.addRuns(t, ikm[0], source+"\n"+ikm[1], d)
				}
			}
			path := filepath.Join("testdata", name+".golden")
			if *spelled != "" {
				must(t, os.WriteFile(filepath.Join(*spelled, name), []byte(g.full.String()), 0o644))
			}
			if *update {
				must(t, os.WriteFile(path, []byte(g.short.String()), 0o644))
			}
			want, err := os.ReadFile(path)
			must(t, err)
			got := strings.Split(g.short.String()+"(end)", "\n")
			for i, line := range strings.Split(string(want)+"(end)", "\n") {
				if got[i] != line {
					t.Fatalf("%s:%d differs; if that is meant, run with -update\n got: %s\nwant: %s", path, i+1, got[i], line)
				}
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// golden collects the text of one golden file, and the same with all its SQL.
type golden struct {
	short, full strings.Builder
	seen        []string
}

// addRuns plans a mapping's first run, and then a second one from the state that the first would leave.
func (g *golden) addRuns(t *testing.T, ikm, definition string, d dialect.Dialect) {
	m, err := plantest.TryMapping(t, d, definition)
	if err != nil {
		g.add(ikm+", "+d.Name(), nil, err, false)
		return
	}
	lines, err := m.TryList()
	g.add(ikm+", "+d.Name()+", new target", lines, err, d == dialect.Postgres)
	if err == nil {
		lines, err = m.Loaded().TryList()
		g.add(ikm+", "+d.Name()+", filled target", lines, err, d == dialect.Postgres)
	}
}

var workPrefix = regexp.MustCompile(`(?i)w_[0-9a-f]{12}_[0-9a-f]{6}_`)

func (g *golden) add(title string, lines []plan.Listed, err error, spell bool) {
	fmt.Fprintf(&g.short, "== %s\n", title)
	fmt.Fprintf(&g.full, "== %s\n", title)
	if err != nil {
		fmt.Fprintln(&g.short, err)
		fmt.Fprintln(&g.full, err)
		return
	}
	var group string
	var names, definitions []string
	flush := func() {
		if len(names) > 0 {
			fmt.Fprintf(&g.short, "%s: %s\n%s", group, strings.Join(names, ", "), strings.Join(definitions, ""))
		}
		names, definitions = nil, nil
	}
	for _, l := range lines {
		sql := workPrefix.ReplaceAllString(strings.Join(strings.Fields(l.SQL), " "), "w_")
		if slices.Contains(store.RecordSteps, l.Name) {
			sql = "(a record, which holds a duration)"
		}
		if next := strings.TrimSpace(l.Phase + " " + strings.ReplaceAll(l.Only, ", and ", ", ")); next != group {
			flush()
			group = next
		}
		hash := store.Hash(l.Connection, sql)[:4]
		names = append(names, l.Name+" "+hash)
		if spell && !slices.Contains(g.seen, hash) {
			g.seen, definitions = append(g.seen, hash), append(definitions, "  "+hash+" "+sql+"\n")
		}
		fmt.Fprintf(&g.full, "%s: %s on %s: %s\n", group, l.Name, l.Connection, sql)
	}
	flush()
}
