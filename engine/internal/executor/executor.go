package executor

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/local"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/driver"
)

// pauses come before the second and later attempts at a mapping.
var pauses = []time.Duration{200 * time.Millisecond, time.Second, 3 * time.Second}

// Executor runs the mappings of one project. It is safe for concurrent use.
type Executor struct {
	Planner *job.Planner
	// Open makes a database from a connection's URL.
	Open func(url string) (driver.Database, error)
	// Readers are the log readers that a JKM can name.
	Readers map[string]cdc.Reader
	// Program, if set, stands in for a mapping's steps that start a program.
	Program func(context.Context, local.Folder, step.Statement) ([]module.Row, error)

	mu          sync.Mutex
	connections map[string]*connection
	// cachedTables holds the work tables that streams keep between batches, each as a cachedTable.
	cachedTables sync.Map
}

// Run is what the mappings of one run share.
type Run struct {
	ID  string
	Now time.Time
	// FixedClock means that the user chose Now.
	FixedClock bool
	Reload     bool
	// Rebuild gives each target that is reloaded its mapping's present shape.
	Rebuild bool
	// CheckOnly checks targets in place of loading them.
	CheckOnly bool
	// WarnAsError fails a mapping for a rule or an audit of severity warn.
	WarnAsError bool
	// Periods is what it asks of the mappings that have a period.
	Periods job.PeriodRequest
	// Request says in JSON what the run was asked to do, for its records.
	Request string
	// Brief leaves the steps out of the run's record.
	Brief bool
	// Unpublished holds, by mapping, the record of a commit that this run only has to publish.
	Unpublished map[string]*store.PastRun

	// feeds holds what each journal's subscribers get, once OpenJournals has run.
	feeds map[*job.Job][]*feed
	// alignment is set if some of its mappings read several streamed targets, or are behind such a target.
	alignment *alignment
	// series is set in a stream.
	series *Series
	// dryRun is set in a dry run.
	dryRun *dryRun
	// onComputed is set in a dry run that only shows its rows.
	onComputed func(job.Computed) error
	// found remembers, by connection, the work tables that were there when the first mapping had finished.
	found sync.Map
	// unordered holds, by connection, why its layout could not be read.
	unordered sync.Map
	// gaveUp spares the other mappings the wait, once one has found a server to be down for good.
	gaveUp atomic.Bool
}

func (r *Run) setting() job.Setting {
	return job.Setting{RunID: r.ID, Request: r.Request, Now: r.Now, Reload: r.Reload, CheckOnly: r.CheckOnly, WarnAsError: r.WarnAsError, Dry: r.Dry(), OnComputed: r.onComputed, Batch: r.series.batch()}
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
	Widened      bool
	Err          error

	idle bool
	// newlyWaiting means that it has logged rejects which later runs will not log again.
	newlyWaiting bool
}

// Work is a mapping to run, and who hears of it.
type Work struct {
	Job      *job.Job
	Observer Observer
}

// Execute runs one mapping, or several that have to commit together, and gives an outcome for each.
func (e *Executor) Execute(ctx context.Context, run *Run, work []Work) []Outcome {
	if work[0].Job.Mapping.Period != nil { // it reads no journal, and so commits alone
		return []Outcome{e.executePeriods(ctx, run, work[0])}
	}
	return newUnit(e, run, work).execute(ctx)
}

func newUnit(e *Executor, run *Run, work []Work) *unit {
	u := &unit{}
	for _, w := range work {
		u.tasks = append(u.tasks, &task{executor: e, run: run, job: w.Job, observer: w.Observer, started: time.Now(), unit: u})
	}
	return u
}

func (u *unit) execute(ctx context.Context) []Outcome {
	run := u.tasks[0].run
	if run.Dry() {
		return []Outcome{u.tasks[0].outcome(orInterrupted(ctx, u.tasks[0].runDry(ctx)))}
	}
	err := run.withRetries(ctx, u.tasks[0].observer.Waiting, func(n int) (retry, error) {
		err := u.attemptPastRefusals(ctx, n)
		return retry{never: u.committed || u.failed != nil && u.failed.workspace == nil, always: u.inDoubt}, err
	})
	switch {
	case err == nil:
	case u.committed && run.series == nil:
		err = fmt.Errorf("%w\n  the rows were committed before this; `kmrun run --resume` finishes the job without loading them again", err)
	case u.committed:
		err = fmt.Errorf("%w\n  the rows were committed before this; running again finishes the job", err)
	case u.inDoubt && u.tasks[0].workspace != nil:
		err = fmt.Errorf("%w\n  %s", err, u.tasks[0].commit.adviseInDoubt())
	default:
		err = orInterrupted(ctx, err)
	}
	outcomes := make([]Outcome, len(u.tasks))
	for i, t := range u.tasks {
		outcomes[i] = t.outcome(err)
	}
	return outcomes
}

// retry overrules the usual judgement of whether to try again.
type retry struct {
	never, always bool
}

// withRetries calls attempt until it succeeds, or fails in a way that waiting will not fix, or has failed too often.
func (r *Run) withRetries(ctx context.Context, waiting func(why string), attempt func(n int) (retry, error)) error {
	for n := 0; ; n++ {
		again, err := attempt(n)
		if !transient(err) || again.never || ctx.Err() != nil || r.gaveUp.Load() && !again.always {
			return err
		}
		if n == len(pauses) {
			r.gaveUp.Store(causeOf(err) == driver.Disconnected)
			return err
		}
		waiting(fmt.Sprintf("trying again after: %v", cause(err)))
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pauses[n]):
		}
	}
}
