package repository

import "slices"

// diagram is sources with joins and filters between them, in no order, as an interface or a dataset has them.
type diagram struct {
	sources []*Component
	joins   []edge
	filters []filter
}

// edge is a join or a lookup between two sources. Its component has the condition, the type and the findings.
type edge struct {
	*Component
	left, right *Component
}

// filter is a condition on the rows.
type filter struct {
	*Component
	// early means that ODI applies it to its source before any join.
	early bool
}

// optional reports whether the join keeps rows that have no match in the source.
func (e edge) optional(source *Component) bool {
	keepsLeft, keepsRight := e.Join == Left || e.Join == Full, e.Join == Right || e.Join == Full
	return source == e.right && keepsLeft || source == e.left && keepsRight
}

// reads lists the components that an expression names.
func reads(e Expr) []*Component {
	var components []*Component
	for _, ref := range e.Refs {
		if !slices.Contains(components, ref.Attribute.Component) {
			components = append(components, ref.Attribute.Component)
		}
	}
	return components
}

// maxDiagramSources is the most that a mapping of kmrun's can have.
const maxDiagramSources = 256

// chain connects the components of a diagram one after another.
type chain struct {
	diagram
	mapping *Mapping
	// heads holds each source's output, behind its own filters.
	heads  map[*Component]*Point
	placed map[*Component]bool
	last   *Point
}

// connect returns the output of the joined and filtered rows, or nil if the diagram has no source.
func (m *Mapping) connect(d diagram) *Point {
	if len(d.sources) == 0 {
		return nil
	}
	if len(d.sources) > maxDiagramSources || len(d.joins) > 4*maxDiagramSources {
		m.problemf("It joins more than %d sources. Divide it into several mappings.", maxDiagramSources)
		return d.sources[0].Outputs[0]
	}
	c := &chain{diagram: d, mapping: m, heads: map[*Component]*Point{}, placed: map[*Component]bool{}}
	for _, source := range d.sources {
		c.heads[source] = source.Outputs[0]
	}
	late := c.filterSources()
	first := c.first()
	c.last, c.placed[first] = c.heads[first], true
	for len(c.placed) < len(d.sources) {
		c.joinNext()
	}
	for _, e := range c.joins {
		// Both of its sources are joined already, so it can only drop rows.
		if e.Join != Inner {
			e.problemf("The outer join %s closes a ring of joins. Write the joins in the order that is meant.", e.Name)
		}
		e.Kind = Filter
		late = append(late, e.Component)
	}
	for _, f := range late {
		c.last = feed(f, c.last)
	}
	return c.last
}

// feed gives a component its inputs, and returns its output.
func feed(c *Component, from ...*Point) *Point {
	c.Inputs = nil
	for _, output := range from {
		c.Inputs = append(c.Inputs, &Point{Component: c, From: output})
	}
	if len(c.Outputs) == 0 {
		c.Outputs = []*Point{{Component: c}}
	}
	return c.Outputs[0]
}

func (c *chain) isOptional(source *Component) bool {
	return slices.ContainsFunc(c.joins, func(e edge) bool { return e.optional(source) })
}

// filterSources puts filters straight behind their sources where that gives ODI's rows, and returns the others.
func (c *chain) filterSources() (late []*Component) {
	for _, f := range c.filters {
		sources := reads(f.Condition)
		if len(sources) == 0 && len(c.sources) == 1 {
			sources = c.sources
		}
		if len(sources) != 1 || c.heads[sources[0]] == nil {
			late = append(late, f.Component)
			continue
		}
		source := sources[0]
		if c.isOptional(source) && !f.early {
			f.doubtf("The filter on %s is applied after the outer join, so it can drop the rows that have no match.", source.Name)
			late = append(late, f.Component)
			continue
		}
		c.heads[source] = feed(f.Component, c.heads[source])
	}
	return late
}

// first chooses the main source: one whose rows an outer join keeps, or a journal, or else ODI's first.
func (c *chain) first() *Component {
	candidates := slices.DeleteFunc(slices.Clone(c.sources), c.isOptional)
	for _, source := range c.sources {
		if !slices.Contains(candidates, source) && slices.ContainsFunc(c.joins, func(e edge) bool {
			inInnerJoin := (e.left == source || e.right == source) && e.Join == Inner
			return inInnerJoin || e.Join == Full && len(c.joins) > 1
		}) {
			c.mapping.doubtf("%s is in an outer join and in another join. Check that they are in the order that ODI ran them.", source.Name)
		}
	}
	if i := slices.IndexFunc(candidates, func(s *Component) bool { return s.Journalized }); i >= 0 {
		return candidates[i]
	}
	for _, e := range c.joins {
		if e.Join == Left && slices.Contains(candidates, e.left) {
			return e.left
		} else if e.Join == Right && slices.Contains(candidates, e.right) {
			return e.right
		}
	}
	return append(candidates, c.sources...)[0]
}

// adds returns the one source that a join would add, if all else that it reads is joined already.
func (c *chain) adds(e edge) *Component {
	source := e.right
	if c.placed[source] {
		source = e.left
	}
	waits := func(other *Component) bool { return other != source && !c.placed[other] }
	if c.placed[source] || waits(e.left) || waits(e.right) || slices.ContainsFunc(reads(e.Condition), waits) {
		return nil
	}
	return source
}

// joinNext joins one more source. It prefers a join that need not keep the new source's unmatched rows.
func (c *chain) joinNext() {
	typeFor := func(e edge, source *Component) JoinType {
		if source == e.left && (e.Join == Left || e.Join == Right) {
			return Left + Right - e.Join
		}
		return e.Join
	}
	i := slices.IndexFunc(c.joins, func(e edge) bool { s := c.adds(e); return s != nil && typeFor(e, s) != Right })
	if i < 0 {
		i = slices.IndexFunc(c.joins, func(e edge) bool { return c.adds(e) != nil })
	}
	if i < 0 {
		source := c.sources[slices.IndexFunc(c.sources, func(s *Component) bool { return !c.placed[s] })]
		cross := c.mapping.add(Join, source.Name, c.last, c.heads[source])
		cross.Join, c.last, c.placed[source] = Cross, cross.Outputs[0], true
		return
	}
	join := c.joins[i]
	source := c.adds(join)
	kind := typeFor(join, source)
	var conditions []Expr
	c.joins = slices.DeleteFunc(c.joins, func(e edge) bool {
		same := e == join || c.adds(e) == source && typeFor(e, source) == kind && e.Kind == join.Kind && e.Problems == nil
		if same {
			conditions = append(conditions, e.Condition)
		}
		return same
	})
	if join.Kind == Lookup && source == join.left {
		join.problemf("The lookup %s has to come before its own driver. Write the joins in the order that is meant.", join.Name)
	}
	join.Join, join.Condition = kind, and(conditions...)
	c.last, c.placed[source] = feed(join.Component, c.last, c.heads[source]), true
}

// connectDataset gives a dataset its joined members as its one input.
func (g graph) connectDataset(dataset *Component, members []*Component) {
	var d diagram
	for _, c := range members {
		switch sides := sidesOf(c); {
		case (c.Kind == Table || c.Kind == Reuse) && len(c.Outputs) == 1:
			d.sources = append(d.sources, c)
		case c.Kind == Filter:
			d.filters = append(d.filters, filter{Component: c})
		case (c.Kind == Join || c.Kind == Lookup) && len(sides) >= 2:
			if len(c.Feeds()) < 2 && (c.Join != Inner || c.Kind == Lookup) {
				c.problemf("The export does not say which side of %s keeps its unmatched rows. Check the join's type and order.", c.Name)
			}
			d.joins = append(d.joins, edge{c, sides[0], sides[1]})
		default:
			dataset.problemf("The dataset %s holds the component %s, which the importer cannot place.", dataset.Name, c.Name)
		}
	}
	d.joins = slices.DeleteFunc(d.joins, func(e edge) bool {
		outside := !slices.Contains(d.sources, e.left) || !slices.Contains(d.sources, e.right)
		if outside {
			dataset.problemf("The join %s reads something outside its dataset.", e.Name)
		}
		return outside
	})
	if len(d.sources) > 1 {
		dataset.doubtf("The dataset %s has several sources. The importer has seen only datasets of one table in real exports.", dataset.Name)
	}
	feed(dataset, g.connect(d))
}

// sidesOf lists the sources that a dataset's join connects: by its connectors if it has them, or else by its condition.
func sidesOf(join *Component) []*Component {
	var sides []*Component
	for _, input := range join.Feeds() {
		sides = append(sides, input.From.Component)
	}
	if len(sides) < 2 {
		return reads(join.Condition)
	}
	return sides
}
