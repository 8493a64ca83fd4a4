package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/kmrun/kmrun/engine/internal/store"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// changeFields is how many of cdc.ChangeColumns follow the published ones in the SKM's result.
const changeFields = 4

var (
	positionColumn = &column{Column: dialect.Column{Name: cdc.PositionColumn, Type: flow.BigintType}}
	sequenceColumn = &column{Column: dialect.Column{Name: cdc.SequenceColumn, Type: flow.BigintType}}
)

func (r *resource) describeJournal(ctx context.Context, e *executor.Executor) error {
	j, err := e.Journals().Look(ctx, r.spec.Journal.Journal)
	if err != nil {
		return err
	}
	defer j.Close()
	window, err := j.Window(ctx, r.spec.Journal.Table)
	if err != nil {
		return err
	}
	r.rowRoutes = []route{{http.MethodGet, (*call).changes}, {http.MethodPut, (*call).acknowledge}}
	key := slices.DeleteFunc(slices.Clone(window.Columns), func(c dialect.Column) bool { return !slices.Contains(window.Key, c.Name) })
	r.statements.context.Key = module.Columns(r.statements.dialect, key)
	if err := r.publish(window.Columns); err != nil {
		return err
	}
	for _, part := range key {
		if r.byName[part.Name] == nil {
			return r.invalid("columns leaves out %s, which is part of the key", part.Name).WithHint("publish it, so that subscribers can tell which row changed")
		}
	}
	return nil
}

// reading runs do with the place of the subscriber that the path names.
func (c *call) reading(ctx context.Context, do func(*journal.Reading) error) error {
	if !slices.Contains(c.spec.Subscribers, c.path[0]) {
		return refuse(notFound, "service %s has no subscriber %s", c.spec.Name, shown(c.path[0]))
	}
	if err := c.pool.enter(ctx); err != nil {
		return err
	}
	defer c.pool.leave()
	j, err := c.handler.executor.Journals().Look(ctx, c.spec.Journal.Journal)
	if err != nil {
		return err
	}
	defer j.Close()
	reading, err := j.Reading(ctx, c.spec.Subscriber(c.path[0]), c.spec.Journal.Table)
	if err == nil {
		err = do(reading)
	}
	switch {
	case errors.Is(err, journal.ErrNotCaptured):
		return refuse(unavailable, "%v", err)
	case errors.Is(err, journal.ErrAhead):
		return refuse(badRequest, "%v", err)
	case errors.Is(err, journal.ErrGap):
		refused := refuse(gap, "%v; read the whole table again, and then acknowledge the position given here", err)
		refused.Position = reading.End.String()
		return refused
	}
	return err
}

func parseCursor(name, text string) (journal.Cursor, error) {
	cursor, ok := journal.ParseCursor(text)
	if !ok {
		return cursor, refuse(badRequest, "%s must be the `position` of an earlier answer", name)
	}
	return cursor, nil
}

func (c *call) changes(ctx context.Context) (reply, error) {
	size, sizeErr := c.pageSize()
	text, given, err := c.parameter("after")
	var after journal.Cursor
	if given {
		after, err = parseCursor("after", text)
	}
	if err := errors.Join(sizeErr, err, c.noMoreParameters()); err != nil {
		return reply{}, err
	}
	var body []byte
	err = c.reading(ctx, func(reading *journal.Reading) error {
		if !given {
			after = reading.Acknowledged
		}
		if err := reading.Check(after); err != nil {
			return err
		}
		// Only what follows the acknowledged position is safe from a purge that is running now.
		if after.Before(reading.Acknowledged) && after.Epoch == reading.Acknowledged.Epoch {
			return refuse(badRequest, "after is before the acknowledged position, %s", reading.Acknowledged)
		}
		return c.pool.read(ctx, func(s session) (err error) {
			body, err = c.pageOfChanges(ctx, s, reading, after, size)
			return err
		})
	})
	return reply{status: http.StatusOK, body: body}, err
}

func (r *resource) pageOfChanges(ctx context.Context, s session, reading *journal.Reading, after journal.Cursor, size int) ([]byte, error) {
	number := func(n int64) driver.Value { return driver.Value{Text: strconv.FormatInt(n, 10)} }
	op := operation{action: "changes", table: reading.Changes.Quote(r.statements.dialect), limit: strconv.Itoa(size + 1), head: number(reading.End.Position).Text,
		after: []assignment{{positionColumn, number(after.Position)}, {sequenceColumn, number(after.Sequence)}}, skip: number(after.Skip).Text}
	// From here on, after has the sequence of the last change that was given, and tied counts those that have it.
	tied := after.Skip
	after.Skip = 0
	if tied > 0 {
		after.Sequence++
	}
	out, count, width := []byte(`{"changes":[`), 0, len(r.columns)
	err := r.run(ctx, s, &op, rows{width + changeFields, func(values []driver.Value) error {
		position, sequence := store.Bigint(values[width+1].Text), store.Bigint(values[width+2].Text)
		if position != after.Position || sequence != after.Sequence {
			tied = 0
		}
		if count == size || len(out) > maxPageBytes {
			if position > after.Position {
				after.Sequence = journal.WholeTransaction
			} else if tied > 0 {
				after.Sequence, after.Skip = sequence-1, tied
			}
			return errPageFull
		}
		count++
		if count > 1 {
			out = append(out, ',')
		}
		after.Position, after.Sequence, tied = position, sequence, tied+1
		out = fmt.Appendf(out, `{"operation":%q,"transaction":"%d","committed_at":%q,"row":`, values[width].Text, position, spell(values[width+3].Text, flow.InstantType))
		out = append(appendRow(out, r.columns, values), '}')
		return nil
	}})
	more := errors.Is(err, errPageFull)
	if more {
		err = nil
	} else {
		after = reading.End
	}
	return fmt.Appendf(out, `],"position":%q,"more":%t,"journal":%q}`, after, more, reading.Status), err
}

func (c *call) acknowledge(ctx context.Context) (reply, error) {
	members, err := c.members()
	if err != nil {
		return reply{}, err
	}
	var text string
	if len(members) != 1 || json.Unmarshal(members["position"], &text) != nil {
		return reply{}, refuse(badRequest, `the body must be {"position": "..."}`)
	}
	cursor, err := parseCursor("position", text)
	if err != nil {
		return reply{}, err
	}
	err = c.reading(ctx, func(reading *journal.Reading) error {
		err := reading.Acknowledge(ctx, cursor)
		cursor = reading.Acknowledged
		return err
	})
	return reply{status: http.StatusOK, body: fmt.Appendf(nil, `{"position":%q}`, cursor)}, err
}
