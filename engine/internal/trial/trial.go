package trial

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file"
)

// Case is a test, and what it takes to run it.
type Case struct {
	*job.Planner
	Mapping *mapping.Mapping
	Test    mapping.Test
	// OwnKMs keeps the LKMs and JKMs that the project names, where they would be replaced for needing a real source.
	OwnKMs bool
	// Dialects are those of the real connections, where they are known.
	Dialects map[string]dialect.Dialect
	// Folder gives an empty folder.
	Folder func() (dir string, release func() error, err error)
	// Scratch makes an empty database.
	Scratch func(context.Context) (url string, drop func() error, err error)
	// Open hands a scratch project to the engine.
	Open func(*mapping.Project) Area
	// Inspect, if set, gets all the rows and columns of the target after each run that passes.
	Inspect func(store.Result)
}

// Area is the engine at work on a scratch project.
type Area struct {
	*executor.Executor
	// Run runs all the mappings, and gives their outcomes in order.
	Run func(ctx context.Context, now time.Time, reload bool) ([]Outcome, error)
}

// Outcome is what became of one mapping in one run.
type Outcome struct {
	Mapping, RunID string
	// TargetConn is the connection on which it was checked.
	TargetConn string
	Counts     map[string]int64
	Err        error
}

// trial is a test under way.
type trial struct {
	Case
	dir       string
	area      Area
	isolated  *mapping.Project
	databases map[string]*database

	// copies holds the mappings that run, by their originals, and tested is the test's own.
	copies   map[*mapping.Mapping]*mapping.Mapping
	tested   *mapping.Mapping
	journals []*mapping.Journal
	inputs   []*input
	// formats holds the settings of the files that have been written under others.
	formats map[*mapping.File]file.Format
	// guessed lists the columns whose types come from their values.
	guessed      []string
	transactions int
	// omitted are the columns to add to the given rows, and failures the errors of the latest run.
	omitted  []omitted
	failures diag.List
}

func (c Case) newTrial(columns []omitted) *trial {
	return &trial{Case: c, omitted: columns, databases: map[string]*database{}, copies: map[*mapping.Mapping]*mapping.Mapping{}, formats: map[*mapping.File]file.Format{}}
}

func (t *trial) runAll(ctx context.Context) (err error) {
	c := t.Case
	if err := t.choose(); err != nil {
		return err
	}
	t.copyJournals()
	var release func() error
	if t.dir, release, err = t.Folder(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()
	if err := t.readGiven(ctx); err != nil {
		return err
	}
	var scratch scratchArea
	defer func() { err = errors.Join(err, scratch.drop()) }()
	if err := t.makeArea(ctx, &scratch); err != nil {
		return err
	}
	t.isolated = c.Project.Isolate(mapping.Isolation{Dir: t.dir, URLs: scratch.urls, WorkSchema: scratch.workSchema, Vars: c.Test.Vars,
		Copies: t.copies, Journals: t.journals})
	t.area = c.Open(t.isolated)
	t.area.Program = t.program
	defer func() { err = errors.Join(err, t.close(ctx)) }()
	if err := t.standIn(ctx); err != nil {
		return err
	}
	for i := range c.Test.Runs {
		if err := t.run(ctx, i); err != nil {
			return t.inRun(i, err)
		}
	}
	return nil
}

func (t *trial) close(ctx context.Context) error {
	var errs []error
	for _, db := range t.databases {
		errs = append(errs, db.Close())
	}
	for _, j := range t.journals {
		if t.OwnKMs { // a server drops no database that has a replication slot in use
			errs = append(errs, t.onJournal(context.WithoutCancel(ctx), j, (*journal.Journal).Stop))
		}
	}
	return errors.Join(append(errs, t.area.Close())...)
}

// inRun says which of several runs went wrong.
func (t *trial) inRun(run int, err error) error {
	var parts diag.List
	parts.Add(err)
	for _, part := range parts {
		if known, ok := errors.AsType[*diag.Error](part); ok && len(t.Test.Runs) > 1 {
			known.Err = fmt.Errorf("run %d: %w", run+1, known.Err)
		}
	}
	return err
}

func (t *trial) copyOf(original *mapping.Mapping) *mapping.Mapping {
	m := original.Clone()
	m.Target.Design.Grants = nil // a scratch database may lack the roles
	if target := m.Target.File; target != nil {
		target.Move(t.pathOf(target))
	}
	if slices.Contains(t.Test.Without, "prepare") {
		m.Prepare = nil
	}
	if slices.Contains(t.Test.Without, "before") {
		m.Before = nil
	}
	if slices.Contains(t.Test.Without, "after") {
		m.After = nil
	}
	if slices.Contains(t.Test.Without, "audits") {
		m.Audits = nil
	}
	return m
}

// replaceLoader leaves a source to the default LKM. The built-in ones all give the same rows, and some need the real server.
func (t *trial) replaceLoader(s *mapping.Source) {
	if s.LKM.Name.Text == "" || t.OwnKMs {
		return
	}
	if km, err := t.Library.Get(module.Load, s.LKM.Name); err == nil && km.BuiltIn || slices.Contains(t.Test.Without, "lkm") {
		s.LKM = mapping.Use{}
	}
}

// connections names those that the test needs. Each gets a database of its own, so rows travel as they really would.
func (t *trial) connections() []string {
	used := map[string]bool{mapping.DefaultConnection: true}
	for _, m := range t.copies {
		tables, connections := m.Reads()
		if m.Target.Table != nil {
			tables = append(tables, m.Target.Table)
		}
		for _, table := range tables {
			used[table.Connection] = true
		}
		for _, connection := range append(connections, m.Staging.Text) {
			used[connection] = true
		}
	}
	for _, j := range t.journals {
		used[j.Connection], used[j.Store] = true, true
	}
	delete(used, "")
	return slices.Sorted(maps.Keys(used))
}
