package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
)

// Journals names the project's journals.
func (p *Project) Journals() []string {
	names := make([]string, len(p.project.Spec.Journals))
	for i, j := range p.project.Spec.Journals {
		names[i] = j.Name
	}
	return names
}

// StartJournal installs a journal on its source. On a running journal it follows the project's list of tables.
func (p *Project) StartJournal(ctx context.Context, name string) (JournalResult, error) {
	return p.holding(ctx, name, func(j *journal.Journal, _ *mapping.Journal) error { return j.Start(ctx) })
}

// CaptureJournal stores the changes that a journal's source has committed, without applying them. A table that is
// stopped is an error, after the others have been captured.
func (p *Project) CaptureJournal(ctx context.Context, name string) (JournalResult, error) {
	return p.holding(ctx, name, func(j *journal.Journal, spec *mapping.Journal) error {
		if err := j.Capture(ctx, false); err != nil {
			return err
		}
		var errs diag.List
		errs.Add(j.Release(ctx))
		for _, problem := range j.Stopped() {
			errs.Add(diag.Errorf(diag.Failed, spec.Pos, "%s", problem.Text).WithHint("%s", problem.Fix))
		}
		return errs.Err()
	})
}

// StopJournal takes a journal off its source.
func (p *Project) StopJournal(ctx context.Context, name string) (JournalResult, error) {
	return p.holding(ctx, name, func(j *journal.Journal, _ *mapping.Journal) error { return j.Stop(ctx) })
}

// Unsubscribe stops keeping a journal's changes for a mapping. If the mapping runs again, it takes a new copy.
func (p *Project) Unsubscribe(ctx context.Context, journalName, mappingName string) error {
	_, err := p.holding(ctx, journalName, func(j *journal.Journal, spec *mapping.Journal) error {
		if err := j.Unsubscribe(ctx, mappingName, func(s store.Subscriber) bool { return p.subscribes(spec, s) }); err != nil {
			return err
		}
		return j.Release(ctx)
	})
	return err
}

func (p *Project) holding(ctx context.Context, name string, do func(*journal.Journal, *mapping.Journal) error) (JournalResult, error) {
	result := JournalResult{Name: name}
	spec, err := p.project.Spec.Journal(name)
	if err != nil {
		return result, err
	}
	j, err := p.project.Executor.Journals().Open(ctx, spec)
	if err == nil {
		err = do(j, spec)
		j.Close()
		result.Captured = j.Captured
		for _, note := range j.Notes {
			result.Notes = append(result.Notes, p.project.Spec.Mask(note))
		}
	}
	return result, p.project.JournalError(name, err)
}

// subscribes reports whether the project still has a subscriber.
func (p *Project) subscribes(spec *mapping.Journal, s store.Subscriber) bool {
	if s.Target == journal.Outside {
		return slices.ContainsFunc(journal.Listed(p.project.Spec, spec), func(listed store.Subscriber) bool { return listed.Mapping == s.Mapping })
	}
	return slices.ContainsFunc(p.project.Spec.Subscribers(spec), func(m *mapping.Mapping) bool {
		job, err := p.project.Planner.Job(m)
		if err != nil {
			return false
		}
		return slices.ContainsFunc(m.Feeds(), func(feed *mapping.Feed) bool {
			name, target := job.Subscriber(feed)
			return name == s.Mapping && target == s.Target
		})
	})
}

// JournalStatus says where a journal and its subscribers stand. It changes nothing.
func (p *Project) JournalStatus(ctx context.Context, name string) (JournalStatus, error) {
	report := JournalStatus{Name: name, Subscribers: []SubscriberStatus{}}
	err := p.project.InspectJournal(ctx, name, func(j *journal.Journal, spec *mapping.Journal) error {
		status, err := j.Status(ctx)
		report.JKM, report.State, report.Problem = cmp.Or(status.JKM, spec.JKM.Name.Text), status.Status, p.project.Spec.Mask(status.Problem)
		report.Position, report.CapturedAt, report.RetainedBytes = status.Head, status.CapturedAt, status.RetainedBytes
		report.StoppedTables = status.Stopped
		for table, problem := range status.Stopped {
			report.StoppedTables[table] = p.project.Spec.Mask(problem)
		}
		for _, b := range status.Backlogs {
			report.Subscribers = append(report.Subscribers, SubscriberStatus{Mapping: b.Mapping, Target: b.Target, Table: b.Table, Position: b.Position,
				Backlog: b.Changes, LagSeconds: max(b.LagSeconds, 0), Removed: !p.subscribes(spec, b.Subscriber)})
		}
		return err
	})
	return report, err
}
