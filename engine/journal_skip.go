package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/project"
	"github.com/kmrun/kmrun/internal/diag"
)

// SkipChanges finds the first waiting changes that a mapping fails on, at most limit of them, and makes its next run pass
// over them. It changes no target, and the journal's other subscribers still get those changes.
func (p *Project) SkipChanges(ctx context.Context, journalName, mappingName string, limit int) (SkipResult, error) {
	result := SkipResult{Name: journalName, Mapping: mappingName, Skipped: []SkippedChange{}}
	if limit < 1 {
		return result, diag.Invalidf(diag.Pos{}, "the limit is %d, and has to be at least 1", limit)
	}
	_, err := p.holding(ctx, journalName, func(j *journal.Journal, spec *mapping.Journal) error {
		jobs, err := p.jobsUpTo(spec, mappingName)
		if err != nil {
			return err
		}
		var skipped []executor.Skipped
		skipped, result.More, err = p.project.Executor.SkipChanges(ctx, j, func() *executor.Run { return project.NewRun(project.Request{}) }, jobs, limit)
		for _, s := range skipped {
			if failure, ok := errors.AsType[*diag.Error](s.Cause); ok {
				s.Cause = failure.Err // without its hint and its statement
			}
			result.Skipped = append(result.Skipped, SkippedChange{s.Position, s.Operation, s.CommittedAt, s.Key, p.project.Spec.Mask(s.Cause.Error())})
		}
		return err
	})
	return result, err
}

// jobsUpTo gives a subscriber's job, after those of its ancestors that commit together with it.
func (p *Project) jobsUpTo(spec *mapping.Journal, name string) ([]*job.Job, error) {
	subscribers, names := p.project.Spec.Subscribers(spec), []string(nil)
	for _, m := range subscribers {
		names = append(names, m.Name)
	}
	at := slices.Index(names, name)
	if at < 0 {
		return nil, diag.Unknown(diag.Pos{}, "subscriber", name, names)
	}
	jobs, err := p.project.Jobs(project.Request{Select: []string{"+" + name}})
	return slices.DeleteFunc(jobs, func(job *job.Job) bool {
		return err != nil || job.Mapping != subscribers[at] && !slices.Contains(p.project.Spec.Group(subscribers[at]), job.Mapping)
	}), err
}
