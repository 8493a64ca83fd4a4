package validate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/project"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver"
)

// Verdict is what became of one mapping's SQL, as in engine.Verdict.
type Verdict struct {
	Mapping                       string
	Mistakes, Unchecked, OnModels error
}

// All has the connections judge the chosen mappings, or the models where those cannot or must not.
func All(ctx context.Context, p *project.Project, opts project.Request, offline bool) ([]Verdict, error) {
	if p.Spec.LacksSecrets() { // as a pull request's pipeline does
		options := p.Options
		options.StandInForSecrets = true
		var err error
		if p, err = project.Load(p.Spec.Dir, options, false); err != nil {
			return nil, err
		}
		defer p.Close()
	}
	reader := p.Reader()
	defer reader.Close()
	open := reader.Open
	reader.Open = func(url string) (driver.Database, error) {
		db, err := open(url)
		return &triedOnce{Database: db}, err
	}
	if !offline {
		p = p.ArrangedBy(ctx, reader, opts)
	}
	jobs, err := p.Jobs(opts)
	if err != nil || len(jobs) == 0 {
		return nil, p.Mask(err)
	}
	// The plans of their parents say what tables will be there.
	verdicts, withParents := make([]Verdict, len(jobs)), project.Request{Now: opts.Now}
	for _, job := range jobs {
		withParents.Select = append(withParents.Select, "+"+job.Mapping.Name)
	}
	if all, _ := p.Spec.Select(nil); len(jobs) == len(all) {
		withParents.Select = nil
	}
	var connected, modelled map[string]finding
	if !offline {
		connected = planAll(ctx, p, withParents, reader)
	}
	var errs diag.List
	for i, job := range jobs {
		v := &verdicts[i]
		v.Mapping = job.Mapping.Name
		if !offline {
			v.Mistakes, v.Unchecked = connected[v.Mapping].sort(isMistake)
		}
		if v.Mistakes == nil && (offline || v.Unchecked != nil) {
			if modelled == nil {
				if modelled, err = modelledFindings(ctx, p, withParents); err != nil {
					return nil, p.Mask(err)
				}
			}
			found, reason := modelled[v.Mapping], v.Unchecked
			if v.Mistakes, v.Unchecked = found.sort(found.certain); v.Unchecked != nil && reason != nil {
				v.Unchecked = reason
			} else if v.Mistakes == nil && v.Unchecked == nil {
				v.OnModels = p.Mask(reason)
			}
		}
		v.Mistakes, v.Unchecked = p.Mask(v.Mistakes), p.Mask(v.Unchecked)
		errs.Add(v.Mistakes)
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("interrupted: %w", context.Cause(ctx))
	}
	return verdicts, errs.Err()
}

// finding is what planning a mapping has met with.
type finding struct {
	job *job.Job
	err error
	// described means that its own SQL has passed, so that any error is about its KMs.
	described bool
	// certain tells the errors that a stand-in can vouch for.
	certain func(error) bool
}

func planAll(ctx context.Context, p *project.Project, opts project.Request, reader *executor.Executor) map[string]finding {
	defer reader.Close()
	mappings, _ := p.Spec.Select(opts.Select) // they are the project's own names
	previewer := &executor.Previewer{Executor: reader, Run: project.NewRun(opts)}
	var jobs []*job.Job
	for _, m := range mappings {
		if job, err := p.Planner.Job(m); err == nil {
			jobs = append(jobs, job)
		}
	}
	all, byName := make([]finding, len(jobs)), map[string]finding{}
	project.PreviewAll(ctx, previewer, jobs, func(i int, preview executor.Preview, err error) {
		all[i] = finding{job: jobs[i], err: p.Spec.NameMisfits(jobs[i].Mapping.Pos.File, err), described: preview.Description != nil}
	})
	for _, found := range all {
		byName[found.job.Mapping.Name] = found
	}
	return byName
}

// sort gives the finding's mistakes or, if it has none, its first other error.
func (f finding) sort(certain func(error) bool) (mistakes, unchecked error) {
	var parts diag.List
	parts.Add(f.err)
	if sure := slices.DeleteFunc(slices.Clone(parts), func(err error) bool { return !certain(err) }); len(sure) > 0 || len(parts) == 0 {
		return sure.Err(), nil
	}
	return nil, parts[0]
}

// isMistake leaves out what may only be missing here and now: a server, a secret, a file or a table.
func isMistake(err error) bool {
	if objection, ok := errors.AsType[*driver.Error](err); ok && objection.Cause == driver.UnknownTable {
		return false
	}
	if unknown, ok := errors.AsType[*diag.UnknownName](err); ok && unknown.What == "table" {
		return false
	}
	known, ok := errors.AsType[*diag.Error](err)
	return ok && known.Kind == diag.Invalid && strings.Contains(known.Pos.File, "/")
}

// triedOnce waits for a server that is down once, and not for each mapping.
type triedOnce struct {
	driver.Database
	once sync.Once
	err  error
}

func (d *triedOnce) Session(ctx context.Context) (s driver.Session, err error) {
	d.once.Do(func() { s, d.err = d.Database.Session(ctx) })
	if s != nil || d.err != nil {
		return s, d.err
	}
	return d.Database.Session(ctx)
}
