package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/core"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/evolve"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
)

// countRejects counts the rejects, and keeps the first for a message.
func (p *Checker) countRejects(errorTable string) step.List {
	doubtful := []string{flow.FaultColumn + " IS NOT NULL"}
	if !p.Flow.GuardsLookups() {
		for _, lookup := range p.Flow.Lookups() {
			doubtful = append(doubtful, lookup.Column+" = 1")
		}
	}
	retries, _ := p.Reader.Retries()
	count := core.RejectCount{Doubtful: strings.Join(doubtful, " OR "), Recycles: p.Recycles() || retries}
	if p.Flow.KeyReadsLookup() {
		count.BadLookup = strings.Join(doubtful[1:], " OR ")
	}
	if past := p.Past(); p.Traits().Overlaps && past.HadViolations {
		count.LastRejects = p.Recycler.lastRejects()
		count.Compared = slices.DeleteFunc(slices.Clone(p.Columns), func(c module.Column) bool { return c.OnChange == "ignore" && !c.Time })
		count.Compared = append(count.Compared, module.NewColumn(p.TargetDialect(), "km_raw", flow.TextType))
	}
	example := p.OnTarget().FirstReject(errorTable).Into(&firstReject)
	return slices.Concat(p.OnTarget().CountRejected(count), example, p.guardFaults())
}

// badRow is what a message quotes of a rejected or an unreadable row.
type badRow struct {
	Message string `column:"message"`
	Place   string `column:"place"`
}

// firstReject has the first row that the checks have rejected.
var firstReject step.Slot[badRow]

// example quotes the row on a line of its own, if there is one.
func (r badRow) example() string {
	if r == (badRow{}) {
		return ""
	}
	return "\n  first: " + strings.TrimPrefix(r.Place+": "+r.Message, ": ")
}

// guardFaults stops a flow in which an unreadable row, if it were let pass, would leave other rows wrong.
func (p *Checker) guardFaults() (steps step.List) {
	for _, in := range p.Flow.Indispensable() {
		steps = append(steps, p.On(in.At).FirstFault(in.Faults(p.Staged)).Into(faultGuard{in})...)
	}
	return steps
}

// faultGuard refuses the run if a query finds an unreadable row of an input.
type faultGuard struct{ in *flow.Input }

func (g faultGuard) Keep(_ *step.Tally, found store.Result) error {
	if len(found.Rows) == 0 {
		return nil
	}
	source, row := g.in.Spec, badRow{found.Rows[0]["message"], found.Rows[0]["place"]}
	return diag.Errorf(diag.Refused, source.Pos, "a row of %s is bad, and a join or a total would be wrong without it, so the target is untouched%s", source.As, row.example()).
		WithHint("fix the row, or first load %s into a table with a mapping that has `max_errors`, and read that table", source.As)
}

// newRejects leaves out the rows that an earlier run was allowed to reject.
func (p *Checker) newRejects() int64 {
	return p.Tally.Counts[step.Rejected] - p.Tally.Counts[step.RejectedAgain]
}

// rejectDetails names the broken rules and quotes the first reject, on lines of their own.
func (p *Checker) rejectDetails() string {
	return "\n  rules: " + brokenRules(p.Tally, "error") + firstReject.First(p.Tally).example()
}

// LimitRejects gives the step that stops a run which has too many rejects.
func (p *Checker) LimitRejects() step.List { return step.List{draft.Evaluate(rejectLimit{p})} }

// RefuseRejects gives the step that stops a run which has any.
func (p *Checker) RefuseRejects() step.List { return step.List{draft.Evaluate(noRejects{p})} }

// rejectLimit refuses a run that has more rejects than max_errors allows.
type rejectLimit struct{ *Checker }

func (p rejectLimit) Evaluate(*step.Tally) error {
	counts, name := p.Tally.Counts, p.Mapping.Name
	fresh, limit := p.newRejects(), p.CKM.Values.Limit("max_errors")
	if fresh == 0 || limit != nil && limit.Allows(fresh, counts[step.Read]) {
		return p.judgeWarnings(", so the target is untouched")
	}
	details := p.rejectDetails()
	for _, row := range firstReject.Rows(p.Tally) {
		if remedy := p.Flow.Remedy(row.Message); remedy != "" {
			return p.Refuse("%s of %d broke a rule, so the target is untouched%s", draft.SpellRows(fresh), counts[step.Read], details).WithHint("%s", remedy)
		}
	}
	way := cmp.Or(p.Reader.WayPastRejects(), "fix the source, or")

	return p.Refuse("%s of %d broke a rule, and max_errors is %v, so the target is untouched%s", draft.SpellRows(fresh), counts[step.Read], limit, details).
		WithHint("see them with `kmrun errors %s`; %s let the good rows in with `ckm: {max_errors: N}`%s", name, way, evolve.RebuildHint(p.Description))
}

// noRejects fails a check in which any row has broken a rule, whatever max_errors is.
type noRejects struct{ *Checker }

func (p noRejects) Evaluate(*step.Tally) error {
	if p.newRejects() == 0 {
		return p.judgeWarnings("")
	}
	broken := p.Refuse("%s of %s broke a rule%s", draft.SpellRows(p.newRejects()), p.Target, p.rejectDetails())
	return errors.Join(broken.WithHint("see them with `kmrun errors %s`", p.Mapping.Name), auditFailures(p.Tally))
}

// judgeWarnings fails a mapping for a broken rule of severity warn, if the run was asked to. No max_errors applies, since
// rejecting those rows would give another table than a plain run does. Outcome ends the message.
func (p *Checker) judgeWarnings(outcome string) error {
	broken := brokenRules(p.Tally, "warn")
	if !p.WarnAsError || broken == "" {
		return nil
	}
	var errs diag.List
	errs.Add(p.Refuse("rows broke a rule of severity warn, and --warn-as-error was given%s\n  rules: %s", outcome, broken).
		WithHint("see them with `kmrun errors %s`", p.Mapping.Name))
	errs.Add(auditFailures(p.Tally))
	return errs.Err()
}

// brokenRules lists the rules of one severity that rows have broken, each with their number.
func brokenRules(t *step.Tally, severity string) string {
	var broken []string
	for _, rule := range t.Rules {
		if rule.Violations > 0 && rule.Severity == severity {
			broken = append(broken, fmt.Sprintf("%s (%d)", rule.Name, rule.Violations))
		}
	}
	return strings.Join(broken, ", ")
}
