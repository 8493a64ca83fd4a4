package pgoutput

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"github.com/kmrun/kmrun/internal/driver/wire"
)

// Times and intervals are read here because pgtype allocates for each.

// clockMicros reads a time of day, or the last part of an interval, such as -100:05:06.7.
func clockMicros(text []byte) (int64, error) {
	const fractionDigits = 6
	c := cursor{rest: text}
	c.skip('+')
	negative := c.skip('-')
	hours, _ := c.digits()
	c.expect(':')
	minutes, _ := c.digits()
	c.expect(':')
	seconds, _ := c.digits()
	fraction, width := int64(0), 0
	if c.skip('.') {
		fraction, width = c.digits()
	}
	if c.end() != nil || width > fractionDigits {
		return 0, errNotOfType
	}
	for ; width < fractionDigits; width++ {
		fraction *= 10
	}
	micros := ((hours*60+minutes)*60+seconds)*1_000_000 + fraction
	if negative {
		micros = -micros
	}
	return micros, nil
}

// digits reads one or more.
func (c *cursor) digits() (number int64, width int) {
	for ; width < len(c.rest) && '0' <= c.rest[width] && c.rest[width] <= '9'; width++ {
		number = number*10 + int64(c.rest[width]-'0')
	}
	c.bytes(width)
	if width == 0 {
		c.fail()
	}
	return number, width
}

var infiniteIntervals = map[string]wire.Interval{"infinity": wire.IntervalInfinity, "-infinity": wire.IntervalNegativeInfinity}

// appendInterval reads text such as -1 years 2 mons +3 days 04:05:06.
func appendInterval(to, text []byte) ([]byte, error) {
	var months, days, micros int64
	if infinite, is := infiniteIntervals[string(text)]; is {
		months, days, micros, text = int64(infinite.Months), int64(infinite.Days), infinite.Micros, nil
	}
	for len(text) > 0 {
		amount, rest, hasUnit := bytes.Cut(text, []byte(" "))
		if !hasUnit {
			var err error
			if micros, err = clockMicros(amount); err != nil {
				return to, err
			}
			break
		}
		count, err := strconv.ParseInt(string(amount), 10, 32)
		if err != nil {
			return to, err
		}
		var unit []byte
		switch unit, text, _ = bytes.Cut(rest, []byte(" ")); string(unit) {
		case "year", "years":
			months += 12 * count
		case "mon", "mons":
			months += count
		case "day", "days":
			days = count
		default:
			return to, errNotOfType
		}
	}
	to = binary.BigEndian.AppendUint64(to, uint64(micros))
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(to, uint32(days)), uint32(months)), nil
}
