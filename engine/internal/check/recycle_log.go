package check

import (
	"context"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/core"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// A waiting row is written, and logged in the error table, only when it starts to wait or breaks other rules than before.

// logColumns say of a waiting row which rules it broke, and under which run and row number the error table has it. They
// are NULL in the rows that an earlier release has left, so those are logged once more.
var logColumns = []dialect.Column{
	{Name: "km__reasons", Type: flow.TextType}, {Name: loggedRunColumn, Type: flow.TextType}, {Name: "km__logged", Type: flow.BigintType},
}

const (
	loggedRunColumn = "km__run"
	// maxReasons is how many rules fit in a row's reasons on every database.
	maxReasons = 400
)

// LoggedWaiting gives the quoted name of the mapping's waiting table, or "" if no row of it can point into the error table.
func LoggedWaiting(ctx context.Context, j *job.Job, catalog flow.Catalog, names store.Names, setting job.Setting) (string, error) {
	if setting.State == nil || setting.State.Waiting == nil {
		return "", nil
	}
	name := names.Waiting(setting.State.Label, j.TargetKey(setting.Target))
	tables, err := catalog.Tables(ctx, setting.TargetConn, name)
	if err != nil || tables[0] == nil || !slices.ContainsFunc(tables[0].Columns, func(c dialect.Column) bool { return c.Name == loggedRunColumn }) {
		return "", err
	}
	return name.Quote(names.Dialect), nil
}

// lastRejects is a relation of the error table's rows for all that the last run rejected.
func (p *Recycler) lastRejects() string {
	return "(" + p.Bookkeeping(p.StatementsOn(p.TargetConn).ForRun(p.Past().RunID).RunErrors(p.WaitingName())).SQL() + ")"
}

// divertErrors has the CKM report to a work table, from which only the news go to the error table. If a rule cascades, the
// checks can stop before they end, and then have to leave their findings behind.
func (p *Recycler) divertErrors(c *checkContext, ckm *module.Header) step.List {
	if !p.HasWaiting() || !p.Past().HadViolations || !ckm.Flag("shortcuts", false) || slices.ContainsFunc(c.Rules, func(r *RuleView) bool { return r.cascades }) {
		return nil
	}
	errorTable := c.Errors
	c.Errors = p.WorkName(p.TargetConn, "violations")
	return p.Define(p.TargetConn, c.Errors, errorTable).Named("start_violations")
}

// logOnce leaves only those of the CKM's findings in the error table that it does not have from an earlier run.
func (p *Recycler) logOnce(findings string) step.List {
	if !p.Recycles() {
		return nil
	}
	steps := p.Later(judgedRejects{p, findings})
	if errorTable := p.ErrorTable().Quote(p.TargetDialect()); findings != errorTable {
		steps = append(steps, p.OnTarget().LogNew(errorTable, findings, module.Columns(p.TargetDialect(), p.ErrorColumns()))...)
	} else if p.HasWaiting() {
		steps = append(steps, p.OnTarget().UnlogRepeated(errorTable)...)
	}
	if p.due != "" {
		steps = append(steps, draft.Evaluate(countHeld{}))
	}
	return steps
}

// judgedRejects compares the rejects with the waiting rows, once it is known which rules they break.
type judgedRejects struct {
	*Recycler
	findings string
}

func (p judgedRejects) Steps() step.List {
	var broken []core.Reason
	for _, rule := range p.Tally.Rules {
		if rule.Violations > 0 && len(broken) < maxReasons {
			broken = append(broken, core.Reason{Name: rule.Name, Severity: rule.Severity})
		}
	}
	query := p.OnTarget().Judge(p.waiting(), p.findings, broken, module.Columns(p.TargetDialect(), p.InTargetTypes(p.Flow.KeptBesides())))
	return p.StoreQuery(p.TargetConn, p.WorkName(p.TargetConn, "judged"), query, nil).Named("judge_rejects")
}

// KeepWaiting makes this run's rejects the waiting rows, in the target's transaction.
func (p *Recycler) KeepWaiting() step.List {
	if !p.Recycles() {
		return nil
	}
	sql, waiting := p.OnTarget(), p.waiting()
	empty, keep := sql.Clear(waiting.Table), sql.KeepWaiting(waiting).CountedAs(step.NewlyWaiting)
	if p.HasWaiting() {
		empty = step.When("if no row broke a rule", step.Not{Condition: step.Checked{}}, empty)
		keep = append(sql.EndWaiting(waiting, p.due), keep...)
	}
	// With the statistics of an empty table, a database would join it to the flow row by row.
	analyze := step.When("if many rows start to wait", step.AtLeast{Counter: step.NewlyWaiting, N: draft.AnalyzeFrom}, sql.Analyze(waiting.Table, nil))
	return slices.Concat(empty, p.ifChecked(keep), analyze)
}
