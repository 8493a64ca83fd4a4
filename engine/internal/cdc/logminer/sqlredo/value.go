package sqlredo

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Form is how a value is written. Only its column's type says what it means, since numbers come in quotes too.
type Form int

// The forms.
const (
	// Unknown is a value that LogMiner cannot show, or shows in a form that is not decoded.
	Unknown Form = iota
	Null
	Plain
	// Hex is binary data, as hexadecimal digits.
	Hex
	// Time is a date or a timestamp, for ParseMoment.
	Time
	// Span is an interval, for ParseInterval.
	Span
	// EmptyLOB is an empty LOB, or stands in for one that later records write.
	EmptyLOB
)

// Value is a literal, with its quotes and escapes undone.
type Value struct {
	Form Form
	Text string
}

func (p *parser) value() Value {
	for p.kind == comment { // such as the one that marks JSON
		p.advance()
	}
	switch p.kind {
	case number:
		return Value{Plain, p.take(number, "")}
	case quoted:
		return Value{Plain, p.take(quoted, "")}
	case name: // the constructor of an object
		return p.unknown()
	case symbol:
		if p.skip("-") {
			p.expect("Inf")
			return Value{Plain, "-Inf"}
		}
		if p.skip(":") { // a bind variable, whose value follows in later rows
			return p.unknown()
		}
	default:
	}
	switch function := p.take(word, "a value"); function {
	case "NULL", "null":
		return Value{Form: Null}
	case "TO_DATE", "TO_TIMESTAMP", "TO_TIMESTAMP_TZ":
		return Value{Time, p.moment()}
	case "TO_YMINTERVAL", "TO_DSINTERVAL":
		return Value{Span, p.argument()}
	case "HEXTORAW":
		return Value{Hex, p.argument()}
	case "XMLType", "XMLTYPE":
		return p.xml()
	case "Inf", "Nan":
		return Value{Plain, function}
	case "UNISTR":
		return Value{Plain, p.national()}
	case "EMPTY_CLOB", "EMPTY_BLOB":
		p.expect("(")
		p.expect(")")
		return Value{Form: EmptyLOB}
	}
	return p.unknown()
}

// unknown passes over the rest of a value that cannot be decoded, such as Unsupported Type or a call of a function.
func (p *parser) unknown() Value {
	for depth := 0; depth > 0 || !p.endsValue(); p.advance() {
		switch {
		case p.kind == end || p.kind == broken || p.kind == quoted && depth == 0:
			p.fail("the value's end")
			return Value{}
		case p.is("("):
			depth++
		case p.is(")"):
			depth--
		}
	}
	return Value{}
}

func (p *parser) endsValue() bool {
	return p.kind == end || p.is(",") || p.is(")") || p.is(";") || p.is("and") || p.is("where") || p.is("for")
}

func (p *parser) xml() (v Value) {
	p.expect("(")
	if p.kind == quoted {
		v = Value{Plain, p.take(quoted, "")}
	}
	p.unknown()
	p.expect(")")
	return v
}

func (p *parser) argument() string {
	p.expect("(")
	text := p.take(quoted, "text")
	p.expect(")")
	return text
}

// moment refuses any mask but the session's own, since the default one loses the century and the time.
func (p *parser) moment() string {
	p.expect("(")
	text := p.take(quoted, "a date")
	if p.skip(",") {
		if p.kind == quoted && !strings.HasPrefix(strings.TrimPrefix(p.text, "S"), "YYYY-MM-DD HH24:MI:SS") {
			p.fail("the mask YYYY-MM-DD HH24:MI:SS")
		}
		p.take(quoted, "a mask")
	}
	if p.skip(",") {
		p.take(quoted, "a language setting")
	}
	p.expect(")")
	return text
}

// national joins the pieces of a UNISTR before it decodes them, since a cut can fall inside a surrogate pair.
func (p *parser) national() string {
	var joined strings.Builder
	joined.WriteString(p.argument())
	for p.skip("||") {
		p.expect("UNISTR")
		joined.WriteString(p.argument())
	}
	escaped := joined.String()
	text := make([]byte, 0, len(escaped))
	unit := func() rune {
		if len(escaped) >= 5 && escaped[0] == '\\' {
			if code, err := strconv.ParseUint(escaped[1:5], 16, 16); err == nil {
				escaped = escaped[5:]
				return rune(code)
			}
		}
		p.fail("UNISTR with well-formed UTF-16")
		return 0
	}
	for escaped != "" && p.err == nil {
		switch {
		case escaped[0] != '\\':
			text, escaped = append(text, escaped[0]), escaped[1:]
		case strings.HasPrefix(escaped, `\\`):
			text, escaped = append(text, '\\'), escaped[2:]
		default:
			r := unit()
			if utf16.IsSurrogate(r) {
				r = utf16.DecodeRune(r, unit())
				if r == utf8.RuneError {
					p.fail("UNISTR with well-formed UTF-16")
				}
			}
			text = utf8.AppendRune(text, r)
		}
	}
	return string(text)
}
