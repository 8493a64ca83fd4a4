package engine_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kmrun/kmrun/engine"
)

// property checks a property on both databases.
func property(t *testing.T, holds func(t *rapid.T, url string)) {
	eachDatabase(t, func(t *testing.T, url string) {
		rapid.Check(t, func(t *rapid.T) { holds(t, url) })
	})
}

// row is a row of src.t.
type row struct {
	id, v, one, every, kept, audit, seen string
	gone                                 bool
}

// bad is the value of v that breaks the rule in checked.
const bad = "bad"

const checked = `
checks: [{condition: v <> 'bad'}]
ckm: {max_errors: unlimited}
`

// keyed is the part of a mapping that gives each way of changing a column of its own. Column v has the IKM's default.
const keyed = checked + `target: dw.t
key: [id]
columns:
  id:
  v:
  one: {on_change: overwrite}
  every: {on_change: overwrite_all}
  kept: {on_change: keep}
  audit: {on_change: ignore}
`

const keyedColumns = "id, v, one, every, kept, audit"

// line spells the row's keyedColumns, and then more.
func (r row) line(more ...string) string {
	return line(append([]string{r.id, r.v, r.one, r.every, r.kept, r.audit}, more...)...)
}

// overwrites reports whether the rows differ in a column that is overwritten.
func (r row) overwrites(old row) bool { return r.one != old.one || r.every != old.every }

// contradicts reports whether two rows of one key and time say different things.
func (r row) contradicts(other row) bool {
	return r.gone != other.gone || !r.gone && (r.v != other.v || r.overwrites(other) || r.kept != other.kept)
}

func pick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

// drawRow draws from so few values that repeats are common.
func drawRow(t *rapid.T, id string) row {
	return row{
		id: id, v: pick(t, "v", "A", "B", "A", null, "A", "B", bad), one: pick(t, "one", "p", "p", "q", null),
		every: pick(t, "every", "x", "x", "y", null), kept: pick(t, "kept", "k", "l", null), audit: null, seen: null,
	}
}

// drawSnapshot draws a source in which a key may be missing, repeated or NULL. Its audit column names the run.
func drawSnapshot(t *rapid.T, run int, complete func(*row)) []row {
	var rows []row
	for _, id := range []string{"1", "2", "3", "4", "5", null} {
		for range pick(t, "copies", 1, 0, 1, 2, 1, 3) {
			r := drawRow(t, id)
			r.audit = fmt.Sprint("run", run)
			complete(&r)
			rows = append(rows, r)
		}
	}
	return rows
}

// drawSource gives a mapping's source, which is read in place or loaded through an LKM.
func drawSource(t *rapid.T, more string) string {
	return fmt.Sprintf("source: {connection: %s, table: src.t%s}", pick(t, "connection", "warehouse", "other"), more)
}

func byKey(rows []row) map[string][]row {
	keys := map[string][]row{}
	for _, r := range rows {
		keys[r.id] = append(keys[r.id], r)
	}
	return keys
}

func (f *fixture) insert(rows []row) {
	f.Helper()
	if len(rows) == 0 {
		return
	}
	values := make([]string, len(rows))
	for i, r := range rows {
		values[i] = "('" + strings.ReplaceAll(r.line(r.seen, strconv.FormatBool(r.gone)), "|", "', '") + "')"
	}
	statement := "INSERT INTO src.t VALUES\n" + strings.ReplaceAll(strings.Join(values, ",\n"), "'"+null+"'", "NULL")
	f.Log(statement)
	f.exec(statement)
}

func (f *fixture) replaceSource(rows []row) {
	f.Helper()
	f.exec("DELETE FROM src.t")
	f.insert(rows)
}

// expectRepeatWritesNothing runs again on the same input.
func (f *fixture) expectRepeatWritesNothing(opts engine.RunOptions) {
	f.Helper()
	stored := "SELECT * FROM dw.t"
	if f.postgres {
		stored = "SELECT xmin::text, * FROM dw.t" // shows even a row that was written with its own values
	}
	before := f.query(stored)
	if c := f.run(opts); c.written() != 0 {
		f.Fatalf("a repeat counted %+v", c)
	}
	f.expect("after a repeat", f.query(stored), before)
}

// expectRejects checks how many source rows the last run put in the error table.
func (f *fixture) expectRejects(want int64) {
	f.Helper()
	if want == 0 {
		return // there may be no error table
	}
	got := f.query("SELECT count(DISTINCT km__row) FROM kmrun.t_errors WHERE km_run_id = (SELECT max(run_id) FROM kmrun.runs)")
	f.expect("rejects", got, []string{fmt.Sprint(want)})
}

func without(rows []row, unwanted func(row) bool) []row {
	return slices.DeleteFunc(slices.Clone(rows), unwanted)
}
