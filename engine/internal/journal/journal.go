package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// Connections opens a project's connections.
type Connections interface {
	Session(ctx context.Context, name string) (driver.Session, error)
	Dialect(name string) (dialect.Dialect, error)
	// Store reports whether a connection has kmrun's tables, after making them if create is set.
	Store(ctx context.Context, name string, create bool) (bool, error)
	// TableNames lists the user's tables, for suggestions.
	TableNames(ctx context.Context, name string) ([]string, error)
}

// Env is what journals need of their project.
type Env struct {
	Project     *mapping.Project
	Library     *module.Library
	Connections Connections
	// Readers are the log readers that a JKM can name.
	Readers map[string]cdc.Reader
}

// Journal is an open journal. It is not safe for concurrent use.
type Journal struct {
	Env
	spec *mapping.Journal
	// Notes are things that the user should know, and Captured counts the changes captured since it was opened.
	Notes    []string
	Captured int64

	store, source driver.Session
	names         store.Names
	origin        dialect.Dialect
	held          bool

	state       store.Journal
	recorded    bool
	subscribers []store.Subscriber
	copies      map[string]*store.Copy
	// unplaced is the state's Unplaced while a copy is being taken.
	unplaced int64
	// failed has the problems that the last verification found, by table.
	failed map[string]string
	// kept is what the JKM's reader keeps between rounds.
	kept cdc.Kept
	// acknowledged delivers the outcome of an acknowledgement that is on its way.
	acknowledged chan error
}

// Look opens a journal only to read about it. That changes nothing and waits for nobody.
func (e Env) Look(ctx context.Context, spec *mapping.Journal) (*Journal, error) {
	return e.open(ctx, spec, nil)
}

// open reads a journal's state, after calling take, if there is one, to get its lock.
func (e Env) open(ctx context.Context, spec *mapping.Journal, take func(*Journal) error) (_ *Journal, err error) {
	j := &Journal{Env: e, spec: spec, names: store.Names{Schema: e.Project.WorkSchema}}
	j.state = store.Journal{Status: store.NotStarted, Tables: map[string]*store.JournalTable{}}
	if j.names.Dialect, err = e.Connections.Dialect(spec.Store); err != nil {
		return nil, err
	}
	if features := j.names.Dialect.Features(); !features.Writable {
		return nil, diag.Invalidf(spec.Pos, "connection %s can only be a source, so it cannot store a journal", spec.Store)
	} else if !features.Transactions {
		return nil, diag.Invalidf(spec.Pos, "connection %s has no transactions, so it cannot store a journal", spec.Store).
			WithHint("set the journal's store to another connection, such as a DuckDB file")
	}
	if j.origin, err = e.Connections.Dialect(spec.Connection); err != nil {
		return nil, err
	}
	if stored, err := e.Connections.Store(ctx, spec.Store, take != nil); err != nil {
		return nil, err
	} else if !stored {
		return j, nil
	}
	if j.store, err = e.Connections.Session(ctx, spec.Store); err != nil {
		return nil, err
	}
	if take != nil {
		err = take(j)
	}
	if err == nil {
		err = j.load(ctx)
	}
	if err == nil && j.held && j.state.Stream != "" {
		err = j.sign(ctx, "")
	}
	if err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// Close lets go of the journal.
func (j *Journal) Close() {
	j.awaitAcknowledgement()
	j.kept.Close()
	for _, s := range []driver.Session{j.source, j.store} {
		if s != nil {
			_ = s.Close() // a session that cannot be reset is thrown away
		}
	}
	j.source, j.store = nil, nil
}

// connect opens the session on the source. Its lock waits out the session of a process that was killed.
func (j *Journal) connect(ctx context.Context) (err error) {
	j.awaitAcknowledgement()
	if j.source != nil {
		return nil
	}
	if j.source, err = j.Connections.Session(ctx, j.spec.Connection); err != nil || !j.held || !j.origin.Features().Writable {
		return err
	}
	return j.source.Lock(ctx, "kmrun source of "+j.state.ID, nil)
}

// note adds to Notes, once, since a round may be tried again.
func (j *Journal) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(j.Notes, text) {
		j.Notes = append(j.Notes, text)
	}
}

func (j *Journal) load(ctx context.Context) error {
	state, found, err := j.onStore().readState(ctx)
	j.recorded = found
	if !found {
		return err
	}
	j.state = store.Journal{}
	if err := json.Unmarshal([]byte(state), &j.state); err != nil {
		return fmt.Errorf("its record in %s is damaged: %w", j.names.Table("journals"), err)
	}
	return j.loadSubscribers(ctx)
}

func (j *Journal) loadSubscribers(ctx context.Context) (err error) {
	j.subscribers, err = j.onStore().subscribers(ctx)
	return err
}

// commit runs change in a transaction of the store, which also saves the journal's state. If that fails, the state in
// memory is as it was.
func (j *Journal) commit(ctx context.Context, change func() error) (err error) {
	before, subscribers := j.state, slices.Clone(j.subscribers)
	j.state.Tables = maps.Clone(before.Tables)
	for name, table := range j.state.Tables {
		clone := *table
		j.state.Tables[name] = &clone
	}
	ending, ended := store.Ending(ctx)
	defer ended()
	defer func() {
		if err != nil {
			j.state, j.subscribers = before, subscribers
			_ = j.store.Rollback(ending) // a session that cannot has lost its transaction anyway
		}
	}()
	if err := driver.BeginWrite(ctx, j.store); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	text, err := json.Marshal(j.state)
	if err != nil {
		return err
	}
	save := j.onStore().insertState
	if j.recorded {
		save = j.onStore().updateState
	}
	if err := save(ctx, string(text)); err != nil {
		return err
	}
	if !slices.Equal(subscribers, j.subscribers) {
		if err := j.onStore().replaceSubscribers(ctx, j.subscribers); err != nil {
			return err
		}
	}
	if err := j.store.Commit(ending); err != nil {
		return err
	}
	j.recorded = true
	return nil
}

// Key is how a journal's state names one of its tables.
func Key(table *mapping.Table) string { return strings.ToLower(table.Name.String()) }

func (j *Journal) keys() []string { return slices.Sorted(maps.Keys(j.state.Tables)) }

// changes is the store's table for a source table's changes.
func (j *Journal) changes(key string) dialect.TableName {
	return j.names.Owned("journal_"+j.spec.Name, key[strings.LastIndex(key, ".")+1:], j.state.ID+key)
}

func (j *Journal) copyPrefix() string { return "w_" + store.Hash(j.state.ID) + "_" }

// explain gives a gap, or a change that cannot be read, its way back.
func (j *Journal) explain(err error) error {
	cause := unreadable(err)
	if gap, ok := errors.AsType[*cdc.Gap](err); ok {
		cause = gap
	}
	if cause != nil {
		return diag.Errorf(diag.Failed, j.spec.Pos, "%w", cause).
			WithHint("`kmrun run --reload` starts the journal from scratch and copies its tables again; the history that the targets hold is kept")
	}
	return err
}
