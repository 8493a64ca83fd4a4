package executor

import (
	"context"
	"time"

	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver"
)

// A task is the Sender and the Host of the interpreter that runs its plans.
func (t *task) interpreter() step.Interpreter {
	return step.Interpreter{Sender: t, Host: t, Tally: t.tally}
}

// steps runs a part of a plan that cannot be left.
func (t *task) steps(ctx context.Context, steps step.List) error {
	_, err := t.interpreter().Run(ctx, steps)
	return err
}

func (t *task) Send(ctx context.Context, s step.Statement) (result step.Result, err error) {
	t.observer.Stepped(s.Name)
	if !s.Serial {
		return t.run.series.send(ctx, t, s)
	}
	err = t.serially(ctx, s.Connection, func() error {
		result, err = t.run.series.send(ctx, t, s)
		return err
	})
	return result, err
}

func (t *task) Explain(s step.Statement, err error) error {
	if s.Hint == "" && causeOf(err) == driver.BadValue {
		s.Hint = "if an expression in " + t.job.Mapping.Pos.File + " fails for some rows, guard it with CASE or NULLIF"
	}
	return stepError(s, err)
}

// sendRecorded sends a statement, and adds it to the run's record.
func (t *task) sendRecorded(ctx context.Context, s step.Statement) (step.Result, error) {
	started := time.Now()
	send := t.send
	if s.Lasting.Name != "" {
		send = t.sendLasting
	}
	result, err := send(ctx, s)
	if !t.run.Brief {
		t.tally.Steps = append(t.tally.Steps, store.Step{Name: s.Name, Place: diag.Pos{File: s.Pos.File, Line: s.Pos.Line}.String(),
			Connection: s.Connection, SQL: s.SQL, Rows: result.Written, Microseconds: time.Since(started).Microseconds()})
	}
	return result, err
}

func (t *task) send(ctx context.Context, s step.Statement) (result step.Result, err error) {
	if s.Pipe != nil {
		result.Written, err = t.transfer(ctx, s, &result.Rows)
		return result, markRefusal(err, *s.Pipe)
	}
	if s.Local.IsLocal() {
		result.Rows, err = t.runLocally(ctx, s)
		return result, err
	}
	var session driver.Session
	if s.Aside && (t.open != nil || t.enclosed()) {
		if session, err = t.executor.Session(ctx, s.Connection); err == nil {
			defer session.Close()
		}
	} else {
		session, err = t.join(ctx, s.Connection, s.AtSource && t.commit.readsApart(t, s.Connection))
	}
	lake, isLake := session.(driver.Lake)
	if isLake && s.IfItWrites != nil {
		lake.Announce(func(driver.Ticket) error { return s.IfItWrites })
		defer lake.Announce(nil)
	}
	switch {
	case err != nil:
	case isLake && s.Effects != nil:
		*s.Effects, err = lake.Effects(ctx, s.SQL)
	case s.IsQuery():
		result.Result, err = store.Fetch(ctx, session, s.SQL, s.Assert || s.FirstOnly)
	default:
		result.Written, err = session.Exec(ctx, s.SQL)
	}
	return result, err
}
