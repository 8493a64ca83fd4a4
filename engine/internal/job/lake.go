package job

import (
	"errors"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// A lake is a connection that can be written but has no transactions. Its mappings keep their state, their records and
// their locks on the project's state connection.

// stateConnSuffix sets the state connection's session apart from any that reads a source or a staging area there.
const stateConnSuffix = " (state)"

// IsLake reports whether a dialect is that of a lake.
func IsLake(d dialect.Dialect) bool { return d.Features().Writable && !d.Features().Transactions }

// StateConn names the connection that holds the state of the mappings whose target is on a connection that speaks d.
func (p *Planner) StateConn(targetConn string, d dialect.Dialect) string {
	if IsLake(d) {
		return p.Project.State.Text + stateConnSuffix
	}
	return targetConn
}

// ProjectConnection is the project's name for a connection that a step names.
func ProjectConnection(name string) string { return strings.TrimSuffix(name, stateConnSuffix) }

// ValidateLake refuses what a mapping cannot be promised if its target is on a lake. A connection whose URL cannot be read is
// left for the command that needs it to report.
func (j *Job) ValidateLake(dialectOf func(connection string) (dialect.Dialect, error)) error {
	m, state, targetConn := j.Mapping, j.Planner.Project.State, j.targetConn(dialectOf)
	if d, _ := dialectOf(targetConn); d == nil || !IsLake(d) {
		return nil
	}
	var errs diag.List
	if state.Text == "" {
		errs.Add(diag.Invalidf(m.Target.Pos, "connection %s has no transactions and no locks, so kmrun's state has to be kept elsewhere", targetConn).
			WithHint("name a PostgreSQL connection with `state: NAME` in kmrun.yaml, or a DuckDB one if all runs are on one machine"))
	} else if d, _ := dialectOf(state.Text); d != nil && (!d.Features().Writable || IsLake(d)) {
		errs.Add(diag.Invalidf(state.Pos, "`state` needs a connection that kmrun can write to in transactions, and %s is not one", state.Text))
	}
	if len(m.After) > 0 {
		errs.Add(diag.Invalidf(m.After[0].Pos, "`after` commits with the target, and connection %s %w", targetConn, ErrOneCommit).
			WithHint("put upkeep such as optimize in a step with phase=publish of a KM that extends %s, and anything else in a mapping of its own", j.IKM.Name))
	}
	if len(m.Before) > 0 {
		errs.Add(diag.Invalidf(m.Before[0].Pos, "`before` commits with the target, and connection %s %w", targetConn, ErrOneCommit).
			WithHint("move statements that may commit first to `prepare`; to replace a part of the target, give it a `where` and use `ikm: {use: append, truncate: true}`"))
	}
	if feed := m.Source.Journal; feed != nil && feed.Journal.Atomic {
		errs.Add(diag.Invalidf(m.Source.Pos, "journal %s is atomic, and connection %s cannot commit several tables at once", feed.Journal.Name, targetConn).
			WithHint("remove `atomic` from the journal, or have this mapping read a second journal that is not atomic"))
	}
	return errs.Err()
}

// ErrOneCommit is the cause of every refusal that a lake's lack of transactions leads to.
var ErrOneCommit = errors.New("commits each statement by itself")

// NeedsSecondCommit reports whether an error refuses a statement because its lake could not commit it with the target's.
func NeedsSecondCommit(err error) bool { return errors.Is(err, ErrOneCommit) }
