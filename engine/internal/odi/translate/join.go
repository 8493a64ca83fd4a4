package translate

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kmrun/kmrun/engine/internal/odi/project"
	"github.com/kmrun/kmrun/engine/internal/odi/repository"
)

const always = "1 = 1"

var joinWords = map[repository.JoinType]string{repository.Left: "left", repository.Right: "left", repository.Full: "full"}

func (f *flow) join(c *repository.Component) *relation {
	feeds := c.Feeds()
	if len(feeds) < 2 {
		f.todof("The join %s has fewer than two inputs.", c.Name)
		return f.input(c)
	}
	if len(feeds) > 2 && (c.Join != repository.Inner && c.Join != repository.Cross || c.Natural) {
		f.todof("The join %s has %d inputs and is no plain inner join. Write a join for each.", c.Name, len(feeds))
	}
	if c.Join == repository.Right {
		slices.Reverse(feeds)
	}
	r := f.opened(f.rows(feeds[0].From))
	// A full join makes rows that the left side's filters and expressions must not see.
	if c.Join == repository.Full && (r.where != nil || r.computed) {
		r = f.closed(r)
	}
	var left, right values
	for _, input := range feeds[1:] {
		other := f.rows(input.From)
		if !other.isSource() || other.source.Union != nil {
			other = f.closed(other)
		}
		left, right, r.values = r.values, other.values, maps.Clone(r.values)
		maps.Copy(r.values, right)
		if len(r.values) < len(left)+len(right) {
			f.todof("The same component flows into both sides of %s. Check which side each expression means.", c.Name)
		}
		r.joins = append(r.joins, project.Join{Source: other.source, Type: joinWords[c.Join], On: always})
	}
	last := &r.joins[len(r.joins)-1]
	switch {
	case c.Natural:
		last.On = naturalCondition(left, right)
	case !c.Condition.Empty():
		last.On = f.sql(c.Condition, place{what: "The condition of " + c.Name, values: r.values})
	case c.Join != repository.Cross:
		f.todof("The join %s has no condition. If it is meant to pair all rows, remove this line.", c.Name)
	}
	if c.Kind == repository.Lookup {
		f.lookup(c, r, right)
	}
	return r
}

// sorted lists attributes in an order that is the same in every import.
func (v values) sorted() []*repository.Attribute {
	return slices.SortedFunc(maps.Keys(v), func(x, y *repository.Attribute) int {
		return cmp.Or(cmp.Compare(x.Component.Name, y.Component.Name), cmp.Compare(x.Name, y.Name))
	})
}

// naturalCondition compares the attributes that have the same name.
func naturalCondition(left, right values) string {
	var terms []string
	byName := map[string]*repository.Attribute{}
	for _, a := range left.sorted() {
		byName[strings.ToUpper(a.Name)] = a
	}
	for _, a := range right.sorted() {
		if same := byName[strings.ToUpper(a.Name)]; same != nil {
			terms = append(terms, operand(left[same]())+" = "+operand(right[a]()))
		}
	}
	return cmp.Or(project.AllOf(terms), always)
}

// lookup gives the relation's last join a lookup's rules for several matches and for none.
func (f *flow) lookup(c *repository.Component, r *relation, looked values) {
	join := &r.joins[len(r.joins)-1]
	settings := slices.Concat(c.Attributes(), looked.sorted())
	attributeOf := func(setting *repository.Attribute) *repository.Attribute {
		if looked[setting] != nil {
			return setting
		}
		all := looked.sorted()
		if i := slices.IndexFunc(all, func(a *repository.Attribute) bool { return a.Name == setting.Name }); i >= 0 {
			return all[i]
		}
		f.todof("The lookup %s has a setting for %s, which is not one of its columns.", c.Name, setting.Name)
		return nil
	}
	var order []string
	if !c.OrderBy.Empty() {
		order = splitList(f.sql(c.OrderBy, place{what: "The order of " + c.Name, values: looked}))
	}
	inputs := maps.Clone(r.values)
	for _, setting := range settings {
		if setting.Direction == "" && setting.Default.Empty() {
			continue
		}
		a := attributeOf(setting)
		if a != nil && setting.Direction != "" {
			order = append(order, looked[a]()+" "+setting.Direction)
		}
		if a != nil && !setting.Default.Empty() {
			f.doubtf("The default of %s in the lookup %s also replaces a NULL in a row that matches.", a.Name, c.Name)
			r.computed, r.values[a] = true, sync.OnceValue(func() string {
				return "COALESCE(" + looked[a]() + ", " + f.sql(setting.Default, place{what: "The default of " + a.Name, values: inputs}) + ")"
			})
		}
	}
	if c.Matches == repository.AllMatches {
		return
	}
	join.Type = "lookup"
	if c.Join == repository.Inner {
		// The condition holds only where there is a match, unless it accepts NULLs.
		r.where = append(r.where, join.On)
	}
	switch {
	case c.Matches == repository.OneMatch:
		f.notef("A row with two matches in %s is rejected, and counts against max_errors. In ODI it fails the mapping.", c.Name)
	case order == nil && c.Matches != repository.AnyMatch:
		f.todof("The lookup %s takes the first or the last match, and the export gives no order. Add pick: ORDER to its join.", c.Name)
	case order == nil:
		// Any order will do, and kmrun settles the ties in the same way each time.
		join.Pick = []string{"1"}
		if i := slices.IndexFunc(c.Condition.Refs, func(ref repository.Ref) bool { return looked[ref.Attribute] != nil }); i >= 0 {
			join.Pick = []string{looked[c.Condition.Refs[i].Attribute]()}
		}
	default:
		for _, term := range order {
			join.Pick = append(join.Pick, orderTerm(term, c.Matches == repository.LastMatch))
		}
	}
}

var direction = regexp.MustCompile(`(?is)^(.*?)(?:\s+(ASC|DESC))?(?:\s+NULLS\s+(FIRST|LAST))?$`)

// orderTerm spells a term of an ORDER BY for pick, which puts NULL last. In Oracle, NULL is the highest value.
func orderTerm(term string, reversed bool) string {
	match := direction.FindStringSubmatch(term)
	descending := strings.EqualFold(match[2], "DESC")
	nullsFirst := strings.EqualFold(match[3], "FIRST") || match[3] == "" && descending
	term = match[1]
	if descending != reversed {
		term += " DESC"
	}
	if nullsFirst != reversed {
		term += " NULLS FIRST"
	}
	return term
}
