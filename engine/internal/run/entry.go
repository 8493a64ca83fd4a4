package run

import (
	"fmt"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
)

// Entry is one mapping's part in a run.
type Entry struct {
	Job *job.Job
	// Outcome is nil if the mapping was skipped.
	Outcome *executor.Outcome
	// Notes and Problem, which says why it failed or was skipped, hold no password.
	Notes   []string
	Problem string
	Err     error

	schedule *schedule
}

// Event is a report of progress. Its other fields are as in engine.Event.
type Event struct {
	Kind        EventKind
	Entry       *Entry
	Text        string
	Rows, Bytes int64
}

// EventKind says what an Event reports.
type EventKind int

// The kinds of event.
const (
	Queued EventKind = iota
	Started
	Waiting
	Stepped
	Loaded
	Finished
)

func (e *Entry) succeeded() bool { return e.Outcome != nil && e.Err == nil }

func (e *Entry) note(notes ...string) {
	for _, note := range notes {
		e.Notes = append(e.Notes, e.schedule.project.Spec.Mask(note))
	}
}

func (e *Entry) record(outcome executor.Outcome) {
	outcome.Steps = nil // they are in the record, and a run of many mappings would hold all their SQL
	e.Outcome = &outcome
	if e.schedule.run.Added(e.Job.Mapping) {
		e.note("kmrun also ran this mapping, so that a chosen mapping reads all its streamed tables as of the same source commit")
	}
	e.note(outcome.Notes...)
	if err := outcome.Err; err != nil {
		e.Problem, e.Err = e.schedule.project.Spec.Mask(err.Error()), fmt.Errorf("mapping %s: %w", e.Job.Mapping.Name, err)
	}
}

func (e *Entry) report(event Event) {
	s := e.schedule
	if s.progress == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	event.Entry = e
	s.progress(event)
}

func (e *Entry) Waiting(why string) {
	e.report(Event{Kind: Waiting, Text: e.schedule.project.Spec.Mask(why)})
}

func (e *Entry) Stepped(name string) { e.report(Event{Kind: Stepped, Text: name}) }

func (e *Entry) Loaded(rows, bytes int64) {
	e.report(Event{Kind: Loaded, Rows: rows, Bytes: bytes})
}
