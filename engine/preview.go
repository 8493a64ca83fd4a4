package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/project"
	"github.com/kmrun/kmrun/internal/diag"
)

// Plan gives the statements that Run would send, starting with those of the journals that the mappings read. It reads
// catalogs and changes nothing. With an error it still gives the plans that have none.
func (p *Project) Plan(ctx context.Context, opts RunOptions) (plans []MappingPlan, err error) {
	err = p.project.Deferring(opts.request(), func(deferred *project.Project) (err error) {
		reader := deferred.Reader()
		arranged := &Project{deferred.ArrangedBy(ctx, reader, opts.request())}
		plans, err = arranged.plan(ctx, opts, &executor.Previewer{Executor: reader})
		return err
	})
	return plans, err
}

func (p *Project) plan(ctx context.Context, opts RunOptions, previewer *executor.Previewer) ([]MappingPlan, error) {
	defer previewer.Executor.Close()
	jobs, err := p.project.Jobs(opts.request())
	if err != nil {
		return nil, p.project.Mask(err)
	}
	previewer.Run = project.NewRun(opts.request())
	plans := []MappingPlan{}
	var errs diag.List
	for _, spec := range p.project.Spec.Journals {
		if !slices.ContainsFunc(jobs, func(job *job.Job) bool { return slices.Contains(job.Mapping.Journals(), spec) }) {
			continue
		}
		if preview, err := previewer.Journal(ctx, spec); err != nil {
			errs = append(errs, eachNamed("journal "+spec.Name, err)...)
		} else {
			plans = append(plans, MappingPlan{Name: spec.Name, Journal: true, Target: spec.Store, Statements: p.journalStatements(spec, preview)})
		}
	}
	planned, failures := make([]MappingPlan, len(jobs)), make([]error, len(jobs))
	previewer.Mappings(ctx, jobs, cmp.Or(max(opts.Jobs, 0), min(runtime.NumCPU(), project.MaxPreviews)), func(i int, preview executor.Preview, err error) {
		failures[i] = err
		if err == nil {
			planned[i] = MappingPlan{Name: jobs[i].Mapping.Name, Target: preview.Target, Statements: p.statements(preview)}
			if preview.Plan != nil {
				planned[i].Explanation = preview.Plan.Explanation
			}
		}
	})
	for i, err := range failures {
		if err == nil {
			plans = append(plans, planned[i])
		} else if !errors.Is(err, executor.ErrNotPreviewed) {
			errs = append(errs, eachNamed("mapping "+jobs[i].Mapping.Name, err)...)
		}
	}
	return plans, p.project.Mask(errs.Err())
}

// eachNamed keeps joined errors apart, so that a caller can tell a mistake from what needs a connection.
func eachNamed(subject string, err error) (named diag.List) {
	named.Add(err)
	for i, part := range named {
		named[i] = fmt.Errorf("%s: %w", subject, part)
	}
	return named
}

func describeLocal(step module.Local) string {
	switch {
	case step.Write != "":
		return "writes " + step.Write
	case step.Read != "":
		return "reads " + step.Read
	case step.Run:
		return "runs"
	}
	return ""
}

func (p *Project) journalStatements(spec *mapping.Journal, preview *journal.Preview) []Statement {
	statements := []Statement{}
	for _, step := range preview.Steps {
		statement := Statement{Phase: step.Action, Step: step.Name, Place: step.Pos.AtLine(), Connection: spec.Connection, Only: step.Only,
			SQL: cmp.Or(p.project.Spec.Mask(step.SQL), "-- rendered once the earlier steps have run")}
		if step.Table.Name != "" {
			statement.Step += " " + step.Table.String()
		}
		if step.Pipe != "" {
			statement.Into = "the journal"
		}
		statement.Local = describeLocal(step.Local)
		statements = append(statements, statement)
	}
	return statements
}

func (p *Project) statements(preview executor.Preview) []Statement {
	statements := []Statement{}
	for _, s := range preview.Statements {
		statement := Statement{Phase: s.Phase, Step: s.Name, Place: s.Pos.AtLine(), Connection: s.Connection, Only: s.Only, SQL: p.project.Spec.Mask(s.SQL)}
		switch pipe := s.Pipe; {
		case pipe == nil:
			statement.Local = describeLocal(s.Local)
		case s.Local.Write != "":
			statement.Into = s.Local.Write
		case pipe.File != nil:
			statement.Into = preview.Target
		default:
			statement.Into = pipe.Table.String()
		}
		statements = append(statements, statement)
	}
	return statements
}

// ErrNeedsConnection is in each error of PlanOffline that is no mistake: only a database, a model or a `type` could tell.
var ErrNeedsConnection = flow.ErrNeedsConnection

// PlanOffline is Plan with no server and no secret. Tables are as their models in models/ have them, and an expression
// has the type of its column. No mapping has run yet, and a target that has a model holds rows.
//
// A connection's database is of the kind that its URL starts with, unless dialects names another for it, such as oracle.
func (p *Project) PlanOffline(ctx context.Context, opts RunOptions, dialects map[string]string) ([]MappingPlan, error) {
	offline, previewer, err := p.project.Offline(dialects)
	if err != nil {
		return nil, p.project.Mask(err)
	}
	return (&Project{offline}).plan(ctx, opts, previewer)
}
