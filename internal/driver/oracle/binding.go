package oracle

import (
	"bytes"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/godror/godror"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

const (
	// maxBuffer is the largest buffer that the client library binds as a VARCHAR2 or a RAW. Beyond it a value is a LONG,
	// which only a LOB column takes. godror asks for four bytes of buffer for each byte of text.
	maxBuffer, bufferPerByte = 32767, 4
	// A NUMBER has twenty pairs of digits, and lies between these powers of ten.
	numberPairs, numberWholeDigits, numberFractionDigits = 20, 126, 129
)

var (
	firstDay, lastDay = wire.DateOf(1, time.January, 1), wire.DateOf(9999, time.December, 31)
	// Oracle's calendar goes from 4 to 15 October 1582.
	firstSkipped, lastSkipped = wire.DateOf(1582, time.October, 5), wire.DateOf(1582, time.October, 14)
)

// binding collects one column of a batch, as the slice that godror binds for an array insert.
type binding interface {
	// add takes a field, in which nil is NULL, and reports whether Oracle can hold it.
	add(field []byte) bool
	// take returns what was added, and starts anew.
	take() any
}

// collected is a binding whose values have type T, the zero of which is NULL.
type collected[T any] struct {
	values []T
	decode func(field []byte) (T, bool)
	// finish, if set, turns the values into what is bound.
	finish func([]T) any
}

func (c *collected[T]) add(field []byte) bool {
	var value T
	fits := true
	if len(field) > 0 {
		value, fits = c.decode(field)
	}
	c.values = append(c.values, value)
	return fits
}

func (c *collected[T]) take() any {
	values := c.values
	c.values = make([]T, 0, len(values))
	if c.finish != nil {
		return c.finish(values)
	}
	return values
}

// newBinding takes fields of type t, for a column that the catalog has as stored.
func newBinding(t, stored dialect.Type) binding {
	switch t.Kind {
	case dialect.Boolean:
		return &collected[sql.NullInt64]{decode: func(field []byte) (sql.NullInt64, bool) {
			return sql.NullInt64{Int64: int64(min(field[0], 1)), Valid: true}, true
		}}
	case dialect.Integer:
		return &collected[sql.NullInt64]{decode: func(field []byte) (sql.NullInt64, bool) {
			return sql.NullInt64{Int64: wire.Int(field), Valid: true}, true
		}}
	case dialect.Float:
		return &collected[sql.NullFloat64]{decode: func(field []byte) (sql.NullFloat64, bool) {
			return sql.NullFloat64{Float64: wire.Float(field), Valid: true}, true
		}}
	case dialect.Decimal:
		return &collected[godror.Number]{decode: decodeNumber}
	case dialect.Date, dialect.Timestamp, dialect.TimestampTZ:
		return &collected[sql.NullTime]{decode: decodeMoment}
	case dialect.Interval:
		return &collected[string]{decode: func(field []byte) (string, bool) {
			return spellInterval(wire.DecodeInterval(field), stored.Spelling)
		}}
	case dialect.Binary:
		return &collected[[]byte]{decode: func(field []byte) ([]byte, bool) { return bytes.Clone(field), true }}
	default:
	}
	texts := &collected[string]{decode: func(field []byte) (string, bool) { return string(field), true }}
	if !isLOB(stored) {
		texts.finish = withoutLongs
	}
	return texts
}

func isLOB(t dialect.Type) bool {
	name := dialect.Oracle.TypeName(t)
	return strings.HasSuffix(name, "LOB") && t.Kind != dialect.JSON || strings.HasPrefix(name, "LONG")
}

// withoutLongs binds temporary CLOBs where text would be a LONG. The server converts them, or says that they are too long.
func withoutLongs(texts []string) any {
	if !slices.ContainsFunc(texts, func(text string) bool { return bufferPerByte*len(text) > maxBuffer }) {
		return texts
	}
	lobs := make([]godror.Lob, len(texts))
	for i, text := range texts {
		lobs[i].IsClob = true
		if text != "" {
			lobs[i].Reader = strings.NewReader(text)
		}
	}
	return lobs
}

// decodeNumber refuses what NUMBER would round. Its pairs of digits are aligned at the point.
func decodeNumber(field []byte) (godror.Number, bool) {
	number, err := wire.DecodeNumber(field)
	if err != nil || !number.IsFinite() {
		return "", false
	}
	var room [64]byte
	text := number.Append(room[:0])
	if bytes.IndexByte(text, '.') >= 0 {
		text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	}
	whole, fraction, _ := bytes.Cut(bytes.TrimLeft(text, "-0"), []byte("."))
	pairs := (len(whole)+1)/2 + (len(fraction)+1)/2
	if len(whole) == 0 {
		pairs -= (len(fraction) - len(bytes.TrimLeft(fraction, "0"))) / 2
	} else if len(fraction) == 0 {
		pairs -= (len(whole) - len(bytes.TrimRight(whole, "0"))) / 2
	}
	return godror.Number(text), pairs <= numberPairs && len(whole) <= numberWholeDigits && len(fraction) <= numberFractionDigits
}

// decodeMoment keeps godror from panicking at a year that Oracle does not have.
func decodeMoment(field []byte) (sql.NullTime, bool) {
	at := wire.DecodeTimestamp(field)
	if len(field) == wire.Width(dialect.Type{Kind: dialect.Date}) {
		at = min(max(wire.DecodeDate(field), firstDay-1), lastDay+1).At(0)
	}
	within := func(first, last wire.Date) bool { return first.At(0) <= at && at < (last+1).At(0) }
	if !within(firstDay, lastDay) || within(firstSkipped, lastSkipped) {
		return sql.NullTime{}, false
	}
	return sql.NullTime{Time: at.UTC(), Valid: true}, true
}
