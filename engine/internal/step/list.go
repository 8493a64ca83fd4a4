package step

import (
	"iter"
	"slices"

	"github.com/kmrun/kmrun/internal/diag"
)

// List is some nodes that run one after another. The methods that return a list change it in place.
type List []Node

// children gives the lists inside a node, including a preview.
func children(n Node) []List {
	switch n := n.(type) {
	case Phase:
		return []List{n.Body}
	case If:
		return []List{n.Body}
	case Deferred:
		return []List{n.Preview}
	case Transaction:
		return []List{n.Body}
	case Repeat:
		return []List{n.Body}
	case Fallback:
		return []List{n.Try, n.Else}
	}
	return nil
}

// Statements yields the statements at any depth, including those of previews.
func (l List) Statements() iter.Seq[Statement] {
	return func(yield func(Statement) bool) { l.walk(yield) }
}

func (l List) walk(yield func(Statement) bool) bool {
	for _, n := range l {
		if s, ok := n.(Statement); ok && !yield(s) {
			return false
		}
		for _, child := range children(n) {
			if !child.walk(yield) {
				return false
			}
		}
	}
	return true
}

// SQL is the text of the first statement, or "" if there is none.
func (l List) SQL() string {
	for s := range l.Statements() {
		return s.SQL
	}
	return ""
}

// Edit changes the statements at any depth, including those of previews.
func (l List) Edit(change func(*Statement)) List {
	for i, n := range l {
		if s, ok := n.(Statement); ok {
			change(&s)
			l[i] = s
		}
		for _, child := range children(n) {
			child.Edit(change)
		}
	}
	return l
}

// Named renames the first statement that does the work, and those before it that only define its table.
func (l List) Named(name string) List {
	done := false
	return l.Edit(func(s *Statement) {
		if !done {
			s.Name, done = name, !s.Aside
		}
	})
}

// Into has the statements keep their results in a sink.
func (l List) Into(sink Sink) List { return l.Edit(func(s *Statement) { s.Sink = sink }) }

// CountedAs has the statements add the rows that they write to a counter.
func (l List) CountedAs(counter *Counter) List {
	return l.Edit(func(s *Statement) { s.Counter = counter })
}

// Optional turns the statements' failures into notes.
func (l List) Optional() List { return l.Edit(func(s *Statement) { s.Optional = true }) }

// At reports the statements' failures at a place in the mapping, with a way out.
func (l List) At(pos diag.Pos, hint string) List {
	return l.Edit(func(s *Statement) { s.Pos, s.Hint = pos, hint })
}

// Filter gives a new list of those of its own statements that keep accepts, and of no other nodes.
func (l List) Filter(keep func(Statement) bool) List {
	return slices.DeleteFunc(slices.Clone(l), func(n Node) bool {
		s, ok := n.(Statement)
		return !ok || !keep(s)
	})
}

// SplitAside separates the statements that never join a transaction from the rest. Those in an If keep its condition.
func (l List) SplitAside() (aside, rest List) {
	for _, n := range l {
		switch n := n.(type) {
		case Statement:
			if n.Aside {
				aside = append(aside, n)
			} else {
				rest = append(rest, n)
			}
		case If:
			innerAside, innerRest := n.Body.SplitAside()
			aside = append(aside, When(n.Label, n.Condition, innerAside)...)
			rest = append(rest, When(n.Label, n.Condition, innerRest)...)
		default:
			rest = append(rest, n)
		}
	}
	return aside, rest
}
