package executor

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/driver"
	"github.com/kmrun/kmrun/engine/driver/file"
	"github.com/kmrun/kmrun/engine/plan"
)

// cleanupTime bounds the tidying that goes on after an interrupt.
const cleanupTime = 30 * time.Second

// errSuspect ends a transaction whose probe could not vouch for the flow.
var errSuspect = errors.New("a row may break a rule")

// task is one mapping in one run, across its attempts.
type task struct {
	executor *Executor
	run      *Run
	job      *plan.Job
	observer Observer
	started  time.Time

	// The fields below belong to the current attempt.
	*workspace
	tally *plan.Tally
	plan  *plan.Plan
	// open holds the sessions that have joined the current transaction, and is nil outside one.
	open map[driver.Session]bool

	// scripts counts the `before` statements that have run, which a later attempt must not repeat.
	scripts   int
	committed bool
	// inDoubt is an attempt whose commit was sent and not answered.
	inDoubt *doubt
}

type doubt struct {
	tally *plan.Tally
	plan  *plan.Plan
}

func (t *task) attempt(ctx context.Context, n int) (err error) {
	setting := t.run.setting()
	setting.Attempt = n
	t.tally, t.plan = plan.NewTally(t.started), nil
	if t.workspace, err = t.executor.newWorkspace(t.job, setting); err != nil {
		return err
	}
	defer t.close()
	if err := t.takeTurn(ctx); err != nil {
		return err
	}
	err = t.work(ctx)
	// Tidying goes on after an interrupt, and under the lock.
	tidy, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
	defer cancel()
	if tidied := t.cleanUp(tidy); err == nil {
		err = tidied
	}
	if err != nil && !t.committed && t.inDoubt == nil && !passing(err) {
		t.recordFailure(tidy, err)
	}
	return err
}

// takeTurn gets the target's lock. Nothing is read before that, so a run sees all that the one before it wrote.
func (t *task) takeTurn(ctx context.Context) error {
	for _, connection := range []string{t.setting.Home, t.setting.Staging} {
		if err := t.ensureStore(ctx, connection); err != nil {
			return err
		}
	}
	if err := t.qualifyTarget(ctx); err != nil {
		return err
	}
	home, err := t.session(ctx, t.setting.Home, false)
	if err != nil {
		return err
	}
	target := t.job.TargetKey(t.setting.Target)
	return home.Lock(ctx, "kmrun target "+strings.ToLower(target), func() { t.observer.Waiting("another run has " + target) })
}

func (t *task) work(ctx context.Context) error {
	if err := t.runScripts(ctx); err != nil {
		return err
	}
	if err := t.resolveTarget(ctx); err != nil {
		return err
	}
	if err := t.readState(ctx); err != nil {
		return err
	}
	if err := t.publishFile(t.pendingName()); err != nil {
		return err
	}
	if landed, err := t.settleDoubt(ctx); err != nil || landed {
		return errors.Join(err, t.publish(ctx))
	}
	// The run's clock may have been read before another run took its turn with a later one.
	if past := t.setting.State; past != nil && !t.run.FixedClock && !past.Clock.Before(t.setting.Now) {
		t.setting.Now = time.Now().Truncate(time.Microsecond)
	}
	description, err := t.job.Describe(ctx, t.workspace, t.setting)
	if err != nil {
		return err
	}
	if description.Flow == nil {
		t.committed, t.tally.Notes = true, []string{"no file matches " + t.job.Mapping.Source.File.Path}
		return nil
	}
	if err := t.load(ctx, description); err != nil {
		return err
	}
	return t.publish(ctx)
}

func (t *task) runScripts(ctx context.Context) error {
	if t.run.Static {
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
		return t.transaction(ctx, false, staged.Stage)
	}
	return t.transaction(ctx, false, staged.Load, staged.Stage)
}

func (t *task) check(ctx context.Context) error {
	t.tally.Checked = true
	if err := t.steps(ctx, t.plan.Check); err != nil {
		return err
	}
	// Rejecting a row can orphan another, or leave a stored value in another's way.
	for known := int64(0); t.tally.Violations() > known; {
		known = t.tally.Violations()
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
	if home := t.sessions[sessionKey{connection: t.setting.Home}]; t.open[home] {
		if err = home.Commit(ending); final && causeOf(err) == driver.Disconnected {
			t.inDoubt = &doubt{t.tally, t.plan}
		}
		if err != nil {
			return stepError(plan.Step{Name: "commit", Pos: t.job.Mapping.Pos}, err)
		}
		delete(t.open, home)
		t.committed = final
	}
	for s := range t.open {
		if err := s.Commit(ending); err != nil {
			return err
		}
		delete(t.open, s)
	}
	return nil
}

// settleDoubt finds out whether an earlier attempt's commit landed. The lock shows that its session has ended, and
// the run's record was part of its transaction.
func (t *task) settleDoubt(ctx context.Context) (landed bool, err error) {
	if t.inDoubt == nil {
		return false, nil
	}
	with, err := t.operands(t.setting.Home)
	if err != nil {
		return false, err
	}
	rows, err := t.ask(ctx, t.setting.Home, "find_run", with)
	if err != nil {
		return false, err
	}
	if t.committed = len(rows) > 0; t.committed {
		t.tally, t.plan = t.inDoubt.tally, t.inDoubt.plan
	}
	t.inDoubt = nil
	return t.committed, nil
}
