package value

import (
	"time"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

// writeCanonical is the short way for the spellings that programs write, which read the same under every setting.
// If it returns false it has written nothing, and the general way decides.
func (p *Parser) writeCanonical(w *wire.Writer, text []byte) bool {
	switch t := &p.column.Type; t.Kind {
	case dialect.Integer:
		const maxDigits = 18
		value, ok := digitsValue(text)
		ok = ok && len(text) > 0 && len(text) <= maxDigits && value>>(t.Bits-1) == 0
		if ok {
			w.Int(value, t.Bits)
		}
		return ok
	case dialect.Date:
		date, ok := p.isoDate(text)
		ok = ok && len(text) == len(time.DateOnly)
		if ok {
			w.Date(date)
		}
		return ok
	case dialect.Timestamp, dialect.TimestampTZ:
		date, ok := p.isoDate(text)
		if !ok {
			return false
		}
		at, ok := utcClock(text[len(time.DateOnly):])
		if ok {
			w.Timestamp(date.At(at))
		}
		return ok
	}
	return false
}

func digitsValue(text []byte) (value int64, ok bool) {
	for _, c := range text {
		if !isDigit(c) {
			return 0, false
		}
		value = value*10 + int64(c-'0')
	}
	return value, true
}

// pair reads two digits. It is over 99 if they are anything else.
func pair(text []byte, at int) int {
	if !isDigit(text[at]) || !isDigit(text[at+1]) {
		return 100
	}
	return int(text[at]-'0')*10 + int(text[at+1]-'0')
}

// isoDate reads the YYYY-MM-DD at the start of text.
func (p *Parser) isoDate(text []byte) (wire.Date, bool) {
	if len(text) < len(time.DateOnly) || text[4] != '-' || text[7] != '-' || p.pattern.order == "YDM" {
		return 0, false
	}
	century, year := pair(text, 0), pair(text, 2)
	date := civil{year: century*100 + year, month: pair(text, 5), day: pair(text, 8)}
	if century == 0 || century > 99 || year > 99 || !date.valid() {
		return 0, false
	}
	return wire.DateOf(date.year, time.Month(date.month), date.day), true
}

// utcClock reads what follows the date in 2006-01-02 15:04:05+00, with or without the offset.
func utcClock(text []byte) (wire.Time, bool) {
	const length = len(" 15:04:05")
	if len(text) < length || text[0] != ' ' && text[0] != 'T' || text[3] != ':' || text[6] != ':' {
		return 0, false
	}
	hour, minute, second, zone := pair(text, 1), pair(text, 4), pair(text, 7), text[length:]
	ok := hour < 24 && minute < 60 && second < 60 && (len(zone) == 0 || string(zone) == "+00" || string(zone) == "Z")
	return wire.Time(duration(hour, minute, second).Microseconds()), ok
}
