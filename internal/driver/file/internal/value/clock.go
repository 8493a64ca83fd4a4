package value

import (
	"bytes"
	"time"
)

const day = 24 * time.Hour

// clock is a time of day, with the offset from UTC that was written after it.
type clock struct {
	time, offset time.Duration
}

// readClock parses a time such as 9:30, 09:30:15.25+02:00, 093015Z or 9:30 PM, with at most scale decimals.
func readClock(text []byte, scale int) (clock, error) {
	fields, count, text := cutFields(text)
	hour, minute, second := fields[0], fields[1], fields[2]
	if count < 2 || minute > 59 || second > 59 {
		return clock{}, errSpelling
	}
	var c clock
	var rounded bool
	if count == 3 && len(text) > 1 && (text[0] == '.' || text[0] == ',') && isDigit(text[1]) {
		c.time, rounded, text = cutFraction(text[1:], scale)
	}
	text = skipSpaces(text)
	if len(text) >= 2 && text[1]|' ' == 'm' && (text[0]|' ' == 'a' || text[0]|' ' == 'p') {
		if hour < 1 || hour > 12 {
			return clock{}, errSpelling
		}
		hour %= 12
		if text[0]|' ' == 'p' {
			hour += 12
		}
		text = skipSpaces(text[2:])
	}
	c.time += duration(hour, minute, second)
	var ok bool
	if c.offset, ok = readOffset(text); !ok || c.time > day {
		return clock{}, errSpelling
	}
	if rounded {
		return clock{}, errRounded
	}
	return c, nil
}

// cutFields reads hours, minutes and seconds as far as they are there, all with colons or all without.
func cutFields(text []byte) (fields [3]int, count int, rest []byte) {
	hour, rest := cutDigits(text, 2)
	fields[0] = hour.value
	if hour.digits == 0 {
		return fields, 0, text
	}
	colons := len(rest) > 0 && rest[0] == ':'
	for count = 1; count < len(fields) && len(rest) > 0 && colons == (rest[0] == ':'); count++ {
		digits := rest
		if colons {
			digits = rest[1:]
		}
		field, after := cutDigits(digits, 2)
		if field.digits != 2 {
			break
		}
		fields[count], rest = field.value, after
	}
	return fields, count, rest
}

func cutFraction(text []byte, scale int) (fraction time.Duration, rounded bool, rest []byte) {
	unit := time.Second
	for place := 1; len(text) > 0 && isDigit(text[0]); place, text = place+1, text[1:] {
		unit /= 10
		fraction += time.Duration(text[0]-'0') * unit
		rounded = rounded || place > scale && text[0] != '0'
	}
	return fraction, rounded, text
}

// readOffset knows no zone's name but UTC's, since an abbreviation such as IST stands for several.
func readOffset(text []byte) (time.Duration, bool) {
	if len(text) == 0 || len(text) == 1 && text[0]|' ' == 'z' {
		return 0, true
	}
	if name := string(text[:min(3, len(text))]); name == "UTC" || name == "GMT" {
		text = text[3:]
		if len(text) == 0 {
			return 0, true
		}
	}
	fields, count, rest := cutFields(text[1:])
	offset := duration(fields[0], fields[1], fields[2])
	if text[0] == '-' {
		offset = -offset
	}
	inRange := fields[0] < 16 && fields[1] < 60 && fields[2] < 60
	return offset, (text[0] == '+' || text[0] == '-') && count > 0 && len(rest) == 0 && inRange
}

func skipSpaces(text []byte) []byte {
	if len(text) > 0 && (text[0] == ' ' || text[0] > 127) {
		return bytes.TrimSpace(text)
	}
	return text
}

func duration(hours, minutes, seconds int) time.Duration {
	return time.Duration((hours*60+minutes)*60+seconds) * time.Second
}
