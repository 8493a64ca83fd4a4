package executor

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/flow"
	"github.com/kmrun/kmrun/engine/mapping"
	"github.com/kmrun/kmrun/engine/plan"
	"github.com/kmrun/kmrun/engine/store"
)

// recordSpan is how long a stream's clean batches share one run record.
const recordSpan = time.Hour

// Series is the batches that a stream gives one mapping, or several that commit together. It is not safe for concurrent use.
type Series struct {
	executor *Executor
	work     []Work

	id         string
	generation int
	shelf      shelf
	// record is the run that clean batches are added to, and failure the last run if that failed.
	record, failure string
	recordedAt      time.Time
}

// NewSeries starts a series.
func (e *Executor) NewSeries(work []Work) *Series {
	s := &Series{executor: e, work: work, id: rand.Text()}
	s.clearShelf()
	return s
}

func (s *Series) batch() *plan.Batch {
	if s == nil {
		return nil
	}
	return &plan.Batch{Series: fmt.Sprint(s.id, s.generation), Record: s.record}
}

// Resume says where each mapping takes up its window.
func (s *Series) Resume(ctx context.Context, run *Run, windows []*store.Window) ([]plan.Resumption, error) {
	resumptions := make([]plan.Resumption, len(s.work))
	for i, w := range s.work {
		state, err := s.executor.stateOf(ctx, run, w.Job)
		if err == nil {
			resumptions[i], err = w.Job.Resume(state, windows[i], false)
		}
		if err != nil {
			return nil, err
		}
	}
	return resumptions, nil
}

// Run runs the mappings once. Those that read a journal are given a window each.
func (s *Series) Run(ctx context.Context, run *Run, windows []*store.Window) []Outcome {
	if time.Since(s.recordedAt) > recordSpan {
		s.record = ""
	}
	run.series, run.Brief, run.feeds = s, s.record != "", map[*plan.Job]*feed{}
	for i, window := range windows {
		run.feeds[s.work[i].Job] = &feed{Work: s.work[i], window: window}
	}
	clear(s.shelf.made)
	outcomes := s.executor.Execute(ctx, run, s.work)
	clean := true
	for _, outcome := range outcomes {
		s.shelf.rows += outcome.Read + outcome.Deleted + 1
		clean = clean && !slices.ContainsFunc(outcome.Rules, func(r store.RuleResult) bool { return r.Violations > 0 })
	}
	if s.shelf.lastRun = run.ID; outcomes[0].Err != nil {
		s.clearShelf()
		s.supersedeFailure(ctx, run.ID, outcomes[0].Err)
		return outcomes
	}
	if s.failure = ""; len(s.shelf.kept) == 0 {
		s.shelf.rows = 0
	}
	if clean && s.record == "" {
		s.record, s.recordedAt = run.ID, time.Now()
	}
	return outcomes
}

// supersedeFailure keeps only the latest of failures that follow each other, since each finds the same rejects again.
func (s *Series) supersedeFailure(ctx context.Context, runID string, cause error) {
	if passing(cause) || ctx.Err() != nil {
		return // it has left no record
	}
	earlier := s.failure
	// The next success gets a record that is later than this one.
	if s.failure, s.record = runID, ""; earlier == "" {
		return
	}
	for _, w := range s.work {
		space, err := s.executor.newWorkspace(w.Job, plan.Setting{RunID: earlier})
		for _, statement := range []string{"forget_run", "forget_rule_results", "forget_errors"} {
			if err == nil {
				_, err = space.askStream(ctx, space.setting.Home, statement, "")
			}
		}
		space.close() // whatever is left goes with the old records
	}
}

// Close drops the work tables that were kept. Any that it cannot are left for the next run on their target.
func (s *Series) Close(ctx context.Context) {
	w := s.executor.bareWorkspace()
	defer w.close()
	defer s.clearShelf()
	for key := range s.shelf.kept {
		with, err := w.operands(key.connection)
		if with.Table, with.Kind = key.table, "TABLE"; err == nil {
			_, err = w.ask(ctx, key.connection, "drop_work", with)
		}
		if err != nil {
			return
		}
	}
}

// askStream runs a statement of km/core/stream.sql, which may be about a table.
func (w *workspace) askStream(ctx context.Context, connection, statement, table string) (store.Result, error) {
	with, err := w.operands(connection)
	if err != nil {
		return store.Result{}, err
	}
	with.Table = table
	step, sql, err := with.RenderFrom(w.executor.Planner.Library, "stream", statement)
	if err != nil || sql == "" {
		return store.Result{}, err
	}
	return w.fetch(ctx, plan.Step{Name: step.Name, Pos: step.Pos, Connection: connection, SQL: sql})
}

func (w *workspace) fetch(ctx context.Context, step plan.Step) (store.Result, error) {
	session, err := w.session(ctx, step.Connection, false)
	if err != nil {
		return store.Result{}, err
	}
	result, err := store.Fetch(ctx, session, step.SQL, false)
	return result, stepError(step, err)
}

// Refresh brings a materialized view up to date.
func (e *Executor) Refresh(ctx context.Context, view *mapping.Table) error {
	w := e.bareWorkspace()
	defer w.close()
	d, err := w.Dialect(view.Connection)
	if err != nil {
		return err
	}
	found, err := w.Tables(ctx, view.Connection, view.Name)
	if err != nil {
		return err
	}
	name := view.Name
	if found[0] != nil {
		name = found[0].Name
	}
	_, err = w.askStream(ctx, view.Connection, "refresh", name.Quote(d))
	return err
}

// Load measures how busy a connection's database is, with the user's query or else with its own probe.
func (e *Executor) Load(ctx context.Context, connection string, query mapping.SQL) (float64, error) {
	w := e.bareWorkspace()
	defer w.close()
	d, err := w.Dialect(connection)
	if err != nil {
		return 0, err
	}
	var result store.Result
	if query.Text == "" {
		result, err = w.askStream(ctx, connection, "load", "")
	} else {
		step := plan.Step{Name: "load", Pos: query.Pos, Connection: connection}
		env := mapping.Env{Literal: d.Literal, Now: flow.Instant(d, time.Now()), Table: func(name dialect.TableName) string { return name.Quote(d) }}
		if step.SQL, err = e.Planner.Project.Render(query, env); err == nil {
			result, err = w.fetch(ctx, step)
		}
	}
	values := result.FirstValues()
	if err != nil || len(values) == 0 || values[0] == "" {
		return 0, err
	}
	load, err := strconv.ParseFloat(values[0], 64)
	if err != nil {
		return 0, diag.Invalidf(query.Pos, "the load query gave %q, which is no number", values[0])
	}
	return load, nil
}

// Passing reports whether a failure is one of a connection, or of a clash with another session, that waiting may mend.
func Passing(err error) bool { return passing(err) }
