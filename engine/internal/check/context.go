package check

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
)

// checkContext is what a CKM's templates see.
type checkContext struct {
	module.Scope
	Target job.TargetView
	// Flow holds the rows to check, with km__row, km__place and km__raw in the check phase.
	Flow   string
	Errors string
	// Rules are all the rules, and Rule the current one in an each=rule step.
	Rules []*RuleView
	Rule  *RuleView
}

// RowRules are the rules that look at one row alone.
func (c *checkContext) RowRules() []*RuleView {
	return slices.DeleteFunc(slices.Clone(c.Rules), func(r *RuleView) bool { return !r.OneRow })
}

// RuleView is a rule as a CKM sees it.
type RuleView struct {
	Name, Severity string
	// Kind is a kind of check; or taken, for values that a stored row has; or violation, for a ready condition.
	Kind string
	// Message is an SQL expression over the row f.
	Message string
	Columns []module.Column
	Values  []string
	// Condition must hold in a condition rule, and must not in a violation.
	Condition string
	// Applies is the condition for the rows that the rule speaks of.
	Applies string
	// Flow is the context's. Others holds the rows to compare with, under the names in Columns.
	Flow, Others string
	// PerKey is the key, where several rows of one key may share the values of a unique rule.
	PerKey []module.Column
	OneRow bool

	// cascades means that rejecting one row can make another break the rule.
	cascades bool
	// result is the rule's place in the run's summary.
	result int
}

// judgesAlone reports whether the rule judges a row whatever the flow's other rows hold.
func (r *RuleView) judgesAlone() bool {
	return r.OneRow || r.Kind == string(mapping.References) && !r.cascades
}

// Violation is the kind of a rule that comes as a ready condition for its offenders.
const Violation = "violation"
