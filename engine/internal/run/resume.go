package run

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/project"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
)

// resumableRuns is how far back a run with failures is looked for, unless its ID is given.
const resumableRuns = 100

// firstLook is how many runs are read at first. The one to resume is nearly always among them.
const firstLook = 20

// RecordedRequest is what a run was asked to do. Each mapping's record holds it, so even a killed run can be resumed.
type RecordedRequest struct {
	Context string `json:"context,omitempty"`
	project.Request
	// Vars names the variables that were given. Their values may be secret.
	Vars []string `json:"vars,omitempty"`
	// Resumes is the ID of the run that first set out to do this.
	Resumes string `json:"resumes,omitempty"`
	// Mappings is how many it set out to run. One that is skipped, or never reached, leaves no record.
	Mappings int `json:"mappings,omitempty"`
}

func (r RecordedRequest) String() string {
	text, _ := json.Marshal(r) // it holds only text and a time
	return string(text)
}

// covers reports whether a mapping that succeeds under r has done what it had to under an earlier request, provided
// that their variables have the same values.
func (r RecordedRequest) covers(earlier RecordedRequest) bool {
	sameRange := r.From.Equal(earlier.From) && r.To.Equal(earlier.To)
	asThorough := (r.Reload || !earlier.Reload) && (r.Rebuild || !earlier.Rebuild)
	return sameRange && asThorough && r.Now.Equal(earlier.Now) && r.Defer == earlier.Defer && slices.Equal(r.Vars, earlier.Vars)
}

// recordedRun is one of the context's runs, with its records by mapping.
type recordedRun struct {
	RecordedRequest
	id      string
	records map[string]*store.PastRun
}

// first is the ID of the run that first set out to do this.
func (r recordedRun) first() string { return cmp.Or(r.Resumes, r.id) }

func (r recordedRun) allSucceeded() bool {
	for _, record := range r.records {
		if record.Status != store.Succeeded {
			return false
		}
	}
	return true
}

// resumption is a run, and what it and the later ones have done of its work.
type resumption struct {
	RecordedRequest
	succeeded map[string]bool
	// unpublished holds the records of the mappings that got no further than their commit.
	unpublished map[string]*store.PastRun
}

// resumer reads what a project's earlier runs have left undone.
type resumer struct{ *project.Project }

// resume finds the run to resume, and completes opts with what that was asked to do.
func (p resumer) resume(ctx context.Context, opts *Options) (resumption, error) {
	for limit := firstLook; ; limit *= 10 {
		runs, all, err := p.recordedRuns(ctx, limit)
		if err != nil {
			return resumption{}, err
		}
		found, err := p.findUnfinished(runs, all, *opts)
		switch {
		case err != nil:
			return resumption{}, err
		case found.Resumes != "":
			picks := func(selector string) bool { return !strings.HasPrefix(selector, mapping.Excluding) }
			if !slices.ContainsFunc(opts.Select, picks) && opts.ChangedSince == "" {
				opts.Select, opts.ChangedSince = slices.Concat(found.Select, opts.Select), found.ChangedSince
			}
			opts.Defer, opts.Reload = cmp.Or(opts.Defer, found.Defer), opts.Reload || found.Reload
			opts.WarnAsError = opts.WarnAsError || found.WarnAsError
			if opts.From.IsZero() && opts.To.IsZero() {
				opts.From, opts.To = found.From, found.To
			}
			opts.Rebuild = opts.Rebuild || found.Rebuild
			if opts.Now.IsZero() {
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
func (p resumer) recordedRuns(ctx context.Context, limit int) (runs []recordedRun, all bool, err error) {
	records, err := p.Records(ctx, "", "", limit)
	if err != nil {
		return nil, false, err
	}
	slices.SortFunc(records, func(a, b store.PastRun) int { return strings.Compare(b.RunID, a.RunID) })
	seen := 0
	for i, r := range records {
		if i == 0 || r.RunID != records[i-1].RunID {
			// Each connection has given its own latest runs, so only so many of them all are sure to be whole.
			seen++
			if seen > limit {
				break
			}
		}
		var asked RecordedRequest
		if r.Command != "run" || json.Unmarshal([]byte(r.Request), &asked) != nil || asked.Context != p.Spec.Context {
			continue
		}
		if len(runs) == 0 || runs[len(runs)-1].id != r.RunID {
			runs = append(runs, recordedRun{RecordedRequest: asked, id: r.RunID, records: map[string]*store.PastRun{}})
		}
		runs[len(runs)-1].records[r.Mapping] = &records[i]
	}
	return runs, seen < limit, nil
}

// findUnfinished chooses the run to resume. It gives none if that takes older records.
func (p resumer) findUnfinished(runs []recordedRun, all bool, opts Options) (resumption, error) {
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
		for _, m := range p.Spec.Mappings {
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
			if run.first() == first && record.Status == store.Succeeded {
				names[name] = true
			}
		}
	}
	return len(names)
}

// progressOf says what has been done of a run's work, by itself, by those that resumed it and, if they count, by other later runs.
func (p resumer) progressOf(runs []recordedRun, of recordedRun, othersCount bool) resumption {
	r := resumption{RecordedRequest: of.RecordedRequest, succeeded: map[string]bool{}, unpublished: map[string]*store.PastRun{}}
	r.Resumes = of.first()
	chosen := p.ChosenBy(r.Select, r.ChangedSince)
	for _, run := range slices.Backward(runs) {
		own := run.first() == r.Resumes
		if !own && (!othersCount || run.id < r.Resumes || !run.covers(of.RecordedRequest)) {
			continue
		}
		for _, m := range p.Spec.Mappings {
			record := run.records[m.Name]
			// A mapping that ran before its parent was put right has yet to see the parent's rows.
			early := !own && slices.ContainsFunc(p.Spec.Parents(m), func(parent *mapping.Mapping) bool { return chosen[parent] && !r.succeeded[parent.Name] })
			switch {
			case record == nil || early || r.succeeded[m.Name]:
			case record.Status == store.Succeeded:
				r.succeeded[m.Name] = true
				delete(r.unpublished, m.Name)
			case record.Status == store.Unpublished:
				r.unpublished[m.Name] = record
			}
		}
	}
	return r
}

// leavesWork reports whether a run has mappings left, among any that opts chooses.
func (p resumer) leavesWork(r resumption, opts Options) bool {
	wanted := p.ChosenBy(opts.Select, opts.ChangedSince)
	for m := range p.ChosenBy(r.Select, r.ChangedSince) {
		if wanted[m] && !r.succeeded[m.Name] {
			return true
		}
	}
	return false
}

// requireVars keeps the rest of a run from silently taking a variable's default.
func (p resumer) requireVars(last resumption) error {
	for _, name := range last.Vars {
		if _, given := p.Options.Vars[name]; !given {
			return diag.Invalidf(diag.Pos{}, "run %s was given the variable %s, whose value is not recorded", last.Resumes, name).
				WithHint("add --var %s=VALUE", name)
		}
	}
	return nil
}
