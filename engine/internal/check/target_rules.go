package check

import (
	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
)

// TargetRules is what one mapping says about the rows of its target, for others that read or write them.
type TargetRules struct {
	// Live is a condition for the rows t that are neither old versions nor deleted, or "" if all are.
	Live string
	// Added names the columns that the IKM fills itself.
	Added []string
	Rules []RowRule
	// Elsewhere names a rule that cannot be checked on the target's connection, if there is one.
	Elsewhere string
}

// RowRule is a declared check of severity error, for a stored row f.
type RowRule struct {
	Name, Kind, Message string
	// Applies is the condition for the rows that the rule speaks of.
	Applies   string
	Columns   []module.Column
	Values    []string
	Condition string
	// Parent is the table that a references rule looks in, and To its quoted columns.
	Parent string
	To     []string
}

// RulesOfTarget reads a description that was made with CheckOnly.
func RulesOfTarget(d *describe.Description) (TargetRules, error) {
	c := d.NewContext(step.NewTally(d.Now))
	h := d.IKM.Renderer(&c.Scope, c).Header()
	k := TargetRules{Live: h.Text("live", "")}
	for _, added := range h.Records("adds") {
		k.Added = append(k.Added, added.Fields["name"])
	}
	for _, rule := range d.Rules {
		if rule.OfKey || rule.Warn {
			continue
		}
		r := RowRule{Name: rule.Name, Kind: string(rule.Kind), Message: rule.Message, Applies: c.Slice,
			Columns: d.ColumnsOf(rule.Columns), Values: rule.Values, Condition: rule.Condition}
		for _, name := range rule.To {
			r.To = append(r.To, d.TargetDialect().Ident(name))
		}
		switch {
		case rule.Kind != mapping.References:
		case rule.Parent == nil:
			r.Parent = d.Stored.Quoted
		case rule.Parent.Loaded():
			k.Elsewhere = rule.Name
		default:
			r.Parent = rule.Parent.Rows(nil)
		}
		k.Rules = append(k.Rules, r)
	}
	return k, h.Err()
}
