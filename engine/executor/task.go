package executor

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/driver"
	"github.com/kmrun/kmrun/engine/driver/file"
	"github.com/kmrun/kmrun/engine/plan"
	"github.com/kmrun/kmrun/engine/store"
)

// maxRechecks bounds a chain of rows that are each rejected for the one before, since every link costs a pass.
const maxRechecks = 50

// errSuspect ends a transaction whose probe could not vouch for the flow.
var errSuspect = errors.New("a row may break a rule")

// task is one mapping in one run, across its attempts.
type task struct {
	executor *Executor
	run      *Run
	job      *plan.Job
	observer Observer
	started  time.Time
	unit     *unit

	// The fields below belong to the current attempt.
	*workspace
	tally *plan.Tally
	plan  *plan.Plan
	log   workLog
	// open holds the sessions that have joined the current transaction, and is nil outside one.
	open map[driver.Session]bool

	// intent is what the attempt has set out to write on a lake.
	intent *store.Intent

	// scripts counts the `before` statements that have run, which a later attempt must not repeat.
	scripts int
	// sent is the attempt whose commit was sent last.
	sent struct {
		tally *plan.Tally
		plan  *plan.Plan
	}
}

// begin starts an attempt.
func (t *task) begin(n int) (err error) {
	setting := t.run.setting()
	setting.Attempt = n
	t.tally, t.plan, t.log, t.intent = plan.NewTally(t.started), nil, workLog{}, nil
	if feed := t.run.feeds[t.job]; feed != nil {
		if setting.Window, err = feed.window, feed.err; err != nil {
			return err
		}
	}
	t.workspace, err = t.executor.newWorkspace(t.job, setting)
	return err
}

// outcome sums the task up, given how its unit ended.
func (t *task) outcome(err error) Outcome {
	if culprit := t.unit.culprit; err != nil && culprit != nil && culprit != t {
		err = diag.Errorf(diag.KindOf(err), diag.Pos{}, "it commits together with mapping %s, which failed", culprit.job.Mapping.Name)
	}
	if t.tally == nil {
		t.tally = plan.NewTally(t.started)
	}
	outcome := Outcome{Run: t.job.Record(t.run.setting(), t.tally, err), Err: err}
	feed := t.run.feeds[t.job]
	if feed != nil {
		outcome.Notes, feed.applied = feed.notes, t.unit.committed && !t.run.Dry() && t.resumed() == nil
	}
	if t.unit.committed {
		outcome.Counts, outcome.Notes, outcome.RestatedFrom = t.tally.Totals(true), append(outcome.Notes, t.tally.Notes...), t.tally.RestatedFrom
	}
	if t.resumed() != nil {
		outcome.Counts = store.Counts{} // they are the earlier run's
	}
	return outcome
}

// findTarget gets the connections ready, and the name that the target is locked by.
func (w *workspace) findTarget(ctx context.Context) error {
	for _, connection := range []string{w.setting.Home, w.setting.Staging} {
		if err := w.ensureStore(ctx, connection); err != nil {
			return err
		}
	}
	return w.qualifyTarget(ctx)
}

func (w *workspace) lockName() string {
	return "kmrun target " + strings.ToLower(w.job.TargetKey(w.setting.Target))
}

// lock takes the target's lock. Nothing is read before that, so a run sees all that the one before it wrote.
func (w *workspace) lock(ctx context.Context, waiting func()) error {
	ledger, err := w.session(ctx, w.ledger(), false)
	if err != nil {
		return err
	}
	if err := ledger.Lock(ctx, w.lockName(), waiting); err != nil {
		return err
	}
	return w.settleIntent(ctx, waiting)
}

func (t *task) takeTurn(ctx context.Context) error {
	return t.lock(ctx, func() { t.observer.Waiting("another run has " + t.job.TargetKey(t.setting.Target)) })
}

// survey runs what precedes the mapping, and finds its target and its state.
func (t *task) survey(ctx context.Context) error {
	if err := t.runScripts(ctx); err != nil {
		return err
	}
	if err := t.resolveTarget(ctx); err != nil {
		return err
	}
	if err := t.readState(ctx); err != nil {
		return err
	}
	return t.publishFile(t.pendingName())
}

func (t *task) work(ctx context.Context) error {
	// The run's clock may have been read before another run took its turn with a later one.
	if past := t.setting.State; past != nil && !t.run.FixedClock && !past.Clock.Before(t.setting.Now) {
		t.setting.Now = time.Now().Truncate(time.Microsecond)
	}
	description, err := t.job.Describe(ctx, t.workspace, t.setting)
	if err != nil {
		return err
	}
	if description.Flow == nil {
		t.unit.committed, t.tally.Notes = true, []string{"no file matches " + t.job.Mapping.Source.File.Path}
		return nil
	}
	if past := t.resumed(); past != nil {
		return t.takeOver(past, description)
	}
	return t.settleFailure(ctx, t.load(ctx, description))
}

func (t *task) runScripts(ctx context.Context) error {
	if t.run.Static || t.resumed() != nil {
		return nil
	}
	steps, err := t.job.Before(ctx, t.workspace, t.setting)
	for ; err == nil && t.scripts < len(steps); t.scripts++ {
		if err := t.step(ctx, steps[t.scripts]); err != nil {
			return err
		}
	}
	clear(t.tables)
	return err
}

// load takes the quickest way to write the target, and falls back on storing and checking the flow.
func (t *task) load(ctx context.Context, description *plan.Description) (err error) {
	if t.plan, err = description.Build(plan.Streamed, t.tally); err != nil {
		return err
	}
	if err := t.steps(ctx, t.plan.Prepare); err != nil {
		return err
	}
	if err := t.transaction(ctx, false, t.plan.Load, t.plan.Stage); err != nil {
		return err
	}
	if err = t.writeUnlessSuspect(ctx); t.plan.Mode != plan.Staged && t.lostBet(err) {
		if err := t.stage(ctx, description); err != nil {
			return err
		}
		err = errSuspect
	}
	if !errors.Is(err, errSuspect) {
		return err
	}
	if err := t.check(ctx); err != nil {
		return err
	}
	return t.transaction(ctx, true, t.plan.Write)
}

func (t *task) writeUnlessSuspect(ctx context.Context) error {
	if t.plan.MustCheck {
		return errSuspect
	}
	vouch := plan.Step{Then: func() error {
		if t.tally.Counts["suspects"] > 0 {
			return errSuspect
		}
		return nil
	}}
	var probes []plan.Step
	for _, probe := range t.plan.Probe {
		probes = append(probes, probe, vouch)
	}
	return t.transaction(ctx, true, probes, t.plan.Write)
}

// lostBet reports whether a quick plan has met a row that the checks have to deal with.
func (t *task) lostBet(err error) bool {
	badRow := errors.Is(err, file.ErrFault) || causeOf(err) == driver.Violation || causeOf(err) == driver.BadValue
	return errors.Is(err, errSuspect) || t.plan.Mode == plan.Streamed && badRow
}

// stage goes over to a plan that stores the flow. What has been loaded is kept.
func (t *task) stage(ctx context.Context, description *plan.Description) error {
	loaded := t.plan.Mode != plan.Streamed
	clear(t.tally.Counts)
	t.tally.Notes = nil
	if !loaded {
		if err := t.dropWork(ctx); err != nil {
			return err
		}
	}
	staged, err := description.Build(plan.Staged, t.tally)
	if err != nil {
		return err
	}
	if t.plan = staged; loaded {
		if err := t.steps(ctx, staged.StageTables); err != nil {
			return err
		}
		return t.transaction(ctx, false, staged.Stage)
	}
	if err := t.steps(ctx, staged.WorkTables); err != nil {
		return err
	}
	return t.transaction(ctx, false, staged.Load, staged.Stage)
}

func (t *task) check(ctx context.Context) error {
	t.tally.Checked = true
	if err := t.steps(ctx, t.plan.Check); err != nil {
		return err
	}
	// Rejecting a row can orphan another, or leave a stored value in another's way.
	for known, round := int64(0), 0; t.tally.Violations() > known; round++ {
		if known = t.tally.Violations(); round == maxRechecks {
			return diag.Errorf(diag.Refused, t.job.Mapping.Pos, "rejecting rows has made others break a rule, %d times in a row, so the target is untouched", maxRechecks).
				WithHint("mend the rows at the head of the chain: `kmrun errors %s`", t.job.Mapping.Name)
		}
		if err := t.steps(ctx, t.plan.Recheck); err != nil {
			return err
		}
	}
	return t.steps(ctx, t.plan.Verdict)
}

// transaction runs steps so that each session they touch joins in. With final set, its commit is the target's.
func (t *task) transaction(ctx context.Context, final bool, groups ...[]plan.Step) (err error) {
	t.open = map[driver.Session]bool{}
	// Once the work is done or has failed, an interrupt must not leave the ending to chance.
	ending := context.WithoutCancel(ctx)
	defer func() {
		for s := range t.open {
			_ = s.Rollback(ending) // a session that cannot roll back has lost its transaction anyway
		}
		t.open = nil
	}()
	for _, steps := range groups {
		if err := t.steps(ctx, steps); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// The target commits first: a step on a source, such as marking rows as read, must never land without it.
	if home := t.sessions[sessionKey{connection: t.ledger()}]; t.open[home] {
		commit := home.Commit
		if final {
			commit = func(ctx context.Context) error { return t.unit.commit(ctx, home) }
		}
		if err := commit(ending); err != nil {
			return stepError(plan.Step{Name: "commit", Pos: t.job.Mapping.Pos}, err)
		}
		delete(t.open, home)
	}
	for s := range t.open {
		if err := s.Commit(ending); err != nil {
			return err
		}
		delete(t.open, s)
	}
	return nil
}
