package value

import (
	"bytes"
	"errors"
	"io"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

// Traits is what the values of a column have in common. A count is of values.
type Traits struct {
	Filled int64
	// ReadsAs is date, number, time, boolean or uuid if every value is one, and otherwise empty.
	ReadsAs string
	// Digits and Decimals are the most that a number has before and after its decimal mark.
	Digits, Decimals int
	// Padded numbers have a leading zero, or look like 12E3. Decorated ones have a plus or plain spaces inside,
	// or else all of them have parentheses or a minus at the end.
	Padded, Decorated int64
	// Floating numbers have an exponent or are not finite. Inexact ones do not fit a double.
	Floating, Inexact int64
	// Clocks counts the dates that have a time, or the times that have seconds, AM or PM. Zones have an offset too.
	Clocks, Zones int64
	// Doubt says why the column is not what it seems to be.
	Doubt error
}

// patience is how many more misfits than fits end the attempt at a reading.
const patience = 100

// reading is one attempt to take a column's values for something other than text.
type reading struct {
	*Parser
	name string
	// admit refuses a cell that the parser could read, but only if told to.
	admit func(text []byte) bool

	fits, misfits int64
	// misfit, unsettled and refusal are the first of each.
	misfit, unsettled, refusal error
}

// Survey looks at all the values of one column of one file.
type Survey struct {
	traits                          Traits
	date, number, clock, flag, uuid *reading
	live                            []*reading
	sink                            *wire.Writer
	// sizes holds the digits and decimals under each decimal mark.
	sizes              [2]struct{ digits, decimals int }
	measured           number
	finite, recent     int64
	seconds, bracketed int64
	commas             bool
}

// NewSurvey starts a survey of a column of the named file.
func NewSurvey(file, column string, spelling Spelling) *Survey {
	s := &Survey{sink: wire.NewWriter(io.Discard)}
	attempt := func(name string, kind dialect.Kind, scale int, admit func([]byte) bool) *reading {
		r := &reading{Parser: NewParser(file, dialect.Column{Name: column, Type: dialect.Type{Kind: kind, Scale: scale}}, spelling), name: name, admit: admit}
		s.live = append(s.live, r)
		return r
	}
	s.date = attempt("date", dialect.TimestampTZ, maxClockScale, func(text []byte) bool {
		_, onlyDigits := digitsValue(text)
		return !onlyDigits || spelling.Date.compact
	})
	s.number = attempt("number", dialect.Decimal, 0, func([]byte) bool { return true })
	s.clock = attempt("time", dialect.Time, maxClockScale, func(text []byte) bool { return !hasZone(text) })
	// Y, N, T, F, ON and NO are codes as often as not.
	s.flag = attempt("boolean", dialect.Boolean, 0, func(text []byte) bool { return len(text) >= len("true") })
	s.uuid = attempt("uuid", dialect.UUID, 0, func(text []byte) bool { return len(text) == 36 })
	return s
}

// Add takes the column's next cell.
func (s *Survey) Add(cell record.Cell, line int) {
	text := trim(cell.Text)
	if len(text) == 0 {
		return
	}
	s.traits.Filled++
	live := s.live[:0]
	for _, r := range s.live {
		switch {
		case !s.try(r, cell, text, line):
		case r == s.number:
			s.measure(text)
		case r == s.date:
			s.inspectDate(text)
		case r == s.clock && (bytes.Count(text, []byte(":")) == 2 || text[len(text)-1]|' ' == 'm'):
			s.seconds++
		}
		if r.misfits < r.fits+patience {
			live = append(live, r)
		}
	}
	s.live = live
}

// try reports whether the cell fits a reading, or will once the column's spelling is settled.
func (s *Survey) try(r *reading, cell record.Cell, text []byte, line int) bool {
	var err error = errSpelling
	if r.admit(text) {
		_ = s.sink.Row(0) // writing to nowhere cannot fail
		err = r.Write(s.sink, cell, line)
	}
	switch _, misfit := errors.AsType[Misfit](err); {
	case misfit:
		r.misfits++
		if r.misfit == nil {
			pos := diag.Pos{File: r.pos.File, Line: line}
			r.misfit = diag.Errorf(diag.Refused, pos, "column %q has %s, which is not a %s like most of its values", r.column.Name, quote(text), r.name).
				WithHint("fix the value, or if it means NULL, say so with `nulls: [%s]`", quote(text))
		}
		return false
	case errors.Is(err, ErrUnsettled) && r.unsettled == nil:
		r.unsettled = r.Ambiguous(text, line)
	case err != nil && !errors.Is(err, ErrUnsettled) && r.refusal == nil:
		r.refusal = err
	}
	r.fits++
	return true
}

func (s *Survey) measure(text []byte) {
	t, n := &s.traits, &s.measured
	if _, ok := nonFinite(text); ok {
		t.Floating++
		return
	}
	s.finite++
	s.commas = s.commas || bytes.IndexByte(text, ',') >= 0
	inexact := false
	for answer, mark := range decimalMarks {
		if !n.read(text, mark) {
			continue
		}
		size := &s.sizes[answer]
		size.digits, size.decimals = max(size.digits, len(n.digits)+n.exponent), max(size.decimals, -n.exponent)
		if len(n.digits) > 15 || n.exponent > 200 || n.exponent < -200 {
			_, err := n.float(64)
			inexact = inexact || err != nil
		}
	}
	count(&t.Inexact, inexact)
	count(&t.Floating, bytes.ContainsAny(text, "eE"))
	count(&t.Padded, isPadded(text))
	count(&t.Decorated, isDecorated(text))
	count(&s.bracketed, text[0] == '(' || text[len(text)-1] == '-')
}

func (s *Survey) inspectDate(text []byte) {
	parts, rest, ok := splitDate(text, s.date.pattern)
	if !ok {
		return // infinity
	}
	year := parts[2]
	if parts[0].digits >= 4 {
		year = parts[0]
	}
	count(&s.recent, year.digits == 2 || year.value >= 1700 && year.value < 2300 || year.value == 9999)
	count(&s.traits.Clocks, len(rest) > 0)
	count(&s.traits.Zones, hasZone(rest))
}

func hasZone(clock []byte) bool { return bytes.ContainsAny(clock, "zZ+-UG") }

func count(counter *int64, holds bool) {
	if holds {
		*counter++
	}
}

// UsesDecimalComma reports whether the column holds only numbers, which are known to have decimal commas.
func (s *Survey) UsesDecimalComma() bool { return s.number.misfits == 0 && s.number.UsesDecimalComma() }

// Traits ends the survey. With assumePoint, 1.234 is a fraction in a column that nothing else settles.
func (s *Survey) Traits(assumePoint bool) Traits {
	t := s.traits
	if s.bracketed == t.Filled {
		t.Decorated = t.Filled
	}
	for _, r := range s.live {
		// Part numbers such as 4711-10-02 are no dates, and a column of nothing but Nan holds no numbers.
		if r.fits <= r.misfits || r == s.date && s.recent*2 < r.fits || r == s.number && s.finite == 0 {
			continue
		}
		switch {
		case r.misfit != nil && r == s.number && t.Padded > 0: // codes, some of which have letters
		case r.misfit != nil:
			t.Doubt = r.misfit
		case r.refusal != nil:
			t.Doubt = r.refusal
		case r.unsettled != nil && r.Open() && (r != s.number || !assumePoint || s.commas):
			t.Doubt = r.unsettled
		default:
			t.ReadsAs, t.Doubt = r.name, nil
			size := s.sizes[s.number.choice.answer]
			t.Digits, t.Decimals = size.digits, size.decimals
			if r == s.clock {
				t.Clocks = s.seconds
			}
			return t
		}
	}
	return t
}

// Join gives the traits of a column in two files.
func (t Traits) Join(other Traits) Traits {
	switch {
	case other.Filled == 0:
		return t
	case t.Filled == 0:
		return other
	case t.Doubt == nil:
		t.Doubt = other.Doubt
	}
	if t.ReadsAs != other.ReadsAs {
		t.ReadsAs = ""
	}
	t.Digits, t.Decimals = max(t.Digits, other.Digits), max(t.Decimals, other.Decimals)
	t.Filled, t.Padded, t.Decorated = t.Filled+other.Filled, t.Padded+other.Padded, t.Decorated+other.Decorated
	t.Floating, t.Inexact = t.Floating+other.Floating, t.Inexact+other.Inexact
	t.Clocks, t.Zones = t.Clocks+other.Clocks, t.Zones+other.Zones
	return t
}
