package mapping

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
)

// Parents returns the mappings that must run before m, by name. Each has a target.
func (p *Project) Parents(m *Mapping) []*Mapping { return p.parents[m] }

// Earlier returns m's parents, and the mappings that run before it only in case it reads what they write.
func (p *Project) Earlier(m *Mapping) []*Mapping { return p.earlier[m] }

// Writers returns the mappings whose target is t, by name.
func (p *Project) Writers(t *Table) []*Mapping { return p.writers[tableLocation(t)] }

func byName(a, b *Mapping) int { return strings.Compare(a.Name, b.Name) }

// link finds out who writes what, and puts the mappings in their order.
func (l *loader) link() {
	slices.SortFunc(l.Mappings, byName)
	l.writers, l.aliases = map[location][]*Mapping{}, map[string]bool{}
	for _, m := range l.Mappings {
		maps.Copy(l.aliases, usageOf(m).aliases)
		if m.Target != nil {
			at := l.targetLocation(m.Target)
			l.writers[at] = append(l.writers[at], m)
		}
	}
	l.findReaders()
	l.order()
}

func (l *loader) order() {
	edges := l.findEdges()
	l.findGroups()
	l.addEdges(edges)
	l.Mappings = inOrder(l.Mappings, l.earlier)
	l.keepGroupsTogether()
}

// addEdges keeps every edge that closes no cycle, the most certain first. Only an edge within a strongly connected
// component can close one, so an ordinary project needs no search.
func (l *loader) addEdges(edges []edge) {
	l.parents, l.children, l.earlier = map[*Mapping][]*Mapping{}, map[*Mapping][]*Mapping{}, map[*Mapping][]*Mapping{}
	component := components(l.Mappings, slices.Concat(edges, l.ties()))
	slices.SortStableFunc(edges, func(a, b edge) int { return cmp.Compare(a.certainty, b.certainty) })
	seen, builtFrom := map[[2]*Mapping]bool{}, map[*Mapping][]*Mapping{}
	for _, e := range edges {
		pair := [2]*Mapping{e.child, e.parent}
		if seen[pair] && e.check == nil || slices.Contains(l.earlier[e.child], e.parent) {
			continue
		}
		seen[pair] = true
		switch mistake := l.cycleThrough(e, component); {
		case mistake == nil:
			l.earlier[e.child] = append(l.earlier[e.child], e.parent)
			if e.certainty <= likely {
				l.parents[e.child], l.children[e.parent] = append(l.parents[e.child], e.parent), append(l.children[e.parent], e.child)
			}
			if e.certainty == certain {
				builtFrom[e.child] = append(builtFrom[e.child], e.parent)
			}
		case e.certainty == certain:
			l.fail(mistake)
		case e.check != nil && !e.check.Warn && e.certainty == likely:
			if pathBack(e.parent, e.child, func(m *Mapping) []*Mapping { return builtFrom[m] }, component, map[*Mapping]bool{}) != nil {
				l.failf(e.pos, "this check makes a cycle: %s is built from this mapping's rows, so it cannot yet hold the value that a new row refers to",
					e.check.Parent.Name).
					hint("remove the check, or give it `severity: warn`; a row that it rejected would never reach %s", e.check.Parent.Name)
			}
		}
	}
	for _, parents := range l.parents {
		slices.SortFunc(parents, byName)
	}
}

// cycleThrough describes the cycle that e would close, among mappings or among their groups, or returns nil.
func (l *loader) cycleThrough(e edge, component map[*Mapping]int) *diag.Error {
	if path := pathBack(e.parent, e.child, l.Earlier, component, map[*Mapping]bool{}); path != nil {
		names := []string{e.child.Name}
		for _, m := range slices.Backward(path) {
			names = append(names, m.Name)
		}
		return diag.Invalidf(e.pos, "mappings depend on each other: %s", strings.Join(names, " -> ")).
			WithHint("each mapping reads the target of the next, or lists it under `needs`; remove one of these dependencies")
	}
	if l.leader(e.parent) == l.leader(e.child) {
		return nil
	}
	path := pathBack(e.parent, e.child, l.awaited, component, map[*Mapping]bool{})
	if path == nil {
		return nil
	}
	var links []string
	from := e.child
	for _, to := range slices.Backward(path) {
		link := from.Name + " needs " + to.Name
		if l.leader(from) == l.leader(to) {
			link = from.Name + " commits with " + to.Name + " (journal " + to.MainJournal().Name + ")"
		}
		links, from = append(links, link), to
	}
	return diag.Invalidf(e.pos, "the mappings of an atomic journal commit together, so no other mapping can run between them: %s", strings.Join(links, ", ")).
		WithHint("remove one of these dependencies, or remove `atomic` from the journal")
}

// pathBack returns the mappings on a way from one mapping to its ancestor, the ancestor first, or nil.
func pathBack(from, ancestor *Mapping, next func(*Mapping) []*Mapping, component map[*Mapping]int, visited map[*Mapping]bool) []*Mapping {
	if from == ancestor {
		return []*Mapping{from}
	}
	if visited[from] || component[from] != component[ancestor] {
		return nil
	}
	visited[from] = true
	for _, parent := range next(from) {
		if path := pathBack(parent, ancestor, next, component, visited); path != nil {
			return append(path, from)
		}
	}
	return nil
}

// components numbers the strongly connected components, by Tarjan's algorithm.
func components(mappings []*Mapping, edges []edge) map[*Mapping]int {
	parents := map[*Mapping][]*Mapping{}
	for _, e := range edges {
		parents[e.child] = append(parents[e.child], e.parent)
	}
	component, order := map[*Mapping]int{}, map[*Mapping]int{}
	var stack []*Mapping
	var visit func(m *Mapping) (lowest int)
	visit = func(m *Mapping) int {
		if order[m] > 0 {
			return order[m]
		}
		lowest, height := len(order)+1, len(stack)
		order[m], stack = lowest, append(stack, m)
		for _, parent := range parents[m] {
			if component[parent] == 0 {
				lowest = min(lowest, visit(parent))
			}
		}
		if lowest == order[m] {
			for _, member := range stack[height:] {
				component[member] = lowest
			}
			stack = stack[:height]
		}
		return lowest
	}
	for _, m := range mappings {
		visit(m)
	}
	return component
}

// inOrder puts each mapping after its parents, and goes by name where that leaves a choice.
func inOrder(mappings []*Mapping, parents map[*Mapping][]*Mapping) []*Mapping {
	waiting, children := map[*Mapping]int{}, map[*Mapping][]*Mapping{}
	var ready, sorted []*Mapping
	for _, m := range mappings {
		waiting[m] = len(parents[m])
		if waiting[m] == 0 {
			ready = append(ready, m)
		}
		for _, parent := range parents[m] {
			children[parent] = append(children[parent], m)
		}
	}
	slices.SortFunc(ready, byName)
	for len(ready) > 0 {
		next := ready[0]
		ready, sorted = ready[1:], append(sorted, next)
		for _, child := range children[next] {
			waiting[child]--
			if waiting[child] == 0 {
				at, _ := slices.BinarySearchFunc(ready, child, byName)
				ready = slices.Insert(ready, at, child)
			}
		}
	}
	return sorted
}
