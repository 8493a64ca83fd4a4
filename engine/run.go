package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/revision"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// Run loads the chosen mappings in dependency order. A mapping that fails skips those that need it, and the others go
// on. The result is never nil, and the error joins those of the mappings. Cancelling ctx rolls back what is running.
func (p *Project) Run(ctx context.Context, opts RunOptions) (*Result, error) {
	return p.execute(ctx, opts, false)
}

// Check holds the rows that the chosen mappings' targets have now against the mappings' rules. It changes no target.
func (p *Project) Check(ctx context.Context, opts RunOptions) (*Result, error) {
	return p.execute(ctx, opts, true)
}

func newRun(opts RunOptions) *executor.Run {
	started := time.Now().UTC()
	run := &executor.Run{
		ID:  store.NewRunID(started),
		Now: cmp.Or(opts.Now, started).UTC().Truncate(time.Microsecond), FixedClock: !opts.Now.IsZero(), Reload: opts.Reload,
		WarnAsError: opts.WarnAsError,
	}
	run.Periods = job.PeriodRequest{ID: run.ID, Now: run.Now, Range: opts.periodRange()}
	return run
}

func (p *Project) execute(ctx context.Context, opts RunOptions, static bool) (*Result, error) {
	ctx, cancel := within(ctx, "the run", opts.Timeout)
	defer cancel()
	result := &Result{Status: Failed, Mappings: []MappingResult{}}
	var last resumption
	if (opts.Resume || opts.ResumeID != "") && !static {
		var err error
		if last, err = p.resume(ctx, &opts); err != nil {
			return result, p.mask(err)
		}
	}
	if opts.ChangedSince != "" { // the ref may have moved by the time that the run is resumed
		commit, err := revision.Find(p.spec.Dir, opts.ChangedSince)
		if err != nil {
			return result, err
		}
		opts.ChangedSince = commit.ID
	}
	return result, p.deferring(opts, func(p *Project, opts RunOptions) error { return p.executeInto(ctx, result, opts, last, static) })
}

func (p *Project) executeInto(ctx context.Context, result *Result, opts RunOptions, last resumption, static bool) error {
	run := newRun(opts)
	if run.Rebuild = opts.Rebuild && !static; run.Rebuild {
		// Targets that share a view would only wait for each other.
		run.Reload, opts.Jobs = true, 1
	}
	run.CheckOnly, result.RunID, result.Resumes = static, run.ID, last.Resumes
	p = p.arranged(opts, func(connection string, functions bool) (mapping.Layout, error) {
		return run.Layout(ctx, p.executor, connection, functions)
	})
	jobs, err := p.jobs(opts)
	if err != nil {
		return p.mask(err)
	}
	run.Unpublished, run.Periods.ID = last.unpublished, cmp.Or(last.Resumes, run.ID)
	jobs = slices.DeleteFunc(jobs, func(job *job.Job) bool {
		return last.succeeded[job.Mapping.Name] || opts.DryRun && last.unpublished[job.Mapping.Name] != nil
	})
	if static {
		jobs = slices.DeleteFunc(jobs, func(job *job.Job) bool { return job.Mapping.Target.Table == nil })
	}
	s := &schedule{project: p, run: run, progress: opts.Progress, mappingTimeout: opts.MappingTimeout, slots: cmp.Or(max(opts.Jobs, 0), runtime.GOMAXPROCS(0))}
	if result.DryRun = opts.DryRun && !static; result.DryRun {
		s.slots = 1
		run.MakeDry()
	}
	// A deferred run reads the targets of another context, which it cannot move.
	if !static && !opts.DryRun && opts.Defer == "" {
		defer run.Thaw()
		if jobs, err = s.align(ctx, jobs); err != nil {
			return p.mask(err)
		}
	}
	run.Request = request{Context: p.spec.Context, Select: opts.Select, ChangedSince: opts.ChangedSince, Defer: opts.Defer, Reload: run.Reload, Rebuild: run.Rebuild,
		From: opts.From.UTC(), To: opts.To.UTC(), WarnAsError: opts.WarnAsError, Now: opts.Now.UTC(), Vars: slices.Sorted(maps.Keys(p.options.Vars)), Resumes: last.Resumes, Mappings: len(jobs)}.String()
	entries, ending := s.runAll(ctx, jobs)
	errs := []error{ending}
	for _, e := range entries {
		result.Mappings, errs = append(result.Mappings, e.result), append(errs, e.err)
	}
	err = errors.Join(errs...)
	if err == nil && ctx.Err() != nil && slices.ContainsFunc(entries, func(e *entry) bool { return e.result.Status == Skipped }) {
		err = fmt.Errorf("the run was interrupted: %w", context.Cause(ctx))
	}
	if err == nil {
		result.Status = Succeeded
	}
	return p.mask(err)
}

// align adds the mappings that have to run so that each chosen one reads its streamed parents at one commit.
func (s *schedule) align(ctx context.Context, jobs []*job.Job) ([]*job.Job, error) {
	p := s.project
	aligned, err := p.executor.Align(ctx, s.run, p.planner.Followers(p.spec), jobs, func(job *job.Job, why string) {
		(&entry{schedule: s, job: job}).Waiting(why)
	})
	if err != nil || len(aligned) == len(jobs) {
		return aligned, err
	}
	mappings := make([]*mapping.Mapping, len(aligned))
	for i, job := range aligned {
		mappings[i] = job.Mapping
	}
	return p.jobsOf(mappings)
}

// entry is one mapping's part in a run.
type entry struct {
	schedule *schedule
	job      *job.Job
	result   MappingResult
	err      error
}

func (r *MappingResult) count(run store.Run) {
	r.Read, r.Inserted, r.Updated, r.Deleted = run.Read, run.Inserted, run.Updated, run.Deleted
	r.Unchanged, r.Superseded, r.Rejected, r.DurationMS = run.Unchanged, run.Superseded, run.Rejected, run.Duration.Milliseconds()
}

func (e *entry) record(outcome executor.Outcome) {
	mask, r := e.schedule.project.spec.Mask, &e.result
	r.Status = Succeeded
	r.count(outcome.Run)
	for _, rule := range outcome.Rules {
		r.Rules = append(r.Rules, RuleResult(rule))
	}
	if e.schedule.run.Added(e.job.Mapping) {
		r.Notes = []string{"kmrun also ran this mapping, so that a chosen mapping reads all its streamed tables as of the same source commit"}
	}
	for _, note := range outcome.Notes {
		r.Notes = append(r.Notes, mask(note))
	}
	if r.RestatedFrom = outcome.RestatedFrom; r.RestatedFrom != "" {
		r.Stale = e.job.StaleReaders()
	}
	if err := outcome.Err; err != nil {
		r.Status, r.Error, e.err = Failed, mask(err.Error()), fmt.Errorf("mapping %s: %w", r.Name, err)
	}
}

func (e *entry) report(event Event) {
	s := e.schedule
	if event.Kind == Finished {
		s.run.Finished(e.job.Mapping.Name)
	}
	if s.progress == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	event.Mapping = e.job.Mapping.Name
	s.progress(event)
}

func (e *entry) Waiting(why string) {
	e.report(Event{Kind: Waiting, Text: e.schedule.project.spec.Mask(why)})
}

func (e *entry) Stepped(name string) { e.report(Event{Kind: Stepped, Text: name}) }

func (e *entry) Loaded(rows, bytes int64) { e.report(Event{Kind: Loaded, Rows: rows, Bytes: bytes}) }
