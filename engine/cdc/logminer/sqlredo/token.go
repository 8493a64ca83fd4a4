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
	s.skipBlanks()
	rest := s.source[s.next:]
	s.start = s.next
	length := 1
	switch {
	case rest == "" || s.err != nil:
		s.kind, s.text = end, ""
		return
	case rest[0] == '\'':
		s.scanQuoted(rest)
		return
	case rest[0] == '"':
		inner, _, closed := strings.Cut(rest[1:], `"`)
		if s.kind, s.text = name, inner; !closed {
			s.kind = broken
			return
		}
		s.next += len(inner) + 2
		return
	case isLetter(rest[0]):
		for s.kind = word; length < len(rest) && (isLetter(rest[length]) || isDigit(rest[length])); {
			length++
		}
	case isDigit(rest[0]) || len(rest) > 1 && strings.IndexByte("+-.", rest[0]) >= 0 && (isDigit(rest[1]) || rest[1] == '.'):
		for s.kind = number; length < len(rest) && (isDigit(rest[length]) || strings.IndexByte(".eE+-", rest[length]) >= 0); {
			length++
		}
	case strings.HasPrefix(rest, "||"):
		s.kind, length = symbol, 2
	default:
		s.kind = symbol
	}
	s.text = rest[:length]
	s.next += length
}

func (s *scanner) skipBlanks() {
	for s.next < len(s.source) {
		switch c := s.source[s.next]; {
		case c == ' ' || c == '\n' || c == '\r' || c == '\t':
			s.next++
		case c == '/' && strings.HasPrefix(s.source[s.next:], "/*"):
			length := strings.Index(s.source[s.next+2:], "*/")
			if length < 0 {
				return
			}
			s.next += length + 4
		default:
			return
		}
	}
}

func (s *scanner) scanQuoted(rest string) {
	at, doubled := 1, false
	for {
		length := strings.IndexByte(rest[at:], '\'')
		if length < 0 {
			s.kind = broken
			return
		}
		if at += length + 1; at == len(rest) || rest[at] != '\'' {
			break
		}
		at, doubled = at+1, true
	}
	if s.kind, s.text = quoted, rest[1:at-1]; doubled {
		s.text = strings.ReplaceAll(s.text, "''", "'")
	}
	s.next += at
}

// skip passes over a keyword or a symbol, if it is next.
func (s *scanner) skip(text string) bool {
	if s.kind != word && s.kind != symbol || len(s.text) != len(text) || s.text != text && !strings.EqualFold(s.text, text) {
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
