package source

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/core"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Computing a group again takes as long as the group is large. Where a mapping has only sums and counts, it keeps them for
// each group instead, adds the rows that have come and subtracts those that have gone.

const totalsName = flow.HiddenPrefix + "totals"

// notFiniteResult has a row if there is a total that nothing can be subtracted from.
var notFiniteResult step.Probe

// measure is a column of the totals, and the SQL for what each joined row adds to it.
type measure struct {
	dialect.Column
	value string
}

func scopeKey(f *flow.Flow) []dialect.Column {
	key := make([]dialect.Column, len(f.Key))
	for i, c := range f.Key {
		key[i] = dialect.Column{Name: fmt.Sprint(flow.HiddenPrefix, "key", i+1), Type: c.Raw}
	}
	return key
}

// measures starts with the number of a group's rows. A sum of no values is NULL, so each needs their number too.
func measures(f *flow.Flow) []measure {
	all := []measure{{dialect.Column{Name: flow.HiddenPrefix + "rows", Type: flow.BigintType}, "1"}}
	for i, sum := range f.Sums() {
		all = append(all, measure{dialect.Column{Name: countName(i), Type: flow.BigintType}, "CASE WHEN (" + sum.Of + ") IS NULL THEN 0 ELSE 1 END"})
		if !sum.Counts {
			all = append(all, measure{dialect.Column{Name: sumName(i), Type: sum.Column.Raw}, "(" + sum.Of + ")"})
		}
	}
	return all
}

func countName(i int) string { return fmt.Sprint(flow.HiddenPrefix, "count", i+1) }
func sumName(i int) string   { return fmt.Sprint(flow.HiddenPrefix, "sum", i+1) }

// newTotals gives the mirror of the mapping's groups, or nil if it has to compute a group from its rows.
func (d *Source) newTotals(before store.Mirror) *mirror {
	f := d.following
	if f.whole != "" || f.perCommit || len(d.Flow.Sums()) == 0 {
		return nil
	}
	// Each affected row has to count once, which takes a key. Where DDL commits, a run cannot choose its work tables late.
	if main := f.mirrorOf(d.Flow.Inputs[0]); main == nil || len(main.identity) == 0 || !d.TargetDialect().Features().TransactionalDDL {
		return nil
	}
	m := &mirror{name: totalsName, columns: scopeKey(d.Flow), identity: scopeKey(d.Flow)}
	for _, c := range measures(d.Flow) {
		m.columns = append(m.columns, c.Column)
	}
	return d.continueMirror(m, before, d.Reload)
}

func (s *scope) totalsView() *core.Mirror { return s.mirrorView(s.following.totals) }

// differences is a query for each group's totals over the rows of one view of the flow, less those over any other.
func (s *scope) differences(views ...*flow.Flow) string {
	var items, branches []string
	for i, c := range s.Flow.Key {
		items = append(items, c.Expr+" AS "+s.key[i].Name)
	}
	for _, c := range measures(s.Flow) {
		items = append(items, c.value+" AS "+c.Name)
	}
	for i, f := range views {
		branches = append(branches, f.Ungrouped(s.Staged, append(slices.Clip(items), fmt.Sprint(1-2*i, " AS km__sign"))...))
	}
	return s.OnStaging().Differences(s.totalsView(), strings.Join(branches, "\nUNION ALL\n"))
}

// changeTotals plans storing a query's rows as the totals' delta, and applying that.
func (s *scope) changeTotals(query string) step.List {
	m := s.following.totals
	m.delta = s.WorkName(s.Staging, "totals")
	steps := s.StoreQuery(s.Staging, m.delta, query, &m.added).Named("totals")
	return slices.Concat(steps, s.OnStaging().EndRows(s.mirrorView(m)), s.OnStaging().AddRows(s.mirrorView(m)))
}

// replaceTotals plans computing every group's totals.
func (s *scope) replaceTotals() step.List {
	m := s.following.totals
	if m == nil {
		return nil
	}
	steps := s.changeTotals(s.OnStaging().ReplacedTotals(s.totalsView(), "("+s.differences(s.at(s.following.last, s.Context.Now))+")"))
	if m.fresh {
		steps = append(steps, s.OnStaging().IndexMirror(m.Table.Quote(s.StagingDialect()), "", module.Columns(s.StagingDialect(), m.identity), false)...)
	}
	return steps
}

// storeDifferences plans finding what the affected rows give each group now, less what they gave it.
func (s *scope) storeDifferences(now, before *flow.Flow) step.List {
	s.groups = s.WorkName(s.Staging, "differences")
	steps := s.StoreQuery(s.Staging, s.groups, s.differences(now, before), nil).Named("differences")
	return append(steps, s.OnStaging().NotFinite(s.totalsView(), s.groups).Into(&notFiniteResult)...)
}

// updateTotals plans adding the differences to the totals. A value that is not finite cannot be subtracted again.
func (s *scope) updateTotals() step.List {
	switch {
	case s.groups == "":
		return nil
	case notFiniteResult.Holds(s.Tally):
		return s.replaceTotals()
	}
	return s.changeTotals(s.OnStaging().AddedTotals(s.totalsView(), s.groups))
}

// fromTotals is the flow of the scope's complete keys, as the totals have them.
func (s *scope) fromTotals() *flow.Flow {
	at, m := s.StagingDialect(), s.following.totals
	on, values := []string{validAt(strconv.FormatInt(s.following.last, 10), "t.")}, map[*flow.Column]string{}
	for i, c := range s.Flow.Key {
		on, values[c] = append(on, "t."+s.key[i].Name+" = z."+s.key[i].Name), "t."+s.key[i].Name
	}
	for i, sum := range s.Flow.Sums() {
		values[sum.Column] = at.Cast("t."+countName(i), sum.Column.Raw)
		if !sum.Counts {
			values[sum.Column] = "CASE WHEN t." + countName(i) + " > 0 THEN t." + sumName(i) + " END"
		}
	}
	return s.Flow.Through(flow.View{Values: values, Extras: s.extras("z."+stepColumn.Name, "z."+atColumn, "z."+retryColumn, false),
		Groups: "FROM " + s.table + " z JOIN " + m.Table.Quote(at) + " t ON " + strings.Join(on, " AND ")})
}

// purgeTotals follows the commit.
func (s *scope) purgeTotals() step.List {
	m := s.following.totals
	if m == nil {
		return nil
	}
	m.delta = s.WorkName(s.Staging, "totals")
	return step.When("if totals have changed", mirrorChanged{m}, s.OnStaging().PurgeMirror(s.mirrorView(m)).Optional())
}
