package value

import (
	"bytes"
	"regexp"

	"github.com/kmrun/kmrun/internal/dialect"
)

var codeWithE = regexp.MustCompile(`^\d+[eE]\d+$`)

// isPadded reports whether a number is spelled like 00420 or 12E3.
func isPadded(text []byte) bool {
	unsigned, _ := cutSign(text)
	leadingZero := len(unsigned) > 1 && unsigned[0] == '0' && isDigit(unsigned[1])
	return leadingZero || (bytes.IndexByte(text, 'E') > 0 || bytes.IndexByte(text, 'e') > 0) && codeWithE.Match(text)
}

// isDecorated reports whether a number is spelled like +4712345678 or 555 010 199.
func isDecorated(text []byte) bool { return text[0] == '+' || bytes.IndexByte(text, ' ') >= 0 }

// isCode reports whether text is a number whose spelling says more than the column's type would keep.
func (p *Parser) isCode(text []byte) bool {
	kind := p.column.Type.Kind
	if len(text) == 0 || kind != dialect.Integer && kind != dialect.Decimal && kind != dialect.Float {
		return false
	}
	return (isPadded(text) || kind == dialect.Integer && isDecorated(text)) && (p.number.read(text, '.') || p.number.read(text, ','))
}
