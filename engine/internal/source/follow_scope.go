package source

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/dialect"
)

var (
	// stepsResult lists the steps of a following run, each with the time at which the source committed it.
	stepsResult step.Slot[struct {
		Step int64  `column:"km__step"`
		At   string `column:"km__at"`
	}]
	// nullKeyResult has a row if a key of the scope has a NULL.
	nullKeyResult step.Probe
)

// These plan a scope's steps once it is known what has changed.
type (
	changedKeys       struct{ *scope }
	flowOfChangedKeys struct{ *scope }
	flowOfAllKeys     struct{ *scope }
	flowAtEachStep    struct{ *scope }
)

// manyChanges is the least number of changed rows for which computing every row can be the quicker way.
const manyChanges = 20_000

// The columns of the scope besides the key's and the step.
const (
	atColumn    = flow.HiddenPrefix + "at"
	retryColumn = flow.HiddenPrefix + "retry"
)

// scope plans the flow of a following run: which keys it has, and at which steps.
type scope struct {
	followReader
	shape flow.Shape
	// table holds the keys, and times when the source committed each step, if that matters.
	table, times string
	// groups holds what the changes add to each group's totals, if those are kept and anything has changed.
	groups string
	key    []dialect.Column
}

// StoreFlow stores the flow of the keys in scope.
func (p followReader) StoreFlow(shape flow.Shape, _ *flow.Flow) step.List {
	s := &scope{followReader: p, shape: shape, key: scopeKey(p.Flow)}
	p.Plan.Publish = append(p.Plan.Publish, s.purgeTotals()...)
	f := p.following
	var steps step.List
	if f.perCommit {
		steps = s.dateSteps()
	}
	if f.whole != "" || f.startsOver() {
		return append(steps, flowOfAllKeys{s}.Steps()...)
	}
	s.table = p.WorkName(p.TargetConn, "scope")
	most := mostChanged{s}
	return slices.Concat(steps, step.When("unless most rows have changed", step.Not{Condition: most}, slices.Concat(p.OnStaging().PlanForFew(), p.Later(changedKeys{s}), p.Later(flowOfChangedKeys{s}))),
		step.When("if most rows have changed", most, p.Later(flowOfAllKeys{s})))
}

// mostChanged holds if so much of an input has changed that finding the keys costs more than it saves.
type mostChanged struct{ *scope }

func (s mostChanged) Holds(*step.Tally) bool {
	if s.following.perCommit || s.Flow.KeepsLookups() || s.CommitsDDL(s.TargetConn) {
		return false
	}
	return slices.ContainsFunc(s.following.mirrors, func(m *mirror) bool { return mirrorMostlyChanged{m}.Holds(s.Tally) })
}

// dateSteps stores the time of each step. What no commit dates is taken with the first commit, or else at the run's clock.
func (s *scope) dateSteps() step.List {
	f, at := s.following, s.StagingDialect()
	firstTime := flow.Instant(at, s.Now)
	var deltas, earliest []string
	for _, m := range f.mirrors {
		j, isJournal := m.changes.(*journalChanges)
		if !isJournal || m.in.Spec.Journal.Journal != s.Mapping.MainJournal() {
			continue
		}
		if m.delta != "" {
			deltas, earliest = append(deltas, m.delta), append(earliest, "SELECT "+atColumn+" FROM "+m.delta)
		}
		if m.fresh {
			earliest = append(earliest, "SELECT "+at.Typed(j.window.Copy.TakenAt, flow.InstantType)+" AS "+atColumn+at.Features().NoTable)
		}
	}
	if pick := map[bool]string{true: "max", false: "min"}[f.startsOver()]; len(earliest) > 0 {
		firstTime = "(SELECT coalesce(" + pick + "(" + atColumn + "), " + firstTime + ") FROM (" + strings.Join(earliest, " UNION ALL ") + ") s)"
	}
	s.times = s.WorkName(s.Staging, "steps")
	steps := s.StoreQuery(s.Staging, s.times, s.OnStaging().StepTimes(deltas, f.first(), firstTime), nil).Named("steps")
	if f.whole == "" && !f.startsOver() {
		return steps
	}
	return append(steps, s.OnStaging().ListSteps(s.times).Into(&stepsResult)...)
}

// Steps gives the whole flow, at each step that the IKM has to see.
func (s flowOfAllKeys) Steps() step.List {
	f := s.following
	guards := s.Loader.GuardLookups(s.at(f.last, s.Context.Now))
	if !f.perCommit {
		return slices.Concat(guards, s.replaceTotals(), s.everyKeyAt(f.last, flow.Instant(s.StagingDialect(), s.Now), true))
	}
	return append(guards, s.Later(flowAtEachStep(s))...)
}

func (s flowAtEachStep) Steps() (steps step.List) {
	f := s.following
	rows := stepsResult.Rows(s.Tally)
	if len(rows) == 0 {
		return s.everyKeyAt(f.last, flow.Instant(s.StagingDialect(), s.Now), true)
	}
	for i, row := range rows {

		// The inputs that have no mirror are read as they are now, so the first commit shows their changes too.
		if i > 0 || len(rows) == 1 {
			steps = append(steps, s.everyKeyAt(row.Step, s.StagingDialect().Typed(row.At, flow.InstantType), steps == nil)...)
		}
	}
	return steps
}

func (s *scope) everyKeyAt(step int64, at string, first bool) (steps step.List) {
	f := s.at(step, at)
	if first {
		steps = s.Stager.StoreViews(s.shape, f)
	} else {
		query, columns := s.Stager.FlowQuery(&steps, fmt.Sprint("joined", step), s.shape, f)
		steps = append(steps, s.OnTarget().AddStep(query, module.Columns(s.TargetDialect(), columns))...)
	}
	if !s.Traits().SaysDeletes {
		return steps
	}
	var owned, stored string
	if s.Staging != s.TargetConn {
		at = "(SELECT coalesce(max(" + flow.CommittedColumn + "), " + s.Context.Now + ") FROM " + s.Unchecked + ")"
	}
	if !s.Stored.Empty && first {
		owned, stored = s.Owned(), s.StoredRows()
	}
	if s.Strategy.Removes && (!first || !s.Stored.Empty) {
		steps = append(steps, s.OnTarget().AddGone(s.OnTarget().KnownKeys(step, at, stored, owned))...)
	}
	if !first {
		compared := append(slices.Clone(s.Columns), module.NewColumn(s.TargetDialect(), flow.GoneColumn, flow.IntegerType))
		for _, c := range s.Flow.Conditions {
			compared = append(compared, module.NewColumn(s.TargetDialect(), c.Name, flow.IntegerType))
		}
		steps = append(steps, s.OnTarget().DropRepeats(step, compared)...)
	}
	return steps
}

// at is the whole flow as it is at one step.
func (s *scope) at(step int64, at string) *flow.Flow {
	number := strconv.FormatInt(step, 10)
	view := flow.View{StandIns: s.standIns(validAt(number, ""), nil), Extras: s.extras(number, at, "0", true)}
	return s.Flow.Through(view)
}

// extras are the hidden columns that the flow needs, given the SQL for a row's step, its time and whether it is retried.
func (s *scope) extras(step, at, retried string, constant bool) (extras []flow.Extra) {
	add := func(name string, t dialect.Type, expr string, constant bool) {
		if constant {
			expr = s.StagingDialect().Cast(expr, t)
		}
		extras = append(extras, flow.Extra{Column: dialect.Column{Name: name, Type: t}, Expr: expr, Constant: constant})
	}
	if s.Traits().SaysDeletes {
		add(flow.GoneColumn, flow.IntegerType, "0", true)
		add(flow.PositionColumn, flow.BigintType, step, constant)
		add(flow.SequenceColumn, flow.BigintType, "0", true)
		add(flow.CommittedColumn, flow.InstantType, at, constant)
		add(flow.ChangesColumn, flow.BigintType, "1", true)
	}
	if s.retriesKeys() {
		add(flow.RecycledColumn, flow.IntegerType, retried, constant)
	}
	return extras
}

// rows is a relation of an input's versions that meet a condition. It is "" for an input that has no mirror.
func (s *scope) rows(joined *flow.Input, condition string, hidden ...dialect.Column) string {
	if !slices.ContainsFunc(joined.Leaves(), func(in *flow.Input) bool { return s.following.mirrorOf(in) != nil }) {
		return ""
	}
	rows := joined.Combined(func(in *flow.Input) string {
		if m := s.following.mirrorOf(in); m != nil {
			return s.versions(m, m.Table.Quote(s.StagingDialect()), condition, hidden...)
		}
		return in.Rows(s.Staged)
	}, hidden...)
	if filter := joined.Filter(); joined.Members != nil && filter != "" {
		return "(SELECT * FROM " + rows + " " + s.StagingDialect().Ident(joined.Spec.As) + " WHERE " + filter + ")"
	}
	return rows
}

// standIns has each mirrored input read its versions that meet a condition. If joinOn is set, it gives a further condition
// on the versions of a join.
func (s *scope) standIns(condition string, joinOn func(alias string) string) map[*flow.Input]flow.StandIn {
	standIns := map[*flow.Input]flow.StandIn{}
	for _, in := range s.Flow.Inputs {
		if joinOn == nil {
			if rows := s.rows(in, condition); rows != "" {
				standIns[in] = flow.StandIn{Rows: rows}
			}
		} else if rows := s.rows(in, condition, fromColumn, toColumn); rows != "" {
			standIns[in] = flow.StandIn{Rows: rows, On: joinOn(in.Hidden(""))}
		}
	}
	return standIns
}

// during is the flow over some rows of the main source, each of which has a step. The joins' versions are those valid at
// some time from that step less back to that step less short.
func (s *scope) during(main string, back, short int64) flow.View {
	f, source := s.following, s.Flow.Inputs[0]
	var view flow.View
	if f.last == f.first() {
		view.StandIns = s.standIns(validDuring(strconv.FormatInt(f.last-back, 10), strconv.FormatInt(f.last-short, 10), ""), nil)
	} else {
		step := source.Hidden(stepColumn.Name)
		view.StandIns = s.standIns("1 = 1", func(alias string) string { return validDuring(less(step, back), less(step, short), alias) })
	}
	view.StandIns[source] = flow.StandIn{Rows: main}
	return view
}

func less(step string, by int64) string {
	if by == 0 {
		return step
	}
	return fmt.Sprint(step, " - ", by)
}

// touched is a relation of an input's versions that begin or end in this run, each with its step. It is "" if there are none.
func (s *scope) touched(joined *flow.Input) string {
	hidden := []dialect.Column{fromColumn, toColumn, stepColumn}
	return joined.Combined(func(in *flow.Input) string {
		m := s.following.mirrorOf(in)
		if _, counted := s.Tally.Counts[&m.added]; m.delta == "" || counted && m.changed(s.Tally) == 0 {
			return ""
		}
		return s.versions(m, "("+s.OnStaging().Touched(s.mirrorView(m))+")", "1 = 1", hidden...)
	}, hidden...)
}

// affected is a query for the versions of the main source's rows that a change touches, itself or through the joins, each
// with the step of that change. A row can come more than once. It is "" if nothing has changed.
func (s *scope) affected() string {
	f, source := s.following, s.Flow.Inputs[0]
	var branches []string
	if own := s.touched(source); own != "" {
		branches = append(branches, "SELECT * FROM "+own+" s")
	}
	steps := s.times
	if f.last == f.first() {
		steps = fmt.Sprintf("(SELECT %s AS %s%s)", s.StagingDialect().Cast(strconv.FormatInt(f.last, 10), flow.BigintType), stepColumn.Name, s.StagingDialect().Features().NoTable)
	}
	step := "z." + stepColumn.Name
	main := "(SELECT m.*, " + step + " FROM " + s.rows(source, "1 = 1", fromColumn, toColumn) + " m JOIN " + steps + " z ON " + validDuring(less(step, 1), step, "m.") + ")"
	for _, in := range s.Flow.Inputs[1:] {
		if !s.Flow.Follows(in) {
			continue
		}
		if touched := s.touched(in); touched != "" {
			view := s.during(main, 1, 0)
			view.StandIns[in] = flow.StandIn{Rows: touched, On: in.Hidden(stepColumn.Name) + " = " + source.Hidden(stepColumn.Name)}
			branches = append(branches, s.Flow.Through(view).Reaching(in, stepColumn.Name, fromColumn.Name, toColumn.Name, stepColumn.Name))
		}
	}
	return strings.Join(branches, "\nUNION ALL\n")
}

// Steps stores the keys that the affected rows lead to, before their step and after it.
func (s changedKeys) Steps() (steps step.List) {
	at, source := s.StagingDialect(), s.Flow.Inputs[0]
	items := func(value func(*flow.Column) string, step, retry string) []string {
		var items []string
		for i, c := range s.Flow.Key {
			items = append(items, value(c)+" AS "+s.key[i].Name)
		}
		return append(items, step+" AS "+stepColumn.Name, retry+" AS "+retryColumn)
	}
	own := items(func(c *flow.Column) string { return c.Expr }, source.Hidden(stepColumn.Name), "0")
	var branches []string
	first := at.Cast(strconv.FormatInt(s.following.first(), 10), flow.BigintType)
	switch affected := s.affected(); {
	case affected == "":
		s.groups = ""
	case s.following.totals == nil && s.Flow.KeyOfMain() && !s.guardsLookups():
		branches = append(branches, s.Flow.OfMain("("+affected+")", own...))
	default:
		if s.following.totals != nil {
			affected = s.OnStaging().Once(s.mirrorView(s.following.mirrorOf(source)), affected)
		}
		table := s.WorkName(s.Staging, "affected")
		valid := func(back int64) *flow.Flow {
			return s.Flow.Through(s.during("(SELECT * FROM "+table+" a WHERE "+validAt(less(stepColumn.Name, back), "")+")", back, back))
		}
		now, before := valid(0), valid(1)
		steps = append(s.StoreQuery(s.Staging, table, affected, nil).Named("affected rows"), s.Loader.GuardLookups(now)...)
		if s.following.totals == nil {
			branches = append(branches, before.Ungrouped(s.Staged, own...), now.Ungrouped(s.Staged, own...))
			break
		}
		steps = append(steps, s.storeDifferences(now, before)...)
		branches = append(branches, "SELECT "+dialect.QuoteNames(at, s.key)+", "+first+" AS "+stepColumn.Name+", 0 AS "+retryColumn+" FROM "+s.groups)
	}
	if s.hasRetries() {
		retried := items(func(c *flow.Column) string { return at.Cast(at.Ident(c.Name), c.Raw) }, first, "1")
		branches = append(branches, "SELECT "+strings.Join(retried, ", ")+" FROM "+s.retryTable().Quote(at))
	}
	if len(branches) == 0 {
		none := items(func(c *flow.Column) string { return at.Cast("NULL", c.Raw) }, first, "0")
		branches = append(branches, "SELECT * FROM (SELECT "+strings.Join(none, ", ")+at.Features().NoTable+") n WHERE 1 = 0")
	}
	key := module.Columns(at, s.key)
	query := s.OnStaging().Scope(strings.Join(branches, "\nUNION ALL\n"), s.times, key)
	steps = append(steps, s.StoreQuery(s.Staging, s.table, query, nil).Named("scope")...)
	if s.Flow.KeyNeverNull() {
		return steps
	}
	return append(steps, s.OnStaging().NullKey(s.table, key).Into(&nullKeyResult)...)
}

func (s *scope) guardsLookups() bool { return s.Flow.GuardsLookups() && len(s.Flow.Lookups()) > 0 }

// Steps stores the flow of the keys in the scope.
func (s flowOfChangedKeys) Steps() step.List {
	flows, steps := []*flow.Flow{s.within(false)}, step.List(nil)
	if s.following.totals != nil {
		flows[0], steps = s.fromTotals(), s.updateTotals()
	}
	// A row whose key is NULL has to be rejected, as it would be in the whole flow. Matching NULLs is slow, so it comes apart.
	if nullKeyResult.Holds(s.Tally) {
		flows = append(flows, s.within(true))
	}
	steps = append(steps, s.Stager.StoreViews(s.shape, flows...)...)
	if !s.Strategy.Removes || s.Stored.Empty && !s.following.perCommit {
		return steps
	}
	var items []string
	for i, c := range s.Flow.Key {
		items = append(items, s.key[i].Name+" AS "+s.TargetDialect().Ident(c.Name))
	}
	keys := "(SELECT " + strings.Join(items, ", ") + ", " + stepColumn.Name + ", " + atColumn + " FROM " + s.table + ")"
	return append(steps, s.OnTarget().AddGone(s.Flow.ConvertedKey(keys, stepColumn.Name, atColumn))...)
}

// within is the flow of the scope's keys that are complete, or else of those that have a NULL.
func (s *scope) within(withNull bool) *flow.Flow {
	f, source, at := s.following, s.Flow.Inputs[0], s.StagingDialect()
	on := []string{validAt("z."+stepColumn.Name, "m.")}
	if f.last == f.first() {
		on[0] = validAt(strconv.FormatInt(f.last, 10), "m.")
	}
	var later, nulls []string
	for i, c := range s.Flow.Key {
		equal := func(value, key string) string {
			if withNull {
				return "((" + value + ") = " + key + " OR (" + value + ") IS NULL AND " + key + " IS NULL)"
			}
			return "(" + value + ") = " + key
		}
		nulls = append(nulls, "z."+s.key[i].Name+" IS NULL")
		switch {
		case c.Spec.Value != nil:
		case c.Field != nil && c.Field.Input == source:
			on = append(on, equal("m."+at.Ident(c.Field.Name), "z."+s.key[i].Name))
		default:
			later = append(later, equal(c.Expr, source.Hidden(s.key[i].Name)))
		}
	}
	if withNull {
		on = append(on, "("+strings.Join(nulls, " OR ")+")")
	}
	view := s.during("(SELECT m.*, z.* FROM "+s.table+" z JOIN "+s.rows(source, "1 = 1", fromColumn, toColumn)+" m ON "+strings.Join(on, " AND ")+")", 0, 0)
	view.Where, view.Extras = strings.Join(later, " AND "), s.extras(source.Hidden(stepColumn.Name), source.Hidden(atColumn), source.Hidden(retryColumn), false)
	return s.Flow.Through(view)
}

// retriesKeys reports whether the key of a rejected row is computed again in the next run, as it would be if that read
// everything. That is needless where only a change to the row itself can make it pass.
func (d *Source) retriesKeys() bool {
	if d.following == nil || d.following.whole != "" || d.Recycles() {
		return false
	}
	comparesRows := func(r *flow.Rule) bool {
		return !r.Warn && (r.Kind == mapping.References || r.Kind == mapping.Unique && !r.OfKey || r.Drifts)
	}
	return d.Job.Recycles() || d.Slice != "" || d.Flow.KeepsLookups() || slices.ContainsFunc(d.Rules, comparesRows)
}

func (d *Source) retryTable() dialect.TableName {
	return d.Names.Owned(d.Label(), "retry", d.StateKey())
}

func (d *Source) hasRetries() bool {
	return d.retriesKeys() && d.following.past != nil && d.following.past.Retries && d.OwnTables[d.retryTable()] != nil
}

func (p followReader) keepsRejected() bool {
	return p.retriesKeys() && p.Tally.Counts[step.Rejected] > 0
}

// Keep plans replacing the keys that the next run has to compute again.
func (p followReader) Keep() step.List {
	if !p.retriesKeys() {
		return nil
	}
	p.Evolver.Fit(p.retryTable(), module.Plain(p.Context.Key), true)
	table := p.retryTable().Quote(p.TargetDialect())
	return step.When("if rows were rejected", step.AtLeast{Counter: step.Rejected, N: 1}, slices.Concat(p.OnTarget().Clear(table), p.OnTarget().KeepRejected(table)))
}
