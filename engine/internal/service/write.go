package service

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/kmrun/kmrun/internal/driver"
)

func (c *call) insert(ctx context.Context) (reply, error) {
	given, err := c.given()
	if err != nil {
		return reply{}, err
	}
	op := operation{action: "insert", given: given}
	for _, column := range c.columns {
		if c.required(column) && placeOf(given, column) < 0 {
			return reply{}, notNull(column)
		}
	}
	for _, column := range c.key {
		if i := placeOf(given, column); i >= 0 {
			op.key = append(op.key, given[i])
		}
	}
	if len(op.key) < len(c.key) {
		op.key = nil
	}
	created := reply{status: http.StatusCreated}
	err = c.transaction(ctx, func(s session) error {
		key, err := c.add(ctx, s, &op)
		if err != nil {
			return err
		}
		created.location = "/" + c.spec.Name
		for _, a := range key {
			created.location += "/" + url.PathEscape(a.spelled())
		}
		created.body, err = c.judge(ctx, s, key)
		return err
	})
	return created, err
}

// required reports whether an insert has to give a column.
func (r *resource) required(c *column) bool {
	return (c.NotNull || r.inKey(c)) && !c.HasDefault && !c.Generated
}

func placeOf(assignments []assignment, c *column) int {
	return slices.IndexFunc(assignments, func(a assignment) bool { return a.column == c })
}

func (a assignment) spelled() string { return spell(a.value.Text, a.column.Type) }

// add inserts a row, and gives its key.
func (r *resource) add(ctx context.Context, s session, op *operation) ([]assignment, error) {
	if op.key != nil {
		return op.key, r.run(ctx, s, op, nil)
	}
	var result driver.Result
	if err := r.run(ctx, s, op, &result); err != nil {
		return nil, err
	}
	if len(result.Rows) != 1 || len(result.Rows[0]) != len(r.key) {
		return nil, errors.New("the SKM's insert did not give back the new row's key")
	}
	texts := make([]string, len(r.key))
	for i, value := range result.Rows[0] {
		texts[i] = spell(value.Text, r.key[i].Type)
		if value.Null {
			return nil, notNull(r.key[i])
		}
	}
	return r.parseKey(texts)
}

func (c *call) update(ctx context.Context) (reply, error) {
	key, err := c.parseKey(c.path)
	if err != nil {
		return reply{}, err
	}
	given, err := c.given()
	if err != nil {
		return reply{}, err
	}
	// A client may send back the row that it got.
	for _, part := range key {
		if i := placeOf(given, part.column); i >= 0 && given[i] != part {
			return reply{}, refuse(badRequest, "%s is part of the key, which cannot change", part.column.Name)
		} else if i >= 0 {
			given = slices.Delete(given, i, i+1)
		}
	}
	updated := reply{status: http.StatusOK}
	err = c.transaction(ctx, func(s session) (err error) {
		if err = c.change(ctx, s, &operation{action: "update", key: key, given: given}); err == nil {
			updated.body, err = c.judge(ctx, s, key)
		}
		return err
	})
	return updated, err
}

func (c *call) delete(ctx context.Context) (reply, error) {
	key, err := c.parseKey(c.path)
	if err != nil {
		return reply{}, err
	}
	return reply{status: http.StatusNoContent}, c.transaction(ctx, func(s session) error {
		return c.change(ctx, s, &operation{action: "delete", key: key})
	})
}

// change runs an operation on a row, once it is sure that the service shows exactly one with that key.
func (r *resource) change(ctx context.Context, s session, op *operation) error {
	switch row, err := r.fetch(ctx, s, &operation{action: "get", key: op.key}); {
	case err != nil:
		return err
	case row == nil:
		return errNoRow
	}
	return r.run(ctx, s, op, nil)
}

// judge holds a row that was just written against the table's rules, and gives it as a get would.
func (r *resource) judge(ctx context.Context, s session, key []assignment) ([]byte, error) {
	if err := r.run(ctx, s, &operation{action: "check", key: key}, nil); err != nil {
		return nil, err
	}
	row, err := r.fetch(ctx, s, &operation{action: "get", key: key})
	if err == nil && row == nil {
		err = refuse(rejected, "the row would be outside what the service publishes")
	}
	return row, err
}

// transaction takes the table's lock as a run does, so that what a rule has seen still holds at the commit.
func (r *resource) transaction(ctx context.Context, do func(session) error) error {
	if err := acquire(ctx, r.turn); err != nil {
		return err
	}
	defer func() { <-r.turn }()
	if err := r.pool.enter(ctx); err != nil {
		return err
	}
	defer r.pool.leave()
	s, err := r.pool.open(ctx)
	if err != nil {
		return err
	}
	defer s.Close() // which rolls back and unlocks
	if err := s.Lock(ctx, r.lock, nil); err != nil {
		return err
	}
	if err := driver.BeginWrite(ctx, s); err != nil {
		return err
	}
	if err := do(s); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err = s.Commit(context.WithoutCancel(ctx)); causeOf(err) == driver.Disconnected {
		return refuse(unavailable, "the database was lost during the commit; get the row to see whether the write committed")
	}
	return err
}
