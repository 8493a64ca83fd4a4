package engine

import (
	"context"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/run"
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

func (p *Project) execute(ctx context.Context, opts RunOptions, checkOnly bool) (*Result, error) {
	settings := run.Options{Request: opts.request(), Timeout: opts.Timeout, MappingTimeout: opts.MappingTimeout, Jobs: opts.Jobs, CheckOnly: checkOnly}
	if !checkOnly {
		settings.Resume, settings.ResumeID, settings.DryRun = opts.Resume, opts.ResumeID, opts.DryRun
	}
	if opts.Progress != nil {
		settings.Progress = func(e run.Event) { opts.Progress(eventOf(e)) }
	}
	outcome, err := run.Execute(ctx, p.project, settings)
	result := &Result{RunID: outcome.ID, Resumes: outcome.Resumes, Status: Failed, DryRun: settings.DryRun, Mappings: []MappingResult{}}
	for _, e := range outcome.Entries {
		result.Mappings = append(result.Mappings, resultOf(e))
	}
	if err == nil {
		result.Status = Succeeded
	}
	return result, err
}

var eventKinds = [...]EventKind{run.Queued: Queued, run.Started: Started, run.Waiting: Waiting, run.Stepped: Stepped, run.Loaded: Loaded, run.Finished: Finished}

func eventOf(e run.Event) Event {
	event := Event{Kind: eventKinds[e.Kind], Mapping: e.Entry.Job.Mapping.Name, Text: e.Text, Rows: e.Rows, Bytes: e.Bytes}
	if event.Kind == Finished {
		event.Result = new(resultOf(e.Entry))
	}
	return event
}

func resultOf(e *run.Entry) MappingResult {
	r := MappingResult{Name: e.Job.Mapping.Name, Status: Skipped, Notes: slices.Clone(e.Notes), Error: e.Problem}
	if e.Outcome == nil {
		return r
	}
	r.Status, r.RestatedFrom = Succeeded, e.Outcome.RestatedFrom
	if e.Err != nil {
		r.Status = Failed
	}
	r.count(e.Outcome.Run)
	for _, rule := range e.Outcome.Rules {
		r.Rules = append(r.Rules, RuleResult(rule))
	}
	if r.RestatedFrom != "" {
		r.Stale = e.Job.StaleReaders()
	}
	return r
}

func (r *MappingResult) count(run store.Run) {
	r.Read, r.Inserted, r.Updated, r.Deleted = run.Read, run.Inserted, run.Updated, run.Deleted
	r.Unchanged, r.Superseded, r.Rejected, r.DurationMS = run.Unchanged, run.Superseded, run.Rejected, run.Duration.Milliseconds()
}
