package module

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
)

const maxSelectorWords = 500

var spaceParentheses = strings.NewReplacer("(", " ( ", ")", " ) ")

type predicate func(*Column) bool

// Select returns the columns that a selector picks, in their order. A selector combines all, key, time, new, unsteady, collated, the
// on_change values and tag:NAME with not, and, or (tightest first) and parentheses.
func Select(columns []Column, selector string) ([]Column, error) {
	p := selectorParser{words: strings.Fields(spaceParentheses.Replace(selector))}
	if len(p.words) > maxSelectorWords {
		return nil, fmt.Errorf("a selector can have at most %d words", maxSelectorWords)
	}
	picks := p.or()
	if len(p.words) > 0 {
		p.fail("%q is out of place", p.words[0])
	}
	if p.err != nil {
		return nil, fmt.Errorf("selector %q: %w", selector, p.err)
	}
	places := make([]int, 0, 64) // a Column is large, so the result is made at its final size
	for i := range columns {
		if picks(&columns[i]) {
			places = append(places, i)
		}
	}
	picked := slices.Grow([]Column(nil), len(places))
	for _, i := range places {
		picked = append(picked, columns[i])
	}
	return picked, nil
}

type selectorParser struct {
	words []string
	err   error
}

func (p *selectorParser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

func (p *selectorParser) take(word string) bool {
	if len(p.words) == 0 || !strings.EqualFold(p.words[0], word) {
		return false
	}
	p.words = p.words[1:]
	return true
}

func (p *selectorParser) or() predicate {
	left := p.and()
	if !p.take("or") {
		return left
	}
	right := p.or()
	return func(c *Column) bool { return left(c) || right(c) }
}

func (p *selectorParser) and() predicate {
	left := p.term()
	if !p.take("and") {
		return left
	}
	right := p.and()
	return func(c *Column) bool { return left(c) && right(c) }
}

var namedSelectors = map[string]predicate{
	"all":      func(*Column) bool { return true },
	"key":      func(c *Column) bool { return c.Key },
	"time":     func(c *Column) bool { return c.Time },
	"unsteady": func(c *Column) bool { return c.Unsteady },
	"collated": func(c *Column) bool { return c.collation != nil },
	"new":      func(c *Column) bool { return c.New },
}

func (p *selectorParser) term() predicate {
	switch {
	case p.take("not"):
		inner := p.term()
		return func(c *Column) bool { return !inner(c) }
	case p.take("("):
		inner := p.or()
		if !p.take(")") {
			p.fail("a parenthesis is not closed")
		}
		return inner
	case len(p.words) == 0:
		p.fail("it ends too early")
		return nil
	}
	word := p.words[0]
	p.words = p.words[1:]
	if tag, ok := strings.CutPrefix(word, "tag:"); ok && tag != "" {
		return func(c *Column) bool { return slices.Contains(c.Tags, tag) }
	}
	if slices.Contains(mapping.OnChangeValues, word) {
		return func(c *Column) bool { return c.OnChange == word }
	}
	if namedSelectors[word] == nil {
		p.fail("unknown word %q; %s", word, diag.Suggest(word, slices.Concat(keys(namedSelectors), mapping.OnChangeValues, []string{"tag:NAME"})))
	}
	return namedSelectors[word]
}
