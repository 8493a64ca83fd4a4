package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/executor"
	"github.com/kmrun/kmrun/engine/store"
)

// request is what a run was asked to do. Each mapping's record holds it, so even a killed run can be resumed.
type request struct {
	Context      string   `json:"context,omitempty"`
	Select       []string `json:"select,omitempty"`
	ChangedSince string   `json:"changed_since,omitempty"`
	Defer        string   `json:"defer,omitempty"`
	Reload       bool     `json:"reload,omitempty"`
	// Now is the clock, if it was given, and Vars names the variables that were. Their values may be secret.
	Now  time.Time `json:"now,omitzero"`
	Vars []string  `json:"vars,omitempty"`
	// Resumes is the ID of the run that first set out to do this.
	Resumes string `json:"resumes,omitempty"`
}

func (r request) String() string {
	text, _ := json.Marshal(r) // it holds only text and a time
	return string(text)
}

// resumption is the last run, with those that have resumed it.
type resumption struct {
	request
	succeeded map[string]bool
	// unpublished holds the records of the mappings that got no further than their commit.
	unpublished map[string]*executor.PastRun
}

// resume finds the context's last run, and completes opts with what that was asked to do.
func (p *Project) resume(ctx context.Context, opts *RunOptions) (resumption, error) {
	for limit := defaultRuns; ; limit *= 10 {
		records, err := p.records(ctx, RunsOptions{Limit: limit})
		if err != nil {
			return resumption{}, err
		}
		slices.SortFunc(records, func(a, b executor.PastRun) int { return strings.Compare(b.RunID, a.RunID) })
		// Each connection has given its own latest runs, so only so many of them all are sure to be whole.
		var ids []string
		for _, r := range records {
			ids = append(ids, r.RunID)
		}
		ids = slices.Compact(ids)
		all := len(ids) < limit
		records = slices.DeleteFunc(records, func(r executor.PastRun) bool { return !all && r.RunID < ids[limit-1] })
		last := p.lastRun(records)
		if last.Resumes == "" && all {
			return last, diag.Invalidf(diag.Pos{}, "there is no record of a run to resume").WithHint("run without --resume")
		}
		if last.Resumes != "" && (all || ids[limit-1] <= last.Resumes) {
			if len(opts.Select) == 0 && opts.ChangedSince == "" {
				opts.Select, opts.ChangedSince = last.Select, last.ChangedSince
			}
			opts.Defer, opts.Reload = cmp.Or(opts.Defer, last.Defer), opts.Reload || last.Reload
			if opts.Now.IsZero() {
				opts.Now = last.Now
			}
			return last, p.requireVars(last)
		}
	}
}

// requireVars keeps the rest of a run from silently taking a variable's default.
func (p *Project) requireVars(last resumption) error {
	for _, name := range last.Vars {
		if _, given := p.options.Vars[name]; !given {
			return diag.Invalidf(diag.Pos{}, "run %s was given the variable %s, whose value is not recorded", last.Resumes, name).
				WithHint("add --var %s=VALUE", name)
		}
	}
	return nil
}

// lastRun reads records, the latest first.
func (p *Project) lastRun(records []executor.PastRun) resumption {
	last := resumption{succeeded: map[string]bool{}, unpublished: map[string]*executor.PastRun{}}
	for _, r := range records {
		var asked request
		if r.Command != "run" || json.Unmarshal([]byte(r.Request), &asked) != nil || asked.Context != p.spec.Context {
			continue
		}
		if asked.Resumes = cmp.Or(asked.Resumes, r.RunID); last.Resumes == "" {
			last.request = asked
		}
		switch {
		case asked.Resumes != last.Resumes:
		case Status(r.Status) == Succeeded:
			last.succeeded[r.Mapping] = true
		case r.Status == store.Unpublished:
			last.unpublished[r.Mapping] = &r
		}
	}
	return last
}
