package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/driver"
)

// keyUnique names the rule that no two rows share a key.
const keyUnique = "key_unique"

// operation is what a request asks for. Its values are canonical text.
type operation struct {
	action            string
	key, after, given []assignment
	filters           []filter
	// asOf, limit, head and skip are empty where they do not apply. Table is set for a journal's changes.
	asOf, limit, head, skip, table string
}

type assignment struct {
	column *column
	value  driver.Value
}

type filter struct {
	column   *column
	operator string
	values   []string
}

// shape tells apart the operations whose SQL may differ, and args lists the values in the order that render expects.
func (op *operation) shape() (shape string, args []driver.Value) {
	text := append(make([]byte, 0, 64), op.action...)
	args = make([]driver.Value, 0, 4)
	for _, assignments := range [][]assignment{op.key, op.after, op.given} {
		text = append(text, '|')
		for _, a := range assignments {
			text, args = append(text, a.column.label...), append(args, a.value)
		}
	}
	for _, f := range op.filters {
		text = append(append(append(text, '&'), f.column.label...), f.operator...)
		for _, value := range f.values {
			text, args = append(text, '?'), append(args, driver.Value{Text: value})
		}
	}
	for _, value := range []string{op.asOf, op.limit, op.head, op.skip} {
		text = append(text, '|')
		if value != "" {
			text, args = append(text, '?'), append(args, driver.Value{Text: value})
		}
	}
	return string(append(text, op.table...)), args
}

// run runs an operation's steps in order. The receiver gets the rows of all but those that assert.
func (r *resource) run(ctx context.Context, s session, op *operation, to driver.Receiver) error {
	shape, args := op.shape()
	steps, err := r.statements.of(shape, op, s)
	if err != nil {
		return err
	}
	_, err = step.Interpreter{Sender: &sender{session: s, args: args, to: to}}.Run(ctx, steps)
	return err
}

// sender sends an SKM's statements with one request's values. Its steps count and keep nothing, so they need no tally.
type sender struct {
	session session
	args    []driver.Value
	to      driver.Receiver
	// broken has the rows of the last assert. Each has a message, and may have a rule's name.
	broken driver.Result
}

func (s *sender) Send(ctx context.Context, stmt step.Statement) (result step.Result, err error) {
	if !stmt.Assert {
		result.Written, err = s.session.Bound(ctx, stmt.SQL, bind(stmt, s.args), s.to)
		return result, err
	}
	if _, err = s.session.Bound(ctx, stmt.SQL, bind(stmt, s.args), &s.broken); err != nil || len(s.broken.Rows) == 0 {
		s.broken.Rows = nil
		return result, err
	}
	result.Names, result.Rows = []string{"message"}, []module.Row{{"message": s.broken.Rows[0][0].Text}}
	return result, nil
}

// Explain turns a failed assert into a refusal that the client may hear.
func (s *sender) Explain(stmt step.Statement, err error) error {
	if len(s.broken.Rows) == 0 {
		return fmt.Errorf("%s: step %s: %w", stmt.Pos, stmt.Name, err)
	}
	refused := refuse(rejected, "%s", s.broken.Rows[0][0].Text)
	for _, row := range s.broken.Rows {
		rule := brokenRule{Name: stmt.Name, Message: row[0].Text}
		if len(row) > 1 {
			rule.Name = row[1].Text
		}
		refused.Rules = append(refused.Rules, rule)
	}
	// The database's own constraint on the key answers with a conflict, too.
	if slices.ContainsFunc(refused.Rules, func(rule brokenRule) bool { return rule.Name == keyUnique }) {
		refused.status, refused.Code = conflict.status, conflict.code
	}
	return refused
}

// bind gives those of a request's values that a statement takes, in its order.
func bind(stmt step.Statement, args []driver.Value) []driver.Value {
	bound := make([]driver.Value, len(stmt.Parameters))
	for i, slot := range stmt.Parameters {
		bound[i] = args[slot]
	}
	return bound
}
