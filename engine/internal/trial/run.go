package trial

import (
	"context"
	"fmt"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/dialect"
)

// run does one of the test's runs, and judges it.
func (t *trial) run(ctx context.Context, i int) error {
	run := t.Test.Runs[i]
	if err := t.setUp(ctx, run); err != nil {
		return err
	}
	if err := t.createSequences(ctx); err != nil {
		return err
	}
	if err := t.give(ctx, i); err != nil {
		return err
	}
	for _, j := range t.journals {
		if !t.OwnKMs {
			j.JKM = GivenChanges(run.Now)
		}
		if i == 0 {
			if err := t.onJournal(ctx, j, (*journal.Journal).Start); err != nil {
				return err
			}
		}
	}
	outcomes, err := t.area.Run(ctx, run.Now, run.Reload)
	if err != nil {
		return err
	}
	t.failures = nil
	for _, outcome := range outcomes {
		t.failures.Add(outcome.Err)
		if outcome.Mapping == t.Mapping.Name {
			return t.judge(ctx, run, outcome)
		}
		if outcome.Err != nil {
			return t.unexpected(run, outcome.Mapping, outcome.Err)
		}
	}
	return fmt.Errorf("mapping %s did not run", t.Mapping.Name)
}

func (t *trial) give(ctx context.Context, run int) error {
	for _, in := range t.inputs {
		if in.table != nil {
			if err := t.giveTable(ctx, in, run); err != nil {
				return err
			}
			continue
		}
		for _, g := range in.given[run] {
			if err := t.giveFile(ctx, in, g, run); err != nil {
				return err
			}
		}
	}
	return nil
}

// setUp runs a test's own SQL on the target's connection, in which the target's schema exists.
func (t *trial) setUp(ctx context.Context, run mapping.TestRun) error {
	target := t.tested.Target.Table
	if target == nil {
		target = &mapping.Table{Connection: mapping.DefaultConnection}
	}
	for _, script := range run.Setup {
		db, err := t.database(ctx, target.Connection)
		if err != nil {
			return err
		}
		sql, err := t.isolated.Render(script, mapping.Env{Literal: db.Literal, Ident: db.Ident, Now: flow.Instant(db, run.Now),
			Table: func(name dialect.TableName) string { return name.Quote(db) }})
		if err != nil {
			return err
		}
		if err := db.createSchema(ctx, target.Name.Schema); err != nil {
			return err
		}
		if err := db.script(ctx, sql); err != nil {
			return mistake(script.Pos, err)
		}
	}
	return nil
}

// createSequences makes those that the mappings draw from, unless the test's setup has. They start at 1.
func (t *trial) createSequences(ctx context.Context) error {
	for _, m := range t.copies {
		for _, c := range t.isolated.SequenceColumns(m) {
			db, err := t.database(ctx, targetConn(m))
			if err == nil {
				err = db.createSequence(ctx, c.Sequence)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
