package translate

import (
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/odi/project"
	"github.com/kmrun/kmrun/engine/internal/odi/repository"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// rows gives the relation at an output.
func (f *flow) rows(output *repository.Point) *relation {
	c := output.Component
	f.visits++
	if f.visits > maxVisits || f.visiting[output] {
		if f.visits <= maxVisits {
			f.todof("The connectors lead from %s back to itself.", c.Name)
		}
		return f.newSource(untranslatedSource(), c.Name, c.Attributes())
	}
	f.visiting[output] = true
	defer delete(f.visiting, output)
	f.inherit(c.Findings)
	r := f.component(c, output)
	if c.Kind != repository.Filter && c.Kind != repository.Split && c.Kind != repository.Dataset {
		r.label = c.Name
	}
	return r
}

func (f *flow) component(c *repository.Component, output *repository.Point) *relation {
	switch c.Kind {
	case repository.Table:
		return f.read(c)
	case repository.Dataset:
		return f.input(c)
	case repository.Filter:
		return f.filter(f.input(c), c.Name, c.Condition)
	case repository.Split:
		return f.split(c, output)
	case repository.Sort:
		f.notef("The sort %s is left out, since kmrun writes rows in no particular order.", c.Name)
		return f.input(c)
	case repository.Expression:
		return f.expression(f.input(c), c.Attributes())
	case repository.Aggregate:
		return f.aggregate(c)
	case repository.Distinct:
		r := f.opened(f.input(c))
		r.values, r.outputs, r.distinct = f.compute(r, c.Attributes()), c.Attributes(), true
		return r
	case repository.Join, repository.Lookup:
		return f.join(c)
	case repository.Set:
		return f.set(c)
	case repository.Reuse:
		return f.reuse(c, output)
	case repository.InputSignature:
		if rows := f.inputs[c]; rows != nil {
			return rows()
		}
	default:
	}
	f.todof("%s is a component of the type %s, which the importer does not translate. Write it as a query source.", c.Name, c.Kind)
	if len(c.Feeds()) == 0 {
		return f.newSource(untranslatedSource(), c.Name, c.Attributes())
	}
	r := f.opened(f.input(c))
	for _, a := range c.Attributes() {
		r.values[a] = func() string { return untranslated }
	}
	return r
}

// input gives the rows that flow into a component with one input.
func (f *flow) input(c *repository.Component) *relation {
	feeds := c.Feeds()
	if len(feeds) == 0 {
		f.todof("No rows flow into %s. Give the mapping a source.", c.Name)
		return f.newSource(untranslatedSource(), c.Name, nil)
	}
	if len(feeds) > 1 {
		f.todof("%s has %d inputs, and only the first is imported.", c.Name, len(feeds))
	}
	return f.rows(feeds[0].From)
}

// locate finds a component's table or file, and takes on its problems.
func (f *flow) locate(c *repository.Component) *datastore {
	d := f.datastore(c.Datastore)
	switch {
	case c.Datastore == nil:
		f.todof("The datastore behind %s is not in the export. Import its model's export too.", c.Name)
	case c.Datastore.Undescribed && !c.Datastore.Temporary && d.File == "":
		f.notef("The model of %s is not in the export, so its label is taken for the table's name, and its types, keys and rules are not known.", c.Datastore.Name)
	}
	for _, problem := range d.problems {
		f.todof("%s", problem)
	}
	return d
}

func (f *flow) read(c *repository.Component) *relation {
	d := f.locate(c)
	f.reads = append(f.reads, d)
	if c.Journalized {
		f.journalized = append(f.journalized, c)
	}
	return f.newSource(project.Source{Location: d.Location}, c.Name, c.Attributes())
}

func (f *flow) filter(r *relation, name string, condition repository.Expr) *relation {
	if condition.Empty() {
		return r
	}
	return f.restrict(r, func(at place) string {
		at.what = "The filter " + name
		return f.sql(condition, at)
	})
}

// restrict adds a condition to the clause that it belongs in.
func (f *flow) restrict(r *relation, condition func(place) string) *relation {
	if r.grouped && !r.windowed {
		r.having = append(r.having, condition(place{values: r.values}))
	} else if r = f.opened(r); r.isSource() {
		r.source.Where = append(r.source.Where, condition(place{values: r.values, connection: r.source.Connection}))
	} else {
		r.where = append(r.where, condition(place{values: r.values}))
	}
	return r
}

func (f *flow) split(c *repository.Component, output *repository.Point) *relation {
	r := f.input(c)
	if !output.Remainder {
		return f.filter(r, c.Name+"."+output.Name, output.Condition)
	}
	f.doubtf("The remainder of %s takes each row that no other output takes, also where a condition is NULL.", c.Name)
	return f.restrict(r, func(at place) string {
		var taken []string
		for _, other := range c.Outputs {
			at.what = "The filter " + c.Name + "." + other.Name
			if !other.Remainder && !other.Condition.Empty() {
				taken = append(taken, "WHEN "+f.sql(other.Condition, at)+" THEN 1")
			}
		}
		if taken == nil {
			return "1 = 1"
		}
		return "CASE " + strings.Join(taken, " ") + " ELSE 0 END = 0"
	})
}

// expression adds attributes, and leaves those upstream in reach.
func (f *flow) expression(r *relation, attributes []*repository.Attribute) *relation {
	if slices.ContainsFunc(attributes, func(a *repository.Attribute) bool { return a.Expr().Attribute() == nil }) {
		r = f.opened(r)
	}
	computed := f.compute(r, attributes)
	r.values = maps.Clone(r.values)
	maps.Copy(r.values, computed)
	return r
}

func (f *flow) aggregate(c *repository.Component) *relation {
	r := f.opened(f.input(c))
	inputs := r.values
	r.values, r.outputs, r.grouped = f.compute(r, c.Attributes()), c.Attributes(), true
	if !c.GroupBy.Empty() {
		r.groupBy = splitList(f.sql(c.GroupBy, place{what: "The GROUP BY of " + c.Name, values: inputs}))
	} else {
		for _, a := range c.Attributes() {
			// A constant needs no group, and a number there would mean a column's place.
			if e := a.Expr(); !a.Ungrouped && len(e.Refs) > 0 && !e.Aggregates() && !readsOtherRows(e) && !isConstant(r.values[a]()) {
				addOnce(&r.groupBy, r.values[a]())
			}
		}
	}
	if !c.Condition.Empty() {
		both := maps.Clone(inputs)
		maps.Copy(both, r.values)
		r.having = []string{f.sql(c.Condition, place{what: "The HAVING of " + c.Name, values: both})}
	}
	return r
}

// isConstant reports whether SQL is a lone value or variable.
func isConstant(sql string) bool {
	tokens := sqltext.Tokens(sql)
	return len(tokens) == 1 || strings.HasPrefix(sql, "{{ var ") && strings.Index(sql, "}}") == len(sql)-2
}

// splitList cuts SQL at the commas that are outside parentheses.
func splitList(sql string) []string {
	var items []string
	tokens, start := sqltext.Tokens(sql), 0
	closing := repository.ClosingParentheses(tokens)
	for i := 0; i < len(tokens); i++ {
		if tokens[i].Is("(") {
			i = closing[i]
		} else if tokens[i].Is(",") {
			items, start = append(items, strings.TrimSpace(sql[start:tokens[i].Start])), tokens[i].End
		}
	}
	return append(items, strings.TrimSpace(sql[start:]))
}
