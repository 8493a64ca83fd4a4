package mysql

import (
	"bytes"
	sqldriver "database/sql/driver"
	"encoding/hex"
	"fmt"
	"math"
	"time"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

// encoder writes one column's values in the format of package wire.
type encoder struct {
	from   dialect.Type
	isBits bool
	// asText means that the receiver wants text, in which a date or time that exists only in MySQL keeps its spelling.
	asText bool
	text   []byte
}

func (e *encoder) isTemporal() bool {
	kind := e.from.Kind
	return kind == dialect.Date || kind == dialect.Time || kind == dialect.Timestamp || kind == dialect.TimestampTZ
}

func (e *encoder) wireType() dialect.Type {
	switch {
	case e.asText && e.isTemporal():
		return dialect.Type{Kind: dialect.Text}
	case e.from.Kind == dialect.Native: // geometries and vectors come as bytes
		return dialect.Type{Kind: dialect.Binary}
	}
	return e.from
}

func (e *encoder) encode(w *wire.Writer, value sqldriver.Value) error {
	fits := true
	switch v := value.(type) {
	case nil:
		w.Null()
	case int64:
		fits = e.integer(w, v)
	case float32:
		fits = e.from.Kind == dialect.Float
		w.Float(float64(v), e.from.Bits)
	case float64:
		fits = e.from.Kind == dialect.Float && (e.from.Bits == 64 || float64(float32(v)) == v)
		w.Float(v, e.from.Bits)
	case []byte:
		fits = e.bytes(w, v)
		if !fits && e.isTemporal() {
			return fmt.Errorf("%q is not a valid %s outside MySQL; replace it in a query, or cast the column to CHAR", v, dialect.Type{Kind: e.from.Kind, Scale: 6})
		} else if !fits {
			value = string(v)
		}
	default:
		fits = false
	}
	if !fits {
		return fmt.Errorf("%v does not fit %s", value, e.from)
	}
	return nil
}

func (e *encoder) integer(w *wire.Writer, v int64) bool {
	switch e.from.Kind {
	case dialect.Integer:
		w.Int(v, e.from.Bits)
		return v>>(e.from.Bits-1) == v>>63
	case dialect.Decimal:
		w.Scaled(v, 0)
	case dialect.Boolean:
		w.Bool(v == 1)
		return v == 0 || v == 1
	default:
		return false
	}
	return true
}

func (e *encoder) bytes(w *wire.Writer, v []byte) bool {
	switch kind := e.from.Kind; {
	case e.isBits:
		var n uint64
		for _, b := range v {
			n = n<<8 | uint64(b)
		}
		if kind == dialect.Decimal {
			w.Wide(false, 0, n, 0)
			return true
		}
		return n <= math.MaxInt64 && e.integer(w, int64(n))
	case kind == dialect.Decimal:
		return w.Decimal(v) == nil
	case kind == dialect.UUID:
		id, err := hex.AppendDecode(e.text[:0], bytes.ReplaceAll(v, []byte("-"), nil))
		e.text = id
		w.Bytes(id)
		return err == nil && len(id) == wire.Width(e.from)
	case e.isTemporal():
		return e.temporal(w, v)
	}
	w.Bytes(v)
	return wire.Width(e.from) == 0
}

// temporal reads the library's spellings: 2026-01-31, 23:59:59.123 and the two with a space between them.
func (e *encoder) temporal(w *wire.Writer, v []byte) bool {
	const dateLength = len("2006-01-02")
	var count int64
	var valid bool
	e.text = e.text[:0]
	switch e.from.Kind {
	case dialect.Date:
		day, ok := parseDate(v)
		count, valid = int64(day), ok
		if e.asText {
			e.text = day.Append(e.text)
		}
	case dialect.Time:
		clock, ok := parseTime(v)
		count, valid = int64(clock), ok
		if e.asText {
			e.text = clock.Append(e.text)
		}
	default:
		day, dayOK := parseDate(v[:min(len(v), dateLength)])
		clock, clockOK := parseTime(v[min(len(v), dateLength+1):])
		count, valid = int64(day.At(clock)), dayOK && clockOK
		if e.asText {
			e.text = day.At(clock).Append(e.text, e.from.Kind == dialect.TimestampTZ)
		}
	}
	switch {
	case !e.asText:
		w.Int(count, 8*wire.Width(e.from))
		return valid
	case valid:
		w.Bytes(e.text)
	default:
		w.Bytes(v)
	}
	return true
}

func parseDate(v []byte) (wire.Date, bool) {
	if len(v) != len("2006-01-02") || v[4] != '-' {
		return 0, false
	}
	year, month, day := number(v[:4]), time.Month(number(v[5:7])), number(v[8:])
	date := wire.DateOf(year, month, day)
	// A day past the end of its month would roll over into the next.
	return date, year > 0 && 1 <= month && month <= 12 && day > 0 && (day <= 28 || date.UTC().Day() == day)
}

func parseTime(v []byte) (wire.Time, bool) {
	const length = len("15:04:05")
	if len(v) < length || v[2] != ':' { // negative, or 100 hours and more
		return 0, false
	}
	micros := int64((number(v[:2])*60+number(v[3:5]))*60+number(v[6:8])) * 1e6
	if fraction := v[min(len(v), length+1):]; len(fraction) > 0 {
		micros += int64(number(fraction)) * int64(math.Pow10(6-len(fraction)))
	}
	return wire.Time(micros), micros <= (24 * time.Hour).Microseconds()
}

func number(digits []byte) (n int) {
	for _, digit := range digits {
		n = n*10 + int(digit-'0')
	}
	return n
}
