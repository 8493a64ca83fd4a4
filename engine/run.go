package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kmrun/kmrun/engine/executor"
	"github.com/kmrun/kmrun/engine/mapping"
	"github.com/kmrun/kmrun/engine/plan"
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
	return &executor.Run{
		// IDs sort by time.
		ID:  started.Format("20060102-150405.000") + "-" + strings.ToLower(rand.Text()[:6]),
		Now: cmp.Or(opts.Now, started).UTC().Truncate(time.Microsecond), FixedClock: !opts.Now.IsZero(), Reload: opts.Reload,
	}
}

func (p *Project) execute(ctx context.Context, opts RunOptions, static bool) (*Result, error) {
	run := newRun(opts)
	run.Static = static
	result := &Result{RunID: run.ID, Status: Failed, Mappings: []MappingResult{}}
	jobs, err := p.jobs(opts)
	if err != nil {
		return result, p.mask(err)
	}
	if static {
		jobs = slices.DeleteFunc(jobs, func(job *plan.Job) bool { return job.Mapping.Target.Table == nil })
	}
	s := &schedule{project: p, run: run, progress: opts.Progress, entries: map[*mapping.Mapping]*entry{},
		slots: cmp.Or(max(opts.Jobs, 0), runtime.GOMAXPROCS(0))}
	entries := s.runAll(ctx, jobs)
	var errs []error
	for _, e := range entries {
		result.Mappings, errs = append(result.Mappings, e.result), append(errs, e.err)
	}
	err = errors.Join(errs...)
	if err == nil && slices.ContainsFunc(entries, func(e *entry) bool { return e.result.Status == Skipped }) {
		err = fmt.Errorf("interrupted: %w", context.Cause(ctx))
	}
	if err == nil {
		result.Status = Succeeded
	}
	return result, p.mask(err)
}

// schedule runs one run's mappings, a few at a time.
type schedule struct {
	project *Project
	run     *executor.Run
	entries map[*mapping.Mapping]*entry
	slots   int

	mu       sync.Mutex
	progress func(Event)
}

// entry is one mapping's part in a run. Its result is final once it has been sent to the schedule as finished.
type entry struct {
	schedule *schedule
	job      *plan.Job
	result   MappingResult
	err      error

	// waitsFor counts the unfinished entries that this one follows. Of its followers, dependants need it to succeed.
	waitsFor              int
	followers, dependants []*entry
}

func (s *schedule) runAll(ctx context.Context, jobs []*plan.Job) []*entry {
	entries := s.link(jobs)
	var ready []*entry
	for _, e := range entries {
		if e.report(Event{Kind: Queued}); e.waitsFor == 0 {
			ready = append(ready, e)
		}
	}
	finished := make(chan *entry)
	for left, running := len(entries), 0; left > 0; left-- {
		for ; running < s.slots && len(ready) > 0; running++ {
			go ready[0].execute(ctx, finished)
			ready = ready[1:]
		}
		e := <-finished
		running--
		for _, dependant := range e.dependants {
			if e.result.Status != Succeeded && dependant.result.Error == "" {
				dependant.result.Error = fmt.Sprintf("it needs %s, which did not succeed", e.result.Name)
			}
		}
		for _, follower := range e.followers {
			if follower.waitsFor--; follower.waitsFor == 0 {
				ready = append(ready, follower)
			}
		}
	}
	return entries
}

// link orders the jobs: each follows its parents, and the mappings of one target follow each other, so that the
// outcome does not depend on who gets the lock first.
func (s *schedule) link(jobs []*plan.Job) []*entry {
	entries := make([]*entry, len(jobs))
	for i, job := range jobs {
		e := &entry{schedule: s, job: job, result: MappingResult{Name: job.Mapping.Name, Status: Skipped}}
		follow := func(earlier *entry) {
			earlier.followers = append(earlier.followers, e)
			e.waitsFor++
		}
		for _, parent := range s.project.spec.Parents(job.Mapping) {
			if earlier := s.entries[parent]; earlier != nil && !s.run.Static {
				follow(earlier)
				earlier.dependants = append(earlier.dependants, e)
			}
		}
		if table := job.Mapping.Target.Table; table != nil {
			for _, writer := range s.project.spec.Writers(table) {
				if earlier := s.entries[writer]; earlier != nil {
					follow(earlier)
				}
			}
		}
		entries[i], s.entries[job.Mapping] = e, e
	}
	return entries
}

func (e *entry) execute(ctx context.Context, finished chan<- *entry) {
	if e.result.Error == "" && ctx.Err() != nil {
		e.result.Error = "the run was interrupted"
	}
	if e.result.Error == "" {
		e.report(Event{Kind: Started})
		outcome, err := e.schedule.project.executor.Execute(ctx, e.schedule.run, e.job, e)
		e.record(outcome, err)
	}
	result := e.result
	e.report(Event{Kind: Finished, Result: &result})
	finished <- e
}

func (e *entry) record(outcome executor.Outcome, err error) {
	mask, r := e.schedule.project.spec.Mask, &e.result
	r.Status, r.DurationMS = Succeeded, outcome.Duration.Milliseconds()
	r.Read, r.Inserted, r.Updated, r.Deleted = outcome.Read, outcome.Inserted, outcome.Updated, outcome.Deleted
	r.Unchanged, r.Superseded, r.Rejected = outcome.Unchanged, outcome.Superseded, outcome.Rejected
	for _, rule := range outcome.Rules {
		r.Rules = append(r.Rules, RuleResult(rule))
	}
	for _, note := range outcome.Notes {
		r.Notes = append(r.Notes, mask(note))
	}
	if r.RestatedFrom = outcome.RestatedFrom; r.RestatedFrom != "" {
		r.Stale = e.job.HistoryReaders()
	}
	if err != nil {
		r.Status, r.Error, e.err = Failed, mask(err.Error()), fmt.Errorf("mapping %s: %w", r.Name, err)
	}
}

func (e *entry) report(event Event) {
	s := e.schedule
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
