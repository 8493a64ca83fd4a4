package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/flow"
	"github.com/kmrun/kmrun/engine/mapping"
	"github.com/kmrun/kmrun/engine/module"
	"github.com/kmrun/kmrun/engine/store"
)

// violation is the kind of a rule that comes as a ready condition for its offenders.
const violation = "violation"

// ruleViews lists every rule that the flow could break, as a CKM sees it. afterRejects is set for a second round,
// when the first one's rejects have left the flow.
func (b *builder) ruleViews(header *module.Header, afterRejects bool) []*ruleView {
	f, speaks := b.Flow, b.home()
	readable := flow.FaultColumn + " IS NULL"
	every := "1 = 1"
	if b.Window != nil {
		every = "coalesce(" + flow.GoneColumn + ", 0) = 0"
		readable += " AND " + every
	}
	ordinary := readable
	if b.Strategy.Markers != "" && !b.Static {
		ordinary += " AND " + speaks.Ident(b.Strategy.Markers) + " = 0"
	}
	var views []*ruleView
	add := func(view *ruleView, message string) {
		if view.Message == "" {
			view.Message = speaks.Literal(message)
		}
		if view.Severity == "" {
			view.Severity = "error"
		}
		view.Flow, view.result = b.unchecked, b.result(view.Name, view.Severity)
		views = append(views, view)
	}
	if f.CanMisfit() || slices.ContainsFunc(f.Inputs, (*flow.Input).CanFault) {
		add(&ruleView{Name: "readable", Kind: violation, OneRow: true, Applies: "1 = 1", Condition: "f." + flow.FaultColumn + " IS NOT NULL", Message: "f." + flow.FaultColumn}, "")
		// A direct flow leaves out its source's faults, which are probed where they lie.
		if b.plan.Mode == Direct && !f.CanMisfit() {
			views = nil
		}
	}
	if !f.GuardsLookups() {
		for _, lookup := range f.Lookups() {
			add(&ruleView{Name: lookup.Name, Kind: violation, OneRow: true, Applies: ordinary, Condition: "f." + lookup.Column + " = 1"}, lookup.Message)
		}
	}
	for _, c := range b.columns {
		if c.Time && !b.Static {
			add(&ruleView{Name: "not_null:" + c.Name, Kind: string(mapping.NotNull), OneRow: true, Applies: readable, Columns: []module.Column{c}}, c.Name+" is NULL")
		}
	}
	for _, rule := range b.rules {
		view := b.ruleView(rule, afterRejects)
		view.Applies = ordinary
		if rule.OfKey {
			view.Applies = readable
		}
		if rule.OfKey && rule.Kind == mapping.Unique {
			view.Applies = every // an unreadable row still counts as a copy of its key
		}
		if stored := b.storedRivals(rule, afterRejects); stored != "" {
			taken := *view
			taken.Kind, taken.Others, taken.cascades = "taken", stored, b.Strategy.Repeatable
			if b.keyed() {
				taken.PerKey = b.context.Key
			}
			add(&taken, "a row of the target has the same "+columnList(view.Columns))
		}
		// A rule that the source's catalog proves is listed but not checked. It proves nothing of waiting rows.
		if add(view, rule.Message); f.Proven(rule) && !b.hasWaiting() {
			views = views[:len(views)-1]
		}
	}
	if b.Static {
		return views
	}
	if b.slice != "" {
		add(&ruleView{Name: "slice", Kind: violation, OneRow: true, Applies: ordinary, Condition: "NOT coalesce(" + b.slice + ", FALSE)"},
			"the row is outside the target's slice, "+b.slice)
	}
	if b.Strategy.Grain == "key_change" && !f.CopiesFeedKey(f.Key) {
		twin := "EXISTS (SELECT 1 FROM " + b.present() + " s WHERE " + b.sameKey("s", "f") + " AND s.km__position = f.km__position AND s.km__row <> f.km__row)"
		add(&ruleView{Name: "key_unique", Kind: violation, Applies: readable, Condition: twin}, "one transaction leaves more than one row with this key")
	}
	if foreign := b.outsideSlice(); foreign != "" && (len(b.otherWriters()) > 0 || !b.Strategy.Repeatable) {
		add(&ruleView{Name: "slice_key", Kind: "taken", Applies: readable, Columns: b.context.Key, Others: foreign},
			"the target has this key outside the mapping's slice; add the slice's column to the key")
	}
	for _, record := range header.Records("rules") {
		add(&ruleView{Name: record.Fields["name"], Kind: violation, Applies: readable, Condition: record.Fields["violated"]}, record.Fields["message"])
	}
	return views
}

// result gives a rule its line in the run's summary.
func (b *builder) result(name, severity string) int {
	i := slices.IndexFunc(b.tally.Rules, func(r store.RuleResult) bool { return r.Name == name && r.Severity == severity })
	if i < 0 {
		i = len(b.tally.Rules)
		b.tally.Rules = append(b.tally.Rules, store.RuleResult{Name: name, Severity: severity})
	}
	return i
}

func (b *builder) ruleView(rule *flow.Rule, afterRejects bool) *ruleView {
	view := &ruleView{Name: rule.Name, Kind: string(rule.Kind), Columns: b.views(rule.Columns), Values: rule.Values, Condition: rule.Condition}
	if rule.Warn {
		view.Severity = "warn"
	}
	switch rule.Kind {
	case mapping.Unique:
		if b.Strategy.Grain != "key" && !b.Static {
			view.PerKey = b.context.Key
		}
	case mapping.References:
		var parents []string
		if rule.Parent != nil && rule.Own != nil && b.live == "" && !b.addsColumnsLate() {
			parents = append(parents, b.renamed(rule.To, view.Columns, b.staying(rule.Own, false, afterRejects)))
		} else if rule.Parent != nil {
			parents = append(parents, b.renamed(rule.To, view.Columns, rule.Parent.Rows(b.staged)))
		}
		if rule.Own != nil {
			parents = append(parents, b.renamed(rule.To, view.Columns, b.present()))
			view.cascades = true
		}
		view.Others = "(" + strings.Join(parents, " UNION ALL ") + ")"
	default:
		view.OneRow = true
	}
	return view
}

// renamed selects some columns of a relation under the names of others.
func (b *builder) renamed(names []string, as []module.Column, relation string) string {
	items := make([]string, len(names))
	for i, name := range names {
		items[i] = b.home().Ident(name) + " AS " + as[i].String()
	}
	return "SELECT " + strings.Join(items, ", ") + " FROM " + relation + " p"
}

// storedRivals holds the target's rows whose values a unique rule denies to the flow. It is "" if there can be none.
func (b *builder) storedRivals(rule *flow.Rule, afterRejects bool) string {
	f, keyed := b.Flow, b.keyed()
	// Statements before the IKM's, or an IKM that skips what it has, may clear the way. The database then decides.
	if rule.Kind != mapping.Unique || b.target.Empty || b.target.table == nil || b.Static || len(b.before) > 0 ||
		keyed && flow.Covers(rule.Columns, f.Key) || !keyed && b.context.Reload || rule.OfKey && !rule.Enforced ||
		slices.ContainsFunc(b.views(rule.Columns), func(c module.Column) bool { return !b.target.Has(c) }) || b.addsColumnsLate() {
		return ""
	}
	// A row that an IKM flags or closes still counts for the database.
	return b.staying(rule.Columns, !rule.Enforced, afterRejects)
}

func (b *builder) keyed() bool { return b.Strategy.Repeatable && len(b.Flow.Key) > 0 }

// staying holds the target's rows that the run will leave with their values in some columns: all such rows, or only
// those that stay live.
func (b *builder) staying(columns []*flow.Column, onlyLive, afterRejects bool) string {
	conditions := []string{"1 = 1"}
	if b.live != "" && onlyLive {
		conditions = append(conditions, b.live)
	}
	inFlow := "EXISTS (SELECT 1 FROM " + b.unchecked + " s WHERE " + b.sameKey("s", "t")
	overwritten := inFlow
	for _, c := range b.columns {
		if c.Time && b.target.Has(c) {
			overwritten += fmt.Sprintf(" AND (s.%s >= t.%[1]s OR t.%[1]s IS NULL)", c)
		}
	}
	if b.keyed() && !slices.ContainsFunc(b.views(columns), func(c module.Column) bool { return c.OnChange == "keep" }) {
		conditions = append(conditions, "NOT "+overwritten+")")
	}
	stays := "SELECT t.* FROM " + b.target.quoted + " t WHERE " + strings.Join(conditions, " AND ")
	if !b.Strategy.Removes || b.Window != nil || b.live != "" && !onlyLive {
		return "(" + stays + ")"
	}
	// Of its own slice, a snapshot leaves only the keys that it has, rejected or not.
	parts := []string{stays + " AND NOT coalesce(" + b.context.Slice + ", FALSE)"}
	if b.keyed() {
		parts = append(parts, stays+" AND "+inFlow+")")
	}
	if afterRejects && len(b.Flow.Key) > 0 {
		parts = append(parts, stays+" AND EXISTS (SELECT 1 FROM "+b.workName(b.Home, "rejected")+" s WHERE "+b.sameKey("s", "t")+")")
	}
	return "(" + strings.Join(parts, " UNION ALL ") + ")"
}

// outsideSlice holds the target's live rows outside the slice. It is "" if there can be none.
func (b *builder) outsideSlice() string {
	if b.slice == "" || b.target.Empty || len(b.Flow.Key) == 0 || !b.Strategy.Repeatable && !b.Strategy.Removes || b.addsColumnsLate() {
		return ""
	}
	live := ""
	if b.live != "" {
		live = " AND " + b.live
	}
	return "(SELECT t.* FROM " + b.target.quoted + " t WHERE NOT coalesce(" + b.slice + ", FALSE)" + live + ")"
}

// addsColumnsLate reports whether the checks have to do without a column that `live` or the slice may read.
func (b *builder) addsColumnsLate() bool {
	return slices.ContainsFunc(b.added, func(c addedColumn) bool { return !c.stored }) ||
		slices.ContainsFunc(b.columns, func(c module.Column) bool {
			return !b.target.Has(c) && strings.Contains(strings.ToLower(b.slice), strings.ToLower(c.Name))
		})
}

func (b *builder) sameKey(x, y string) string {
	terms := make([]string, len(b.Flow.Key))
	for i, c := range b.Flow.Key {
		name := b.home().Ident(c.Name)
		terms[i] = b.home().Comparable(x+"."+name, c.Type) + " = " + b.home().Comparable(y+"."+name, c.Type)
	}
	return strings.Join(terms, " AND ")
}

func columnList(columns []module.Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return strings.Join(names, ", ")
}
