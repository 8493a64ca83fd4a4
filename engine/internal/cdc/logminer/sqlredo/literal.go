package sqlredo

import (
	"bytes"
	"errors"
	"strconv"
	"time"
)

// The ways in which a value's text can be wrong for its column.
var (
	ErrNumber   = errors.New("it is not a number")
	ErrMoment   = errors.New("it is not a time of the form YYYY-MM-DD HH24:MI:SS")
	ErrInterval = errors.New("it is not an interval")
)

// maxExponent is beyond that of any NUMBER or BINARY_DOUBLE.
const maxExponent = 400

// AppendNumber spells a decimal exactly, with no exponent, a digit before the point and at least scale after it.
func AppendNumber(to, text []byte, scale int) ([]byte, error) {
	c := cursor{rest: bytes.TrimSpace(text)}
	negative := c.sign()
	whole, fraction, exponent := c.digits(), []byte(nil), 0
	if c.skip('.') {
		fraction = c.digits()
	}
	if c.skip('E') || c.skip('e') {
		var err error
		if exponent, err = strconv.Atoi(string(c.rest)); err != nil || exponent < -maxExponent || exponent > maxExponent {
			return to, ErrNumber
		}
		c.rest = nil
	}
	count := len(whole) + len(fraction)
	if count == 0 || len(c.rest) > 0 {
		return to, ErrNumber
	}
	digit := func(i int) byte {
		switch {
		case i < 0 || i >= count:
			return '0'
		case i < len(whole):
			return whole[i]
		}
		return fraction[i-len(whole)]
	}
	first, last, point := 0, count-1, len(whole)+exponent
	for first < count && digit(first) == '0' {
		first++
	}
	for last >= first && digit(last) == '0' {
		last--
	}
	if first == count {
		first, last, point, negative = 0, 0, 1, false
	}
	if negative {
		to = append(to, '-')
	}
	for i := min(first, point-1); i <= max(last, point-1+max(scale, 0)); i++ {
		if i == point {
			to = append(to, '.')
		}
		to = append(to, digit(i))
	}
	return to, nil
}

// ParseMoment reads a date or a timestamp. One with no offset is in UTC, as the session is.
func ParseMoment(text []byte) (time.Time, error) {
	c := cursor{rest: bytes.TrimSpace(text)}
	beforeChrist := c.sign()
	if len(c.rest) < 5 || c.rest[4] != '-' {
		return time.Time{}, ErrMoment
	}
	year, month, day := c.number(9999), c.after('-', 12), c.after('-', 31)
	c.expect(' ')
	clock, zone := c.clock(), time.UTC
	c.skip(' ')
	if len(c.rest) > 0 {
		west := c.sign()
		offset := 3600*c.number(15) + 60*c.after(':', 59)
		if west {
			offset = -offset
		}
		zone = time.FixedZone("", offset)
	}
	if beforeChrist { // Oracle has no year 0
		year = 1 - year
	}
	at := time.Date(year, time.Month(month), day, 0, 0, 0, 0, zone)
	if c.failed || len(c.rest) > 0 || month == 0 || at.Day() != day {
		return time.Time{}, ErrMoment
	}
	return at.Add(clock), nil
}

// Interval is either months, or days and a part of a day. All have the same sign.
type Interval struct {
	Months, Days int64
	Clock        time.Duration
}

// ParseInterval reads either kind: -02-11, or +06 21:45:10.125.
func ParseInterval(text []byte) (Interval, error) {
	c, v := cursor{rest: bytes.TrimSpace(text)}, Interval{}
	negative := c.sign()
	if leading := int64(c.number(999_999_999)); c.skip(' ') {
		v.Days, v.Clock = leading, c.clock()
	} else {
		v.Months = 12*leading + int64(c.after('-', 11))
	}
	if c.failed || len(c.rest) > 0 {
		return Interval{}, ErrInterval
	}
	if negative {
		v = Interval{-v.Months, -v.Days, -v.Clock}
	}
	return v, nil
}

// cursor reads a literal's text, and remembers whether any part was wrong.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) skip(b byte) bool {
	found := len(c.rest) > 0 && c.rest[0] == b
	if found {
		c.rest = c.rest[1:]
	}
	return found
}

func (c *cursor) expect(b byte) { c.failed = !c.skip(b) || c.failed }

func (c *cursor) sign() (negative bool) { return !c.skip('+') && c.skip('-') }

func (c *cursor) digits() (digits []byte) {
	n := 0
	for n < len(c.rest) && isDigit(c.rest[n]) {
		n++
	}
	digits, c.rest = c.rest[:n], c.rest[n:]
	return digits
}

func (c *cursor) number(most int) (n int) {
	digits := c.digits()
	for _, d := range digits {
		n = min(10*n+int(d-'0'), most+1)
	}
	c.failed = c.failed || len(digits) == 0 || n > most
	return n
}

func (c *cursor) after(separator byte, most int) int {
	c.expect(separator)
	return c.number(most)
}

// clock reads HH:MI:SS and a fraction, which may be a bare point.
func (c *cursor) clock() time.Duration {
	total := time.Duration(3600*c.number(23)+60*c.after(':', 59)+c.after(':', 59)) * time.Second
	if c.skip('.') {
		unit := time.Second
		for _, d := range c.digits() {
			unit /= 10
			total, c.failed = total+time.Duration(d-'0')*unit, c.failed || unit == 0
		}
	}
	return total
}
