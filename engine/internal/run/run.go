package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/project"
	"github.com/kmrun/kmrun/engine/internal/revision"
)

// Options steer a run. They are as in engine.RunOptions.
type Options struct {
	project.Request
	Resume                  bool
	ResumeID                string
	Timeout, MappingTimeout time.Duration
	Jobs                    int
	// CheckOnly checks the targets in place of loading them.
	DryRun, CheckOnly bool
	// Progress may be nil. Its calls never overlap.
	Progress func(Event)
}

// Outcome is what became of a run, as far as it got.
type Outcome struct {
	ID, Resumes string
	Entries     []*Entry
}

// Execute runs the chosen mappings. Its error joins theirs, and holds no password.
func Execute(ctx context.Context, p *project.Project, opts Options) (outcome Outcome, err error) {
	ctx, cancel := within(ctx, "the run", opts.Timeout)
	defer cancel()
	var last resumption
	if opts.Resume || opts.ResumeID != "" {
		if last, err = (resumer{p}).resume(ctx, &opts); err != nil {
			return outcome, p.Mask(err)
		}
	}
	if opts.ChangedSince != "" { // the ref may have moved by the time that the run is resumed
		commit, err := revision.Find(p.Spec.Dir, opts.ChangedSince)
		if err != nil {
			return outcome, err
		}
		opts.ChangedSince = commit.ID
	}
	err = p.Deferring(opts.Request, func(p *project.Project) (err error) {
		s := newSchedule(p, opts)
		outcome = Outcome{ID: s.run.ID, Resumes: last.Resumes}
		outcome.Entries, err = s.runChosen(ctx, opts, last)
		return p.Mask(err)
	})
	return outcome, err
}

// InOrder runs all mappings one at a time, and leaves it to the caller to look at their errors.
func InOrder(ctx context.Context, p *project.Project, asked project.Request) (Outcome, error) {
	jobs, err := p.Jobs(asked)
	if err != nil {
		return Outcome{}, err
	}
	s := newSchedule(p, Options{Request: asked, Jobs: 1})
	entries, err := s.runAll(ctx, jobs)
	return Outcome{ID: s.run.ID, Entries: entries}, err
}

func newSchedule(p *project.Project, opts Options) *schedule {
	s := &schedule{project: p, run: project.NewRun(opts.Request), progress: opts.Progress, mappingTimeout: opts.MappingTimeout,
		slots: cmp.Or(max(opts.Jobs, 0), runtime.GOMAXPROCS(0))}
	s.run.CheckOnly = opts.CheckOnly
	if opts.Rebuild && !opts.CheckOnly { // targets that share a view would only wait for each other
		s.run.Rebuild, s.run.Reload, s.slots = true, true, 1
	}
	if opts.DryRun {
		s.slots = 1
		s.run.MakeDry()
	}
	return s
}

// runChosen runs those of the chosen mappings that the run which it resumes has left undone.
func (s *schedule) runChosen(ctx context.Context, opts Options, last resumption) ([]*Entry, error) {
	s.project = s.project.Arranged(opts.Request, func(connection string, functions bool) (mapping.Layout, error) {
		return s.run.Layout(ctx, s.project.Executor, connection, functions)
	})
	p, run := s.project, s.run
	jobs, err := p.Jobs(opts.Request)
	if err != nil {
		return nil, err
	}
	run.Unpublished, run.Periods.ID = last.unpublished, cmp.Or(last.Resumes, run.ID)
	jobs = slices.DeleteFunc(jobs, func(j *job.Job) bool {
		done := last.succeeded[j.Mapping.Name] || opts.DryRun && last.unpublished[j.Mapping.Name] != nil
		return done || opts.CheckOnly && j.Mapping.Target.Table == nil
	})
	// A deferred run reads the targets of another context, which it cannot move.
	if !opts.CheckOnly && !opts.DryRun && opts.Defer == "" {
		defer run.Thaw()
		if jobs, err = s.align(ctx, jobs); err != nil {
			return nil, err
		}
	}
	opts.Reload, opts.Rebuild = run.Reload, run.Rebuild
	run.Request = RecordedRequest{Context: p.Spec.Context, Request: opts.Request, Vars: slices.Sorted(maps.Keys(p.Options.Vars)),
		Resumes: last.Resumes, Mappings: len(jobs)}.String()

	entries, ending := s.runAll(ctx, jobs)
	errs := []error{ending}
	for _, e := range entries {
		errs = append(errs, e.Err)
	}
	err = errors.Join(errs...)
	if err == nil && ctx.Err() != nil && slices.ContainsFunc(entries, func(e *Entry) bool { return e.Outcome == nil }) {
		err = fmt.Errorf("the run was interrupted: %w", context.Cause(ctx))
	}
	return entries, err
}

// align adds the mappings that have to run so that each chosen one reads its streamed parents at one commit.
func (s *schedule) align(ctx context.Context, jobs []*job.Job) ([]*job.Job, error) {
	p := s.project
	aligned, err := p.Executor.Align(ctx, s.run, p.Planner.Followers(p.Spec), jobs, func(job *job.Job, why string) {
		(&Entry{schedule: s, Job: job}).Waiting(why)
	})
	if err != nil || len(aligned) == len(jobs) {
		return aligned, err
	}
	mappings := make([]*mapping.Mapping, len(aligned))
	for i, job := range aligned {
		mappings[i] = job.Mapping
	}
	return p.JobsOf(mappings)
}
