package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// lakeCommit joins the commit of a lake's target to that of its state with an intent.
type lakeCommit struct{ transactionCommit }

// lockedName folds the name, since the intent is looked up by it as soon as the lock is held.
func (w lakeCommit) lockedName(name dialect.TableName) dialect.TableName {
	d, _ := w.Dialect(w.setting.TargetConn) // the protocol was chosen by it
	return dialect.TableName{Schema: d.Fold(name.Schema), Name: d.Fold(name.Name)}
}

func (lakeCommit) identify(context.Context) error { return nil }

func (lakeCommit) adviseInDoubt() string {
	return "the target is either unchanged or fully loaded; the next run finds out which, and goes on from there"
}

// settleTime bounds finding out what became of a failed statement. After that the next run has to.
const settleTime = 2 * time.Minute

// afterFailure finds out at once whether a run that failed while writing a lake has changed its target after all.
func (w lakeCommit) afterFailure(ctx context.Context, t *task, failure error) error {
	if failure == nil || t.intent == nil || t.unit.committed {
		return failure
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTime)
	defer cancel()
	t.unit.inDoubt = t.unit.inDoubt || t.intent.Commit != nil
	if w.recoverTarget(ctx, nil) != nil || t.unit.settleDoubt(ctx) != nil || !t.unit.committed {
		return failure
	}
	return nil
}

// recount takes a run's counts from its record, since the answer that had the last of them may have been lost.
func (lakeCommit) recount(ctx context.Context, t *task) error {
	rows, err := t.ask(ctx, t.onState().ListRuns(0))
	earlier := t.backfill.counts()
	for _, row := range rows {
		for counter, before := range map[*step.Counter]int64{step.Inserted: earlier.Inserted, step.Updated: earlier.Updated, step.Deleted: earlier.Deleted} {
			t.tally.Counts[counter] = store.Bigint(row[counter.Name]) - before
		}
	}
	return err
}

// recoverTarget finishes or takes back what a run left half done on the target, whichever mapping's it was.
func (w lakeCommit) recoverTarget(ctx context.Context, waiting func()) error {
	sql := w.onState()
	stored, err := w.storedStates(ctx, sql)
	text, found := stored[store.IntentRow]
	if !found {
		return err
	}
	var intent store.Intent
	if err := json.Unmarshal([]byte(text), &intent); err != nil {
		return fmt.Errorf("the record of this target's pending commit in %s is damaged: %w", sql.Names.Table("state"), err)
	}
	if err := w.settle(ctx, &intent, waiting); err != nil {
		return fmt.Errorf("recovering from the unfinished run %s of mapping %s: %w", intent.RunID, intent.Mapping, err)
	}
	return nil
}

func (w lakeCommit) settle(ctx context.Context, intent *store.Intent, waiting func()) error {
	lake, err := w.lake(ctx, w.setting.TargetConn)
	if err != nil {
		return err
	}
	if err := lake.Stop(ctx, intent.Last, waiting); err != nil {
		return err
	}
	var state []string
	if commit := intent.Commit; commit != nil {
		switch landed, err := lake.Landed(ctx, commit.Table, commit.Ticket); {
		case errors.Is(err, driver.ErrHistoryLost):
			state = commit.Unsure
		case err != nil:
			return err
		case landed != nil:
			return w.closeIntent(ctx, intent, commit.State, new(commit.Record(*landed)))
		}
	}
	if err := w.undo(ctx, lake, intent); err != nil {
		return err
	}
	return w.closeIntent(ctx, intent, state, nil)
}

// undo takes back an intent's writes to kmrun's own tables.
func (w lakeCommit) undo(ctx context.Context, lake driver.Lake, intent *store.Intent) error {
	// An undo that outlived this run would undo the next one's writes, so it gets into the intent too.
	lake.Announce(func(ticket driver.Ticket) error {
		intent.Last = ticket
		return w.saveIntent(ctx, intent, false)
	})
	defer lake.Announce(nil)
	tickets := map[dialect.TableName][]driver.Ticket{}
	for _, write := range intent.Writes {
		tickets[write.Table] = append(tickets[write.Table], write.Ticket)
	}
	for table := range tickets {
		if err := lake.Undo(ctx, table, tickets[table]); errors.Is(err, driver.ErrHistoryLost) {
			return diag.Errorf(diag.Failed, diag.Pos{}, "the unfinished write to %s cannot be undone, since %w", table, err).
				WithHint("drop that table, and run the mapping with --reload")
		} else if err != nil {
			return err
		}
	}
	return nil
}

// closeIntent removes an intent in one transaction with some statements, and with its run's record if there is one.
func (w lakeCommit) closeIntent(ctx context.Context, intent *store.Intent, state []string, run *store.Run) error {
	s, err := w.session(ctx, w.stateConn(), false)
	if err != nil {
		return err
	}
	if err := driver.BeginWrite(ctx, s); err != nil {
		return err
	}
	defer s.Rollback(context.WithoutCancel(ctx)) //nolint:errcheck // a session that cannot roll back has lost its transaction anyway
	for _, sql := range state {
		if _, err := s.Exec(ctx, sql); err != nil {
			return err
		}
	}
	if run != nil {
		theirs := w.onState().ForMapping(intent.Mapping).ForRun(intent.RunID)
		theirs.Now = intent.Clock
		if err := w.do(ctx, theirs.RecordRun(*run)...); err != nil {
			return err
		}
	}
	if err := w.do(ctx, w.onState().ForMapping(store.IntentRow).DeleteState()); err != nil {
		return err
	}
	return s.Commit(ctx)
}
