package value

import (
	"bytes"
	"strconv"
)

// maxExponent is beyond what any database's numbers reach.
const maxExponent = 200_000

// number is a decimal number of any length: digits times ten to the exponent.
type number struct {
	negative bool
	digits   []byte // in ASCII, with no zero in front, so that zero has none
	exponent int
	marked   bool // its text had more than a sign and digits
}

// thousandsMarks can stand between groups of digits whatever the decimal mark is.
var thousandsMarks = [][]byte{[]byte(" "), []byte("'"), []byte("\u00a0"), []byte("\u202f"), []byte("\u2009"), []byte("\u2019")}

// read parses text in which point is the decimal mark. The other of "." and "," may mark thousands.
func (n *number) read(text []byte, point byte) bool {
	n.digits, n.exponent = n.digits[:0], 0
	text, n.negative = cutSign(text)
	whole := n.take(text)
	n.marked = whole < len(text)
	if !n.marked {
		return whole > 0
	}
	grouped := 0
	if whole > 0 && whole <= 3 && text[whole] != point && text[0] != '0' {
		grouped = n.takeGroups(text[whole:], point)
	}
	text = text[whole+grouped:]
	fraction := 0
	if len(text) > 0 && text[0] == point {
		fraction = n.take(text[1:])
		text, n.exponent = text[1+fraction:], -fraction
	}
	if len(text) > 1 && text[0]|' ' == 'e' && grouped == 0 {
		power, err := strconv.Atoi(string(text[1:]))
		if err != nil || power > maxExponent || power < -maxExponent {
			return false
		}
		text, n.exponent = nil, n.exponent+power
	}
	return len(text) == 0 && whole+fraction > 0
}

// cutSign takes off a sign, also as typesetters and accountants write it.
func cutSign(text []byte) (rest []byte, negative bool) {
	last := len(text) - 1
	switch {
	case last < 1, isDigit(text[0]) && isDigit(text[last]):
		return text, false
	case text[0] == '-', text[0] == '+':
		return text[1:], text[0] == '-'
	case text[last] == '-':
		return text[:last], true
	case text[0] == '(' && text[last] == ')':
		return text[1:last], true
	}
	return bytes.CutPrefix(text, []byte("\u2212"))
}

// take adds the digits at the start of text, and returns how many there are.
func (n *number) take(text []byte) int {
	for i, c := range text {
		if !isDigit(c) {
			return i
		}
		if c != '0' || len(n.digits) > 0 {
			n.digits = append(n.digits, c)
		}
	}
	return len(text)
}

// takeGroups adds groups of three digits that all follow the same mark, and returns how many bytes they take up.
func (n *number) takeGroups(text []byte, point byte) int {
	var mark []byte
	if c := text[0]; c != point && (c == '.' || c == ',') {
		mark = text[:1]
	}
	for _, candidate := range thousandsMarks {
		if bytes.HasPrefix(text, candidate) {
			mark = candidate
		}
	}
	length := 0
	for mark != nil && bytes.HasPrefix(text[length:], mark) && n.take(text[length+len(mark):]) == 3 {
		length += len(mark) + 3
	}
	return length
}

// significant returns the digits without the zeros at their end, and the exponent that goes with them.
func (n *number) significant() (digits []byte, exponent int) {
	digits, exponent = n.digits, n.exponent
	if len(digits) == 0 {
		return nil, 0
	}
	for digits[len(digits)-1] == '0' {
		digits, exponent = digits[:len(digits)-1], exponent+1
	}
	return digits, exponent
}

// size counts the digits that are needed before and after the decimal point.
func (n *number) size() (whole, decimals int) {
	digits, exponent := n.significant()
	return max(0, len(digits)+exponent), max(0, -exponent)
}

func (n *number) integer(bits int) (int64, error) {
	const maxDigits = 19
	whole, decimals := n.size()
	if decimals > 0 {
		return 0, errRounded
	}
	if whole > maxDigits {
		return 0, errRange
	}
	var magnitude uint64
	for i := range whole {
		magnitude *= 10
		if i < len(n.digits) {
			magnitude += uint64(n.digits[i] - '0')
		}
	}
	limit := uint64(1) << (bits - 1)
	if magnitude > limit || magnitude == limit && !n.negative {
		return 0, errRange
	}
	if n.negative {
		magnitude = -magnitude
	}
	return int64(magnitude), nil
}

// float returns the nearest binary fraction, provided that it prints as the same digits again.
func (n *number) float(bits int) (float64, error) {
	digits, exponent := n.significant()
	var given, printed [64]byte
	text := append(append(append(given[:0], '0'), digits...), 'e')
	f, err := strconv.ParseFloat(string(strconv.AppendInt(text, int64(exponent), 10)), bits)
	if err != nil || f == 0 && len(digits) > 0 {
		return 0, errRange
	}
	const safeDigits, safeExponent = 6, 30 // every float type holds these
	safe := len(digits) <= safeDigits*bits/32 && exponent > -safeExponent
	if !safe && !sameDigits(strconv.AppendFloat(printed[:0], f, 'e', -1, bits), digits) &&
		!sameDigits(strconv.AppendFloat(printed[:0], f, 'e', len(digits)-1, bits), digits) {
		return 0, errRounded
	}
	if n.negative {
		f = -f
	}
	return f, nil
}

// sameDigits compares the digits of a number printed as d.ddde+dd.
func sameDigits(printed, digits []byte) bool {
	mantissa := printed[:bytes.IndexByte(printed, 'e')]
	return mantissa[0] == digits[0] && bytes.Equal(mantissa[min(2, len(mantissa)):], digits[1:])
}

func isDigit(c byte) bool { return c-'0' <= 9 }
