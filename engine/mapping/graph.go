package mapping

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/diag"
)

// edge says that child runs after parent. A weak edge is dropped where it would close a cycle.
type edge struct {
	child, parent *Mapping
	pos           diag.Pos
	weak          bool
}

// Parents returns the mappings that must run before m, by name. Each has a target.
func (p *Project) Parents(m *Mapping) []*Mapping { return p.parents[m] }

// Writers returns the mappings whose target is t, by name.
func (p *Project) Writers(t *Table) []*Mapping { return p.writers[tableLocation(t)] }

func byName(a, b *Mapping) int { return strings.Compare(a.Name, b.Name) }

// link finds the dependencies and puts the mappings in their order.
func (l *loader) link() {
	slices.SortFunc(l.Mappings, byName)
	l.writers = map[location][]*Mapping{}
	var files []location
	for _, m := range l.Mappings {
		if m.Target == nil {
			continue
		}
		at := l.targetLocation(m.Target)
		l.writers[at] = append(l.writers[at], m)
		if m.Target.File != nil {
			files = append(files, at)
		}
	}
	var edges []edge
	for _, m := range l.Mappings {
		edges = append(edges, l.edges(m, files)...)
	}
	l.findGroups()
	l.addEdges(edges)
	l.Mappings = inOrder(l.Mappings, l.parents)
	l.keepGroupsTogether()
}

func (l *loader) edges(m *Mapping, targetFiles []location) []edge {
	var own location
	if m.Target != nil {
		own = l.targetLocation(m.Target)
	}
	var edges []edge
	reads := func(at location, pos diag.Pos, weak bool) {
		if at != own {
			for _, writer := range l.writers[at] {
				edges = append(edges, edge{m, writer, pos, weak})
			}
		}
	}
	used := usageOf(m)
	for _, need := range used.needs {
		switch file := l.find(need); {
		case file == nil || file.mapping == nil:
		case file.mapping.Target == nil:
			l.failf(need.Pos, "mapping %s has no target, so it never runs", file.name)
		default:
			edges = append(edges, edge{m, file.mapping, need.Pos, false})
		}
	}
	for _, table := range used.tables {
		reads(tableLocation(table), table.Pos, false)
	}
	for _, file := range used.files {
		at := l.fileLocation(file)
		reads(at, file.Pos, false)
		if at.isGlob() {
			for _, written := range targetFiles {
				if at.matches(written) {
					reads(written, file.Pos, false)
				}
			}
		}
	}
	for _, text := range used.texts {
		for _, named := range l.mentions(text, used.aliases) {
			reads(tableLocation(&named.table), text.Pos, named.weak)
		}
	}
	for _, check := range m.Checks {
		if check.Parent != nil {
			reads(tableLocation(check.Parent), check.Parent.Pos, true)
		}
	}
	return edges
}

// addEdges keeps every edge that closes no cycle, the strong ones first. Only an edge within a strongly connected
// component can close one, so an ordinary project needs no search.
func (l *loader) addEdges(edges []edge) {
	l.parents, l.children = map[*Mapping][]*Mapping{}, map[*Mapping][]*Mapping{}
	component := components(l.Mappings, slices.Concat(edges, l.ties()))
	seen := map[[2]*Mapping]bool{}
	for _, weak := range []bool{false, true} {
		for _, e := range edges {
			pair := [2]*Mapping{e.child, e.parent}
			if e.weak != weak || seen[pair] {
				continue
			}
			seen[pair] = true
			if mistake := l.cycleThrough(e, component); mistake == nil {
				l.parents[e.child] = append(l.parents[e.child], e.parent)
				l.children[e.parent] = append(l.children[e.parent], e.child)
			} else if !weak {
				l.fail(mistake)
			}
		}
	}
	for _, parents := range l.parents {
		slices.SortFunc(parents, byName)
	}
}

// cycleThrough describes the cycle that e would close, among mappings or among their groups, or returns nil.
func (l *loader) cycleThrough(e edge, component map[*Mapping]int) *diag.Error {
	if path := pathBack(e.parent, e.child, l.Parents, component, map[*Mapping]bool{}); path != nil {
		names := []string{e.child.Name}
		for _, m := range slices.Backward(path) {
			names = append(names, m.Name)
		}
		return diag.Invalidf(e.pos, "mappings depend on each other: %s", strings.Join(names, " -> ")).
			WithHint("each reads the target of the next, or needs it; remove one of these links")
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
			link = from.Name + " commits with " + to.Name + " (journal " + to.Source.Journal.Journal.Name + ")"
		}
		links, from = append(links, link), to
	}
	return diag.Invalidf(e.pos, "no other mapping can run between those of an atomic journal: %s", strings.Join(links, ", ")).
		WithHint("remove one of these links, or the journal's atomic")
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
		if waiting[m] = len(parents[m]); waiting[m] == 0 {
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
			if waiting[child]--; waiting[child] == 0 {
				at, _ := slices.BinarySearchFunc(ready, child, byName)
				ready = slices.Insert(ready, at, child)
			}
		}
	}
	return sorted
}
