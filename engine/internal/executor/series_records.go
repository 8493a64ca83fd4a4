package executor

import (
	"context"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// recordSpan is how long a stream's clean batches share one run record.
const recordSpan = time.Hour

// pastRun is one mapping's part in a batch.
type pastRun struct {
	id string
	Outcome
}

func (r pastRun) broke(severity string) bool {
	return slices.ContainsFunc(r.Rules, func(rule store.RuleResult) bool { return rule.Violations > 0 && rule.Severity == severity })
}

// keepRecords keeps a mapping's records few. Clean batches share one. A batch that is tried again, or that only rejects
// recycled rows again, has those rejects found again by the next, whose record then takes the place of its own.
func (s *Series) keepRecords(ctx context.Context, job *job.Job, run pastRun) {
	name, failed := job.Mapping.Name, run.Err != nil
	if run.idle || transient(run.Err) || ctx.Err() != nil {
		return // it may have left no record
	}
	earlier, repeats := s.repeatable[name]
	delete(s.repeatable, name)
	switch rejects := run.broke("error"); {
	case !failed && !rejects && !run.broke("warn"):
		if s.records[name] == "" {
			s.records[name] = run.id
		}
		return
	case failed, rejects && job.Recycles() && !run.broke("warn"):
		if failed || !run.newlyWaiting {
			s.repeatable[name] = run
		}
		// What follows gets a record that is later than this one.
		delete(s.records, name)
	}
	if repeats && failed == (earlier.Err != nil) {
		s.supersede(ctx, job, earlier, run.id)
	}
}

// supersede removes a run's record and rejects, and adds the rows that it wrote to the record of another. Whatever it
// cannot remove goes with the old records.
func (s *Series) supersede(ctx context.Context, j *job.Job, old pastRun, by string) {
	w, err := s.executor.newWorkspace(j, job.Setting{RunID: old.id})
	defer w.close()
	if err == nil {
		err = w.do(ctx, w.onState().ForgetRun()...)
	}
	if err == nil && old.Rules != nil {
		err = w.do(ctx, w.onTarget().ForgetErrors())
	}
	old.Read -= old.Rejected
	if err != nil || old.Err != nil {
		return
	}
	_ = w.do(ctx, w.onState().ForRun(by).FoldRun(old.Run))
	if latest, kept := s.repeatable[j.Mapping.Name]; kept {
		old.Rejected = 0
		latest.Counts, latest.Duration = latest.Plus(old.Counts), latest.Duration+old.Duration
		s.repeatable[j.Mapping.Name] = latest
	}
}
