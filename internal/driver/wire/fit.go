package wire

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

const maxShown = 60

// Fitter makes rows of one set of types into rows of another, and refuses any value that a database would round or cut
// on the way. Anything can become text, an exact number any other, a real a double, and a date a timestamp.
type Fitter struct {
	// FiniteIntervals is for a database that would take an infinite interval for a very long one.
	FiniteIntervals bool

	columns  []fitting
	converts bool
	scratch  Writer
	text     []byte
}

// fitting is a column that needs work.
type fitting struct {
	index    int
	name     string
	from, to dialect.Type
	converts bool
}

// NewFitter fails if a column's values cannot be converted.
func NewFitter(from, to []dialect.Column) (*Fitter, error) {
	if len(from) != len(to) {
		return nil, fmt.Errorf("%d columns cannot be sent as %d", len(from), len(to))
	}
	f := &Fitter{}
	for i, column := range to {
		c := fitting{index: i, name: column.Name, from: from[i].Type, to: column.Type, converts: !Same(from[i].Type, column.Type)}
		if c.converts && !convertible(c.from, c.to) {
			return nil, driver.Refuse(c.name, fmt.Errorf("%s cannot be sent as %s", c.from, c.to))
		}
		if c.converts || isLimited(Leaf(c.to)) {
			f.columns = append(f.columns, c)
		}
		f.converts = f.converts || c.converts
	}
	return f, nil
}

func convertible(from, to dialect.Type) bool {
	exact := func(t dialect.Type) bool { return t.Kind == dialect.Integer || t.Kind == dialect.Decimal }
	if from.Kind == dialect.Array && to.Kind == dialect.Array {
		from, to = Leaf(from), Leaf(to)
	}
	toDouble := from.Kind == dialect.Float && to.Kind == dialect.Float && to.Bits == 64
	toTimestamp := from.Kind == dialect.Date && to.Kind == dialect.Timestamp
	return IsText(to) || from.Kind == dialect.Unknown || exact(from) && exact(to) || toDouble || toTimestamp
}

// isLimited reports whether t is encoded in a way that has room for values that t has not.
func isLimited(t dialect.Type) bool {
	return t.Precision > 0 || t.Length > 0 || t.Kind == dialect.Interval || resolution(t) > 1
}

// resolution returns the microseconds between two neighbouring values of t.
func resolution(t dialect.Type) int64 {
	switch t.Kind {
	case dialect.Time, dialect.Timestamp, dialect.TimestampTZ:
		return int64(math.Pow10(max(6-t.Scale, 0)))
	case dialect.Interval: // PostgreSQL spells a coarser one as in interval day to minute or interval second(3)
		if open := strings.LastIndexByte(t.Spelling, '('); open >= 0 {
			scale, _ := strconv.Atoi(strings.TrimSuffix(t.Spelling[open+1:], ")"))
			return resolution(dialect.Type{Kind: dialect.Time, Scale: scale})
		}
		switch t.Spelling[strings.LastIndexByte(t.Spelling, ' ')+1:] {
		case "minute":
			return time.Minute.Microseconds()
		case "hour":
			return time.Hour.Microseconds()
		case "day", "month", "year":
			return math.MaxInt64
		}
	default:
	}
	return 1
}

// Converts reports whether Fit changes any field.
func (f *Fitter) Converts() bool { return f.converts }

// Fit converts a row in place. The new fields are valid until the next call.
func (f *Fitter) Fit(fields [][]byte) error {
	f.scratch.buf = f.scratch.buf[:0]
	for i := range f.columns {
		c := &f.columns[i]
		field := fields[c.index]
		if field == nil {
			continue
		}
		if c.converts {
			start := len(f.scratch.buf)
			if !f.convert(field, c.from, c.to) {
				return driver.Refuse(c.name, Misfit(field, c.from, c.to))
			}
			fields[c.index] = f.scratch.buf[start+4:]
		}
		if !f.fits(fields[c.index], &c.to) {
			return driver.Refuse(c.name, Misfit(field, c.from, c.to))
		}
	}
	return nil
}

// Misfit says that a field of type from is not a value of type to.
func Misfit(field []byte, from, to dialect.Type) error {
	text, err := AppendText(nil, field, from)
	if err != nil {
		return err
	}
	if utf8.RuneCount(text) > maxShown {
		return fmt.Errorf("%.*q... does not fit %s", maxShown, text, to)
	}
	return fmt.Errorf("%q does not fit %s", text, to)
}

func (f *Fitter) convert(field []byte, from, to dialect.Type) bool {
	w := &f.scratch
	switch {
	case from.Kind == dialect.Array && to.Kind == dialect.Array:
		return f.convertArray(field, Leaf(from), Leaf(to))
	case from.Kind == dialect.Unknown && !IsText(to):
		return false
	case to.Kind == dialect.Float:
		w.Float(Float(field), to.Bits)
	case to.Kind == dialect.Decimal:
		w.Scaled(Int(field), 0)
	case to.Kind == dialect.Integer:
		v, whole := f.integer(field, from)
		w.Int(v, to.Bits)
		return whole && v>>(to.Bits-1) == v>>63
	case to.Kind == dialect.Timestamp:
		day := DecodeDate(field)
		if !day.IsFinite() {
			w.Timestamp(TimestampInfinity ^ Timestamp(day>>31))
			return true
		}
		w.Timestamp(day.At(0))
		return day.At(0)/(secondsPerDay*microsPerSecond) == Timestamp(day)
	default:
		var err error
		f.text, err = AppendText(f.text[:0], field, from)
		w.Bytes(f.text)
		return err == nil
	}
	return true
}

func (f *Fitter) integer(field []byte, from dialect.Type) (v int64, whole bool) {
	if from.Kind == dialect.Integer {
		return Int(field), true
	}
	number, err := DecodeNumber(field)
	if err != nil || !number.Fits(19, 0) {
		return 0, false
	}
	high, low := number.Unscaled(0)
	return int64(low), high == int64(low)>>63
}

func (f *Fitter) convertArray(field []byte, from, to dialect.Type) bool {
	array, err := DecodeArray(field, from)
	if err != nil {
		return false
	}
	w := &f.scratch
	start := w.BeginArray(to)
	binary.BigEndian.PutUint32(w.buf[start+4:], uint32(array.Dimensions()))
	w.buf = append(w.buf, array.bounds...)
	for range array.Count() {
		if element := array.Next(); element == nil {
			w.Null()
		} else if !f.convert(element, from, to) {
			return false
		}
	}
	w.EndArray(start)
	return true
}

// fits leaves NaN and the infinities to the database, which never rounds them.
func (f *Fitter) fits(field []byte, t *dialect.Type) bool {
	switch t.Kind {
	case dialect.Decimal:
		number, err := DecodeNumber(field)
		return err == nil && (t.Precision == 0 || !number.IsFinite() || number.Fits(t.Precision, t.Scale))
	case dialect.Text:
		return t.Length == 0 || len(field) <= t.Length || utf8.RuneCount(field) <= t.Length
	case dialect.Time, dialect.Timestamp, dialect.TimestampTZ:
		return !DecodeTimestamp(field).IsFinite() || Int(field)%resolution(*t) == 0
	case dialect.Interval:
		v, years := DecodeInterval(field), strings.HasSuffix(t.Spelling, "year")
		if !v.IsFinite() {
			return !f.FiniteIntervals
		}
		daysFit := v.Days == 0 || !years && !strings.HasSuffix(t.Spelling, "month")
		return v.Micros%resolution(*t) == 0 && daysFit && (!years || v.Months%12 == 0)
	case dialect.Array:
		elem := Leaf(*t)
		array, err := DecodeArray(field, elem)
		for range array.Count() {
			if element := array.Next(); element != nil && !f.fits(element, &elem) {
				return false
			}
		}
		return err == nil
	default:
		return true
	}
}
