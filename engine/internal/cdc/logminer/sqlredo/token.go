package sqlredo

import (
	"fmt"
	"strings"
)

type tokenKind int

const (
	end    tokenKind = iota
	word             // a keyword, a function or an alias
	name             // in double quotes
	quoted           // in single quotes
	number
	symbol
	comment
	broken // a quote or a comment that never ends
)

// scanner holds one token at a time. Its texts point into the statement, unless they had doubled quotes.
type scanner struct {
	source string
	// start and next are the offsets of the token and of what follows it.
	start, next int
	kind        tokenKind
	text        string
	err         error
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

func (s *scanner) advance() {
	at := s.next
	for at < len(s.source) && s.source[at] <= ' ' {
		at++
	}
	rest := s.source[at:]
	s.start, s.next = at, at
	if rest == "" || s.err != nil {
		s.kind, s.text = end, ""
		return
	}
	kind, length := symbol, 1
	switch c := rest[0]; {
	case c == '\'':
		s.scanQuoted(rest)
		return
	case c == '"':
		length = strings.IndexByte(rest[1:], '"')
		if length < 0 {
			s.kind = broken
			return
		}
		s.kind, s.text, s.next = name, rest[1:length+1], at+length+2
		return
	case c == ',' || c == '=' || c == '(' || c == ')':
	case isLetter(c):
		kind = word
		for length < len(rest) && (isLetter(rest[length]) || isDigit(rest[length])) {
			length++
		}
	case isDigit(c) || startsSignedNumber(rest):
		kind = number
		for length < len(rest) && strings.IndexByte("0123456789.eE+-", rest[length]) >= 0 {
			length++
		}
	case strings.HasPrefix(rest, "||"):
		length = 2
	case strings.HasPrefix(rest, "/*"):
		kind, length = comment, strings.Index(rest[2:], "*/")+4
		if length < 4 {
			s.kind = broken
			return
		}
	}
	s.kind, s.text, s.next = kind, rest[:length], at+length
}

func (s *scanner) scanQuoted(rest string) {
	at, doubled := 1, false
	for {
		length := strings.IndexByte(rest[at:], '\'')
		if length < 0 {
			s.kind = broken
			return
		}
		at += length + 1
		if at == len(rest) || rest[at] != '\'' {
			break
		}
		at, doubled = at+1, true
	}
	s.kind, s.text = quoted, rest[1:at-1]
	if doubled {
		s.text = strings.ReplaceAll(s.text, "''", "'")
	}
	s.next += at
}

// startsSignedNumber reports whether a text starts with a number that has a sign or a point before its first digit.
func startsSignedNumber(text string) bool {
	return len(text) > 1 && strings.IndexByte("+-.", text[0]) >= 0 && (isDigit(text[1]) || text[1] == '.')
}

// is reports whether a keyword or a symbol is next.
func (s *scanner) is(text string) bool {
	if s.kind == word {
		return len(s.text) == len(text) && (s.text == text || strings.EqualFold(s.text, text))
	}
	return s.kind == symbol && s.text == text
}

// skip passes over a keyword or a symbol, if it is next.
func (s *scanner) skip(text string) bool {
	if !s.is(text) {
		return false
	}
	s.advance()
	return true
}

func (s *scanner) expect(text string) {
	if !s.skip(text) {
		s.fail(text)
	}
}

func (s *scanner) take(kind tokenKind, what string) string {
	text := s.text
	if s.kind != kind {
		s.fail(what)
	}
	s.advance()
	return text
}

// fail keeps the first error, after which every token is the end. It quotes nothing, since the statement holds data.
func (s *scanner) fail(wanted string) {
	if s.err == nil {
		s.err = fmt.Errorf("%s is expected at byte %d", wanted, s.start+1)
	}
	s.kind = end
}
