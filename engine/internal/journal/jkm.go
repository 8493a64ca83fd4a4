package journal

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// defaultJKM is for a journal that names none.
const defaultJKM = "logical"

// jkmContext is what a JKM's templates see.
type jkmContext struct {
	module.Scope
	// Journal is the journal's name, and ID a name for its objects on the source, in lower-case letters, digits and _.
	Journal, ID string
	Action      string
	// Tables are all the journal's, or in a snapshot those to copy. Table is the current one in an each=table step.
	Tables []*table
	Table  *table
	// Position is how far the source has been read, and Mark what the snapshot's step into=mark gave.
	Position, Mark string
	// LastPosition is the position that the current round started from.
	LastPosition string
	// LastCommit is what the JKM's reader last gave as such, and Revision what the header said when the JKM was last
	// installed or upgraded.
	LastCommit, Revision string
	// Capturing is false for `journal status`, which may run beside a capture.
	Capturing bool
	// Reader and Rows come from the JKM's reader.
	Reader map[string]string
	Rows   []map[string]string
}

// table is a captured table as a JKM sees it. It prints as its quoted name.
type table struct {
	Schema, Name string
	// ID stands for the table in the JKM's own records.
	ID           string
	Columns, Key []module.Column
	// Wanted are the columns that the journal captures: all, unless the project lists some.
	Wanted []module.Column
	// Grew means that it has got columns since the last capture, and Altered that its columns or parts differ in any way.
	Grew, Altered bool
	// Before is the table as the last capture found it.
	Before struct{ Columns, Parts []string }

	key, quoted string
	captured    cdc.Table
	// parts are what it is made of, each with whether it began empty.
	parts map[string]bool
	// ids are by column, if the JKM gives any.
	ids map[string]string
	// omitted names the columns that the JKM cannot capture.
	omitted []string
}

func (t *table) String() string { return t.quoted }

// jkm is a JKM that is bound to a journal.
type jkm struct {
	*module.Renderer
	j        *Journal
	context  *jkmContext
	reader   cdc.Reader
	revision string
	// latest has each table as it was last described, by key.
	latest map[string]*table
	// skipped has the transactions of this round that the reader could not read, by key.
	skipped map[string][]span
	// repeats means that the current step has kept a result already, for another table or row.
	repeats bool
}

// Validate checks a journal against its JKM. It needs no connection.
func (e Env) Validate(spec *mapping.Journal) error {
	_, _, err := e.bindOptions(spec.JKM)
	return err
}

func (e Env) bindOptions(use mapping.Use) (*module.Module, module.Options, error) {
	if use.Name.Text == "" {
		use.Name.Text = defaultJKM
	}
	m, err := e.Library.Get(module.Journalize, use.Name)
	if err != nil {
		return nil, nil, err
	}
	options, err := m.Bind(use)
	return m, options, err
}

func (j *Journal) bind(use mapping.Use) (*jkm, error) {
	m, options, err := j.bindOptions(use)
	if err != nil {
		return nil, err
	}
	c := &jkmContext{Scope: module.NewScope(j.origin, func(name string) string { return j.origin.Ident(j.state.ID + "_" + name) }), Journal: j.spec.Name}
	c.Options, c.ID, c.Results = options, j.state.ID, map[string][]module.Row{}
	k := &jkm{Renderer: m.Renderer(&c.Scope, c), j: j, context: c, latest: map[string]*table{}}
	h := k.Header()
	k.revision = h.Text("revision", "")
	if reason := h.Text("invalid", ""); reason != "" {
		return nil, diag.Invalidf(j.spec.Pos, "%s: %s", m.Title(), reason)
	}
	if name := h.Text("reader", ""); name != "" {
		k.reader = j.Readers[name]
		if k.reader == nil {
			return nil, diag.Unknown(diag.Pos{File: m.File}, "reader", name, slices.Collect(maps.Keys(j.Readers)))
		}
	}
	return k, h.Err()
}

// installed is the JKM that the journal was started with, which may no longer be the project's.
func (j *Journal) installed() (*jkm, error) {
	use := j.spec.JKM
	if name := use.Name.Text; name != j.state.JKM && (name != "" || j.state.JKM != defaultJKM) {
		use = mapping.Use{Name: mapping.Name{Text: j.state.JKM, Pos: j.spec.Pos}}
		for name, option := range j.state.Options {
			use.Options = append(use.Options, mapping.Field{Name: mapping.Name{Text: name}, Value: mapping.Value{Kind: option.Kind, Text: option.Text}})
		}
	}
	k, err := j.bind(use)
	if err != nil {
		return nil, err
	}
	for key, known := range j.state.Tables {
		t := j.newTable(key, dialect.TableName{Schema: known.Schema, Name: known.Name})
		columns, err := j.recordedColumns(known)
		if err != nil {
			return nil, err
		}
		j.setColumns(t, columns, known.Key)
		k.latest[key] = t
	}
	k.choose(func(string, *store.JournalTable) bool { return true })
	return k, nil
}

// choose sets the tables that the JKM's steps see, and reports whether there are any.
func (k *jkm) choose(wanted func(key string, known *store.JournalTable) bool) bool {
	k.context.Tables = nil
	for _, key := range k.j.keys() {
		if wanted(key, k.j.state.Tables[key]) {
			k.context.Tables = append(k.context.Tables, k.latest[key])
		}
	}
	return len(k.context.Tables) > 0
}

// The choices of tables that several actions make.
func isInstalled(_ string, known *store.JournalTable) bool { return !known.NeedsInstall }
func isRunning(_ string, known *store.JournalTable) bool   { return known.Problem == "" }

func (k *jkm) isVerified(key string, known *store.JournalTable) bool {
	return !known.NeedsInstall && k.j.failed[key] == ""
}

func (j *Journal) newTable(key string, name dialect.TableName) *table {
	t := &table{Schema: name.Schema, Name: name.Name, ID: "t" + store.Hash(key), key: key, quoted: name.Quote(j.origin), captured: cdc.Table{Name: name, Pasts: map[string]cdc.Past{}}}
	if known := j.state.Tables[key]; known != nil {
		t.captured.Since, t.Before.Parts = known.Since, known.Parts
		for _, c := range known.Columns {
			if captures(known, c.Name) {
				t.Before.Columns = append(t.Before.Columns, c.Name)
			}
		}
	}
	return t
}

// statement is a rendered step.
type statement struct {
	*module.Step
	sql   string
	table *table
}

func (s statement) fail(err error) error { return store.Failure(s.Name, s.Pos, s.sql, false, err) }

// handler deals with the statements whose meaning depends on the action.
type handler struct {
	// pipe runs a pipe step.
	pipe func(statement) error
	// rows, if set, gets each statement's result.
	rows func(statement, store.Result)
	// prepare and publish choose the steps with that phase, in place of the others.
	prepare, publish bool
	// assertsOnly leaves out the steps that might change something.
	assertsOnly bool
}

// run runs the steps of one action on the source.
func (k *jkm) run(ctx context.Context, action string, with handler) error {
	c := k.context
	c.Action, c.Position, c.ID = action, k.j.state.Position, k.j.state.ID
	// A result of an earlier run of the action must not pass for this one's.
	fresh := map[string]bool{}
	c.LastCommit, c.Revision, c.Capturing = k.j.state.LastCommit, k.j.state.Revision, !with.assertsOnly
	for _, step := range k.Module.Steps {
		if len(c.Tables) == 0 && action != "uninstall" {
			return nil // all are stopped, and a step may rely on there being one
		}
		if !slices.Contains(step.Actions, action) || (step.Phase == module.Prepare) != with.prepare || !k.Enabled(step) || !k.Module.Chosen(step, c.Dialect.Name) {
			continue
		}
		if (step.Phase == module.Publish) != with.publish || with.assertsOnly && !step.Assert {
			continue
		}
		tables, rows := []*table{nil}, []module.Row{nil}
		switch step.Each {
		case "":
		case "table":
			tables = c.Tables
		default:
			rows = c.Results[step.Each]
		}
		if step.Into != "" && !fresh[step.Into] {
			c.Results[step.Into], fresh[step.Into] = nil, true
		}
		k.repeats = false
		for _, c.Table = range tables {
			for _, c.Row = range rows {
				if err := k.step(ctx, step, with); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (k *jkm) step(ctx context.Context, from *module.Step, with handler) error {
	sql, err := k.Render(from)
	if err != nil || sql == "" {
		return err
	}
	s := statement{from, sql, k.context.Table}
	if from.Pipe != "" {
		err := with.pipe(s)
		if _, refused := errors.AsType[*driver.Error](err); k.reader != nil && !refused {
			s.sql = "" // the reader's own errors are not about the statement
		}
		return s.fail(err)
	}
	// A verification's rows stop only the tables that they name, and not the run.
	verifies := from.Assert && k.context.Action == "verify"
	planned, sender, tally := step.FromKM(from, "", sql), &sourceSender{jkm: k, statement: s}, step.NewTally(time.Time{})
	planned.Assert, planned.Appends, tally.Results = from.Assert && !verifies, k.repeats, k.context.Results
	err = step.Interpreter{Sender: sender, Tally: tally}.Execute(ctx, planned)
	k.j.Notes, k.repeats = append(k.j.Notes, tally.Notes...), true
	switch {
	case err != nil:
		return err
	case verifies && len(sender.result.Rows) > 0:
		return k.failVerification(s, sender.result)
	case with.rows != nil:
		with.rows(s, sender.result)
	}
	return nil
}

// sourceSender sends one of a JKM's statements, and keeps its result for the action.
type sourceSender struct {
	jkm       *jkm
	statement statement
	result    store.Result
}

func (s *sourceSender) Send(ctx context.Context, _ step.Statement) (_ step.Result, err error) {
	s.result, err = s.jkm.fetch(ctx, s.statement)
	return step.Result{Result: s.result}, err
}

func (s *sourceSender) Explain(_ step.Statement, err error) error { return s.statement.fail(err) }

// result is the one row that a step has to have kept under a name.
func (k *jkm) result(name string, columns ...string) (module.Row, error) {
	rows := k.context.Results[name]
	if len(rows) != 1 || slices.ContainsFunc(columns, func(column string) bool { _, has := rows[0][column]; return !has }) {
		return nil, diag.Invalidf(diag.Pos{File: k.Module.File}, "action %s needs a step with into=%s that gives one row with the columns %v", k.context.Action, name, columns)
	}
	return rows[0], nil
}
