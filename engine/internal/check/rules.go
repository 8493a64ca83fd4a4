package check

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/core"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// ruleViews lists every rule that the flow could break, as a CKM sees it. afterRejects is set for a second round,
// when the first one's rejects have left the flow.
func (p *Checker) ruleViews(header *module.Header, afterRejects bool) []*RuleView {
	f, speaks, strategy := p.Flow, p.TargetDialect(), p.strategy()
	readable := flow.FaultColumn + " IS NULL"
	every := "1 = 1"
	if p.Traits().SaysDeletes {
		every = "coalesce(" + flow.GoneColumn + ", 0) = 0"
		readable += " AND " + every
	}
	ordinary := readable
	if strategy.Markers != "" {
		ordinary += " AND " + speaks.Ident(strategy.Markers) + " = 0"
	}
	var views []*RuleView
	add := func(view *RuleView, message string) {
		if view.Message == "" {
			view.Message = speaks.Literal(message)
		}
		if view.Severity == "" {
			view.Severity = "error"
		}
		view.Flow, view.result = p.Unchecked, p.result(view.Name, view.Severity)
		views = append(views, view)
	}
	if f.CanMisfit() || slices.ContainsFunc(f.Inputs, (*flow.Input).CanFault) {
		// A direct flow leaves out its source's faults, which are probed where they lie.
		p.result("readable", "error")
		if p.Plan.Mode != step.Direct || f.CanMisfit() {
			add(&RuleView{Name: "readable", Kind: Violation, OneRow: true, Applies: "1 = 1", Condition: "f." + flow.FaultColumn + " IS NOT NULL", Message: "f." + flow.FaultColumn}, "")
		}
	}
	if !f.GuardsLookups() {
		for _, lookup := range f.Lookups() {
			add(&RuleView{Name: lookup.Name, Kind: Violation, OneRow: true, Applies: ordinary, Condition: "f." + lookup.Column + " = 1"}, lookup.Message)
		}
	}
	for _, c := range p.Columns {
		if c.Time && strategy.Time != "" {
			add(&RuleView{Name: "not_null:" + c.Name, Kind: string(mapping.NotNull), OneRow: true, Applies: readable, Columns: []module.Column{c}}, c.Name+" is NULL")
		}
	}
	for _, rule := range p.Rules {
		view := p.ruleView(rule, afterRejects)
		view.Applies = ordinary
		if rule.OfKey {
			view.Applies = readable
		}
		if rule.OfKey && rule.Kind == mapping.Unique {
			view.Applies = every // an unreadable row still counts as a copy of its key
		}
		if !rule.OfKey && rule.Kind == mapping.Unique && strategy.Grain == "key_change" {
			// A value may pass from key to key within a window, so only where it ends up counts.
			view.Applies += " AND km__row IN (" + p.OnTarget().LastChanges(p.Unchecked) + ")"
		}
		if stored := p.storedRivals(rule, afterRejects); stored != "" {
			taken := *view
			taken.Kind, taken.Others, taken.cascades = "taken", stored, p.Strategy.Repeatable
			if p.Keyed() {
				taken.PerKey = p.Context.Key
			}
			add(&taken, "a row of the target has the same "+flow.List(rule.Columns))
		}
		// A rule that the source's catalog proves is listed but not checked. It proves nothing of waiting rows.
		if f.Proven(rule) && !p.HasWaiting() {
			p.result(view.Name, view.Severity)
		} else {
			add(view, rule.Message)
		}
	}
	if p.Traits().InTarget {
		return views
	}
	if p.Slice != "" {
		add(&RuleView{Name: "slice", Kind: Violation, OneRow: true, Applies: ordinary, Condition: dialect.Fails(speaks, p.Slice)},
			"the row is outside the target's slice, "+p.Slice)
	}
	if strategy.Grain == "key_change" && !f.CopiesFeedKey(f.Key) {
		twin := "f.km__row IN (" + p.OnTarget().Twins(p.Unchecked) + ")"
		add(&RuleView{Name: "key_unique", Kind: Violation, Applies: readable, Condition: twin}, "one transaction leaves more than one row with this key")
	}
	if foreign := p.Slicer.OutsideSlice(); foreign != "" && !p.Mapping.Target.KeysMove {
		add(&RuleView{Name: "slice_key", Kind: "taken", Applies: readable, Columns: p.Context.Key, Others: foreign}, p.Slicer.foreignKeyMessage())
	}
	for _, record := range header.Records("rules") {
		add(&RuleView{Name: record.Fields["name"], Kind: Violation, Applies: readable, Condition: record.Fields["violated"]}, record.Fields["message"])
	}
	return views
}

// strategy is the IKM's, as far as it shapes the rows to check. The live rows of a loaded target are plain ones.
func (p *Checker) strategy() job.Strategy {
	if p.Traits().InTarget {
		return job.Strategy{Grain: "key"}
	}
	return p.Strategy
}

// result gives a rule its line in the run's summary.
func (p *Checker) result(name, severity string) int {
	i := slices.IndexFunc(p.Tally.Rules, func(r store.RuleResult) bool { return r.Name == name && r.Severity == severity })
	if i < 0 {
		i = len(p.Tally.Rules)
		p.Tally.Rules = append(p.Tally.Rules, store.RuleResult{Name: name, Severity: severity})
	}
	return i
}

func (p *Checker) ruleView(rule *flow.Rule, afterRejects bool) *RuleView {
	view := &RuleView{Name: rule.Name, Kind: string(rule.Kind), Columns: p.ColumnsOf(rule.Columns), Values: rule.Values, Condition: rule.Condition, Severity: "error"}
	if rule.Warn {
		view.Severity = "warn"
	}
	switch rule.Kind {
	case mapping.Unique:
		if p.strategy().Grain != "key" {
			view.PerKey = p.Context.Key
		}
	case mapping.References:
		var parents []string
		if rule.Parent != nil && rule.Own != nil && p.Live == "" {
			parents = append(parents, p.Renamed(rule.To, view.Columns, p.staying(rule.Own, false, afterRejects)))
		} else if rule.Parent != nil {
			parents = append(parents, p.Renamed(rule.To, view.Columns, rule.Parent.Rows(p.Staged)))
		}
		if rule.Own != nil {
			parents = append(parents, p.Renamed(rule.To, view.Columns, p.Present()))
			view.cascades = true
		}
		view.Others = "(" + strings.Join(parents, " UNION ALL ") + ")"
	default:
		view.OneRow = true
	}
	return view
}

// storedRivals holds the target's rows whose values a unique rule denies to the flow. It is "" if there can be none.
func (p *Checker) storedRivals(rule *flow.Rule, afterRejects bool) string {
	f, keyed := p.Flow, p.Keyed()

	if rule.Kind != mapping.Unique || p.Stored.Empty || p.Stored.Table == nil || p.Traits().InTarget {
		return ""
	}
	// An IKM that updates by key, or that skips what it has, may clear the way. The database then decides.
	updates, skips := keyed && flow.Covers(rule.Columns, f.Key), !keyed && p.Context.Reload
	if updates || skips || rule.OfKey && !rule.Enforced {
		return ""
	}
	// A row that an IKM flags or closes still counts for the database.
	return p.staying(rule.Columns, !rule.Enforced, afterRejects)
}

// staying holds the target's rows that the run will leave with their values in some columns: all such rows, or only
// those that stay live.
func (p *Checker) staying(columns []*flow.Column, onlyLive, afterRejects bool) string {
	q := core.StayingQuery{Flow: p.Unchecked, Stored: p.StoredRows(), Keyed: p.Keyed()}
	q.Snapshot = p.Strategy.Removes && !p.Traits().SaysDeletes && (p.Live == "" || onlyLive)
	q.Overwrites = p.Keyed() && !slices.ContainsFunc(p.ColumnsOf(columns), func(c module.Column) bool { return c.OnChange == "keep" })
	if onlyLive {
		q.Condition = p.Live
	}
	if afterRejects && len(p.Flow.Key) > 0 {
		q.Rejected = p.WorkName(p.TargetConn, "rejected")
	}
	return "(" + p.OnTarget().Staying(q) + ")"
}

// BrokenRow is the CKM's condition for a row f that is rejected whatever the other rows hold. It may be blank.
func (p *Checker) BrokenRow() (string, error) {
	return p.BrokenBy(func(*RuleView) bool { return true })
}

// BrokenBy is the same for only some of the rules.
func (p *Checker) BrokenBy(counts func(*RuleView) bool) (string, error) {
	ckm := p.bindChecker(&checkContext{Scope: p.NewScope(p.TargetConn, "ckm_", p.Tally)})
	var broken []string
	for _, rule := range p.ruleViews(p.Integrator.Header(), false) {
		if counts(rule) && rule.Severity == "error" && rule.judgesAlone() {
			condition, err := ckm.Fragment("broken", rule)
			if err != nil {
				return "", err
			}
			broken = append(broken, "("+condition+")")
		}
	}
	return strings.Join(broken, " OR "), nil
}
