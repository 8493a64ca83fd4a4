package repository

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kmrun/kmrun/internal/sqltext"
)

// Expr is a piece of SQL, in the dialect of the database that ODI ran it on.
type Expr struct {
	Text string
	// Refs lists the attributes that the text names, in its order.
	Refs []Ref
	// Input is the input that it reads, where a component has an expression for each.
	Input *Point
	// Unreadable completes the sentence "the text ..." if the export does not give the text.
	Unreadable string
}

// Ref is the place of an attribute's name in an expression.
type Ref struct {
	Start, End int
	Attribute  *Attribute
}

// Empty reports whether there is no SQL.
func (e Expr) Empty() bool { return e.Unreadable == "" && sqltext.Blank(e.Text) }

// Attribute returns the attribute if the expression is nothing else.
func (e Expr) Attribute() *Attribute {
	if len(e.Refs) == 1 && sqltext.Blank(e.Text[:e.Refs[0].Start]) && sqltext.Blank(e.Text[e.Refs[0].End:]) {
		return e.Refs[0].Attribute
	}
	return nil
}

// referenceTo is an expression that only names an attribute.
func referenceTo(a *Attribute) Expr {
	return Expr{Text: a.Name, Refs: []Ref{{0, len(a.Name), a}}}
}

// and joins conditions.
func and(conditions ...Expr) Expr {
	if len(conditions) == 1 {
		return conditions[0]
	}
	var all Expr
	var text strings.Builder
	for _, condition := range conditions {
		if condition.Unreadable != "" {
			return condition
		}
		tokens := sqltext.Tokens(condition.Text)
		if len(tokens) == 0 {
			continue
		}
		if text.Len() > 0 {
			text.WriteString(" AND ")
		}
		start, end, opening, closing := tokens[0].Start, tokens[len(tokens)-1].End, "", ""
		if slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return t.Is("or") || t.Is("#") }) {
			opening, closing = "(", ")"
		}
		shift := text.Len() + len(opening) - start
		for _, ref := range condition.Refs {
			all.Refs = append(all.Refs, Ref{ref.Start + shift, ref.End + shift, ref.Attribute})
			end = max(end, ref.End)
		}
		text.WriteString(opening + condition.Text[start:end] + closing)
	}
	all.Text = text.String()
	return all
}

// scope finds the attributes that an expression names.
type scope struct {
	// written holds the names that ODI has resolved itself.
	written map[string]*Attribute
	// components holds all others by their names in upper case.
	components map[string]*Component
}

// resolve fills in an expression's Refs.
func (s scope) resolve(e Expr) Expr {
	tokens, done := sqltext.Tokens(e.Text), 0
	for i, token := range tokens {
		if token.Start < done || token.Kind == sqltext.String || i > 0 && (tokens[i-1].Is(".") || tokens[i-1].Is("#")) {
			continue
		}
		if a, length := s.attributeAt(e.Text[token.Start:]); a != nil {
			done = token.Start + length
			e.Refs = append(e.Refs, Ref{token.Start, done, a})
		}
	}
	return e
}

// attributeAt finds the attribute whose name starts the text. ODI's names can hold any character, so the longest one wins.
func (s scope) attributeAt(text string) (found *Attribute, length int) {
	for name, a := range s.written {
		if len(name) > length && strings.HasPrefix(text, name) && endsName(text[len(name):]) {
			found, length = a, len(name)
		}
	}
	if found != nil {
		return found, length
	}
	alias, rest := cutAlias(text)
	c := s.components[strings.ToUpper(alias)]
	if c != nil && c.Kind == Dataset {
		alias, rest = cutAlias(rest)
		c = s.components[strings.ToUpper(alias)]
	}
	if c == nil {
		return nil, 0
	}
	for _, a := range c.Attributes() {
		for _, name := range []string{a.Name, `"` + a.Name + `"`} {
			if n := len(name); n > length && n <= len(rest) && strings.EqualFold(rest[:n], name) && endsName(rest[n:]) {
				found, length = a, n
			}
		}
	}
	if found == nil && c.Datastore != nil && c.Datastore.Undescribed && len(c.Outputs) > 0 {
		// Only its uses tell which columns it has.
		length = nameLength(rest)
		if length > 0 {
			found = c.Outputs[0].add(strings.Trim(rest[:length], `"`))
		}
	}
	return found, len(text) - len(rest) + length
}

// cutAlias takes a name and its dot off the text's start. The alias is empty if there is none.
func cutAlias(text string) (alias, rest string) {
	n := nameLength(text)
	if rest, ok := strings.CutPrefix(text[n:], "."); ok {
		return strings.Trim(text[:n], `"`), rest
	}
	return "", text
}

func nameLength(text string) int {
	if quoted, ok := strings.CutPrefix(text, `"`); ok {
		if end := strings.IndexByte(quoted, '"'); end > 0 {
			return end + 2
		}
		return 0
	}
	return len(text) - len(strings.TrimLeftFunc(text, inName))
}

func inName(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_$#", r)
}

func endsName(rest string) bool {
	next, _ := utf8.DecodeRuneInString(rest)
	return !inName(next)
}
