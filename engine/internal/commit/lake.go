package commit

import (
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/record"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// lakeCommit changes the target with one statement, which comes last. An intent on the state connection joins that
// statement to the commit of the state.
type lakeCommit struct{ transactionCommit }

func (lakeCommit) Traits() describe.CommitTraits { return describe.CommitTraits{WritesAlone: true} }

func (lakeCommit) ReadsOneVersion(p *draft.Draft) bool {
	source := p.Flow.Inputs[0]
	return isPrivate(source) || source.Pin != ""
}

// StoreState removes the intent together with the commit of the state.
func (lakeCommit) StoreState(p *record.Recorder, state step.List) step.List {
	return slices.Concat(state, p.Bookkeeping(p.OnState().ForMapping(store.IntentRow).DeleteState()))
}

func (c lakeCommit) Finish(p *draft.Draft) {
	c.transactionCommit.Finish(p)
	refuseRowsNamedAsAliases(p)
}

// outerAliases are those that a KM's subqueries refer to.
var outerAliases = []string{"f", "s", "t"}

// refuseRowsNamedAsAliases guards the subqueries that do not use the fragment `correlated`. In one, Trino takes t.id for a
// field of the column t, if there is such a column. With any other type that fails, but a ROW could have the field.
func refuseRowsNamedAsAliases(p *draft.Draft) {
	columns := p.Flow.Plain()
	if p.Stored.Table != nil {
		columns = slices.Concat(columns, p.Stored.Table.Columns)
	}
	for _, c := range columns {
		if slices.Contains(outerAliases, strings.ToLower(c.Name)) && strings.HasPrefix(strings.ToLower(p.TargetDialect().TypeName(c.Type)), "row") {
			p.Errs.Add(diag.Invalidf(p.Mapping.Pos, "column %s has a ROW type and the same name as a table alias in kmrun's SQL, so Trino would confuse the two",
				c.Name).
				WithHint("give the column a name other than %s", strings.Join(outerAliases, ", ")))
		}
	}
}

// Pinner is a Catalog that can fix a table of a lake as it is now.
type Pinner interface {
	// Pin gives what follows the table's name to read it so, or "" if nothing does.
	Pin(ctx context.Context, connection string, table *dialect.Table) (string, error)
}

// Describe pins the source, which lets a run read a lake's table several times, in place of storing the flow.
func (lakeCommit) Describe(ctx context.Context, d *describe.Description, catalog job.Catalog) (err error) {
	pinner, can := catalog.(Pinner)
	source, past := d.Flow.Inputs[0], d.Past()
	mayBeDirect := d.Flow.Simple() && !d.Recycles() && (past == nil || !past.HadViolations)
	if can && !d.Strategy.View && mayBeDirect && !isPrivate(source) {
		source.Pin, err = pinner.Pin(ctx, d.TargetConn, source.Table)
	}
	return err
}

// isPrivate reports whether the flow reads an input from a work table.
func isPrivate(in *flow.Input) bool { return in.Loaded() || in.Watermark != nil || in.Reused != nil }

// lakeIntent gives what has to be recorded if the target's statement lands, which it does only if it writes a row.
type lakeIntent struct {
	*record.Recorder
	counter *step.Counter
}

func (p lakeIntent) Commit() (*store.Commit, error) {
	commit := &store.Commit{Run: record.Summary(p.Job, p.Setting, p.Tally, nil)}
	if counts, counter := p.Tally.Counts, p.counter; counter != nil {
		commit.Counter = counter.Name
		counts[counter]++
		defer func() { counts[counter]-- }()
	}
	for stmt := range p.RememberRun().Statements() {
		commit.State = append(commit.State, stmt.SQL)
	}
	for stmt := range p.SaveState(false).Statements() {
		commit.Unsure = append(commit.Unsure, stmt.SQL)
	}
	return commit, p.Errs.Err()
}
