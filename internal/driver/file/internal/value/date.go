package value

import (
	"bytes"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	dateSeparators = "-/., 年月日"
	// centuryPivot is POSIX's: a year of two digits is 1969 to 2068.
	centuryPivot = 69
	maxYear      = 294_000 // a timestamp's microseconds fit in 64 bits until a little after this
	minYear      = -4712
)

// civil is a day of the Gregorian calendar. The year before 1 is 0.
type civil struct {
	year, month, day int
}

func (c civil) valid() bool {
	if c.month < 1 || c.month > 12 || c.day < 1 || c.year > maxYear || c.year < minYear {
		return false
	}
	return c.day <= 28 || time.Date(c.year, time.Month(c.month), c.day, 0, 0, 0, 0, time.UTC).Day() == c.day
}

// part is one of a date's three parts. A month's name has no digits.
type part struct {
	value, digits int
}

// readDate parses the date at the start of text, and returns what follows it. Only text that people spelled
// is subject to the pattern.
func (p *Parser) readDate(text []byte, pattern DatePattern) (civil, []byte, error) {
	parts, rest, ok := splitDate(text, pattern)
	if !ok {
		return civil{}, nil, errSpelling
	}
	order, yearFirst := pattern.order, parts[0].digits >= 4
	switch {
	case yearFirst && order != "YDM":
		order = "YMD"
	case parts[2].digits <= 2 && !yearFirst && !pattern.shortYear:
		if order != "" || parts[2].digits != 2 {
			return civil{}, nil, errSpelling
		}
		return civil{}, nil, p.refuse("has %s, whose year has two digits", quote(text)).
			WithHint("say how it is written, such as `date_format: DD/MM/YY`, which reads the years 1969 to 2068")
	case parts[0].digits == 0 && order != "MYD":
		order = "MDY"
	case parts[1].digits == 0 && (order == "" || order == "MDY" || parts[2].digits >= 4):
		order = "DMY"
	case order == "":
		valid := [2]bool{arrange(parts, "DMY").valid(), arrange(parts, "MDY").valid()}
		answer, err := p.pick(text, valid, parts[0].value == parts[1].value)
		if err != nil {
			return civil{}, nil, err
		}
		order = [2]string{"DMY", "MDY"}[answer]
	}
	date := arrange(parts, order)
	rest, beforeChrist := bytes.CutSuffix(rest, []byte(" BC"))
	if date.year == 0 {
		return civil{}, nil, errSpelling
	}
	if beforeChrist {
		date.year = 1 - date.year
	}
	if !date.valid() {
		return civil{}, nil, errSpelling
	}
	return date, rest, nil
}

// arrange takes the parts in an order. A part that cannot play its role leaves the date invalid.
func arrange(parts [3]part, order string) civil {
	var date civil
	for i, part := range parts {
		switch role := order[i]; {
		case role == 'Y' && part.digits >= 4:
			date.year = part.value
		case role == 'Y' && part.digits == 2:
			date.year = 1900 + centuryPivot + (part.value+100-centuryPivot)%100
		case role == 'M' && part.digits <= 2:
			date.month = part.value
		case role == 'D' && part.digits <= 2 && part.digits > 0:
			date.day = part.value
		default:
			return civil{}
		}
	}
	return date
}

func splitDate(text []byte, pattern DatePattern) (parts [3]part, rest []byte, ok bool) {
	for i := range parts {
		if parts[i], rest = cutDigits(text, len(text)); parts[i].digits == 0 {
			parts[i].value, rest = cutMonth(text)
		}
		if len(rest) == len(text) {
			return parts, nil, false
		}
		if i == 0 && (parts[0].digits >= 8 || parts[0].digits == 6 && pattern.compact && pattern.shortYear) {
			return splitCompact(text, pattern)
		}
		text = rest
		if i < 2 {
			text = cutSeparator(text)
		}
	}
	return parts, bytes.TrimPrefix(rest, []byte("日")), true
}

// splitCompact reads a date that is one run of digits. Without a pattern the year comes first, and must be a recent
// one, so that 01022026 is not taken for a date in the year 102.
func splitCompact(text []byte, pattern DatePattern) (parts [3]part, rest []byte, ok bool) {
	guessed := !pattern.compact
	if guessed {
		pattern = DatePattern{order: "YMD"}
	}
	for i := range parts {
		width := 2
		if pattern.order[i] == 'Y' && !pattern.shortYear {
			width = 4
		}
		if parts[i], text = cutDigits(text, width); parts[i].digits != width {
			return parts, nil, false
		}
	}
	return parts, text, !guessed || parts[0].value >= 1800
}

func cutSeparator(text []byte) []byte {
	if len(text) > 1 && text[0] == '-' {
		return text[1:]
	}
	if r, size := utf8.DecodeRune(text); strings.ContainsRune(dateSeparators, r) {
		return bytes.TrimPrefix(text[size:], []byte(" "))
	}
	return text
}

// cutDigits reads up to limit digits. The value of more than 18 is meaningless.
func cutDigits(text []byte, limit int) (part, []byte) {
	var p part
	for p.digits < min(limit, len(text), 18) && isDigit(text[p.digits]) {
		p.value = p.value*10 + int(text[p.digits]-'0')
		p.digits++
	}
	return p, text[p.digits:]
}

// cutMonth reads a month's English name, or three or more of its first letters.
func cutMonth(text []byte) (int, []byte) {
	length := 0
	for length < len(text) && text[length]|' '-'a' < 26 {
		length++
	}
	for month := time.January; month <= time.December && length >= 3; month++ {
		if name := month.String(); length <= len(name) && strings.EqualFold(name[:length], string(text[:length])) {
			return int(month), text[length:]
		}
	}
	return 0, text
}
