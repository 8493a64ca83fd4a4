package oracle

import (
	"bytes"
	sqldriver "database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/godror/godror"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

// Text spells a number or text that Stream gave. NULL is empty.
func Text(value sqldriver.Value) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case godror.Number:
		return string(v)
	case int64:
		return strconv.FormatInt(v, 10)
	}
	return fmt.Sprint(value)
}

var errTooFine = errors.New("has digits beyond the microsecond; cut them in a query, or give the column `type: text`")

// encoder writes one column's values in the format of package wire, as the type sent.
type encoder struct {
	from, sent dialect.Type
	scratch    []byte
}

// newEncoder spells a time itself if the receiver wants text, which can keep its nanoseconds. It also reads the kinds
// that Oracle holds as a number or as text, if the receiver wants them back.
func newEncoder(from, to dialect.Type) encoder {
	e := encoder{from: from, sent: from}
	switch from.Kind {
	case dialect.Timestamp, dialect.TimestampTZ, dialect.Interval, dialect.Time, dialect.UUID:
		if wire.IsText(to) {
			e.sent = dialect.Type{Kind: dialect.Text}
		}
	default:
	}
	for _, restored := range [...][2]dialect.Kind{
		{dialect.Decimal, dialect.Boolean}, {dialect.Timestamp, dialect.Date},
		{dialect.Text, dialect.UUID}, {dialect.Text, dialect.Time}, {dialect.Text, dialect.Interval},
	} {
		if from.Kind == restored[0] && to.Kind == restored[1] {
			e.from, e.sent = to, to
		}
	}
	return e
}

func (e *encoder) encode(w *wire.Writer, value sqldriver.Value) error {
	fits := true
	switch v := value.(type) {
	case nil:
		w.Null()
	case string:
		if v == "" {
			w.Null()
			return nil
		}
		return e.text(w, v)
	case int64:
		fits = e.integer(w, v)
	case godror.Number:
		fits = e.number(w, string(v))
	case float32:
		fits = e.from.Kind == dialect.Float
		w.Float(float64(v), e.from.Bits)
	case float64:
		fits = e.from.Kind == dialect.Float && e.from.Bits == 64
		w.Float(v, 64)
	case bool:
		fits = e.from.Kind == dialect.Boolean
		w.Bool(v)
	case []byte:
		fits = e.from.Kind == dialect.Binary
		if len(v) == 0 {
			w.Null()
		} else {
			w.Bytes(v)
		}
	case time.Time:
		return e.moment(w, v)
	default:
		return fmt.Errorf("kmrun cannot transfer a value of type %s out of Oracle; convert it to text or a CLOB in a query", e.from)
	}
	if !fits {
		return fmt.Errorf("%v does not fit %s", value, e.from)
	}
	return nil
}

func (e *encoder) integer(w *wire.Writer, v int64) bool {
	switch {
	case e.from.Kind == dialect.Integer:
		w.Int(v, e.from.Bits)
		return v>>(e.from.Bits-1) == v>>63
	case e.from.Kind == dialect.Boolean:
		w.Bool(v == 1)
		return v == 0 || v == 1
	case e.from.Kind == dialect.Decimal && e.from.Scale <= 0:
		w.Scaled(v, 0)
		return true
	}
	return e.from.Kind == dialect.Decimal && e.number(w, strconv.FormatInt(v, 10))
}

// number reads the client library's plain digits. Oracle keeps no zeros at the end of a fraction, so they are put back.
func (e *encoder) number(w *wire.Writer, digits string) bool {
	if e.from.Kind != dialect.Decimal {
		v, err := strconv.ParseInt(digits, 10, 64)
		return err == nil && e.integer(w, v)
	}
	e.scratch = append(e.scratch[:0], digits...)
	text := e.scratch
	if e.from.Scale > 0 {
		point := bytes.IndexByte(text, '.')
		if point < 0 {
			point, text = len(text), append(text, '.')
		}
		for len(text)-point <= e.from.Scale {
			text = append(text, '0')
		}
	}
	e.scratch = text
	return w.Decimal(text) == nil
}

func (e *encoder) moment(w *wire.Writer, v time.Time) error {
	if v.Year() < 0 { // Oracle has no year 0
		v = v.AddDate(1, 0, 0)
	}
	at, nanoseconds := wire.Timestamp(v.UnixMicro())+wire.UnixTimestamp, v.Nanosecond()%1000
	switch {
	case e.sent.Kind == dialect.Date && v.Truncate(24*time.Hour).Equal(v):
		w.Date(wire.DateOf(v.UTC().Date()))
	case e.sent.Kind == dialect.Text && nanoseconds != 0:
		second := at - wire.Timestamp(v.Nanosecond()/1000)
		e.scratch = second.Append(e.scratch[:0], e.from.Kind == dialect.TimestampTZ)
		w.Bytes(slices.Insert(e.scratch, len(time.DateTime), []byte(v.Format(".999999999"))...))
	case e.sent.Kind == dialect.Text:
		e.scratch = at.Append(e.scratch[:0], e.from.Kind == dialect.TimestampTZ)
		w.Bytes(e.scratch)
	case e.sent.Kind != dialect.Timestamp && e.sent.Kind != dialect.TimestampTZ:
		return fmt.Errorf("%s does not fit %s", v.Format(time.DateTime), e.sent)
	case nanoseconds != 0:
		return fmt.Errorf("%s %w", v.Format(time.DateTime+".999999999"), errTooFine)
	default:
		w.Timestamp(at)
	}
	return nil
}

func (e *encoder) text(w *wire.Writer, v string) error {
	fits := true
	switch kind := e.from.Kind; {
	case kind == dialect.Interval && (e.from.Spelling != "" || e.sent.Kind == kind):
		return e.interval(w, v)
	case wire.IsText(e.sent):
		w.Text(v)
	case kind == dialect.UUID:
		id, err := hex.AppendDecode(e.scratch[:0], []byte(strings.ReplaceAll(v, "-", "")))
		e.scratch, fits = id, err == nil && len(id) == wire.Width(e.from)
		w.Bytes(id)
	case kind == dialect.Time:
		clock, nanoseconds, ok := parseClock(v)
		fits = ok && nanoseconds == 0 && clock <= 24*time.Hour.Microseconds()
		w.Time(wire.Time(clock))
	default:
		fits = false
	}
	if !fits {
		return wire.Misfit([]byte(v), dialect.Type{Kind: dialect.Text}, e.from)
	}
	return nil
}

func (e *encoder) interval(w *wire.Writer, v string) error {
	interval, nanoseconds, ok := parseInterval(v)
	switch asText := e.sent.Kind == dialect.Text; {
	case !ok:
		return wire.Misfit([]byte(v), dialect.Type{Kind: dialect.Text}, e.from)
	case nanoseconds != 0 && asText:
		w.Text(v)
	case nanoseconds != 0:
		return fmt.Errorf("%s %w", v, errTooFine)
	case asText:
		e.scratch = interval.Append(e.scratch[:0])
		w.Bytes(e.scratch)
	default:
		w.Interval(interval)
	}
	return nil
}
