package sqltext

import (
	"iter"
	"regexp"
	"slices"
	"strings"
)

// Kind is the class of a token.
type Kind int

// The kinds of token. Comments and white space yield none.
const (
	Word   Kind = iota // a keyword or an unquoted name
	Quoted             // a name in double quotes or backticks
	String
	Number
	Symbol
)

// Token is a piece of SQL. Text is unquoted for a Quoted name and as written otherwise.
type Token struct {
	Kind       Kind
	Text       string
	Start, End int
}

// Is reports whether t is the given keyword, in any letter case, or symbol.
func (t Token) Is(text string) bool {
	return (t.Kind == Word || t.Kind == Symbol) && strings.EqualFold(t.Text, text)
}

// IsName reports whether t can name a column or a table.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == Quoted }

var (
	dollarTag = regexp.MustCompile(`^\$([\pL_][\pL\d_]*)?\$`)
	number    = regexp.MustCompile(`^\d[\d_]*(\.\d*)?([eE][+-]?\d+)?`)
)

// Tokens splits sql. A string or comment that never ends runs to the end of the text.
func Tokens(sql string) []Token {
	// Most texts are short expressions, which then need one allocation.
	return slices.AppendSeq(make([]Token, 0, min(len(sql)/3+1, 32)), All(sql))
}

// All yields the Tokens one by one.
func All(sql string) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		for at := 0; at < len(sql); {
			rest := sql[at:]
			if skip := blankLength(rest); skip > 0 {
				at += skip
				continue
			}
			kind, length := scan(rest)
			token := Token{Kind: kind, Text: rest[:length], Start: at, End: at + length}
			if kind == Quoted {
				quote := rest[:1]
				token.Text = strings.TrimSuffix(token.Text[1:], quote)
				if strings.Contains(token.Text, quote) {
					token.Text = strings.ReplaceAll(token.Text, quote+quote, quote)
				}
			}
			if !yield(token) {
				return
			}
			at += length
		}
	}
}

// Blank reports whether sql holds nothing but white space and comments.
func Blank(sql string) bool {
	for sql != "" {
		skip := blankLength(sql)
		if skip == 0 {
			return false
		}
		sql = sql[skip:]
	}
	return true
}

// Statements splits a script at its semicolons, except those of PL/SQL. Each statement runs from its first token to its last.
func Statements(script string) []string {
	var statements []string
	for tokens := Tokens(script); len(tokens) > 0; {
		length := blockLength(script, tokens)
		if length == 0 {
			for length < len(tokens) && !tokens[length].Is(";") {
				length++
			}
		}
		if length > 0 {
			statements = append(statements, script[tokens[0].Start:tokens[length-1].End])
		}
		tokens = tokens[min(length+1, len(tokens)):]
	}
	return statements
}

func blankLength(s string) int {
	switch {
	case s[0] > '/':
		return 0
	case strings.HasPrefix(s, "--"):
		return through(s, 2, "\n")
	case strings.HasPrefix(s, "/*"):
		return commentLength(s)
	}
	n := 0
	for n < len(s) && (s[n] == ' ' || s[n] == '\n' || s[n] == '\t' || s[n] == '\r' || s[n] == '\f') {
		n++
	}
	return n
}

// commentLength measures a block comment, in which others can nest.
func commentLength(s string) int {
	depth := 0
	for i := 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			depth, i = depth-1, i+1
			if depth == 0 {
				return i + 1
			}
		}
	}
	return len(s)
}

// through returns the length of s up to and including the first closer at or after from.
func through(s string, from int, closer string) int {
	if i := strings.Index(s[from:], closer); i >= 0 {
		return from + i + len(closer)
	}
	return len(s)
}

func scan(s string) (Kind, int) {
	switch c := s[0]; {
	case c == '\'':
		return String, quotedLength(s, false)
	case strings.HasPrefix(s, "e'") || strings.HasPrefix(s, "E'"):
		return String, 1 + quotedLength(s[1:], true)
	case c == '"' || c == '`':
		return Quoted, quotedLength(s, false)
	case c == '$':
		if tag := dollarTag.FindString(s); tag != "" {
			return String, through(s, len(tag), tag)
		}
	case isDigit(c):
		return Number, numberLength(s)
	case isLetter(c):
		if n := alternativeLength(s); n > 0 {
			return String, n
		}
		n := 1
		for n < len(s) && (isLetter(s[n]) || isDigit(s[n]) || s[n] == '$') {
			n++
		}
		return Word, n
	case strings.HasPrefix(s, "::"):
		return Symbol, 2
	}
	return Symbol, 1
}

// numberLength spares the pattern for plain digits, which most numbers are.
func numberLength(s string) int {
	rest := strings.TrimLeft(s, "0123456789")
	if rest == "" || !strings.ContainsRune("_.eE", rune(rest[0])) {
		return len(s) - len(rest)
	}
	return len(number.FindString(s))
}

func quotedLength(s string, backslashEscapes bool) int {
	for i := 1; i < len(s); i++ {
		switch {
		case backslashEscapes && s[i] == '\\', s[i] == s[0] && i+1 < len(s) && s[i+1] == s[0]:
			i++
		case s[i] == s[0]:
			return i + 1
		}
	}
	return len(s)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return c == '_' || c >= 0x80 || 'a' <= c|0x20 && c|0x20 <= 'z' }
