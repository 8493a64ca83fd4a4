package logminer

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/kmrun/kmrun/engine/internal/cdc/logminer/sqlredo"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

// encoder writes values from the text that redo has for them.
type encoder struct {
	scratch []byte
}

// write adds a field that is not NULL. Its type at the source is from, and the store's is to.
func (e *encoder) write(w *wire.Writer, text []byte, from, to *dialect.Type) (err error) {
	switch {
	case from.Kind == dialect.Text:
		w.Bytes(text)
	case wire.IsText(*to):
		e.scratch, err = appendCanonical(e.scratch[:0], text, from)
		w.Bytes(e.scratch)
	case to.Kind == dialect.Decimal:
		return w.Decimal(text)
	case to.Kind == dialect.Integer:
		var v int64
		v, err = strconv.ParseInt(string(text), 10, to.Bits)
		w.Int(v, to.Bits)
	case to.Kind == dialect.Float:
		var v float64
		v, err = parseFloat(text, from.Bits)
		w.Float(v, to.Bits)
	case to.Kind == dialect.Boolean:
		w.Bool(isTrue(text))
	case to.Kind == dialect.Binary:
		e.scratch, err = hex.AppendDecode(e.scratch[:0], text)
		w.Bytes(e.scratch)
	case to.Kind == dialect.Interval:
		var v sqlredo.Interval
		v, err = sqlredo.ParseInterval(text)
		w.Interval(intervalOf(v))
		if v.Months != int64(int32(v.Months)) {
			return fmt.Errorf("an interval of %d months is too long", v.Months)
		}
	default:
		var at time.Time
		at, err = sqlredo.ParseMoment(text)
		w.Timestamp(timestampOf(at))
		if at.Nanosecond()%1000 != 0 {
			return errors.New("a time has more digits than its column")
		}
	}
	return err
}

func parseFloat(text []byte, bits int) (float64, error) {
	return strconv.ParseFloat(string(text), bits)
}

func isTrue(text []byte) bool { return string(text) == "1" || bytes.EqualFold(text, []byte("true")) }

func timestampOf(at time.Time) wire.Timestamp {
	return wire.UnixTimestamp + wire.Timestamp(at.UnixMicro())
}

func intervalOf(v sqlredo.Interval) wire.Interval {
	return wire.Interval{Months: int32(v.Months), Days: int32(v.Days), Micros: v.Clock.Microseconds()}
}

// appendCanonical spells a value as the driver does for a copy: as wire.AppendText would, but to the nanosecond.
func appendCanonical(to, text []byte, t *dialect.Type) ([]byte, error) {
	switch t.Kind {
	case dialect.Integer, dialect.Decimal:
		return sqlredo.AppendNumber(to, text, t.Scale)
	case dialect.Float:
		v, err := parseFloat(text, t.Bits)
		return wire.AppendFloat(to, v, t.Bits), err
	case dialect.Boolean:
		return strconv.AppendBool(to, isTrue(text)), nil
	case dialect.Binary:
		return append(append(to, `\x`...), bytes.ToLower(text)...), nil
	case dialect.Date, dialect.Timestamp, dialect.TimestampTZ:
		at, err := sqlredo.ParseMoment(text)
		return appendMoment(to, at, t.Kind == dialect.TimestampTZ), err
	case dialect.Interval:
		v, err := sqlredo.ParseInterval(text)
		if v.Clock%time.Microsecond != 0 {
			return append(to, text...), err
		}
		return intervalOf(v).Append(to), err
	default:
		return append(to, text...), nil
	}
}

func appendMoment(to []byte, at time.Time, instant bool) []byte {
	start := len(to)
	to = timestampOf(at).Append(to, instant)
	if at.Nanosecond()%1000 == 0 {
		return to
	}
	to = at.AppendFormat(to[:start+len(time.DateTime)], ".999999999")
	if instant {
		to = append(to, "+00"...)
	}
	return to
}
