package executor

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/plan"
	"github.com/kmrun/kmrun/engine/internal/source"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver"
)

// withWayPast adds to a failure on some row how to get past the journal's change that it may come from.
func (t *task) withWayPast(d *plan.Description, err error) error {
	failure, ok := errors.AsType[*diag.Error](err)
	onRow := causeOf(err) == driver.BadValue || causeOf(err) == driver.Violation || diag.KindOf(err) == diag.Refused && t.tally.Counts[step.Rejected] > 0
	if !ok || !onRow || d.WayPast() == "" {
		return err
	}
	if failure.Hint != "" {
		failure.Hint += "\n  hint: "
	}
	failure.Hint += d.WayPast()
	return err
}

// Skipped is a change that a mapping will pass over, and how it failed on it.
type Skipped struct {
	journal.Change
	Cause error
}

// search finds the waiting changes that a mapping fails on, by dry runs over fewer and fewer of them. No database says
// which row an expression has failed on, and this works for every kind of failure.
type search struct {
	executor *Executor
	journal  *journal.Journal
	newRun   func() *Run
	// feeds end with the mapping's. Those before it commit together with it, and it may need their rows.
	feeds []*feed
}

// SkipChanges makes the last of some jobs pass over the first waiting changes that it fails on, up to a limit. It also
// reports whether it would still fail.
func (e *Executor) SkipChanges(ctx context.Context, j *journal.Journal, newRun func() *Run, jobs []*job.Job, limit int) (skipped []Skipped, more bool, err error) {
	if err := j.Capture(ctx, false); err != nil {
		return nil, false, err
	}
	s := &search{executor: e, journal: j, newRun: newRun}
	var from source.Resumption
	for _, job := range jobs {
		f := &feed{Work: Work{Job: job, Observer: silent{}}, source: job.Mapping.Feeds()[0]}
		var state *store.State
		state, f.err = e.stateOf(ctx, newRun(), job)
		if state != nil && state.Following != nil {
			return nil, false, diag.Invalidf(job.Mapping.Pos, "mapping %s computes each row from several source rows, "+
				"so skipping a change would leave its target wrong", job.Mapping.Name).
				WithHint("let it reject the row with `ckm: {max_errors: N}`, or guard the expression that fails")
		}
		from = f.resume(ctx, j, state, false)
		if f.err != nil {
			return nil, false, f.err
		}
		if !from.Continues {
			return nil, false, diag.Invalidf(job.Mapping.Pos, "mapping %s starts with a copy of its table, so no change waits for it", job.Mapping.Name).
				WithHint("fix the row at the source")
		}
		s.feeds = append(s.feeds, f)
	}
	for {
		skip, cause, err := s.find(ctx, from.After)
		if err != nil || cause == nil || len(skipped) == limit {
			return skipped, cause != nil, err
		}
		own := s.feeds[len(s.feeds)-1]
		change, err := j.Skip(ctx, own.table(), skip)
		if err != nil {
			return skipped, true, err
		}
		own.window.Skips = append(slices.Clip(own.window.Skips), skip)
		skipped = append(skipped, Skipped{change, cause})
	}
}

// find gives the first change after a position that the mapping fails on, and the cause, which is nil if there is none.
func (s *search) find(ctx context.Context, after int64) (skip store.Skip, cause, err error) {
	own := s.feeds[len(s.feeds)-1]
	skip.Mapping = own.Job.Mapping.Name
	if cause, err = s.try(ctx, own.window.Head); cause == nil || err != nil {
		return skip, nil, err
	}
	if always, err := s.try(ctx, after); always != nil || err != nil {
		return skip, nil, fmt.Errorf("mapping %s fails even when it applies no changes: %w", skip.Mapping, errors.Join(always, err))
	}
	// bisect gives the lowest number that fails, between one that passes and one that fails.
	bisect := func(passes, fails int64, try func(int64) (error, error)) int64 {
		for err == nil && fails-passes > 1 {
			middle := passes + (fails-passes)/2
			var failure error
			if failure, err = try(middle); failure != nil {
				fails, cause = middle, failure
			} else {
				passes = middle
			}
		}
		return fails
	}
	skip.Position = bisect(after, own.window.Head, func(position int64) (error, error) { return s.try(ctx, position) })
	if err != nil {
		return skip, nil, err
	}
	count, err := s.journal.CountChanges(ctx, own.table(), skip.Position)
	skip.First = bisect(0, count+1, func(n int64) (error, error) {
		return s.try(ctx, skip.Position, store.Skip{Mapping: skip.Mapping, Position: skip.Position, First: n + 1, Last: math.MaxInt64})
	})
	skip.Last = skip.First
	if err == nil && skip.First > count {
		err = fmt.Errorf("mapping %s fails at position %d, but not on a change to its own table: %w", skip.Mapping, skip.Position, cause)
	}
	return skip, cause, err
}

// try is a dry run of the changes up to a position, less some. It leaves no record. The first result is how the mapping
// failed, and the second any other failure.
func (s *search) try(ctx context.Context, upTo int64, without ...store.Skip) (failure, err error) {
	run := s.newRun()
	run.MakeDry()
	run.dryRun.unrecorded, run.feeds = true, map[*job.Job][]*feed{}
	for i, f := range s.feeds {
		window := *f.window
		window.Head, window.Trial, window.Skips = upTo, true, slices.Concat(window.Skips, without)
		run.feeds[f.Job] = []*feed{{Work: f.Work, source: f.source, window: &window}}
		failure = s.executor.Execute(ctx, run, []Work{f.Work})[0].Err
		if failure != nil && (i < len(s.feeds)-1 || transient(failure) || ctx.Err() != nil || diag.KindOf(failure) == diag.Invalid) {
			failure, err = nil, fmt.Errorf("mapping %s: %w", f.Job.Mapping.Name, failure)
			break
		}
	}
	return failure, errors.Join(err, run.EndDryRun(ctx))
}

// silent is an observer for runs that nobody watches.
type silent struct{}

func (silent) Waiting(string)      {}
func (silent) Stepped(string)      {}
func (silent) Loaded(int64, int64) {}
