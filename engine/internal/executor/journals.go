package executor

import (
	"context"
	"fmt"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/source"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// feed is one mapping's subscription to one table of a journal, in a run.
type feed struct {
	Work
	source *mapping.Feed
	// index is its place among the run's work.
	index  int
	window *store.Window
	// err is why the journal has nothing to offer.
	err   error
	notes []string
	// applied means that the subscriber has committed its window.
	applied bool
}

func (f *feed) table() *mapping.Table { return f.source.Table }

func (f *feed) subscriber(position int64) store.Subscriber {
	name, target := f.Job.Subscriber(f.source)
	return store.Subscriber{Mapping: name, Target: target, Table: journal.Key(f.table()), Position: position}
}

// windows gives what the journals offer a mapping in this run.
func (r *Run) windows(j *job.Job) (job.Windows, error) {
	windows := job.Windows{}
	for _, f := range r.feeds[j] {
		if f.err != nil {
			return nil, f.err
		}
		windows[f.table()] = f.window
	}
	return windows, nil
}

// OpenedJournals are the journals that a run holds.
type OpenedJournals map[*journal.Journal][]*feed

// Journals gives access to the project's journals.
func (e *Executor) Journals() journal.Env {
	return journal.Env{Project: e.Planner.Project, Library: e.Planner.Library, Connections: e, Readers: e.Readers}
}

// TableNames implements journal.Connections.
func (e *Executor) TableNames(ctx context.Context, connection string) ([]string, error) {
	w := e.bareWorkspace()
	defer w.close()
	return w.TableNames(ctx, connection)
}

// OpenJournals captures each journal that some of the work reads, and fixes one window of it for the whole run. The
// mappings of a journal that fails will fail with its error.
func (e *Executor) OpenJournals(ctx context.Context, run *Run, work []Work) OpenedJournals {
	opened, feeds := OpenedJournals{}, map[*mapping.Journal][]*feed{}
	run.feeds = map[*job.Job][]*feed{}
	for i, w := range work {
		for _, source := range w.Job.Mapping.Feeds() {
			if f := (&feed{Work: w, source: source, index: i}); !run.CheckOnly {
				run.feeds[w.Job], feeds[source.Journal] = append(run.feeds[w.Job], f), append(feeds[source.Journal], f)
			}
		}
	}
	// Every run takes the journals' locks in the project's order.
	for _, spec := range e.Planner.Project.Journals {
		subscribers := feeds[spec]
		if len(subscribers) == 0 {
			continue
		}
		observer := subscribers[0].Observer
		err := run.withRetries(ctx, observer.Waiting, func(int) (retry, error) {
			j, err := e.Journals().Join(ctx, spec, observer.Waiting)
			if err != nil {
				return retry{}, err
			}
			err = e.catchUp(ctx, run, j, subscribers)
			subscribers[0].notes, j.Notes = append(subscribers[0].notes, j.Notes...), nil
			if err != nil {
				j.Close()
			} else {
				opened[j] = subscribers
			}
			return retry{}, err
		})
		for _, f := range subscribers {
			if err != nil {
				f.err = fmt.Errorf("journal %s: %w", spec.Name, err)
			}
		}
	}
	return opened
}

// catchUp captures, copies the tables whose subscribers need that, and tells the journal what to keep for each.
func (e *Executor) catchUp(ctx context.Context, run *Run, j *journal.Journal, feeds []*feed) error {
	observer := feeds[0].Observer
	observer.Stepped("capture")
	if err := j.Capture(ctx, run.Reload && !run.Dry()); err != nil {
		return err
	}
	states := make([]*store.State, len(feeds))
	for i, f := range feeds {
		if i > 0 && feeds[i-1].Job == f.Job {
			states[i], f.err = states[i-1], feeds[i-1].err
		} else if states[i], f.err = e.stateOf(ctx, run, f.Job); transient(f.err) {
			return f.err
		}
	}
	// Copying captures again, which may find that one more table needs a copy.
	var copied []*mapping.Table
	var failures map[string]error
	for {
		wanted, subscribers := slices.Clone(copied), []store.Subscriber(nil)
		for i, f := range feeds {
			resumption := f.resume(ctx, j, states[i], run.reloads(f.Job))
			if f.err == nil && resumption.Copy {
				f.err = failures[journal.Key(f.table())]
			}
			if f.err != nil {
				continue
			}
			if resumption.Copy && !slices.Contains(wanted, f.table()) {
				wanted = append(wanted, f.table())
			}
			subscribers = append(subscribers, f.subscriber(resumption.From(f.window)))
		}
		if len(wanted) == len(copied) && run.Dry() {
			return nil
		} else if len(wanted) == len(copied) {
			return j.Subscribe(ctx, subscribers)
		}
		observer.Stepped("copy")
		var err error
		if failures, err = j.Copy(ctx, wanted); err != nil {
			return err
		}
		copied = wanted
	}
}

// resume finds the subscriber's window and its place in it. What goes wrong there fails no other subscriber.
func (f *feed) resume(ctx context.Context, j *journal.Journal, state *store.State, reload bool) (resumption source.Resumption) {
	if f.err == nil {
		f.window, f.err = j.Window(ctx, f.table())
	}
	if f.err == nil {
		resumption, f.err = source.Resume(f.Job, state, f.source, f.window, reload)
	}
	return resumption
}

// stateOf reads a mapping's state, which is nil if its target is new. Holding its journal keeps the state still.
func (e *Executor) stateOf(ctx context.Context, run *Run, job *job.Job) (*store.State, error) {
	w, err := e.newWorkspace(job, run.setting())
	if err != nil {
		return nil, err
	}
	defer w.close()
	// The lock waits out a killed run whose commit is still on its way.
	if err := w.findTarget(ctx); err != nil {
		return nil, err
	}
	if err := w.lock(ctx, nil); err != nil {
		return nil, err
	}
	if err := w.resolveTarget(ctx); err != nil {
		return nil, err
	}
	exists, filled := w.tables[tableKey{w.setting.TargetConn, w.setting.Target}] != nil, false
	if exists {
		if filled, err = w.HasRows(ctx, w.setting.TargetConn, w.setting.Target); err != nil {
			return nil, err
		}
	}
	err = w.readState(ctx)
	return job.PastOf(w.setting.State, exists, !filled), err
}

// Close purges what has been applied, and lets go of the journals. Its notes are keyed by the index of the work that
// they concern. Nothing here can fail a run, since the next one does whatever this one could not.
func (opened OpenedJournals) Close(ctx context.Context) map[int][]string {
	notes := map[int][]string{}
	for j, feeds := range opened {
		tidy, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*store.Grace)
		var applied []store.Subscriber
		for _, f := range feeds {
			if f.applied {
				applied = append(applied, f.subscriber(f.window.Head))
			}
		}
		err := j.Subscribe(tidy, applied)
		if err == nil {
			err = j.Release(tidy)
		}
		if err != nil {
			j.Notes = append(j.Notes, fmt.Sprintf("the journal's applied changes are left for the next run to purge: %v", cause(err)))
		}
		cancel()
		j.Close()
		notes[feeds[0].index] = j.Notes
	}
	return notes
}
