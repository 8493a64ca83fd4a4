package project

import (
	"cmp"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
)

// Request says which mappings a command chooses, and how it loads them. The fields are as in engine.RunOptions. A run's
// records hold it in JSON.
type Request struct {
	Select       []string  `json:"select,omitempty"`
	ChangedSince string    `json:"changed_since,omitempty"`
	Defer        string    `json:"defer,omitempty"`
	Reload       bool      `json:"reload,omitempty"`
	Rebuild      bool      `json:"rebuild,omitempty"`
	From         time.Time `json:"from,omitzero"`
	To           time.Time `json:"to,omitzero"`
	WarnAsError  bool      `json:"warn_as_error,omitempty"`
	Now          time.Time `json:"now,omitzero"`
}

func (opts Request) periodRange() store.Span {
	return store.Span{From: opts.From, To: opts.To}
}

// checkRange refuses a range of periods that could load nothing.
func (opts Request) checkRange(chosen []*mapping.Mapping) error {
	switch {
	case opts.From.IsZero() && opts.To.IsZero():
	case opts.Rebuild:
		return diag.Invalidf(diag.Pos{}, "--rebuild loads all periods, so it cannot be limited by --from or --to").WithHint("leave out one or the other")
	case !opts.To.IsZero() && opts.periodRange().IsEmpty():
		return diag.Invalidf(diag.Pos{}, "--to must be later than --from").
			WithHint("--to is not included, so one day is --from 2026-01-05 --to 2026-01-06")
	case len(chosen) > 0 && !slices.ContainsFunc(chosen, func(m *mapping.Mapping) bool { return m.Period != nil }):
		return diag.Invalidf(diag.Pos{}, "--from and --to choose periods, and none of the chosen mappings has a period").
			WithHint("to read an incremental source again, run with --reload")
	}
	return nil
}

// NewRun starts what the mappings of one run share.
func NewRun(opts Request) *executor.Run {
	started := time.Now().UTC()
	run := &executor.Run{
		ID:  store.NewRunID(started),
		Now: cmp.Or(opts.Now, started).UTC().Truncate(time.Microsecond), FixedClock: !opts.Now.IsZero(), Reload: opts.Reload,
		WarnAsError: opts.WarnAsError,
	}
	run.Periods = job.PeriodRequest{ID: run.ID, Now: run.Now, Range: opts.periodRange()}
	return run
}

// Jobs checks the chosen mappings, and gives them in the order in which they can run.
func (p *Project) Jobs(opts Request) ([]*job.Job, error) {
	mappings, err := p.Choose(opts.Select, opts.ChangedSince, false)
	if err != nil {
		return nil, err
	}
	if err := opts.checkRange(mappings); err != nil {
		return nil, err
	}
	return p.JobsOf(mappings)
}

// JobsOf is Jobs for mappings that have been chosen already.
func (p *Project) JobsOf(mappings []*mapping.Mapping) ([]*job.Job, error) {
	var errs diag.List
	jobs := make([]*job.Job, len(mappings))
	for i, m := range mappings {
		var err error
		errs.Add(p.Spec.NameMisfits(m.Pos.File, p.Spec.Validate(m)))
		errs.Add(cmp.Or(p.Spec.CheckReach(m), p.Spec.CheckSharing(m)))
		// An offline copy has no executor, and finds this out as it plans.
		if jobs[i], err = p.Planner.Job(m); err == nil && p.Executor != nil {
			err = jobs[i].ValidateLake(p.Executor.Dialect)
		}
		errs.Add(err)
	}
	return jobs, errs.Err()
}

// ChosenBy gives those of an earlier run's mappings that the project still has.
func (p *Project) ChosenBy(selectors []string, changedSince string) map[*mapping.Mapping]bool {
	chosen := map[*mapping.Mapping]bool{}
	known := slices.DeleteFunc(slices.Clone(selectors), func(selector string) bool {
		_, err := p.Spec.Select([]string{selector})
		return err != nil
	})
	if len(known) == 0 && len(selectors) > 0 {
		return chosen
	}
	mappings, err := p.Choose(known, changedSince, false)
	if err != nil { // the commit is gone, which resuming the run will report
		mappings, _ = p.Spec.Select(known)
	}
	for _, m := range mappings {
		chosen[m] = true
	}
	return chosen
}
