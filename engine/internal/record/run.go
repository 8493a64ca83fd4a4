package record

import (
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// A run's record keeps this many steps of a mapping, and this many bytes of their SQL.
const (
	maxRecordedSteps = 1000
	maxRecordedSQL   = 1 << 20
)

// AddRecord ends the transaction with the run's record, so that the record exists exactly if the commit landed. With
// publishes, the record has to wait for the steps that follow the commit.
func (p *Recorder) AddRecord(publishes bool) {
	p.Plan.Publishes = p.Batch == nil && publishes
	p.Plan.Write = append(p.Plan.Write, p.OnlyLater(runRecord{p})...)
}

type runRecord struct{ *Recorder }

func (p runRecord) Steps() step.List {
	run := Summary(p.Job, p.Setting, p.Tally, nil)
	if p.folds() {
		return p.Bookkeeping(p.OnState().ForRun(p.Batch.Records[p.Mapping.Name]).FoldRun(run))
	}
	if p.Plan.Publishes {
		run.Status = store.Unpublished
	}
	return p.Bookkeeping(p.OnState().RecordRun(run)...)
}

// folds reports whether the run adds to an earlier record, and leaves none of its own.
func (p *Recorder) folds() bool {
	return p.Batch != nil && p.Batch.Records[p.Mapping.Name] != "" && p.Tally.Violations() == 0
}

// Summary sums up a run that has succeeded, or that ended with failure.
func Summary(j *job.Job, setting job.Setting, tally *step.Tally, failure error) store.Run {
	run := store.Run{Command: "run", Request: setting.Request, Status: store.Succeeded, Started: tally.Started, Duration: time.Since(tally.Started),
		Counts: tally.Totals(failure == nil), Rules: ruleResults(tally, failure != nil)}
	room := maxRecordedSQL
	for _, stmt := range tally.Steps[:min(len(tally.Steps), maxRecordedSteps)] {
		room -= len(stmt.SQL)
		if room < 0 {
			stmt.SQL = "-- left out, since the mapping's statements are too long to keep"
		}
		stmt.SQL = j.Planner.Project.RecordedSQL(stmt.SQL)
		run.Steps = append(run.Steps, stmt)
	}
	switch {
	case setting.CheckOnly:
		run.Command = "check"
	case setting.Dry:
		run.Command = "dry-run"
	case setting.Batch != nil:
		run.Command = "stream"
	}
	if failure != nil {
		run.Status, run.Error = store.Failed, j.Planner.Project.RecordedError(failure.Error())
	}
	return sumUp(setting, run)
}

// ruleResults lists the rules and the audits. After a failure it has only those that were checked.
func ruleResults(t *step.Tally, failed bool) []store.RuleResult {
	var results []store.RuleResult
	if !failed || t.Checked {
		results = slices.Clone(t.Rules)
	}
	for _, audit := range t.Audits {
		results = append(results, audit.RuleResult)
	}
	return results
}

// sumUp turns the record of a batch into that of the run so far, which takes the place of the one before it.
func sumUp(s job.Setting, run store.Run) store.Run {
	if p := s.Periods; p != nil && p.More && run.Error == "" { // --resume must not take the mapping for done
		run.Status, run.Error = store.Failed, "the run has loaded the periods only up to "+job.Moment(p.To)
	}
	earlier := s.Earlier
	if earlier == nil {
		return run
	}
	rules := slices.Clone(earlier.Rules)
	for _, rule := range run.Rules {
		if at := slices.IndexFunc(rules, func(r store.RuleResult) bool {
			return r.Name == rule.Name && r.Severity == rule.Severity && r.Audit == rule.Audit
		}); at < 0 {
			rules = append(rules, rule)
		} else if rule.Audit { // it has looked at the whole table again
			rules[at].Violations = max(rules[at].Violations, rule.Violations)
		} else {
			rules[at].Violations += rule.Violations
		}
	}
	run.Replaces, run.Rules, run.Counts = true, rules, run.Plus(earlier.Counts)
	run.Started, run.Duration = earlier.Started, time.Since(earlier.Started)
	return run
}
