package executor

import (
	"context"
	"time"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/record"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver"
)

// task is one mapping in one run, across its attempts.
type task struct {
	executor *Executor
	run      *Run
	job      *job.Job
	observer Observer
	started  time.Time
	unit     *unit
	// backfill is set for a mapping that has a period, and periods once the task has chosen its batch of them.
	backfill *backfill
	periods  *job.PeriodBatch

	// The fields below belong to the current attempt.
	*workspace
	tally *step.Tally
	plan  *step.Plan
	// open holds the sessions that have joined the current transaction, with their connections. It is nil outside one.
	open map[driver.Session]string

	// intent is what the attempt has set out to write on a lake.
	intent *store.Intent

	// idle means that there was no file to read, or no period to load.
	idle bool
	// watched means that the source's writers are known.
	watched bool
	// missingObject is the statement of `before` that has failed for want of a table or a column, with its error.
	missingObject failedStatement

	// prepared counts the `prepare` statements that have run, which a later attempt must not repeat.
	prepared int
	// refused names the columns of which an attempt could not transfer a value.
	refused []string
	// sent is the attempt whose commit was sent last.
	sent struct {
		tally *step.Tally
		plan  *step.Plan
	}
}

// startingSetting is what is known before an attempt has looked at anything.
func (t *task) startingSetting() job.Setting {
	setting := t.run.setting()
	if t.backfill != nil {
		setting.Periods, setting.Earlier = t.periods, t.backfill.record
	}
	return setting
}

// begin starts an attempt.
func (t *task) begin(n int) (err error) {
	setting := t.startingSetting()
	setting.Attempt, setting.Reload, setting.Commits = n, t.run.reloads(t.job), t.run.commitsOf(t.job.Mapping)
	setting.Refused, setting.Rebuild = t.refused, t.run.Rebuild && setting.Reload && t.runsScripts()
	t.tally, t.plan, t.intent = step.NewTally(t.started), nil, nil
	t.watched, t.missingObject = false, failedStatement{}
	if setting.Windows, err = t.run.windows(t.job); err != nil {
		return err
	}
	if table := t.job.Mapping.Target.Table; table != nil {
		if err := t.run.checkOrdered(table.Connection); err != nil {
			return err
		}
	}
	if t.workspace, err = t.executor.newWorkspace(t.job, setting); err != nil || !t.rebuilds() {
		return err
	}
	targetDialect, _ := t.Dialect(t.setting.TargetConn) // the workspace has opened it
	return t.job.CanRebuild(targetDialect)
}

// outcome sums the task up, given how its unit ended.
func (t *task) outcome(err error) Outcome {
	if failed := t.unit.failed; err != nil && failed != nil && failed != t {
		err = diag.Errorf(diag.KindOf(err), diag.Pos{}, "it commits together with mapping %s, which failed", failed.job.Mapping.Name)
	}
	if t.tally == nil {
		t.tally = step.NewTally(t.started)
	}
	outcome := Outcome{Run: record.Summary(t.job, t.startingSetting(), t.tally, err), Err: err, idle: t.idle, newlyWaiting: t.tally.Counts[step.NewlyWaiting] > 0}
	for _, feed := range t.run.feeds[t.job] {
		outcome.Notes, feed.applied = append(outcome.Notes, feed.notes...), t.unit.committed && t.commit.isFinal() && t.resumed() == nil
	}
	if t.unit.committed {
		outcome.Counts, outcome.Notes, outcome.RestatedFrom = t.tally.Totals(true).Plus(t.backfill.counts()), append(outcome.Notes, t.tally.Notes...), t.tally.RestatedFrom
		outcome.Widened = t.tally.Widened
	}
	if t.resumed() != nil {
		outcome.Counts = store.Counts{} // they are the earlier run's
	}
	return outcome
}

func (t *task) lockTarget(ctx context.Context) error {
	return t.lock(ctx, func() { t.observer.Waiting("another run holds the lock on " + t.job.TargetKey(t.setting.Target)) })
}

// addDimensionLocks adds a way to lock each table that the mapping adds placeholders to, by the lock's name.
func (t *task) addDimensionLocks(ctx context.Context, locks map[string]func() error) error {
	defer clear(t.tables) // they may change until they are locked
	for _, dimension := range t.job.Dimensions() {
		tables, err := t.Tables(ctx, dimension.Connection, dimension.Name)
		if err != nil || tables[0] == nil { // describing the mapping reports a missing table
			return err
		}
		key := tables[0].Name.String()
		locks[targetLock(key)] = func() error {
			s, err := t.session(ctx, dimension.Connection, false)
			if err != nil {
				return err
			}
			return s.Lock(ctx, targetLock(key), func() { t.observer.Waiting("another run holds the lock on " + key) })
		}
	}
	return nil
}

// readTargetAndState runs what precedes the mapping, and finds its target and its state.
func (t *task) readTargetAndState(ctx context.Context) error {
	if err := t.choosePeriods(ctx); err != nil {
		return err
	}
	if err := t.runPrepare(ctx); err != nil {
		return err
	}
	if err := t.resolveTarget(ctx); err != nil {
		return err
	}
	if err := t.readState(ctx); err != nil {
		return err
	}
	return t.commit.recoverFile()
}

func (t *task) work(ctx context.Context) error {
	if t.rebuilds() {
		return t.rebuild(ctx)
	}
	// The run's clock may have been read before another run took its turn with a later one.
	if past := t.setting.State; past != nil && !t.run.FixedClock && !past.Clock.Before(t.setting.Now) {
		t.setting.Now = time.Now().Truncate(time.Microsecond)
	}
	description, err := t.runBefore(ctx)
	if err != nil {
		return err
	}
	if description != nil {
		return t.load(ctx, description)
	}
	if description, err = t.describe(ctx, t.workspace, nil); err != nil {
		return err
	}
	if description.Flow == nil {
		t.tally.Notes = []string{description.WhyIdle()}
		if err := t.steps(ctx, description.Audit()); err != nil {
			return err
		}
		t.unit.committed = true
		// Without a record, a later run would take this one for unfinished. A stream would only pile them up.
		t.idle = true
		if t.run.series == nil && t.commit.isFinal() {
			t.record(ctx, nil)
		}
		return nil
	}
	if past := t.resumed(); past != nil {
		return t.takeOver(past, description)
	}
	if err = t.prepare(ctx, description); err == nil {
		err = t.load(ctx, description)
	}
	return t.commit.afterFailure(ctx, t, err)
}

// enclosed reports whether the task works inside a transaction that it does not end itself.
func (t *task) enclosed() bool { return t.unit.open }
