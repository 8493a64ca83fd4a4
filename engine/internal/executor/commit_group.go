package executor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/driver"
)

// unit is the mappings that commit together. Nearly always that is one, which then has transactions of its own.
type unit struct {
	tasks []*task
	// shared is the session in whose one transaction several mappings, or one with `before`, do all their work on the
	// target's connection. Open means that this transaction, or a dry run's, has begun and not ended.
	shared driver.Session
	open   bool
	// following are the sessions on other connections that commit once shared has.
	following []driver.Session
	// startsOver means that a task has found a way around the failure which has ended that transaction.
	startsOver bool

	// failed is the task that ended the last attempt.
	failed *task

	committed bool
	// inDoubt means that a commit was sent and not answered.
	inDoubt bool
}

// each calls do for every task, until one fails.
func (u *unit) each(tasks []*task, do func(*task) error) error {
	for _, t := range tasks {
		if err := do(t); err != nil {
			u.failed = t
			return err
		}
	}
	return nil
}

func (u *unit) attempt(ctx context.Context, n int) error {
	u.failed, u.shared = nil, nil
	defer u.close()
	if err := u.each(u.tasks, func(t *task) error { return t.begin(n) }); err != nil {
		return err
	}
	if err := u.lockTargets(ctx); err != nil {
		return err
	}
	err := u.work(ctx)
	// Tidying goes on after an interrupt, and under the locks.
	tidy, cancel := context.WithTimeout(context.WithoutCancel(ctx), store.Grace)
	defer cancel()
	for _, t := range u.tasks {
		if tidied := t.cleanUp(tidy); err == nil && tidied != nil {
			err, u.failed = tidied, t
		}
	}
	for _, t := range u.tasks {
		if err != nil && !u.committed && !u.inDoubt && !transient(err) && u.newlyRefused(err) == "" {
			t.record(tidy, t.outcome(orInterrupted(ctx, err)).Err)
		}
	}
	return err
}

func (u *unit) close() {
	for i, t := range u.tasks {
		if t.workspace == nil {
			continue
		}
		if i > 0 {
			delete(t.sessions, sessionKey{connection: t.setting.TargetConn}) // the first task closes what they share
		}
		t.close()
	}
}

// lockTargets locks the targets, in an order that every run agrees on.
func (u *unit) lockTargets(ctx context.Context) (err error) {
	first := u.tasks[0]
	if len(u.tasks) > 1 || first.hasBefore() || first.rebuilds() {
		if u.shared, err = first.session(ctx, first.setting.TargetConn, false); err != nil {
			return err
		}
		for _, t := range u.tasks {
			t.sessions[sessionKey{connection: t.setting.TargetConn}] = u.shared
		}
	}
	if err := u.each(u.tasks, func(t *task) error { return t.findTarget(ctx) }); err != nil {
		return err
	}
	// A dimension that is the target of one of the tasks is locked as that.
	locks := map[string]func() error{}
	if err := u.each(u.tasks, func(t *task) error { return t.addDimensionLocks(ctx, locks) }); err != nil {
		return err
	}
	for _, t := range slices.Backward(u.tasks) {
		locks[t.lockName()] = func() error { return u.each([]*task{t}, func(t *task) error { return t.lockTarget(ctx) }) }
	}
	for _, name := range slices.Sorted(maps.Keys(locks)) {
		if err := locks[name](); err != nil {
			return err
		}
	}
	return nil
}

func (u *unit) work(ctx context.Context) error {
	if err := u.each(u.tasks, func(t *task) error { return t.readTargetAndState(ctx) }); err != nil {
		return err
	}
	err := u.settleDoubt(ctx)
	switch {
	case err != nil || u.committed:
	case u.shared == nil:
		err = u.each(u.tasks, func(t *task) error { return t.work(ctx) })
	default:
		err = u.workTogether(ctx)
		for u.startsOver {
			for _, t := range u.tasks {
				t.tally = step.NewTally(t.started)
				clear(t.tables)
			}
			u.failed, u.startsOver = nil, false
			err = u.workTogether(ctx)
		}
	}
	if err != nil {
		return err
	}
	return u.each(u.tasks, func(t *task) error { return t.publish(ctx) })
}

// commit commits the targets.
func (u *unit) commit(ending context.Context, targetSession driver.Session) error {
	for _, t := range u.tasks {
		t.sent.tally, t.sent.plan = t.tally, t.plan
	}
	err := targetSession.Commit(ending)
	u.committed, u.inDoubt = err == nil, causeOf(err) == driver.Disconnected || err != nil && ending.Err() != nil
	return err
}

// settleDoubt finds out whether an earlier attempt's commit landed. The lock shows that its session has ended, and
// the run's record was part of its transaction.
func (u *unit) settleDoubt(ctx context.Context) error {
	if !u.inDoubt {
		return nil
	}
	first := u.tasks[0]
	landed, err := first.hasLanded(ctx)
	if err != nil {
		return err
	}
	u.inDoubt, u.committed = false, landed
	if landed {
		for _, t := range u.tasks {
			t.tally, t.plan = t.sent.tally, t.sent.plan
		}
		return first.commit.recount(ctx, first)
	}
	return nil
}

// hasLanded reports whether the commit that the task has sent is in the database.
func (t *task) hasLanded(ctx context.Context) (bool, error) {
	if t.periods != nil { // the run's record may be that of an earlier batch
		err := t.readState(ctx)
		return t.periods.Landed(t.setting.State, t.run.ID), err
	}
	rows, err := t.ask(ctx, t.onState().FindRun())
	// A stream's batch may have no record of its own.
	state := t.setting.State
	return len(rows) > 0 || state != nil && state.RunID == t.run.ID, err
}

// workTogether runs the tasks in one transaction, so that each sees what those before it wrote and nobody else does.
func (u *unit) workTogether(ctx context.Context) error {
	// A schema that other mappings may want too cannot wait for the commit.
	if err := u.each(u.tasks, func(t *task) error { return t.createSchema(ctx) }); err != nil {
		return err
	}
	if err := u.each(u.tasks, func(t *task) error { return t.watchFirst(ctx) }); err != nil {
		return err
	}
	if err := driver.BeginWrite(ctx, u.shared); err != nil {
		return err
	}
	u.open, u.following = true, nil
	err := u.each(u.tasks, func(t *task) error {
		clear(t.tables)
		return t.work(ctx)
	})
	if first := u.tasks[0]; err == nil {
		err = cmp.Or(first.checkSnapshot(ctx, u.shared, first.setting.TargetConn), ctx.Err())
	}
	ending, done := store.Ending(ctx)
	defer done()
	// A mapping that found no file has nothing to commit, and `before` must not land without a load.
	u.open = false
	if err != nil || u.committed {
		return errors.Join(err, u.rollBack(ending))
	}
	err = stepError(step.Statement{Name: "commit", Pos: u.tasks[0].job.Mapping.Pos}, u.commit(ending, u.shared))
	for _, s := range u.following {
		if err == nil {
			err = s.Commit(ending)
		}
	}
	return err
}

// rollBack ends the shared transaction, and then puts back the rejects that it held, since they must outlive it.
func (u *unit) rollBack(ctx context.Context) error {
	var restore []func(context.Context) error
	for _, t := range u.tasks {
		if t.tally.Checked {
			spool := driver.NewSpool(0)
			defer spool.Close()
			// After a failed statement the transaction has nothing more to give, and the next run finds the rejects again.
			if put, err := t.saveRejects(ctx, spool); err == nil {
				restore = append(restore, put)
			}
		}
	}
	for _, s := range append(u.following, u.shared) {
		_ = s.Rollback(ctx) // a session that cannot roll back has lost its transaction anyway
	}
	var errs []error
	for _, put := range restore {
		errs = append(errs, put(ctx))
	}
	return errors.Join(errs...)
}

func (t *task) createSchema(ctx context.Context) error {
	if !t.setting.NewSchema {
		return nil
	}
	t.setting.NewSchema = false
	return t.serially(ctx, t.setting.TargetConn, func() error { return t.do(ctx, t.onTarget().CreateSchema(t.setting.Target.Schema)) })
}
