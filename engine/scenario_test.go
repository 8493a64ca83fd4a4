package engine_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmrun/kmrun/engine"
)

// scenario is a mapping whose source can change any number of times, so that one database serves for a fault at each
// of its steps in turn.
type scenario struct {
	name, mapping string
	// change makes the source's next state, in which $n counts the changes and $day is a stamp that grows with it.
	change string
	// want works out from the source what got should read from the target. With no got, the target is a file.
	want, got string
}

const (
	addRows     = "INSERT INTO src.t (id, v, seen) VALUES "
	goodRows    = "SELECT id, v, seen FROM src.t WHERE v <> 'bad'"
	targetRows  = "SELECT id, v, seen FROM dw.t"
	incremental = "source: {connection: other, table: src.t, incremental: {column: seen}}"
	// A snapshot has a key that is unchanged, one that changes and one that is new, and it has lost one.
	snapshot = "DELETE FROM src.t;" + addRows + "(0, 'same', NULL), ($n, 'changed', $day), ($n + 1, 'new', $day)"
	// An increment has equal rows, and one that ties with the last watermark.
	increment = addRows + "($n, 'twin', $day), ($n, 'twin', $day), ($n, 'tie', $day - INTERVAL '1 day')"
)

var (
	merging = scenario{
		name: "merge", mapping: "source: src.t" + appended + checked + "key: [id]\nikm: {use: merge, deletes: delete}",
		change: snapshot, want: goodRows, got: targetRows,
	}
	rejecting = scenario{
		name: "merge with rejects", mapping: merging.mapping,
		change: snapshot + ", (-1, 'bad', $day)", want: goodRows, got: targetRows,
	}
	versioning = scenario{
		name: "scd2", mapping: "source: src.t" + appended + checked + "key: [id]\nikm: {use: scd2, deletes: close}",
		change: snapshot, want: goodRows, got: targetRows + " WHERE is_current",
	}
	splicing = scenario{
		name: "scd2 with effective", mapping: "source: src.t" + appended + checked + "key: [id]\nikm: {use: scd2, effective: seen, surrogate_key: sk}",
		change: addRows + "($n, 'first', $day), ($n - 1, 'next', $day), ($n - 2, 'late', $day - INTERVAL '36 hours')",
		want:   "SELECT id, v, seen, lead(seen) OVER (PARTITION BY id ORDER BY seen) FROM src.t WHERE v <> 'bad'",
		got:    "SELECT id, v, valid_from, valid_to FROM dw.t",
	}
	appending = scenario{
		name: "incremental append", mapping: incremental + appended + checked,
		change: increment, want: goodRows, got: targetRows,
	}
	exporting = scenario{
		name: "file with append", mapping: incremental + checked + "target: {file: out/t.csv}\ncolumns: {id: id, v: v}\nikm: {use: file, append: true}",
		change: increment, want: "SELECT id, v FROM src.t WHERE v <> 'bad'",
	}
)

// eachScenario runs a test for some scenarios on both databases.
func eachScenario(t *testing.T, scenarios []scenario, test func(*trial)) {
	t.Parallel()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			eachDatabase(t, func(t *testing.T, url string) { test(s.start(t, url)) })
		})
	}
}

// trial is a scenario under way.
type trial struct {
	*fixture
	scenario
	changes int
}

// start makes the first change to the source, and runs nothing.
func (s scenario) start(t *testing.T, url string) *trial {
	tr := &trial{fixture: newFixture(t, url, s.mapping), scenario: s}
	tr.advance("")
	return tr
}

// advance changes the source in one transaction, with more statements if there are any.
func (tr *trial) advance(more string) {
	tr.Helper()
	tr.changes++
	fill := strings.NewReplacer("$n", fmt.Sprint(tr.changes), "$day", "TIMESTAMP '"+stamp(tr.changes)+"'")
	tr.exec(fill.Replace("BEGIN;" + tr.change + ";" + more + "; COMMIT"))
}

// options has a clock that gains a day with each change, so that a run has old records to purge after its commit.
func (tr *trial) options() engine.RunOptions { return engine.RunOptions{Now: day(tr.changes)} }

// atStep gives options that call do just before a run's nth step, and says afterwards whether there was such a step.
func (tr *trial) atStep(n int, do func()) (opts engine.RunOptions, reached *bool) {
	opts, reached = tr.options(), new(bool)
	opts.Progress = beforeStep(n, func(name string) {
		tr.Logf("step %d is %s", n, name)
		*reached = true
		do()
	})
	return opts, reached
}

func beforeStep(n int, do func(name string)) func(engine.Event) {
	return func(event engine.Event) {
		if event.Kind != engine.Stepped {
			return
		}
		if n--; n == 0 {
			do(event.Text)
		}
	}
}

// eachStep tries a fault at step 1, 2 and so on, until try reports that the run had no such step.
func (tr *trial) eachStep(try func(n int) bool) {
	tr.Helper()
	n := 1
	for try(n) {
		n++
	}
	if n < 5 {
		tr.Fatalf("the fault was tried at only %d steps", n-1)
	}
}

// target gives the target's rows, of which a missing target has none.
func (tr *trial) target() []string {
	tr.Helper()
	if tr.got != "" {
		if len(tr.tables("dw", "t")) == 0 {
			return nil
		}
		return tr.query(tr.got)
	}
	text, err := os.ReadFile(filepath.Join(tr.dir, "out", "t.csv"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	tr.must(err)
	return slices.Sorted(slices.Values(strings.Fields(strings.ReplaceAll(string(text), ",", "|"))[1:]))
}

func (tr *trial) tables(schema, pattern string) []string {
	tr.Helper()
	return tr.query(fmt.Sprintf("SELECT table_name FROM information_schema.tables WHERE table_schema = '%s' AND table_name LIKE '%s' ESCAPE '!'", schema, pattern))
}

// expectTidy checks that no work table and no temporary file is left.
func (tr *trial) expectTidy() {
	tr.Helper()
	tr.expect("work tables", tr.tables("kmrun", "w!_%"), nil)
	hidden, err := filepath.Glob(filepath.Join(tr.dir, "out", ".*"))
	tr.must(err)
	tr.expect("temporary files", hidden, nil)
}

func (tr *trial) expectDone() {
	tr.Helper()
	tr.expect("target", tr.target(), tr.query(tr.want))
	tr.expectTidy()
}

// finish runs the mapping with no fault.
func (tr *trial) finish() counts {
	tr.Helper()
	c := tr.run(tr.options())
	tr.expectDone()
	return c
}
