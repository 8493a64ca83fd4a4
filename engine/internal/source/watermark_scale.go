package source

import (
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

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
		return diag.Invalidf(pos, "%s is a number, so lookback must be a number too", column.Name)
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

// below holds a value down to a ceiling. Without one, there is no value.
func (s scale) below(value, ceiling string) string {
	x, hasValue := s.position(value)
	if y, hasCeiling := s.position(ceiling); ceiling == "" || hasValue && hasCeiling && y.LessThan(x) {
		return ceiling
	}
	return value
}

// lookBack gives the value that lies the lookback before a mark.
func (s scale) lookBack(mark string) string {
	if at, ok := s.position(mark); ok && !s.timed() {
		return at.Sub(decimal.NewFromInt(s.spec.LookbackBy)).String()
	}
	return s.before(mark, s.spec.Lookback)
}

// before gives the time that lies a while before a mark.
func (s scale) before(mark string, while time.Duration) string {
	at, ok := s.position(mark)
	if !ok {
		return ""
	}
	seconds := at.Floor()
	t := time.Unix(seconds.IntPart(), at.Sub(seconds).Shift(9).IntPart()).UTC().Add(-while)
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
