package executor

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/driver"
)

// On a lake, the target and the state cannot commit together. So no statement that changes a lasting table starts before
// its ticket is in an intent on the state connection, the target's comes last, and the state's commit removes the
// intent. Whoever takes the lock and finds one settles it, and from then on state and target agree again.

// lockCheck is how often a run that is writing a lake makes sure that it still has its lock.
const lockCheck = time.Second

// sendLasting runs a step that changes a lake's target, or a table that has to agree with it.
func (t *task) sendLasting(ctx context.Context, stmt step.Statement) (step.Result, error) {
	lake, err := t.lake(ctx, t.setting.TargetConn)
	if err != nil {
		return step.Result{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// The session that holds the lock serves one caller at a time.
	var turn sync.Mutex
	lake.Announce(func(ticket driver.Ticket) error {
		turn.Lock()
		defer turn.Unlock()
		return t.intend(ctx, stmt, store.Write{Table: stmt.Lasting, Ticket: ticket})
	})
	defer lake.Announce(nil)
	var watcher sync.WaitGroup
	var lost error
	stateSession, ping, err := t.lockProbe(ctx)
	if err != nil {
		return step.Result{}, err
	}
	watcher.Go(func() {
		for tick := time.Tick(lockCheck); lost == nil; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				turn.Lock()
				lost = holdsLock(ctx, stateSession, ping)
				turn.Unlock()
			}
		}
		stop(lost)
	})
	result, err := t.send(ctx, stmt)
	stop(nil)
	watcher.Wait()
	if err != nil && lost != nil {
		err = lost
	}
	return result, err
}

// lockProbe gives the session that has the target's lock, and a statement to try it with.
func (w *workspace) lockProbe(ctx context.Context) (driver.Session, string, error) {
	ping := w.onState().ReadFormat()
	s, err := w.session(ctx, w.stateConn(), false)
	return s, ping.SQL, cmp.Or(err, ping.Err)
}

// holdsLock relies on a lock lasting as long as its session.
func holdsLock(ctx context.Context, stateSession driver.Session, ping string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), store.Grace)
	defer cancel()
	if _, err := driver.Fetch(ctx, stateSession, ping); err != nil {
		return &driver.Error{Cause: driver.Disconnected, Message: "the state connection, and with it the target's lock, was lost: " + err.Error(), Err: err}
	}
	return nil
}

func (w lakeCommit) checkLock(ctx context.Context) error {
	stateSession, ping, err := w.lockProbe(ctx)
	if err != nil {
		return err
	}
	return holdsLock(ctx, stateSession, ping)
}

// intend adds a statement to the run's intent, and stores that.
func (t *task) intend(ctx context.Context, stmt step.Statement, write store.Write) (err error) {
	isNew := t.intent == nil
	if isNew {
		t.intent = &store.Intent{Mapping: t.job.Mapping.Name, RunID: t.run.ID, Clock: t.setting.Now}
	}
	t.intent.Last = write.Ticket
	if stmt.Intent == nil {
		t.intent.Writes = append(t.intent.Writes, write)
		return t.saveIntent(ctx, t.intent, isNew)
	}
	if t.intent.Commit, err = stmt.Intent.Commit(); err != nil {
		return err
	}
	t.intent.Commit.Write, t.sent.tally, t.sent.plan = write, t.tally, t.plan
	return t.saveIntent(ctx, t.intent, isNew)
}

func (w *workspace) saveIntent(ctx context.Context, intent *store.Intent, isNew bool) error {
	text, err := json.Marshal(intent)
	if err != nil {
		return err
	}
	return w.do(ctx, w.onState().ForMapping(store.IntentRow).SaveState(string(text), isNew))
}
