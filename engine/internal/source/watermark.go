package source

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// watermarkSource reads the rows whose column is at or past the highest value that the last run has loaded.
type watermarkSource struct{ wholeSource }

func (s watermarkSource) Traits() describe.SourceTraits {
	traits := s.incrementTraits()
	traits.Overlaps, traits.ReadsOnce = traits.Resumes, traits.Resumes && s.increment.remembers
	return traits
}

func (s watermarkSource) Show(c *job.IntegrateContext) { s.showIncrement(c) }
func (watermarkSource) reader(p wholeReader) Reader    { return newWatermarkReader(p) }

type watermarkReader struct{ incrementReader }

func newWatermarkReader(p wholeReader) watermarkReader {
	return watermarkReader{incrementReader{p}}
}

func (p watermarkReader) Prepare() {
	if p.increment.remembers {
		p.Evolver.Fit(p.BoundaryTable(), p.InTargetTypes(flow.Plain(p.Flow.Inputs[0].Used())), true)
	}
}

func (p watermarkReader) Load() {
	p.loadIncrement(p.Flow.Inputs[0])
	p.loadJoins()
}

func (p watermarkReader) Remember(next *store.State) { next.Increment = p.nextIncrement() }

// Changed leaves out the rows at the watermark, which are read again although they may be as they were.
func (p watermarkReader) Changed() string {
	switch all := p.incrementReader.Changed(); {
	case all == "" || p.increment.remembers || p.unread() == nil:
		return all
	case p.Recycles():
		return "s." + unreadColumn + " = 1 OR s." + flow.RecycledColumn + " > 0"
	}
	return "s." + unreadColumn + " = 1"
}

// markResult has the highest value that was read, and the highest that is not past the horizon.
var markResult step.Slot[struct {
	Mark    string `column:"mark"`
	Highest string `column:"highest"`
}]

// loadIncrement plans reading a source from its watermark on. The rows are stored first, so that the next watermark
// comes from exactly the rows that were read.
func (p watermarkReader) loadIncrement(in *flow.Input) {
	scale, plan := scaleOf(in), p.Plan
	if err := scale.validate(in.Watermark); err != nil {
		p.Errs.Add(err)
		return
	}
	filter := p.FromWatermark()
	if in.Spec.File == nil {
		plan.Watch, plan.Position = p.watchWriters(in), p.checkPosition(in, in.Spec.Connection, in.Unfiltered(in.Watermark), draft.Evaluate(rewind{p}), step.Leave{Reason: step.Rewound})
	}
	switch {
	case in.Spec.File != nil:
		p.Loader.RunLoader(in, "")
		if filter != "" {
			filter = p.watchFile(in, filter)
			p.Staged[in] = "(SELECT * FROM " + p.Staged[in] + " s WHERE " + flow.FaultColumn + " IS NOT NULL OR " + filter + ")"
		}
	case in.Loaded():
		p.Loader.RunLoader(in, filter)
	default:
		p.Staged[in] = p.WorkName(in.At, "read")
		plan.Load = append(plan.Load, p.StoreQuery(in.At, p.Staged[in], in.Extract(in.Used(), filter), nil).Named("read")...)
	}
	plan.Load = append(plan.Load, p.Later(highestRead{p, in, in.Rows(p.Staged)})...)
	if p.increment.verifies != nil {
		p.Progress = append(p.Progress, draft.Evaluate(verifyRewound{p}))
	} else if p.increment.remembers {
		p.rememberBoundary(in)
	}
}

// highestRead finds the next watermark in the rows that were read, once the horizon is known.
type highestRead struct {
	watermarkReader
	in   *flow.Input
	rows string
}

func (p highestRead) Steps() step.List {
	at := p.Dialects[p.in.At]
	horizon, column := "", module.Columns(at, flow.Plain([]*flow.Field{p.in.Watermark}))
	if scaleOf(p.in).timed() {
		horizon = at.Typed(p.horizon(), flow.InstantType)
	}
	return p.On(p.in.At).Watermark(p.rows, horizon, column).Into(&markResult)
}

// rememberBoundary leaves the rows that earlier runs loaded out of the source, and plans remembering this run's.
func (p watermarkReader) rememberBoundary(in *flow.Input) {
	plan, at, past := p.Plan, p.Dialects[in.At], p.increment.past
	used, table := flow.Plain(in.Used()), p.BoundaryTable().Quote(p.TargetDialect())
	read := in.Rows(p.Staged)
	// A row is known by the values that the mapping uses, and not by where it stands in a file.
	own := flow.Plain(slices.DeleteFunc(in.Used(), func(f *flow.Field) bool {
		return f.OnlyKept || strings.EqualFold(f.Name, in.Files.Format.FileColumn) || strings.EqualFold(f.Name, in.Files.Format.LineColumn)
	}))
	var compared []dialect.Column
	if past != nil && p.OwnTables[p.BoundaryTable()] != nil {
		compared = slices.DeleteFunc(slices.Clone(own), func(c dialect.Column) bool { return !slices.Contains(past.Remembered, c.Name) })
	}
	if len(compared) > 0 {
		passed := used
		if in.CanFault() {
			passed = slices.Concat(used, flow.FaultColumns)
		}
		remembered := p.Bring(&plan.Load, p.TargetConn, in.At, "boundary", p.ReadOwn(p.BoundaryTable(), p.InTargetTypes(compared)), p.InTargetTypes(compared))
		unseen := p.On(in.At).Unseen(p.Staged[in], remembered, module.Columns(at, compared), module.Columns(at, passed))
		p.Staged[in] = p.WorkName(in.At, "unseen")
		plan.Load = append(plan.Load, p.StoreQuery(in.At, p.Staged[in], unseen, nil).Named("unseen")...)
	}
	// Rows that were remembered by other columns are replaced. Otherwise they stay, in case the source drops them for a while.
	toRemember := in.Rows(p.Staged) // by now, only the unseen ones
	if len(compared) < len(own) {
		toRemember = read
		p.Progress = p.OnTarget().Clear(table)
	}
	p.Progress = append(p.Progress, p.Later(boundaryRows{p, in, toRemember})...)
}

// boundaryRows remembers the rows from the next floor on, once that is known.
type boundaryRows struct {
	watermarkReader
	in   *flow.Input
	rows string
}

func (p boundaryRows) Steps() step.List {
	in, at, scale := p.in, p.Dialects[p.in.At], scaleOf(p.in)
	used, table := flow.Plain(in.Used()), p.BoundaryTable().Quote(p.TargetDialect())
	var steps step.List
	query, floor := "SELECT "+dialect.QuoteNames(at, used)+" FROM "+p.rows+" s", p.nextIncrement().Floor
	if floor != "" {
		column := at.Ident(in.Watermark.Name)
		query += " WHERE " + column + " >= " + scale.literal(at, floor) + " OR " + column + " IS NULL"
		steps = p.OnTarget().ForgetBoundary(table, scale.literal(p.TargetDialect(), floor), module.Columns(p.TargetDialect(), p.InTargetTypes(flow.Plain([]*flow.Field{in.Watermark}))))
	}
	return append(steps, p.ShortCut(step.Statement{Name: "remember_boundary", Pos: in.Spec.Incremental.Pos, Connection: in.At, SQL: query,
		Pipe: &step.Pipe{Connection: p.TargetConn, Table: p.BoundaryTable(), Columns: p.InTargetTypes(used)}})...)
}

// readsFrom is the lowest value of the watermark's column that this run reads, or "" if it reads all.
func (d *Source) readsFrom() string {
	in, past := d.Flow.Inputs[0], d.increment.past
	switch {
	case in.Watermark == nil || past == nil:
		return ""
	case d.increment.remembers:
		return past.Floor
	}
	return scaleOf(in).lookBack(past.Mark)
}

// FromWatermark is the condition for the source's rows that this run reads, or "" for all of them.
func (d *Source) FromWatermark() string {
	in, from := d.Flow.Inputs[0], d.readsFrom()
	if from == "" {
		return ""
	}
	// A row with no value could be of any age, so it is read every time.
	column := in.Dialect().Ident(in.Watermark.Name)
	return "(" + column + " >= " + scaleOf(in).literal(in.Dialect(), from) + " OR " + column + " IS NULL)"
}

// nextIncrement is the progress to commit with the data.
func (p watermarkReader) nextIncrement() *store.Increment {
	inc := p.increment
	if inc.verifies != nil {
		return inc.verifies
	}
	next := inc.carriedOver()
	next.Column, next.Highest = inc.column, inc.highest
	source := p.Flow.Inputs[0]
	scale := scaleOf(source)
	var mark string
	for _, row := range markResult.Rows(p.Tally) {
		mark, next.Highest = row.Mark, scale.later(next.Highest, row.Highest)
		if row.Highest == "infinity" {
			next.Highest = "infinity"
		}
	}
	p.advance(&next, scale, mark)
	if inc.past != nil && next.Mark != inc.past.Mark {
		next.Behind = ""
	}
	if inc.remembers {
		// The floor never sinks, since the rows below it are forgotten.
		next.Floor, next.Remembered = scale.later(next.Floor, scale.lookBack(next.Mark)), nil
		for _, field := range source.Used() {
			next.Remembered = append(next.Remembered, field.Name)
		}
	}
	return &next
}
