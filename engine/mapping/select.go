package mapping

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/diag"
)

// Select returns the mappings that any of the selectors picks, in dependency order, or all of them if there is no
// selector. A selector is a name or tag:x, with a + before it for all that it needs, or after it for all that need it.
// A mapping without a target is never returned, and a group is always returned whole.
func (p *Project) Select(selectors []string) ([]*Mapping, error) {
	var errs diag.List
	chosen, above, below := map[*Mapping]bool{}, map[*Mapping]bool{}, map[*Mapping]bool{}
	for _, selector := range selectors {
		name, withParents := strings.CutPrefix(selector, "+")
		name, withChildren := strings.CutSuffix(name, "+")
		picked, err := p.pick(name)
		errs.Add(err)
		for _, m := range picked {
			p.follow(m, nil, chosen)
			if withParents {
				p.follow(m, p.parents, above)
			}
			if withChildren {
				p.follow(m, p.children, below)
			}
		}
	}
	if err := errs.Err(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(p.Mappings), func(m *Mapping) bool {
		return m.Target == nil || len(selectors) > 0 && !chosen[m] && !above[m] && !below[m]
	}), nil
}

// follow marks m, its group, and all that next leads to from them.
func (p *Project) follow(m *Mapping, next map[*Mapping][]*Mapping, reached map[*Mapping]bool) {
	if !reached[m] {
		reached[m] = true
		for _, other := range slices.Concat(next[m], p.groups[m]) {
			p.follow(other, next, reached)
		}
	}
}

func (p *Project) pick(name string) ([]*Mapping, error) {
	if tag, ok := strings.CutPrefix(name, "tag:"); ok {
		return p.tagged(tag)
	}
	var names []string
	for _, m := range p.Mappings {
		switch named := strings.EqualFold(m.Name, name); {
		case named && m.Target == nil:
			return nil, diag.Invalidf(diag.Pos{}, "mapping %s has no target, so it never runs", m.Name).
				WithHint("choose a mapping that reuses it")
		case named:
			return []*Mapping{m}, nil
		case m.Target != nil:
			names = append(names, m.Name)
		}
	}
	return nil, diag.Unknown(diag.Pos{}, "mapping", name, names)
}

func (p *Project) tagged(tag string) ([]*Mapping, error) {
	var picked []*Mapping
	var tags []string
	for _, m := range p.Mappings {
		if m.Target == nil {
			continue
		}
		tags = append(tags, m.Tags...)
		if slices.Contains(m.Tags, tag) {
			picked = append(picked, m)
		}
	}
	if picked == nil {
		return nil, diag.Unknown(diag.Pos{}, "tag", tag, tags)
	}
	return picked, nil
}
