package commit

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/record"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// oneWrite fits the steps of the target's transaction to a lake. One statement may change the target, and is held back
// until all the others have run. Those may change work tables, and lasting tables of kmrun's that can be taken back.
//
// A step says what it changes. The lake is asked, at the step's turn, about a KM's step that does not say, and about
// one that follows the held statement and so must not read the target.
type oneWrite struct {
	*record.Recorder
	held     step.List
	heldName string
	// heldFrom is the held statement's place among the KM's steps.
	heldFrom int
	// undecided means that a step which is judged at its turn may yet turn out to be the one to hold.
	undecided bool
}

// Arrange holds the target's one statement back until all the others have run.
func (lakeCommit) Arrange(p *record.Recorder, steps step.List) step.List {
	// What the steps and their previews declare shows some mistakes before anything runs.
	preview := &oneWrite{Recorder: p}
	o := &oneWrite{Recorder: p}
	var admitted step.List
	for place, node := range steps {
		inTurn, _ := o.admit(place, step.List{node}) // its preview has the same mistakes
		admitted = append(admitted, inTurn...)
		for s := range (step.List{node}).Statements() {
			_, err := preview.judge(place, s, o.declared(s))
			p.Errs.Add(err)
		}
	}
	if len(o.held) > 0 {
		return append(admitted, o.held...)
	}
	return append(admitted, step.Deferred{Planner: o})
}

// Plan gives the held statement, if a deferred step has had it.
func (o *oneWrite) Plan() (step.List, error) { return o.held, nil }

// admit gives those of the steps at one place that can run in their turn.
func (o *oneWrite) admit(place int, steps step.List) (admitted step.List, err error) {
	for _, node := range steps {
		inTurn := step.List{node}
		switch n := node.(type) {
		case step.Deferred:
			n.Planner, o.undecided = admitLater{o, place, n.Planner}, true
			inTurn = step.List{n}
		case step.If:
			heldBefore := len(o.held)
			n.Body, err = o.admit(place, n.Body)
			if len(o.held) > heldBefore { // the held statement takes its condition along
				o.held = step.When(n.Label, n.Condition, o.held)
			}
			inTurn = step.List{n}
		case step.Statement:
			effects := o.declared(n)
			if o.mustAsk(n, o.undecided || len(o.held) > 0) && !o.isTarget(effects.Table) {
				inTurn, o.undecided = step.List{step.Deferred{Preview: inTurn, Planner: askLake{o, place, n}}}, true
			} else {
				inTurn, err = o.judge(place, n, effects)
			}
		}
		if err != nil {
			return nil, err
		}
		admitted = append(admitted, inTurn...)
	}
	return admitted, nil
}

// admitLater admits deferred steps once they are planned.
type admitLater struct {
	*oneWrite
	place int
	inner step.Planner
}

func (a admitLater) Plan() (step.List, error) {
	steps, err := a.inner.Plan()
	if err != nil {
		return nil, err
	}
	return a.admit(a.place, steps)
}

// mustAsk reports whether only the lake knows enough about a statement to judge it.
func (o *oneWrite) mustAsk(s step.Statement, followsHeld bool) bool {
	if s.Authored == "" || s.Local.IsLocal() && s.Pipe == nil || s.Pipe != nil && s.Pipe.Files != nil || !o.isLake(s.Connection) {
		return false
	}
	return s.IsUndeclared() || followsHeld && s.Connection == o.TargetConn
}

// askLake plans a KM's statement at its turn, when the tables that it names exist.
type askLake struct {
	*oneWrite
	place int
	stmt  step.Statement
}

func (a askLake) Plan() (step.List, error) {
	s := a.stmt
	if !a.mustAsk(s, len(a.held) > 0 && a.place >= a.heldFrom) {
		return a.judge(a.place, s, a.declared(s))
	}
	answer := new(driver.Effects)
	question := step.Statement{Name: s.Name + " explain", Pos: s.Pos, Connection: s.Connection, AtSource: s.AtSource, SQL: s.Authored, Effects: answer}
	return step.List{question, step.Deferred{Planner: judgeAnswer{a, answer}}}, nil
}

// judgeAnswer judges a statement once the lake has answered.
type judgeAnswer struct {
	askLake
	answer *driver.Effects
}

func (j judgeAnswer) Plan() (step.List, error) {
	effects := *j.answer
	// If the lake cannot say what a statement changes, it has not said all that it reads either.
	if unknown := effects.Changes && effects.Table.Name == ""; !unknown && !j.stmt.IsUndeclared() {
		effects = j.declared(j.stmt)
		effects.Reads = j.answer.Reads
	}
	return j.judge(j.place, j.stmt, effects)
}

// declared gives what a statement says that it changes. The name is empty for a table that the run does not know, and
// for a program.
func (o *oneWrite) declared(s step.Statement) driver.Effects {
	if s.Pipe != nil {
		return driver.Effects{Changes: s.Pipe.File == nil, Table: s.Pipe.Table, OnlyRows: true}
	}
	if s.Writes == "" {
		return driver.Effects{Changes: s.Local.Run}
	}
	for _, known := range slices.Concat(o.lastingTables(), o.WorkTables[s.Connection], []dialect.TableName{o.Target}) {
		if s.Writes == known.Quote(o.Dialects[s.Connection]) {
			return driver.Effects{Changes: true, Table: known, OnlyRows: true}
		}
	}
	return driver.Effects{Changes: true}
}

// judge gives a statement back to run in its turn, holds it, or refuses it if it could not be taken back.
func (o *oneWrite) judge(place int, s step.Statement, effects driver.Effects) (step.List, error) {
	connection, table := s.Connection, effects.Table
	if s.Pipe != nil {
		connection = s.Pipe.Connection
	}
	// Recovery goes by the snapshots that hold rows, so only a work table may be made or altered here.
	writesRows := connection == o.TargetConn && effects.Changes && effects.OnlyRows
	switch {
	case writesRows && o.isTarget(table):
		if len(o.held) > 0 || s.Pipe != nil {
			return nil, secondWrite(s.Pos, "step "+s.Name, o.TargetConn)
		}
		s.Lasting, s.Intent = o.Target, lakeIntent{o.Recorder, s.Counter}
		o.held, o.heldName, o.heldFrom = step.List{s}, s.Name, place
		return nil, nil
	case s.Connection == o.TargetConn && len(o.held) > 0 && place >= o.heldFrom && slices.ContainsFunc(effects.Reads, o.isTarget):
		return nil, diag.Invalidf(s.Pos, "step %s uses the target after step %s has changed it, which has to come last, since connection %s %w",
			s.Name, o.heldName, o.TargetConn, job.ErrOneCommit).
			WithHint("put it before=%s, or give it phase=publish to run it after the commit", o.heldName)
	case !effects.Changes && s.Authored != "" && s.IsQuery():
		s.IfItWrites = diag.Invalidf(s.Pos, "step %s has the attributes of a query but is a write, and connection %s %w", s.Name, s.Connection, job.ErrOneCommit).
			WithHint("say what it changes with modifies=target, modifies=state:NAME or modifies=work:NAME")
	case !effects.Changes || !o.isLake(connection) || o.isScratch(connection, table):
	case writesRows && slices.ContainsFunc(o.lastingTables(), func(own dialect.TableName) bool { return sameTable(own, table) }):
		s.Lasting = table
	case table.Name == "":
		return nil, diag.Invalidf(s.Pos, "kmrun cannot tell which tables step %s uses, and has to, since connection %s %w", s.Name, connection, job.ErrOneCommit).
			WithHint("give it phase=prepare or phase=publish, or make it one query, INSERT, UPDATE, DELETE or MERGE")
	default:
		return nil, diag.Invalidf(s.Pos, "step %s changes something other than the target's rows, which a failed run could not undo, since connection %s %w",
			s.Name, connection, job.ErrOneCommit).
			WithHint("give it phase=prepare or phase=publish, or keep its rows in a table under `state` in the KM's header")
	}
	return step.List{s}, nil
}

func (o *oneWrite) isLake(connection string) bool {
	return connection != "" && job.IsLake(o.Dialects[connection])
}

func (o *oneWrite) isTarget(table dialect.TableName) bool {
	return o.Mapping.Target.Table != nil && sameTable(table, o.Target)
}

// isScratch reports whether a failed run may leave a table as it is.
func (o *oneWrite) isScratch(connection string, table dialect.TableName) bool {
	return sameTable(table, o.ErrorTable()) || strings.EqualFold(table.Schema, o.Names.Schema) && strings.HasPrefix(table.Name, o.WorkPrefix(o.Setting, connection))
}

// lastingTables are those of kmrun's whose rows have to agree with the target's.
func (o *oneWrite) lastingTables() []dialect.TableName {
	tables := []dialect.TableName{o.WaitingTable(), o.BoundaryTable(), o.UnmatchedTable()}
	for _, state := range o.StateTables {
		tables = append(tables, state.Table)
	}
	return tables
}

func sameTable(a, b dialect.TableName) bool {
	return strings.EqualFold(a.Schema, b.Schema) && strings.EqualFold(a.Name, b.Name)
}

func secondWrite(pos diag.Pos, what, targetConn string) *diag.Error {
	return diag.Invalidf(pos, "%s changes the target in a second statement, and connection %s %w", what, targetConn, job.ErrOneCommit).
		WithHint("make all the changes with one MERGE; to replace a part of the target, give it a `where` and use `ikm: {use: append, truncate: true}`")
}
