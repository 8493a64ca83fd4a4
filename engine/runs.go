package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
)

const (
	defaultRuns = 20
	// lastRun stands for the ID of the latest run.
	lastRun = "last"
)

// RunsOptions choose among past runs.
type RunsOptions struct {
	// ID names one run, which then comes with its steps. The ID "last" is the latest.
	ID string
	// Mapping leaves out all other mappings.
	Mapping string
	// Limit is how many of the latest runs to give. The default is 20.
	Limit int
}

// PastRun is the record of a run. A mapping that it skipped has none.
type PastRun struct {
	RunID string `json:"run_id"`
	// Command is run, dry-run or check.
	Command    string        `json:"command"`
	Status     Status        `json:"status"`
	StartedAt  time.Time     `json:"started_at"`
	Clock      time.Time     `json:"clock"`
	DurationMS int64         `json:"duration_ms"`
	Mappings   []PastMapping `json:"mappings"`
}

// PastMapping is one mapping's part in a past run.
type PastMapping struct {
	MappingResult
	Target string `json:"target"`
	// Steps are the statements up to the target's commit, or up to the one that failed.
	Steps []StepRecord `json:"steps,omitempty"`
}

// StepRecord is a statement that has run.
type StepRecord = store.Step

// Runs gives past runs, the latest first, from the work schemas of all the connections that the project writes to.
func (p *Project) Runs(ctx context.Context, opts RunsOptions) ([]PastRun, error) {
	if opts.ID == lastRun {
		latest, err := p.Runs(ctx, RunsOptions{Mapping: opts.Mapping, Limit: 1})
		if err != nil {
			return nil, err
		}
		if len(latest) > 0 {
			opts.ID = latest[0].RunID
		}
	}
	opts.Limit = cmp.Or(max(opts.Limit, 0), defaultRuns)
	records, err := p.project.Records(ctx, opts.ID, opts.Mapping, opts.Limit)
	if err != nil {
		return nil, p.project.Mask(err)
	}
	if len(records) == 0 && opts.ID != "" {
		return nil, diag.Invalidf(diag.Pos{}, "there is no record of run %q", opts.ID).WithHint("`kmrun runs` lists those that are kept")
	}
	if len(records) == 0 && opts.Mapping != "" && !slices.Contains(p.Mappings(), opts.Mapping) {
		return nil, diag.Unknown(diag.Pos{}, "mapping", opts.Mapping, p.Mappings())
	}
	slices.SortFunc(records, func(a, b store.PastRun) int {
		return cmp.Or(strings.Compare(b.RunID, a.RunID), a.Started.Compare(b.Started), strings.Compare(a.Mapping, b.Mapping))
	})
	// Two connections may be one database.
	records = slices.CompactFunc(records, func(a, b store.PastRun) bool { return a.RunID == b.RunID && a.Mapping == b.Mapping })
	runs := []PastRun{}
	for _, r := range records {
		if len(runs) == 0 || runs[len(runs)-1].RunID != r.RunID {
			runs = append(runs, PastRun{RunID: r.RunID, Command: r.Command, Status: Succeeded, StartedAt: r.Started, Clock: r.Clock})
		}
		runs[len(runs)-1].add(r)
	}
	return runs[:min(len(runs), opts.Limit)], nil
}

func (run *PastRun) add(r store.PastRun) {
	result := MappingResult{Name: r.Mapping}
	status, problem := r.Outcome()
	result.Status, result.Error = Status(status), problem
	result.count(r.Run)
	if result.Status == Failed {
		run.Status = Failed
	}
	run.DurationMS = max(run.DurationMS, r.Started.Add(r.Duration).Sub(run.StartedAt).Milliseconds())
	run.Mappings = append(run.Mappings, PastMapping{MappingResult: result, Target: r.Target, Steps: r.Steps})
}
