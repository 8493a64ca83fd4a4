package dialect

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/internal/sqltext"
)

// spelling is the syntax of a type's name. SQL is always rebuilt from it and never copied from the input, so that
// nothing but a type can get through.
type spelling struct {
	name       string   // words in lower case, or a qualified or quoted name
	args       []string // what the parenthesis holds
	dimensions []string // what each pair of brackets holds
}

func (s spelling) String() string {
	if len(s.args) == 0 {
		return s.name
	}
	return s.name + "(" + strings.Join(s.args, ",") + ")"
}

// number returns an argument that must lie between low and high, or fallback if the argument is absent.
func (s spelling) number(index, fallback, low, high int) (int, error) {
	if index >= len(s.args) {
		return fallback, nil
	}
	n, err := strconv.Atoi(s.args[index])
	if err != nil || n < low || n > high {
		return 0, fmt.Errorf("%s is not a number from %d to %d", s.args[index], low, high)
	}
	return n, nil
}

var (
	// laterWords may follow the first word of a type's name.
	laterWords = wordSet("precision varying with without time zone year month day hour minute second to " +
		"signed unsigned zerofill")
	// containers hold other types, which have names in those that map to true.
	containers = map[string]bool{"struct": true, "union": true, "row": true, "map": false, "tuple": false}
)

const maxTypeNesting = 32

type spellingParser struct {
	source string
	tokens []sqltext.Token
	depth  int
	// member spells a type that is inside a container.
	member func(spelling) (string, error)
}

func parseSpelling(source string, member func(spelling) (string, error)) (spelling, error) {
	if strings.ContainsRune(source, 0) {
		return spelling{}, errors.New("it holds a NUL byte")
	}
	p := &spellingParser{source: source, tokens: sqltext.Tokens(source), member: member}
	s, err := p.spelling()
	if err == nil && len(p.tokens) > 0 {
		err = p.unexpected()
	}
	return s, err
}

func (p *spellingParser) spelling() (s spelling, err error) {
	p.depth++
	if p.depth > maxTypeNesting {
		return s, errors.New("it is nested too deeply")
	}
	defer func() { p.depth-- }()
	if s.name, err = p.qualifiedName(); err != nil {
		return s, err
	}
	s.name += p.words()
	if p.take("(") {
		if s.args, err = p.args(s.name); err != nil {
			return s, err
		}
		s.name += p.words()
	}
	if p.take("array") && !p.peek().Is("[") {
		s.dimensions = []string{""}
	}
	for p.take("[") {
		size := ""
		if p.peek().Kind == sqltext.Number {
			size = p.next().Text
		}
		if !p.take("]") {
			return s, p.unexpected()
		}
		s.dimensions = append(s.dimensions, size)
	}
	return s, nil
}

func (p *spellingParser) qualifiedName() (string, error) {
	name, err := p.name(strings.ToLower)
	if err != nil || !p.take(".") {
		return name, err
	}
	last, err := p.name(strings.ToLower)
	return name + "." + last, err
}

func (p *spellingParser) name(fold func(string) string) (string, error) {
	switch token := p.peek(); {
	case token.Kind == sqltext.Word && !strings.ContainsFunc(token.Text, isInvisible):
		return fold(p.next().Text), nil
	case token.Kind == sqltext.Quoted && p.source[token.Start:token.End] == quote(`"`, token.Text):
		return quote(`"`, p.next().Text), nil
	}
	return "", p.unexpected()
}

// isInvisible finds the spaces beyond ASCII, at which DuckDB would split what looks like one word.
func isInvisible(r rune) bool { return !strconv.IsPrint(r) }

func (p *spellingParser) words() (words string) {
	for p.peek().Kind == sqltext.Word && laterWords[strings.ToLower(p.peek().Text)] {
		words += " " + strings.ToLower(p.next().Text)
	}
	return words
}

func (p *spellingParser) args(of string) (args []string, err error) {
	read := p.constant
	if named, isContainer := containers[of]; isContainer {
		read = func() (string, error) { return p.field(named) }
	}
	for {
		arg, err := read()
		if err != nil {
			return nil, err
		}
		args = append(args, arg)
		if p.take(")") {
			return args, nil
		}
		if !p.take(",") {
			return nil, p.unexpected()
		}
	}
}

func (p *spellingParser) field(named bool) (field string, err error) {
	if named {
		if field, err = p.name(strings.Clone); err != nil {
			return "", err
		}
		field += " "
	}
	inner, err := p.spelling()
	if err != nil {
		return "", err
	}
	member, err := p.member(inner)
	return field + member, err
}

// constant reads a size, an enum's label, or a word such as the Point of geometry(Point,4326).
func (p *spellingParser) constant() (string, error) {
	sign := ""
	if p.take("-") {
		sign = "-"
	}
	token := p.peek()
	switch {
	case token.Kind == sqltext.Number, sign == "" && token.Kind == sqltext.String && token.Text[0] == '\'':
		return sign + p.next().Text, nil
	case sign == "":
		return p.name(strings.Clone)
	}
	return "", p.unexpected()
}

func (p *spellingParser) peek() sqltext.Token {
	if len(p.tokens) == 0 {
		return sqltext.Token{Kind: sqltext.Symbol}
	}
	return p.tokens[0]
}

func (p *spellingParser) next() sqltext.Token {
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

func (p *spellingParser) take(text string) bool {
	found := p.peek().Is(text)
	if found {
		p.next()
	}
	return found
}

func (p *spellingParser) unexpected() error {
	if len(p.tokens) == 0 {
		return errors.New("it ends too soon")
	}
	return fmt.Errorf("unexpected %q", p.source[p.tokens[0].Start:p.tokens[0].End])
}
