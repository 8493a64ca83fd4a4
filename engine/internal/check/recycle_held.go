package check

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/core"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
)

// A waiting row is held, and stays out of the flow, if a query shows that it still breaks every rule that it was logged
// for, and no row of the flow could meet it. It would only be rejected again. The other waiting rows are due.

// reasonGroup counts the waiting rows that have broken the same rules.
type reasonGroup struct {
	Reasons string `column:"reasons"`
	Rows    int64  `column:"total"`
}

func (g reasonGroup) has(r core.Reason) bool { return strings.Contains(g.Reasons, r.Token()) }

var waitingGroups, dueGroups step.Slot[reasonGroup]

// Holding is what a source has to say before waiting rows can be held.
type Holding struct {
	// Key are the main source's columns that two rows must share to have one key. It is empty if the mapping has no key.
	Key []*flow.Field
	// AllDue holds if the source has removed rows without naming their keys.
	AllDue step.Condition
}

// canHold reports whether a row's fate depends on no row of the flow but those with its key.
func (p *Checker) canHold(ckm *module.Header, rules []*RuleView) bool {
	meetsOtherKeys := func(r *RuleView) bool {
		ofKey := r.Kind == string(mapping.Unique) && len(p.Flow.Key) > 0 && !slices.ContainsFunc(p.Flow.Key, func(key *flow.Column) bool {
			return !slices.ContainsFunc(r.Columns, func(c module.Column) bool { return c.Name == key.Name })
		})
		return !r.judgesAlone() && !ofKey
	}
	// The query would draw a sequence's numbers, and come before a lookup's placeholders.
	return p.Staging == p.TargetConn && len(p.Sequences)+len(p.Dimensions()) == 0 && p.Strategy.Time == "" &&
		ckm.Flag("shortcuts", false) && !slices.ContainsFunc(rules, meetsOtherKeys)
}

// Hold finds the waiting rows that are due, and gives the shape of a flow that has only those.
func (p *Checker) Hold(shape flow.Shape, source Holding) (step.List, flow.Shape) {
	if !p.HasWaiting() || !p.Past().HadViolations {
		return nil, shape
	}
	ckm := p.bindChecker(&checkContext{Scope: p.NewScope(p.TargetConn, "ckm_", p.Tally)})
	rules := p.ruleViews(p.Integrator.Header(), false)
	if !p.canHold(ckm.Header(), rules) {
		return nil, shape
	}
	p.Recycler.due = p.WorkName(p.TargetConn, "due")
	var keptKey, sourceKey []module.Column
	for _, kept := range p.Flow.Kept() {
		if slices.Contains(source.Key, kept.Field) {
			keptKey = append(keptKey, module.NewColumn(p.TargetDialect(), kept.Name, kept.Field.Type))
			sourceKey = append(sourceKey, module.NewColumn(p.TargetDialect(), kept.Field.Name, kept.Field.Type))
		}
	}
	sql, waiting := p.OnTarget(), p.Recycler.waiting()
	steps := slices.Concat(
		sql.CountWaiting(waiting.Table).Into(&waitingGroups),
		p.Later(unbrokenRows{p.Recycler, shape, ckm, rules, source.AllDue}),
		p.StoreQuery(p.TargetConn, p.Recycler.due, sql.Due(waiting, keptKey, p.Flow.Inputs[0].Rows(p.Staged), sourceKey), nil).Named("due"),
		sql.CountWaiting(p.Recycler.due).Named("count_due").Into(&dueGroups))
	shape.Waiting = "(" + sql.WaitingRows(waiting, p.Recycler.due) + ")"
	return steps, shape
}

// unbrokenRows stores the waiting rows that no query shows to be still broken. It asks only about rules that some row waits for.
type unbrokenRows struct {
	*Recycler
	shape  flow.Shape
	ckm    *draft.Binding
	rules  []*RuleView
	allDue step.Condition
}

func (p unbrokenRows) Steps() step.List {
	sql, waiting := p.OnTarget(), p.waiting()
	var stillBroken []string
	asked := map[core.Reason]bool{} // two rules may have one name
	for _, rule := range p.rules {
		r := core.Reason{Name: rule.Name, Severity: rule.Severity}
		waitedFor := slices.ContainsFunc(waitingGroups.Rows(p.Tally), func(g reasonGroup) bool { return g.has(r) })
		if !waitedFor || asked[r] || !rule.judgesAlone() || p.allDue.Holds(p.Tally) {
			continue
		}
		asked[r] = true
		broken, err := p.ckm.Fragment("broken", rule)
		p.Errs.Add(err)
		p.shape.Waiting = "(" + sql.WaitingRows(waiting, "", r) + ")"
		stillBroken = append(stillBroken, sql.StillBroken(p.Flow.Recycled(p.shape), broken, r))
	}
	return p.StoreQuery(p.TargetConn, p.WorkName(p.TargetConn, "unbroken"), sql.Unbroken(waiting, stillBroken), nil).Named("unbroken")
}

// countHeld counts the held rows as read and rejected again, for the rules that they were logged for.
type countHeld struct{}

func (countHeld) Evaluate(tally *step.Tally) error {
	add := func(group reasonGroup, rows int64) {
		for _, counter := range []*step.Counter{step.Held, step.Read, step.Rejected, step.RejectedAgain} {
			tally.Counts[counter] += rows
		}
		for i, rule := range tally.Rules {
			if group.has(core.Reason{Name: rule.Name, Severity: rule.Severity}) {
				tally.Rules[i].Violations += rows
			}
		}
	}
	for _, group := range waitingGroups.Rows(tally) {
		add(group, group.Rows)
	}
	for _, group := range dueGroups.Rows(tally) {
		add(group, -group.Rows)
	}
	return nil
}
