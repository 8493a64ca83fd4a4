// Package plantest plans a mapping against a made-up catalog, for the tests of the planner's packages. The scenarios
// check on real databases what the planned statements do.
package plantest

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/plan"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file"
)

const project = `connections:
  default: duckdb:warehouse.duckdb
  crm: postgres://crm.invalid/crm
  meta: postgres://meta.invalid/meta
state: meta
journals:
  j: {connection: crm, tables: [src.item]}
`

// Merge is the shortest mapping that has a key.
const Merge = "source: src.item\ntarget: dw.product\nkey: [id]\n"

var (
	library = module.NewLibrary("testdata")
	clock   = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
)

// Mapping is the mapping m, whose target is dw.product, before one of its runs. A test may change its fields.
type Mapping struct {
	Job     *job.Job
	Catalog *Catalog
	Setting job.Setting

	t *testing.T
}

// New gives a mapping before its first run, on a warehouse that speaks d.
func New(t *testing.T, d dialect.Dialect, definition string) *Mapping {
	t.Helper()
	m, err := TryMapping(t, d, definition)
	must(t, err)
	return m
}

// TryMapping is New for a mapping that may have a mistake.
func TryMapping(t *testing.T, d dialect.Dialect, definition string) (*Mapping, error) {
	j, err := newJob(t, definition)
	if err != nil {
		return nil, err
	}
	m := &Mapping{t: t, Job: j, Catalog: &Catalog{warehouse: d, Entries: []file.Entry{{Path: "in/1.csv", Size: 10, Modified: clock}}}}
	m.Setting = job.Setting{RunID: "run1", Now: clock, TargetConn: mapping.DefaultConnection, Staging: mapping.DefaultConnection,
		Target: dialect.TableName{Schema: "dw", Name: "product"}, Windows: job.Windows{}}
	for _, feed := range j.Mapping.Feeds() {
		window := &store.Window{Connection: mapping.DefaultConnection, Changes: dialect.TableName{Schema: "kmrun", Name: "journal_item"},
			Columns: itemColumns(dialect.Postgres), Stored: itemColumns(dialect.Postgres), Key: []string{"id"}, Head: 10, Last: 10,
			Copy: &store.Copy{Table: dialect.TableName{Schema: "kmrun", Name: "copy_item"}, Position: 10, TakenAt: "2026-01-02 03:00:00+00"}}
		if !d.Features().Transactions {
			window.Connection = "meta"
		}
		m.Setting.Windows[feed.Table] = window
	}
	return m, nil
}

func newJob(t *testing.T, definition string) (*job.Job, error) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "mappings"), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "kmrun.yaml"), []byte(project), 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "mappings", "m.yaml"), []byte(definition), 0o644))
	loaded, err := mapping.Load(dir, mapping.Options{})
	must(t, err)
	return (&job.Planner{Project: loaded, Library: library}).Job(loaded.Mappings[0])
}

// Loaded moves on to the second run. The first has filled the target, and the source has a new file, new rows or new changes.
func (m *Mapping) Loaded() *Mapping {
	m.t.Helper()
	catalog, setting, state := m.Catalog, &m.Setting, m.NextState()
	catalog.Target = m.Describe().Result()
	catalog.Entries = append(catalog.Entries, file.Entry{Path: "in/2.csv", Size: 10, Modified: clock})
	setting.RunID, setting.State = "run2", state
	setting.Loaded = []store.File{{Path: "in/1.csv", Size: 10, Modified: clock.UnixNano(), Digest: "in/1.csv", RunID: "run1"}}
	for _, window := range setting.Windows {
		window.Head, window.Last = 20, 20
	}
	if increment := state.Increment; increment != nil && increment.Column != "" {
		increment.Mark, increment.Floor = "7", "7"
	}
	if following := state.Following; following != nil {
		names := store.Names{Dialect: catalog.warehouse, Schema: "kmrun"}
		catalog.own = append(catalog.own, names.Owned("m", "progress", "dw.product"))
		for _, mirror := range following.Mirrors {
			catalog.own = append(catalog.own, mirror.Table)
		}
	}
	return m
}

// Edited gives a mapping that reads no journal another definition.
func (m *Mapping) Edited(definition string) *Mapping {
	m.t.Helper()
	j, err := newJob(m.t, definition)
	must(m.t, err)
	m.Job = j
	return m
}

// Describe describes the mapping.
func (m *Mapping) Describe() *plan.Description {
	m.t.Helper()
	d, err := plan.Describe(m.t.Context(), m.Job, m.Catalog, m.Setting)
	must(m.t, err)
	return d
}

// Draft starts an empty plan.
func (m *Mapping) Draft() *draft.Draft {
	m.t.Helper()
	return draft.New(m.Describe().Description, step.NewTally(clock))
}

// TryList gives all that a run may send.
func (m *Mapping) TryList() ([]plan.Listed, error) {
	d, err := plan.Describe(m.t.Context(), m.Job, m.Catalog, m.Setting)
	if err != nil {
		return nil, err
	}
	_, lines, err := d.List()
	return lines, err
}

// SQL gives the text of the statements of some name that a run may send, or "" if there is none.
func (m *Mapping) SQL(name string) string {
	m.t.Helper()
	lines, err := m.TryList()
	must(m.t, err)
	var texts []string
	for _, line := range lines {
		if line.Name == name {
			texts = append(texts, line.SQL)
		}
	}
	return strings.Join(texts, "\n")
}

var (
	stateJSON = regexp.MustCompile(`\{"run_id".*\}`)
	// Oracle's long literals come in pieces.
	literalJoint = regexp.MustCompile(`'\) *\|\|\s*TO_CLOB\('`)
)

// NextState is the state that a run would leave if it found no rows.
func (m *Mapping) NextState() *store.State {
	m.t.Helper()
	text := literalJoint.ReplaceAllString(m.SQL("insert_state")+"\n"+m.SQL("update_state"), "")
	state := &store.State{}
	must(m.t, json.Unmarshal([]byte(stateJSON.FindString(text)), state))
	return state
}

// Run interprets some steps with no database, so that what they decide depends on the tally alone. It gives the names of
// the statements that it would have sent.
func Run(t *testing.T, tally *step.Tally, steps ...step.List) ([]string, error) {
	sent := &sentNames{}
	_, err := step.Interpreter{Sender: sent, Tally: tally}.Run(t.Context(), slices.Concat(steps...))
	return *sent, err
}

type sentNames []string

func (s *sentNames) Send(_ context.Context, stmt step.Statement) (step.Result, error) {
	*s = append(*s, stmt.Name)
	return step.Result{}, nil
}

func (*sentNames) Explain(_ step.Statement, err error) error { return err }

// WantError fails a test unless an error has some text in it. With no text, it wants no error.
func WantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
