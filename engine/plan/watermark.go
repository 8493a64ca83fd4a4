package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/flow"
	"github.com/kmrun/kmrun/engine/mapping"
	"github.com/kmrun/kmrun/engine/module"
)

// The names under which the watermark's queries keep their results.
const (
	markResult    = "km__mark"
	horizonResult = "km__horizon"
	writersResult = "km__writers"
)

const seeWriters = "a watermark waits for the source's open transactions, so let this user read the views that the step names"

// loadIncrement plans reading a source from its watermark on. The rows are stored first, so that the next watermark
// comes from exactly the rows that were read.
func (b *builder) loadIncrement(in *flow.Input) {
	scale, plan := scaleOf(in), b.plan
	if err := scale.validate(in.Watermark); err != nil {
		b.errs.Add(err)
		return
	}
	filter := ""
	if past := b.increment.past; past != nil {
		from := scale.lookBack(past.Mark)
		if b.increment.remembers {
			from = past.Floor
		}
		if from != "" {
			// A row with no value could be of any age, so it is read every time.
			column := in.Dialect().Ident(in.Watermark.Name)
			filter = "(" + column + " >= " + scale.literal(in.Dialect(), from) + " OR " + column + " IS NULL)"
		}
	}
	if connection := in.Spec.Connection; connection != "" && scale.timed() {
		for _, step := range keep(horizonResult, b.core(connection, "incremental", "horizon", operands{})) {
			step.Hint = seeWriters
			plan.Prepare = append(plan.Prepare, step)
		}
	}
	if in.Table != nil {
		// This is the statement that takes the snapshot in which the rows are read.
		for _, step := range keep(writersResult, b.core(in.Spec.Connection, "incremental", "writers", operands{Table: in.Table.Name.Quote(in.Dialect())})) {
			step.AtSource, step.Hint = in.Loaded(), seeWriters
			plan.Load = append(plan.Load, step)
		}
	}
	switch {
	case in.Spec.File != nil:
		if b.runLoader(in, ""); filter != "" {
			b.staged[in] = "(SELECT * FROM " + b.staged[in] + " s WHERE " + flow.FaultColumn + " IS NOT NULL OR " + filter + ")"
		}
	case in.Loaded():
		b.runLoader(in, filter)
	default:
		b.staged[in] = b.workName(in.At, "read")
		plan.Load = append(plan.Load, named("read", b.store(in.At, b.staged[in], in.Extract(in.Used(), filter), ""))...)
	}
	read, column := in.Rows(b.staged), module.Columns(b.dialects[in.At], flow.Plain([]*flow.Field{in.Watermark}))
	plan.Load = append(plan.Load, b.late(func() []Step {
		with := operands{Table: read, These: column}
		if scale.timed() {
			with.Value = b.dialects[in.At].Typed(b.horizon(), flow.InstantType)
		}
		return keep(markResult, b.core(in.At, "incremental", "watermark", with))
	})...)
	if b.increment.remembers {
		b.rememberBoundary(in, scale)
	}
}

func keep(result string, steps []Step) []Step {
	for i := range steps {
		steps[i].Into = result
	}
	return steps
}

// rememberBoundary leaves the rows that earlier runs loaded out of the source, and plans remembering this run's.
func (b *builder) rememberBoundary(in *flow.Input, scale scale) {
	plan, at, past := b.plan, b.dialects[in.At], b.increment.past
	used, table := flow.Plain(in.Used()), b.boundaryTable().Quote(b.home())
	read := in.Rows(b.staged)
	// A row is known by the values that the mapping uses, and not by where it stands in a file.
	own := flow.Plain(slices.DeleteFunc(in.Used(), func(f *flow.Field) bool {
		return f.OnlyKept || strings.EqualFold(f.Name, in.Files.Format.FileColumn) || strings.EqualFold(f.Name, in.Files.Format.LineColumn)
	}))
	var compared []dialect.Column
	if past != nil && b.own[b.boundaryTable()] != nil {
		compared = slices.DeleteFunc(slices.Clone(own), func(c dialect.Column) bool { return !slices.Contains(past.Remembered, c.Name) })
	}
	if len(compared) > 0 {
		passed := used
		if in.CanFault() {
			passed = slices.Concat(used, flow.FaultColumns)
		}
		remembered := b.bring(&plan.Load, b.Home, in.At, "boundary", b.readOwn(b.boundaryTable(), b.atHome(compared)), b.atHome(compared))
		with := operands{Table: b.staged[in], Others: remembered, These: module.Columns(at, compared), Passed: module.Columns(at, passed)}
		b.staged[in] = b.workName(in.At, "unseen")
		for _, query := range b.core(in.At, "incremental", "unseen", with) {
			plan.Load = append(plan.Load, named("unseen", b.store(in.At, b.staged[in], query.SQL, ""))...)
		}
	}
	// Rows that were remembered by other columns are replaced. Otherwise they stay, in case the source drops them for a while.
	toRemember := in.Rows(b.staged) // by now, only the unseen ones
	if len(compared) < len(own) {
		toRemember = read
		b.progress = b.core(b.Home, "tables", "clear", operands{Table: table})
	}
	b.progress = append(b.progress, b.late(func() []Step {
		var steps []Step
		query, floor := "SELECT "+dialect.QuoteNames(at, used)+" FROM "+toRemember+" s", b.nextIncrement().Floor
		if floor != "" {
			column := at.Ident(in.Watermark.Name)
			query += " WHERE " + column + " >= " + scale.literal(at, floor) + " OR " + column + " IS NULL"
			steps = b.core(b.Home, "incremental", "forget_boundary", operands{Table: table, Value: scale.literal(b.home(), floor),
				These: module.Columns(b.home(), b.atHome(flow.Plain([]*flow.Field{in.Watermark})))})
		}
		return append(steps, b.shortCut(Step{Name: "remember_boundary", Pos: in.Spec.Incremental.Pos, Connection: in.At, SQL: query,
			Pipe: &Pipe{Connection: b.Home, Table: b.boundaryTable(), Columns: b.atHome(used)}})...)
	})...)
}

// scale does exact arithmetic on a watermark's values, which are kept as text. Empty text is no value.
type scale struct {
	of   dialect.Type
	spec *mapping.Incremental
}

func scaleOf(in *flow.Input) scale { return scale{of: in.Watermark.Type, spec: in.Spec.Incremental} }

func (s scale) timed() bool {
	return s.of.Kind == dialect.Date || s.of.Kind == dialect.Timestamp || s.of.Kind == dialect.TimestampTZ
}

func (s scale) validate(column *flow.Field) error {
	pos := s.spec.Column.Pos
	switch {
	case !s.timed() && s.of.Kind != dialect.Integer && s.of.Kind != dialect.Decimal:
		return diag.Invalidf(pos, "a watermark needs an exact number, a date or a time, and %s is %s", column.Name, s.of).
			WithHint("declare the column's type, or convert it in a query")
	case s.timed() && s.spec.LookbackBy != 0:
		return diag.Invalidf(pos, "%s is a time, so lookback needs a unit, as in 10m", column.Name)
	case !s.timed() && s.spec.Lookback != 0:
		return diag.Invalidf(pos, "%s is a number, so lookback is a number too", column.Name)
	}
	return nil
}

// position places a value on a line: a number as itself, and a time by its seconds since 1970.
func (s scale) position(text string) (decimal.Decimal, bool) {
	if !s.timed() {
		n, err := decimal.NewFromString(text)
		return n, err == nil
	}
	for _, layout := range []string{time.DateOnly, time.DateTime} {
		if t, err := time.Parse(layout, strings.TrimSuffix(text, "+00")); err == nil {
			return decimal.NewFromInt(t.Unix()).Add(decimal.New(int64(t.Nanosecond()), -9)), true
		}
	}
	return decimal.Zero, false
}

// later returns the later of two values. One that is on no line, such as -infinity, counts as none.
func (s scale) later(a, b string) string {
	x, hasA := s.position(a)
	if y, hasB := s.position(b); a != "infinity" && hasB && (!hasA || y.GreaterThan(x)) {
		return b
	}
	return a
}

// lookBack gives the value that lies the lookback before a mark.
func (s scale) lookBack(mark string) string {
	at, ok := s.position(mark)
	if !ok {
		return ""
	}
	if !s.timed() {
		return at.Sub(decimal.NewFromInt(s.spec.LookbackBy)).String()
	}
	seconds := at.Floor()
	t := time.Unix(seconds.IntPart(), at.Sub(seconds).Shift(9).IntPart()).UTC().Add(-s.spec.Lookback)
	if t.Year() < 1 {
		return ""
	}
	if s.of.Kind == dialect.Date {
		return t.Format(time.DateOnly)
	}
	return t.Format(module.TimeLayout)
}

// literal spells a value for comparing with the column. A number is left untyped, since it may be outside the column's range.
func (s scale) literal(d dialect.Dialect, text string) string {
	switch {
	case s.of.Kind == dialect.Date:
		return d.Typed(text, dialect.Type{Kind: dialect.Date})
	case s.timed():
		return d.Typed(text, dialect.Type{Kind: s.of.Kind, Scale: 6})
	}
	return "(" + text + ")"
}
