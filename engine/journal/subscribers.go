package journal

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/mapping"
	"github.com/kmrun/kmrun/engine/store"
)

// Window says what a table's subscribers can read. If the journal does not capture the table yet, it is a window with
// the table's columns and nothing else, for planning.
func (j *Journal) Window(ctx context.Context, table *mapping.Table) (*store.Window, error) {
	key := Key(table)
	window := &store.Window{Connection: j.spec.Store, Changes: j.changes(key), Head: j.state.Head, Copy: j.copies[key]}
	if known := j.state.Tables[key]; known != nil {
		columns, err := j.recordedColumns(known)
		window.Columns, window.Stored, window.Key, window.Epoch, window.Purged = columns, j.stored(columns), known.Key, known.Epoch, known.Purged
		return window, err
	}
	k, problems, err := j.examine(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range k.context.Tables {
		if t.key == key && len(t.Key) > 0 {
			window.Columns, window.Stored, window.Key = t.captured.Columns, t.captured.Stored, t.captured.Key
			return window, nil
		}
	}
	return nil, diag.Invalidf(table.Pos, "%s", problems[0].Text).WithHint("%s", problems[0].Fix)
}

// Subscribe notes how far some mappings have come, so that what they have yet to apply is kept.
func (j *Journal) Subscribe(ctx context.Context, subscribers []store.Subscriber) error {
	return j.commit(ctx, func() error {
		for _, s := range subscribers {
			same := func(known store.Subscriber) bool { return known.Mapping == s.Mapping && known.Target == s.Target }
			if i := slices.IndexFunc(j.subscribers, same); i >= 0 {
				j.subscribers[i] = s
			} else {
				j.subscribers = append(j.subscribers, s)
			}
		}
		return nil
	})
}

// Unsubscribe forgets a mapping, so that nothing is kept for it. Keep says which of its targets to spare.
func (j *Journal) Unsubscribe(ctx context.Context, name string, keep func(store.Subscriber) bool) error {
	var known []string
	for _, s := range j.subscribers {
		known = append(known, s.Mapping)
	}
	if !slices.Contains(known, name) {
		return diag.Unknown(diag.Pos{}, "subscriber", name, known)
	}
	// A mapping whose target has moved is asked about for its old target's sake.
	stale := func(s store.Subscriber) bool { return s.Mapping == name && !keep(s) }
	if !slices.ContainsFunc(j.subscribers, stale) {
		stale = func(s store.Subscriber) bool { return s.Mapping == name }
	}
	return j.commit(ctx, func() error {
		j.subscribers = slices.DeleteFunc(j.subscribers, stale)
		return nil
	})
}

// Release removes the changes that every subscriber has applied, and the run's copies.
func (j *Journal) Release(ctx context.Context) error {
	if !j.recorded {
		return nil
	}
	err := j.commit(ctx, func() error {
		for _, key := range j.keys() {
			table, applied := j.state.Tables[key], j.state.Head
			for _, s := range j.subscribers {
				if s.Table == key {
					applied = min(applied, s.Position)
				}
			}
			if applied <= table.Purged || table.Last <= table.Purged {
				continue
			}
			with, statement := j.on(j.changes(key)), "purge"
			if with.Position = applied; applied >= table.Last {
				statement = "purge_all"
			}
			if err := j.do(ctx, "journal", statement, with); err != nil {
				return err
			}
			table.Purged = min(applied, table.Last)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return j.dropCopies(ctx)
}

// Status is where a journal stands.
type Status struct {
	store.Journal
	// RetainedBytes is how much the source keeps for the journal, if the JKM can tell.
	RetainedBytes *int64
	Backlogs      []Backlog
}

// Backlog is what one subscriber has yet to apply.
type Backlog struct {
	store.Subscriber
	Changes    int64
	LagSeconds float64
}

// Status reads the store and asks the source.
func (j *Journal) Status(ctx context.Context) (Status, error) {
	status := Status{Journal: j.state}
	for _, s := range j.subscribers {
		with := j.on(j.changes(s.Table))
		with.Position = s.Position
		rows, err := j.ask(ctx, "journal", "backlog", with)
		if err != nil {
			return status, err
		}
		backlog := Backlog{Subscriber: s}
		backlog.Changes, _ = strconv.ParseInt(rows[0]["backlog"], 10, 64) // the statement gives numbers
		backlog.LagSeconds, _ = strconv.ParseFloat(rows[0]["lag"], 64)
		status.Backlogs = append(status.Backlogs, backlog)
	}
	if j.state.Status == store.NotStarted || j.state.Status == store.Stopped {
		return status, nil
	}
	k, err := j.installed()
	if err != nil {
		return status, err
	}
	if err = j.connect(ctx); err == nil {
		err = k.run(ctx, "status", handler{})
	}
	if err == nil && j.state.Status == store.Running {
		err = k.run(ctx, "verify", handler{assertsOnly: true})
	}
	for _, row := range k.context.Results["status"] {
		if bytes, err := strconv.ParseInt(row["retained_bytes"], 10, 64); err == nil {
			status.RetainedBytes = &bytes
		}
	}
	// A capture that ran meanwhile has moved the source past the position read here, which is no gap.
	if before := j.state.Position; isGap(err) && j.load(ctx) == nil && j.state.Position == before {
		status.Status, status.Problem = store.Broken, err.Error()
	} else if err != nil && !isGap(err) {
		status.Problem = fmt.Sprint("the source could not be asked: ", err)
	}
	return status, nil
}
