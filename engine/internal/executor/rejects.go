package executor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// RejectsQuery chooses among a mapping's rejects.
type RejectsQuery struct {
	// RunID names a run. The default is the mapping's latest, and All takes every run that is still kept. Both also give
	// the rows that still wait to be recycled, whichever run logged them.
	RunID string
	All   bool
	// Summary gives the number of violations for each rule, in place of the rows.
	Summary bool
	// Limit is the most rows to give, or 0 for all.
	Limit int
}

// Rejects reads a mapping's error table.
func (e *Executor) Rejects(ctx context.Context, j *job.Job, query RejectsQuery, to driver.Receiver) error {
	w, err := e.newWorkspace(j, job.Setting{RunID: query.RunID})
	if err != nil {
		return err
	}
	defer w.close()
	if err := w.look(ctx); err != nil {
		return err
	}
	sql, name := w.onTarget(), j.Mapping.Name
	tables, err := w.Tables(ctx, sql.Connection, sql.Names.Errors(name))
	if err != nil {
		return err
	}
	if tables[0] == nil {
		return diag.Errorf(diag.Failed, diag.Pos{}, "mapping %s has not been checked yet", name).WithHint("run it first")
	}
	withWaiting := query.RunID == ""
	if !query.All {
		runs, err := w.ask(ctx, w.onState().FindRun())
		if err != nil {
			return err
		}
		if len(runs) == 0 {
			return diag.Invalidf(diag.Pos{}, "mapping %s has no record of %s", name, strings.TrimSpace("a run "+query.RunID)).WithHint("--all shows the rejects of every run")
		}
		sql, withWaiting = sql.ForRun(runs[0]["run_id"]), withWaiting && runs[0]["command"] != "check"
	}
	if query.Summary {
		return w.askInto(ctx, w.onState().ForRun(sql.RunID).ListRuleResults(query.Limit), to)
	}
	list := store.ErrorsQuery{Limit: query.Limit}
	if query.All && w.stateConn() != sql.Connection {
		runs, err := w.ask(ctx, w.onState().RunsWithViolations())
		if err != nil {
			return err
		}
		for _, run := range runs {
			list.RunIDs = append(list.RunIDs, run["run_id"])
		}
	}
	if withWaiting {
		if list.Waiting, err = check.LoggedWaiting(ctx, j, w, sql.Names, w.setting); err != nil {
			return err
		}
	}
	// What is wrong comes first, then the row, then the rest.
	place := func(c dialect.Column) int {
		switch {
		case c.Name == "km_check" || c.Name == "km_message":
			return 0
		case slices.Contains(flow.ErrorColumns, c.Name):
			return 2
		}
		return 1
	}
	columns := slices.DeleteFunc(slices.Clone(tables[0].Columns), func(c dialect.Column) bool { return strings.HasPrefix(c.Name, flow.HiddenPrefix) })
	slices.SortStableFunc(columns, func(a, b dialect.Column) int { return place(a) - place(b) })
	list.Columns = module.Columns(sql.Names.Dialect, columns)
	return w.askInto(ctx, sql.ListErrors(list), to)
}

// LatestRejects gives a query for the error table's rows about all that a mapping's latest run has rejected.
func (e *Executor) LatestRejects(ctx context.Context, j *job.Job, runID string) (string, error) {
	w, err := e.newWorkspace(j, job.Setting{RunID: runID})
	if err != nil {
		return "", err
	}
	defer w.close()
	sql, waiting := w.onTarget(), ""
	if j.Recycles() {
		if err = w.look(ctx); err == nil {
			waiting, err = check.LoggedWaiting(ctx, j, w, sql.Names, w.setting)
		}
	}
	query := sql.RunErrors(waiting)
	return query.SQL, cmp.Or(err, query.Err)
}

// saveRejects copies this run's rejects to a spool, and gives the function that puts them back.
func (t *task) saveRejects(ctx context.Context, spool *driver.Spool) (func(context.Context) error, error) {
	targetSession := t.sessions[sessionKey{connection: t.setting.TargetConn}]
	sql := t.onTarget()
	query := sql.ReadErrors()
	if query.Err != nil {
		return nil, query.Err
	}
	columns, err := targetSession.Describe(ctx, query.SQL)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		if err := t.steps(ctx, t.plan.ErrorTable); err != nil {
			return err
		}
		_, err := targetSession.Import(ctx, sql.Names.Errors(t.job.Mapping.Name), columns, spool.Reader())
		return err
	}, targetSession.Export(ctx, query.SQL, columns, columns, spool)
}
