package draft

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/core"
	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Draft is one plan in the making. It holds what its parts share: the sections that they fill, the tally that their steps
// write to, and the names under which the flow is read.
type Draft struct {
	*describe.Description
	*core.Renderer
	Plan  *Sections
	Tally *step.Tally
	Errs  diag.List

	Context    *job.IntegrateContext
	Integrator *Binding
	// Staged says where each input's rows are, once they are loaded.
	Staged flow.Staged
	// Unchecked is the flow before the checks, with its hidden columns.
	Unchecked string
	// Live is the IKM's condition for the target rows t that have not been removed.
	Live string
	// MissingKeys is the work table behind .Missing, if the IKM gets one.
	MissingKeys string
	// Progress holds further steps for the target's transaction, such as recording how far the source has been read.
	Progress step.List
	// ShapesAside means that the target is made or altered beside its transaction.
	ShapesAside bool
}

// New starts a plan, whose steps record what they find in tally.
func New(d *describe.Description, tally *step.Tally) *Draft {
	p := &Draft{Description: d, Plan: &Sections{Plan: step.Plan{Work: d.WorkTables}}, Tally: tally, Context: d.NewContext(tally), Staged: flow.Staged{}}
	p.Renderer = core.NewRenderer(d, p.Context, tally, &p.Errs)
	p.Integrator = p.Bind(d.IKM, &p.Context.Scope, p.Context, d.TargetConn, "")
	p.Integrator.SourceConn = d.Mapping.Source.Connection
	return p
}

// Owned is the condition for the target's rows t that are the mapping's and have not been removed.
func (p *Draft) Owned() string {
	if p.Live == "" {
		return p.Context.Slice
	}
	return p.Context.Slice + " AND " + p.Live
}

// Present is the flow without the rows that stand for a journal's deletes.
func (p *Draft) Present() string {
	if !p.Traits().SaysDeletes || !p.Strategy.Removes {
		return p.Unchecked
	}
	return "(SELECT * FROM " + p.Unchecked + " f WHERE " + flow.GoneColumn + " = 0)"
}

// StoredRows is the target as the checks read it. They run before it gets its new columns, so those stand in with the
// values that its rows are going to have.
func (p *Draft) StoredRows() string {
	var coming []string
	standIn := func(c module.Column, value string) {
		if !p.Context.Target.Has(c) {
			coming = append(coming, p.TargetDialect().Cast(value, module.Plain([]module.Column{c})[0].Type)+" AS "+c.String())
		}
	}
	for _, c := range p.Columns {
		standIn(c, "NULL")
	}
	for _, added := range p.Added {
		standIn(added.Column, cmp.Or(added.Fill, "NULL"))
	}
	if len(coming) == 0 {
		return p.Stored.Quoted
	}
	return "(SELECT " + dialect.QuoteNames(p.TargetDialect(), p.Stored.Table.Columns) + ", " + strings.Join(coming, ", ") + " FROM " + p.Stored.Quoted + ")"
}

// Renamed selects some columns of a relation under the names of others.
func (p *Draft) Renamed(names []string, as []module.Column, relation string) string {
	items := make([]string, len(names))
	for i, name := range names {
		items[i] = p.TargetDialect().Ident(name) + " AS " + as[i].String()
	}
	return "SELECT " + strings.Join(items, ", ") + " FROM " + relation + " p"
}

// InTargetTypes gives columns of the staging area the types that they have on the target's connection.
func (p *Draft) InTargetTypes(columns []dialect.Column) []dialect.Column {
	columns = slices.Clone(columns)
	for i, c := range columns {
		var err error
		columns[i].Type, err = p.Flow.Arrived(c.Type)
		p.Errs.Add(err)
	}
	return columns
}

// LateSteps depend on what earlier steps find.
type LateSteps interface{ Steps() step.List }

// Later plans some steps now as a preview, and again at their turn. The tables that they define are defined only once.
func (p *Draft) Later(steps LateSteps) step.List {
	definitions, preview := steps.Steps().SplitAside()
	return append(definitions, step.Deferred{Preview: preview, Planner: latePlanner{steps, &p.Errs}})
}

// OnlyLater is Later for steps that define no table and that no other part looks at. A run does without their preview.
func (p *Draft) OnlyLater(steps LateSteps) step.List {
	if p.Listed {
		return p.Later(steps)
	}
	return step.List{step.Deferred{Planner: latePlanner{steps, &p.Errs}}}
}

type latePlanner struct {
	steps LateSteps
	errs  *diag.List
}

func (p latePlanner) Plan() (step.List, error) {
	_, steps := p.steps.Steps().SplitAside()
	return steps, p.errs.Err()
}

// Evaluate is a step that only looks at what the run has found, and may stop it.
func Evaluate(e step.Evaluator) step.Node { return step.Evaluate{Evaluator: e} }

// SpellRows spells a number of rows for a message.
func SpellRows(n int64) string {
	if n == 1 {
		return "1 row"
	}
	return fmt.Sprint(n, " rows")
}

const (
	// AnalyzeFrom is how many rows a run has to add at least for a table to be analyzed.
	AnalyzeFrom = 1000
	// LargeTable is a number of rows whose hash table no longer fits a processor's cache.
	LargeTable = 50_000
)

// OnState gives the statements about the mapping's state and records.
func (p *Draft) OnState() store.Statements { return p.StatementsOn(p.StateConn()) }

func (p *Draft) StatementsOn(connection string) store.Statements {
	return p.Statements(connection, p.Dialects[connection], p.Setting)
}

// Bookkeeping turns statements about kmrun's own tables into steps.
func (p *Draft) Bookkeeping(statements ...store.Statement) (steps step.List) {
	for _, stmt := range statements {
		p.Errs.Add(stmt.Err)
		if stmt.SQL != "" {
			steps = append(steps, step.FromCore(stmt.Step, stmt.Connection, stmt.SQL))
		}
	}
	return steps
}

// Sections collects a plan's steps while it is made. The parts of the planner add to them in any order.
type Sections struct {
	step.Plan
	// Position finds out whether the source has gone back behind its watermark.
	Position step.List
	// LoadTables make Load's work tables beforehand, where that would commit, and StageTables those of all that follows.
	LoadTables, StageTables step.List
	// Load and Stage share one transaction on each connection, so each server is read from one snapshot.
	Load, Stage step.List
	// Probe opens the target's transaction. Unless it finds a suspect, Write follows it there.
	Probe step.List
	// Check steps commit one by one, and end with the verdict on the rejects.
	Check step.List
	// Write is the one transaction that changes the target.
	Write step.List
}

// ReadHeader gives the IKM's header, and takes the condition for live rows from it.
func (p *Draft) ReadHeader() *module.Header {
	header := p.Integrator.Header()
	if live := header.Text("live", ""); live != "" {
		p.Live = "(" + live + ")"
	}
	return header
}

// NeedsNoFlow reports whether nothing needs the flow in the database before the target has it. The target's own
// constraints need no rule, since a row that breaks one ends the attempt.
func (p *Draft) NeedsNoFlow(header *module.Header) bool {
	needsCheck := func(r *flow.Rule) bool { return !r.Enforced && !p.Flow.Proven(r) }
	if p.Slice != "" || p.Stored.Partitioning != nil || p.Strategy.Removes && len(p.Flow.Key) > 0 || slices.ContainsFunc(p.Rules, needsCheck) {
		return false
	}
	return p.CKM.HasPhase(module.Probe) && header.Flag("streams", false) && len(header.Records("rules")) == 0
}

// CountFlow counts a flow that was neither stored nor counted by a probe.
func (p *Draft) CountFlow() step.List {
	if p.Plan.Mode == step.Staged {
		return nil
	}
	uncounted := step.Not{Condition: step.Counted{Counter: step.Read}}
	return step.When("if no probe counted it", uncounted, p.OnTarget().CountFlow(p.Context.Flow))
}
