package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
)

// resumableRuns is how far back a run with failures is looked for, unless its ID is given.
const resumableRuns = 100

// request is what a run was asked to do. Each mapping's record holds it, so even a killed run can be resumed.
type request struct {
	Context      string    `json:"context,omitempty"`
	Select       []string  `json:"select,omitempty"`
	ChangedSince string    `json:"changed_since,omitempty"`
	Defer        string    `json:"defer,omitempty"`
	Reload       bool      `json:"reload,omitempty"`
	Rebuild      bool      `json:"rebuild,omitempty"`
	From         time.Time `json:"from,omitzero"`
	To           time.Time `json:"to,omitzero"`
	WarnAsError  bool      `json:"warn_as_error,omitempty"`
	// Now is the clock, if it was given, and Vars names the variables that were. Their values may be secret.
	Now  time.Time `json:"now,omitzero"`
	Vars []string  `json:"vars,omitempty"`
	// Resumes is the ID of the run that first set out to do this.
	Resumes string `json:"resumes,omitempty"`
	// Mappings is how many it set out to run. One that is skipped, or never reached, leaves no record.
	Mappings int `json:"mappings,omitempty"`
}

func (r request) String() string {
	text, _ := json.Marshal(r) // it holds only text and a time
	return string(text)
}

// covers reports whether a mapping that succeeds under r has done what it had to under an earlier request, provided
// that their variables have the same values.
func (r request) covers(earlier request) bool {
	sameRange := r.From.Equal(earlier.From) && r.To.Equal(earlier.To)
	asThorough := (r.Reload || !earlier.Reload) && (r.Rebuild || !earlier.Rebuild)
	return sameRange && asThorough && r.Now.Equal(earlier.Now) && r.Defer == earlier.Defer && slices.Equal(r.Vars, earlier.Vars)
}

// recordedRun is one of the context's runs, with its records by mapping.
type recordedRun struct {
	request
	id      string
	records map[string]*store.PastRun
}

// first is the ID of the run that first set out to do this.
func (r recordedRun) first() string { return cmp.Or(r.Resumes, r.id) }

func (r recordedRun) allSucceeded() bool {
	for _, record := range r.records {
		if Status(record.Status) != Succeeded {
			return false
		}
	}
	return true
}

// resumption is a run, and what it and the later ones have done of its work.
type resumption struct {
	request
	succeeded map[string]bool
	// unpublished holds the records of the mappings that got no further than their commit.
	unpublished map[string]*store.PastRun
}

// resume finds the run to resume, and completes opts with what that was asked to do.
func (p *Project) resume(ctx context.Context, opts *RunOptions) (resumption, error) {
	for limit := defaultRuns; ; limit *= 10 {
		runs, all, err := p.recordedRuns(ctx, limit)
		if err != nil {
			return resumption{}, err
		}
		found, err := p.findUnfinished(runs, all, *opts)
		switch {
		case err != nil:
			return resumption{}, err
		case found.Resumes != "":
			picks := func(selector string) bool { return !strings.HasPrefix(selector, Excluding) }
			if !slices.ContainsFunc(opts.Select, picks) && opts.ChangedSince == "" {
				opts.Select, opts.ChangedSince = slices.Concat(found.Select, opts.Select), found.ChangedSince
			}
			opts.Defer, opts.Reload = cmp.Or(opts.Defer, found.Defer), opts.Reload || found.Reload
			if opts.WarnAsError = opts.WarnAsError || found.WarnAsError; opts.From.IsZero() && opts.To.IsZero() {
				opts.From, opts.To = found.From, found.To
			}
			if opts.Rebuild = opts.Rebuild || found.Rebuild; opts.Now.IsZero() {
				opts.Now = found.Now
			}
			return found, p.requireVars(found)
		case all && opts.ResumeID != "":
			return found, diag.Invalidf(diag.Pos{}, "this context has no record of a run %q to resume", opts.ResumeID).
				WithHint("`kmrun runs` lists those that are kept; checks and dry runs cannot be resumed")
		case all:
			return found, diag.Invalidf(diag.Pos{}, "there is no record of a run to resume").WithHint("run without --resume")
		}
	}
}

// recordedRuns gives the context's runs among the latest limit of any kind, the latest first, and whether there are no more.
func (p *Project) recordedRuns(ctx context.Context, limit int) (runs []recordedRun, all bool, err error) {
	records, err := p.records(ctx, RunsOptions{Limit: limit})
	if err != nil {
		return nil, false, err
	}
	slices.SortFunc(records, func(a, b store.PastRun) int { return strings.Compare(b.RunID, a.RunID) })
	seen := 0
	for i, r := range records {
		if i == 0 || r.RunID != records[i-1].RunID {
			// Each connection has given its own latest runs, so only so many of them all are sure to be whole.
			if seen++; seen > limit {
				break
			}
		}
		var asked request
		if r.Command != "run" || json.Unmarshal([]byte(r.Request), &asked) != nil || asked.Context != p.spec.Context {
			continue
		}
		if len(runs) == 0 || runs[len(runs)-1].id != r.RunID {
			runs = append(runs, recordedRun{request: asked, id: r.RunID, records: map[string]*store.PastRun{}})
		}
		runs[len(runs)-1].records[r.Mapping] = &records[i]
	}
	return runs, seen < limit, nil
}

// findUnfinished chooses the run to resume. It gives none if that takes older records.
func (p *Project) findUnfinished(runs []recordedRun, all bool, opts RunOptions) (resumption, error) {
	tried := map[string]bool{}
	for i, run := range runs {
		named := run.id == opts.ResumeID || run.first() == opts.ResumeID
		if tried[run.first()] || !named && (opts.ResumeID != "" || i >= resumableRuns) {
			continue
		}
		tried[run.first()] = true
		at := slices.IndexFunc(runs, func(r recordedRun) bool { return r.id == run.first() })
		if at < 0 && !all {
			return resumption{}, nil
		}
		// A run that has done as many mappings as it set out to is finished, even if the project has grown since.
		if !named && at >= 0 && run.allSucceeded() && succeededIn(runs, run.first()) >= runs[at].Mappings {
			continue
		}
		// Later runs may have had other values, which a user who names this run knows better.
		left := p.progressOf(runs, run, len(run.Vars) == 0)
		if named {
			return left, nil
		}
		switch {
		case !p.leavesWork(left, opts):
		case len(run.Vars) == 0 || p.leavesWork(p.progressOf(runs, run, true), opts):
			return left, nil
		case p.requireVars(left) == nil:
			return resumption{}, diag.Invalidf(diag.Pos{}, "run %s has failures, and later runs have succeeded, but the values of their variables are not recorded", left.Resumes).
				WithHint("if the later runs had other values, finish the failed run with --resume %s", left.Resumes)
		}
	}
	if len(runs) == 0 || opts.ResumeID != "" || !all && len(runs) < resumableRuns {
		return resumption{}, nil
	}
	// With no failure left, the last run is resumed, for any of its mappings that it has no record of.
	last := p.progressOf(runs, runs[0], true)
	if !p.leavesWork(last, opts) {
		last.Vars = nil
		for _, m := range p.spec.Mappings {
			last.succeeded[m.Name] = true
		}
	}
	return last, nil
}

// succeededIn counts the mappings that have succeeded in a run, or in those that resumed it.
func succeededIn(runs []recordedRun, first string) int {
	names := map[string]bool{}
	for _, run := range runs {
		for name, record := range run.records {
			if run.first() == first && Status(record.Status) == Succeeded {
				names[name] = true
			}
		}
	}
	return len(names)
}

// progressOf says what has been done of a run's work, by itself, by those that resumed it and, if they count, by other later runs.
func (p *Project) progressOf(runs []recordedRun, of recordedRun, othersCount bool) resumption {
	r := resumption{request: of.request, succeeded: map[string]bool{}, unpublished: map[string]*store.PastRun{}}
	r.Resumes = of.first()
	chosen := p.chosenBy(r.Select, r.ChangedSince)
	for _, run := range slices.Backward(runs) {
		own := run.first() == r.Resumes
		if !own && (!othersCount || run.id < r.Resumes || !run.covers(of.request)) {
			continue
		}
		for _, m := range p.spec.Mappings {
			record := run.records[m.Name]
			// A mapping that ran before its parent was put right has yet to see the parent's rows.
			early := !own && slices.ContainsFunc(p.spec.Parents(m), func(parent *mapping.Mapping) bool { return chosen[parent] && !r.succeeded[parent.Name] })
			switch {
			case record == nil || early || r.succeeded[m.Name]:
			case Status(record.Status) == Succeeded:
				r.succeeded[m.Name] = true
				delete(r.unpublished, m.Name)
			case record.Status == store.Unpublished:
				r.unpublished[m.Name] = record
			}
		}
	}
	return r
}

// chosenBy gives those of an earlier run's mappings that the project still has.
func (p *Project) chosenBy(selectors []string, changedSince string) map[*mapping.Mapping]bool {
	chosen := map[*mapping.Mapping]bool{}
	known := slices.DeleteFunc(slices.Clone(selectors), func(selector string) bool {
		_, err := p.spec.Select([]string{selector})
		return err != nil
	})
	if len(known) == 0 && len(selectors) > 0 {
		return chosen
	}
	mappings, err := p.choose(known, changedSince, false)
	if err != nil { // the commit is gone, which resuming the run will report
		mappings, _ = p.spec.Select(known)
	}
	for _, m := range mappings {
		chosen[m] = true
	}
	return chosen
}

// leavesWork reports whether a run has mappings left, among any that opts chooses.
func (p *Project) leavesWork(r resumption, opts RunOptions) bool {
	wanted := p.chosenBy(opts.Select, opts.ChangedSince)
	for m := range p.chosenBy(r.Select, r.ChangedSince) {
		if wanted[m] && !r.succeeded[m.Name] {
			return true
		}
	}
	return false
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
