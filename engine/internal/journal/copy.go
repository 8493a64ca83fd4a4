package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// Copy takes the copies that a run's windows offer, in place of any earlier ones. It says, by key, why some of the
// tables could not be copied.
func (j *Journal) Copy(ctx context.Context, tables []*mapping.Table) (failures map[string]error, err error) {
	failures = map[string]error{}
	if !j.held {
		for _, t := range tables {
			failures[Key(t)] = j.refuseBesideStream("this mapping needs a new copy of " + t.Name.String())
		}
		return failures, nil
	}
	if err = j.dropCopies(ctx, nil); err == nil {
		j.copies, err = j.copy(ctx, tables, failures)
	}
	return failures, err
}

// copy reads some tables in one snapshot of the source, and gives the copies a position in the journal: after every
// transaction that they include, and before every other. It follows a capture, and makes one more. A table that fails
// by itself is added to failures.
func (j *Journal) copy(ctx context.Context, tables []*mapping.Table, failures map[string]error) (map[string]*store.Copy, error) {
	// No incomplete change may come after a copy.
	if len(j.unsettled()) > 0 {
		if err := j.capture(ctx); err != nil {
			return nil, j.explain(err)
		}
	}
	k, err := j.installed()
	if err != nil {
		return nil, err
	}
	copies, err := j.snapshot(ctx, k, tables, failures)
	if err != nil || len(k.context.Tables) == 0 {
		return nil, err
	}
	mark, err := k.result("mark", "mark", "taken_at")
	if err != nil {
		return nil, err
	}
	before := j.state
	j.unplaced = before.Head + 1
	err = j.capture(ctx)
	j.unplaced = 0
	if err != nil {
		return nil, j.explain(err)
	}
	for _, t := range k.context.Tables {
		was, is := before.Tables[t.key], j.state.Tables[t.key]
		if copies[t.key] == nil {
			return nil, diag.Invalidf(diag.Pos{File: k.Module.File}, "action snapshot needs a step with each=table and pipe=journal")
		}
		if was.Epoch != is.Epoch || !slices.Equal(was.Columns, is.Columns) || !slices.Equal(was.Overflowing, is.Overflowing) {
			failures[t.key] = diag.Errorf(diag.Failed, j.spec.Pos, "the columns of %s changed while it was being copied", t.captured.Name).WithHint("run again")
			delete(copies, t.key)
		}
	}
	position, err := j.place(ctx, k, mark["mark"], before.Head)
	for _, taken := range copies {
		taken.Position, taken.TakenAt = position, mark["taken_at"]
	}
	return copies, err
}

// snapshot runs the JKM's snapshot, and again without each table that fails.
func (j *Journal) snapshot(ctx context.Context, k *jkm, tables []*mapping.Table, failures map[string]error) (map[string]*store.Copy, error) {
	if err := j.connect(ctx); err != nil {
		return nil, err
	}
	for _, t := range tables {
		if known := j.state.Tables[Key(t)]; known.Problem != "" {
			failures[Key(t)] = diag.Errorf(diag.Failed, j.spec.Pos, "%s", known.Problem).WithHint("%s", store.RestartHint)
		}
	}
	for k.choose(func(key string, _ *store.JournalTable) bool {
		return failures[key] == nil && slices.ContainsFunc(tables, func(wanted *mapping.Table) bool { return Key(wanted) == key })
	}) {
		copies := map[string]*store.Copy{}
		take := func(s statement) (err error) {
			if s.table == nil {
				return diag.Invalidf(s.Pos, "a JKM's steps that copy a table need each=table")
			}
			copies[s.table.key], err = j.copyTable(ctx, s)
			return blame(s.table.key, err)
		}
		err := j.makingRoom(ctx, func() error {
			return j.inSnapshot(ctx, func() error { return k.run(ctx, "snapshot", handler{pipe: take}) })
		})
		failure, ok := errors.AsType[*tableError](err)
		if !ok || ctx.Err() != nil {
			return copies, err
		}
		failures[failure.key] = err
	}
	return nil, nil
}

// copyTable stores what a snapshot's step gives in a table of its own.
func (j *Journal) copyTable(ctx context.Context, s statement) (*store.Copy, error) {
	wanted, into := j.narrow(s.table), j.names.Table(j.copyPrefix()+store.Hash(rand.Text()))
	columns, _ := j.withOverflows(s.table.key, wanted.Stored)
	if err := j.onStore().createCopy(ctx, into, columns); err != nil {
		return nil, err
	}
	query := s.sql
	if len(wanted.Columns) < len(s.table.captured.Columns) {
		query = "SELECT " + dialect.QuoteNames(j.origin, wanted.Columns) + " FROM " + driver.Subquery(query) + " c"
	}
	_, err := j.transfer(ctx, query, s.table.key, into, wanted.Stored)
	return &store.Copy{Table: into}, err
}

// place gives a copy the next position, and moves the transactions since `after` that it does not include behind it.
// They cannot have touched a row that an included one touched later, so the order stays a true one.
func (j *Journal) place(ctx context.Context, k *jkm, mark string, after int64) (int64, error) {
	k.context.Mark = mark
	module.SetDialect(&k.context.Scope, j.names.Dialect)
	h := k.Header()
	included := h.Text("included", "")
	if included == "" {
		return 0, errors.Join(h.Err(), diag.Invalidf(diag.Pos{File: k.Module.File}, "the JKM's header needs `included`, the SQL condition that is true for a change which the table's copy already contains"))
	}
	if err := j.expectIncluded(ctx, k, included, after); err != nil {
		return 0, err
	}
	position := j.state.Head + 1
	return position, j.commit(ctx, func() error {
		j.state.Head, j.state.Unplaced = j.state.Head+position-after, 0
		for _, key := range j.keys() {
			if table := j.state.Tables[key]; table.Last > after {
				table.Last = j.state.Head
				if err := j.onStore().placeCopy(ctx, j.changes(key), position, after, included); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// expectIncluded refuses a copy that lacks a transaction which was captured before it. A log has a commit that waits for
// a synchronous standby, and no snapshot does yet.
func (j *Journal) expectIncluded(ctx context.Context, k *jkm, included string, upTo int64) error {
	if _, early := k.reader.(cdc.Follower); !early {
		return nil
	}
	for _, t := range k.context.Tables {
		leftOut, err := j.onStore().anyLeftOut(ctx, j.changes(t.key), upTo, included)
		if err != nil {
			return err
		}
		if leftOut {
			return diag.Errorf(diag.Failed, j.spec.Pos, "a commit to %s is in the log but was not yet visible to the copy", t.captured.Name).WithHint("run again")
		}
	}
	return nil
}

// dropCopies removes the copies but for those to keep, and so also those of a run that died.
func (j *Journal) dropCopies(ctx context.Context, keep map[dialect.TableName]bool) error {
	j.copies = nil
	listed, err := j.store.List(ctx, j.names.Schema, j.copyPrefix())
	for _, entry := range listed {
		if !keep[entry.Name] {
			err = errors.Join(err, j.onStore().dropCopy(ctx, entry.Name))
		}
	}
	return err
}
