package executor

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/plan"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

type failedStatement struct {
	statement int
	err       error
}

// hasBefore reports whether the task starts with `before`. All its work at the target's connection is then one
// transaction, so that the flow sees what `before` did and a failure undoes it.
func (t *task) hasBefore() bool { return len(t.job.Mapping.Before) > 0 && t.runsScripts() }

func (t *task) runsScripts() bool {
	return !t.run.CheckOnly && t.run.onComputed == nil && t.resumed() == nil && !t.periods.IsIdle()
}

// runPrepare runs those statements of `prepare` that no earlier attempt has.
func (t *task) runPrepare(ctx context.Context) error {
	if !t.runsScripts() {
		return nil
	}
	scripts, err := t.job.Scripts(ctx, t.workspace, t.setting)
	for ; err == nil && t.prepared < len(scripts.Prepare); t.prepared++ {
		if err := t.steps(ctx, scripts.Prepare[t.prepared:t.prepared+1]); err != nil {
			return err
		}
	}
	clear(t.tables)
	return err
}

// runBefore runs `before`. If the target has had to be created or altered on the way, it returns the description that
// was made for that, whose plan is then prepared.
func (t *task) runBefore(ctx context.Context) (early *plan.Description, err error) {
	if !t.hasBefore() {
		return nil, nil
	}
	scripts, err := t.job.Scripts(ctx, t.workspace, t.setting)
	if err != nil {
		return nil, err
	}
	rows, err := t.countTarget(ctx)
	if err != nil {
		return nil, err
	}
	for i := range scripts.Before {
		if early == nil && t.shapesBefore(ctx, i) {
			if early, err = t.shapeTarget(ctx); err != nil {
				return nil, errors.Join(t.missingObject.err, err)
			}
		}
		err := t.steps(ctx, scripts.Before[i:i+1])
		// The statement may name a target, or a column of it, that this very run has to create.
		if cause := causeOf(err); (cause == driver.UnknownTable || cause == driver.UnknownColumn) && t.missingObject.err == nil && early == nil && t.commit.isFinal() {
			t.missingObject.statement, t.missingObject.err = i, err
			t.unit.startsOver = true
			return nil, err
		}
		if err != nil {
			return nil, err
		}
		clear(t.tables)
	}
	left, err := t.countTarget(ctx)
	t.setting.Removed = max(rows-left, 0)
	if early != nil {
		early.Removed = t.setting.Removed
	}
	return early, err
}

// shapesBefore reports whether the target has to get its shape before a statement of `before`.
func (t *task) shapesBefore(ctx context.Context, statement int) bool {
	switch {
	case !t.altersInTransaction(): // another session alters it, and would wait for the locks that `before` takes
		return statement == 0
	case !t.commit.isFinal(): // it cannot start over, so it creates a new target as soon as it can
		return t.job.Mapping.Target.Table != nil && !t.exists(ctx, t.setting.TargetConn, t.setting.Target) && t.hasSources(ctx)
	}
	return t.missingObject.err != nil && t.missingObject.statement == statement
}

func (t *task) altersInTransaction() bool {
	targetDialect, _ := t.Dialect(t.setting.TargetConn) // its session is open
	return targetDialect.Features().TransactionalDDL
}

func (t *task) hasSources(ctx context.Context) bool {
	tables, _ := t.job.Mapping.Reads()
	return !slices.ContainsFunc(tables, func(table *mapping.Table) bool { return !t.exists(ctx, table.Connection, table.Name) })
}

// exists leaves a catalog's failure for describing the mapping to report.
func (t *task) exists(ctx context.Context, connection string, name dialect.TableName) bool {
	tables, err := t.Tables(ctx, connection, name)
	return err == nil && tables[0] != nil
}

// shapeTarget creates or alters the target now. It returns nil if the target has its shape already.
func (t *task) shapeTarget(ctx context.Context) (*plan.Description, error) {
	description, err := t.describe(ctx, t.workspace, nil)
	if err != nil && !t.altersInTransaction() {
		return nil, nil // DDL in `before` may be meant to make the source, and its refusal says more
	}
	if err != nil || !description.Reshapes() {
		return nil, err
	}
	description.ShapeFirst()
	return description, t.prepare(ctx, description)
}

// countTarget counts the target's rows, if the guards need that.
func (t *task) countTarget(ctx context.Context) (int64, error) {
	if !t.job.CountsRows() || !t.exists(ctx, t.setting.TargetConn, t.setting.Target) {
		return 0, nil
	}
	sql := t.onTarget()
	rows, err := t.ask(ctx, sql.CountRows(t.setting.Target.Quote(sql.Names.Dialect)))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(rows[0]["total"], 10, 64)
}

// watchFirst finds the writers of a watermarked source on the target's connection. That has to be known before the
// snapshot is taken, and `before` takes it.
func (t *task) watchFirst(ctx context.Context) error {
	if !t.watchesOwnConnection() {
		return nil
	}
	description, err := t.describe(ctx, t.workspace, nil)
	if err != nil {
		return nil // `before` may yet make the source, which is right on a database that has no other writers
	}
	watching, err := description.Build(t.tally)
	if err != nil {
		return err
	}
	t.watched = true
	return t.steps(ctx, watching.Watch)
}

func (t *task) watchesOwnConnection() bool {
	source := t.job.Mapping.Source
	return (t.hasBefore() || t.rebuilds()) && t.commit.isFinal() && source.Incremental != nil && source.Connection == t.setting.TargetConn
}

// watchNow finds the source's writers, unless watchFirst has.
func (t *task) watchNow(ctx context.Context) error {
	switch {
	case t.watched || len(t.plan.Watch) == 0:
		return nil
	case t.watchesOwnConnection():
		return diag.Invalidf(t.job.Mapping.Before[0].Pos, "`before` makes the source, so the watermark cannot check the source for open transactions").
			WithHint("move the statements that make the source to `prepare`")
	}
	return t.steps(ctx, t.plan.Watch)
}
