// Package executor runs plans. It holds the target's lock, the transactions and the pipes between connections, tries
// again after a lost connection, and cleans up whatever happens.
package executor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kmrun/kmrun/engine/driver"
	"github.com/kmrun/kmrun/engine/plan"
	"github.com/kmrun/kmrun/engine/store"
)

// pauses come before the second and later attempts at a mapping.
var pauses = []time.Duration{200 * time.Millisecond, time.Second, 3 * time.Second}

// Executor runs the mappings of one project. It is safe for concurrent use.
type Executor struct {
	Planner *plan.Planner
	// Open makes a database from a connection's URL.
	Open func(url string) (driver.Database, error)

	mu          sync.Mutex
	connections map[string]*connection
}

// Run is what the mappings of one run share.
type Run struct {
	ID  string
	Now time.Time
	// FixedClock means that the user chose Now.
	FixedClock bool
	Reload     bool
	// Static checks targets in place of loading them.
	Static bool

	// gaveUp spares the other mappings the wait, once one has found a server to be down for good.
	gaveUp atomic.Bool
}

func (r *Run) setting() plan.Setting {
	return plan.Setting{RunID: r.ID, Now: r.Now, Reload: r.Reload, Static: r.Static}
}

// Observer hears how a mapping is getting on.
type Observer interface {
	Waiting(why string)
	Stepped(name string)
	Loaded(rows, bytes int64)
}

// Outcome is what became of a mapping, whether or not it failed.
type Outcome struct {
	store.Run
	Notes        []string
	RestatedFrom string
}

// Execute runs one mapping.
func (e *Executor) Execute(ctx context.Context, run *Run, job *plan.Job, observer Observer) (Outcome, error) {
	t := &task{executor: e, run: run, job: job, observer: observer, started: time.Now()}
	err := t.attempt(ctx, 0)
	for n := 1; passing(err) && !t.committed && ctx.Err() == nil && (!run.gaveUp.Load() || t.inDoubt != nil); n++ {
		if n > len(pauses) {
			run.gaveUp.Store(causeOf(err) == driver.Disconnected)
			break
		}
		observer.Waiting(fmt.Sprintf("trying again after: %v", cause(err)))
		select {
		case <-ctx.Done():
		case <-time.After(pauses[n-1]):
			err = t.attempt(ctx, n)
		}
	}
	outcome := Outcome{Run: job.Record(run.setting(), t.tally, err)}
	switch {
	case t.committed:
		outcome.Counts, outcome.Notes, outcome.RestatedFrom = t.tally.Totals(true), t.tally.Notes, t.tally.RestatedFrom
		if err != nil {
			err = fmt.Errorf("%w\n  the rows were committed before this; running again finishes the job", err)
		}
	case t.inDoubt != nil:
		err = fmt.Errorf("%w\n  the commit's answer was lost; it landed if the table runs of the work schema has run %s, and running again is safe if the source is incremental or has a key", err, run.ID)
	case err != nil && ctx.Err() != nil:
		err = fmt.Errorf("interrupted, and rolled back: %w", context.Cause(ctx))
	}
	return outcome, err
}

func causeOf(err error) driver.Cause {
	if failure, ok := errors.AsType[*driver.Error](err); ok {
		return failure.Cause
	}
	return driver.Other
}

// cause is the database's own part of an error.
func cause(err error) error {
	if failure, ok := errors.AsType[*driver.Error](err); ok {
		return failure
	}
	return err
}

// passing reports whether trying again may work.
func passing(err error) bool {
	return causeOf(err) == driver.Disconnected || causeOf(err) == driver.Conflict
}
