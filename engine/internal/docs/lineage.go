package docs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/dialect"
)

// fold gives names that a mapping takes for the same one the same text.
func fold(name string) string {
	return strings.ToLower(dialect.Squeeze(name))
}

func (n *Node) column(name string) *Column {
	if c := n.byName[name]; c != nil {
		return c
	}
	return n.byName["\x00"+fold(name)]
}

func (n *Node) addColumn(name string) *Column {
	c := &Column{Name: name}
	n.Columns, n.byName[name], n.byName["\x00"+fold(name)] = append(n.Columns, c), c, c
	return c
}

func (n *Node) isSource() bool { return n.Kind != "mapping" && n.Kind != "flow" }

// learn completes a source's columns with those that its database or its file has. entry is a table's, if it is known.
func (n *Node) learn(columns []dialect.Column, entry *dialect.Table) {
	n.Partial = false
	if entry != nil && !entry.Stored && n.Kind == "table" {
		n.Untraced = "It is a view or a foreign table that no mapping makes. What it reads is not known."
	}
	for _, found := range columns {
		c := n.column(found.Name)
		if c == nil && !strings.HasPrefix(found.Name, flow.HiddenPrefix) {
			c = n.addColumn(found.Name)
		}
		if c != nil && found.Type.Kind != dialect.Unknown {
			c.Type = cmp.Or(c.Type, found.Type.String())
		}
	}
}

// tracer follows the SQL of one mapping back to the columns that it reads.
type tracer struct {
	*builder
	node *Node
	// connection is where the SQL runs, and reading the source that it belongs to, if any.
	connection string
	reading    *Input
}

// read makes the mapping depend on some nodes, which write or are one table, and gives that table's columns.
func (t tracer) read(nodes []*Node) *relation {
	t.node.link(false, nodes...)
	members := make([]*relation, len(nodes))
	for i, n := range nodes {
		members[i] = n.relation()
		if t.reading != nil && !slices.Contains(t.reading.Nodes, n.index) {
			t.reading.Nodes = append(t.reading.Nodes, n.index)
		}
	}
	return unionByName(members)
}

func (n *Node) relation() *relation {
	r := &relation{}
	for _, c := range n.Columns {
		r.add(c.Name, Lineage{From: []Origin{{n.index, c.Name}}})
	}
	if n.Partial {
		r.rest = func(name string) Lineage {
			if c := n.column(name); c != nil {
				name = c.Name
			} else if name != "" && n.isSource() {
				n.addColumn(name)
			}
			return Lineage{From: []Origin{{n.index, name}}}
		}
	}
	return r
}

// join notes what a join reads. That also chooses the row from which each of the joined columns is taken.
func (t tracer) join(j *mapping.Join, joined *relation, sources *scope) {
	on, asOf := t.sql(j.On, sources), t.sql(j.AsOf, sources)
	if j.AsOf.Text != "" {
		asOf = asOf.with(t.validity(j.Source.Table))
	}
	// A name in pick is first of all one of the lookup's own.
	pick := t.clause("SELECT 1 ORDER BY ", j.Pick, &scope{relations: []*relation{joined}, outer: sources})
	joined.use(map[bool]string{true: "lookup ", false: "join "}[j.Type == mapping.Lookup]+joined.alias, on)
	joined.use("as_of "+joined.alias, asOf)
	joined.use("pick "+joined.alias, pick)
	for i, use := range joined.uses {
		joined.via = joined.via.with(use.indirect())
		// A lookup never adds a row, and loses one only if it is required.
		joined.uses[i].Rows = j.Type != mapping.Lookup || j.Required && use.Role != "pick "+joined.alias
	}
	for _, value := range j.Infer.Expressions() {
		joined.uses = addUses(joined.uses, Use{Role: "placeholder of " + joined.alias, Lineage: t.sql(value, sources)})
	}
}

// validity gives the columns that bound the versions of a history.
func (t tracer) validity(table *mapping.Table) (bounds Lineage) {
	if table == nil {
		return bounds
	}
	for _, writer := range t.project.Writers(table) {
		if s := t.findings[writer].Job.Strategy; s.ValidFrom != "" {
			history := t.mappings[writer].scope()
			bounds = bounds.with(history.name(s.ValidFrom), history.name(s.ValidTo))
		}
	}
	return bounds
}

func (n *Node) scope() *scope { return &scope{relations: []*relation{n.relation()}} }

// addUses notes what a mapping reads besides its columns and joins. Some clauses name its sources, and some its own columns.
func (t tracer) addUses(m *mapping.Mapping, sources, columns *scope) {
	use := func(role string, rows bool, l Lineage) { t.node.Uses = addUses(t.node.Uses, Use{role, rows, l}) }
	either := &scope{relations: sources.relations, aliases: columns.relations[0]}
	use("filter", true, t.sql(m.Where, sources))
	for _, group := range m.GroupBy {
		use("group by", true, t.sql(group, either))
	}
	use("having", true, t.sql(m.Having, either))
	if m.Distinct {
		use("distinct", true, columns.relations[0].whole())
	}
	use("key", true, columns.names(m.Key))
	found := t.findings[m]
	if found == nil {
		return
	}
	for _, option := range found.Job.IKM.Options {
		switch ref, ok := found.Job.IKM.Values[option.Name].(module.Reference); {
		case ok && ref.Condition:
			use(option.Name, true, t.sql(mapping.SQL{Text: ref.Text, Pos: ref.Pos}, either))
		case ok && ref.Text != "":
			use(option.Name, true, columns.name(ref.Text))
		}
	}
	if m.Target.Table != nil {
		t.connection = m.Target.Table.Connection
	}
	use("slice", true, t.sql(m.Target.Where, columns))
	for _, check := range m.Checks {
		read := columns.names(check.Columns).with(t.sql(check.Condition, columns))
		if check.Parent != nil {
			for _, parent := range t.table(check.Parent, nil) {
				read = read.with(parent.scope().names(check.To))
			}
		}
		use("rule "+ruleName(check), !check.Warn, read)
	}
	for _, audit := range m.Audits {
		if audit.Fresh.Text != "" {
			use("audit "+audit.Name, false, columns.name(audit.Fresh.Text))
		} else {
			use("audit "+audit.Name, false, t.auditReads(audit.Query))
		}
	}
}

// auditReads traces an audit's query. Its tables bring the mapping no rows, so their edges are weak.
func (t tracer) auditReads(query mapping.SQL) Lineage {
	audited := t.node
	t.node = &Node{}
	r := t.query(query)
	read := r.whole()
	for _, use := range r.uses {
		read = read.with(use.Lineage)
	}
	for _, edge := range t.node.Edges {
		audited.link(true, t.page.Nodes[edge.Node])
	}
	return read
}

// addColumns lists a mapping's columns: as a plan found them, or else as far as the project's files tell.
// It gives them as a scope, for the clauses that name them.
func (t tracer) addColumns(m *mapping.Mapping, s *scope) *scope {
	specs, types := t.columnSpecs(m, s.relations[0])
	var model *mapping.Model
	if m.Target != nil {
		model = m.Target.Model
	}
	described := map[string]mapping.ModelColumn{}
	for i := 0; model != nil && i < len(model.Columns); i++ {
		described[fold(model.Columns[i].Name.Text)] = model.Columns[i]
	}
	columns := make([]Column, len(specs))
	for i, spec := range specs {
		declared := described[fold(spec.Name.Text)]
		c := Column{Name: spec.Name.Text, Type: cmp.Or(spec.Type.Text, declared.Type.Text), Expr: spec.Expr.Text,
			Description: cmp.Or(spec.Description, declared.Description, declared.Comment)}
		if i < len(types) {
			c.Type = types[i]
		}
		switch {
		case spec.Value != nil && spec.Value.Kind == mapping.String:
			c.Expr = "'" + strings.ReplaceAll(spec.Value.Text, "'", "''") + "'"
		case spec.Value != nil:
			c.Expr = spec.Value.Text
		case c.Expr == "":
			c.Lineage = s.name(c.Name)
		default:
			c.Lineage = t.sql(spec.Expr, s)
		}
		if named(m.Key, c.Name) {
			c.Marks = []string{"key"}
		}
		if spec.OnChange.Text != "" {
			c.Marks = append(c.Marks, spec.OnChange.Text)
		}
		c.Marks = append(c.Marks, spec.Tags...)
		columns[i] = c
	}
	own := &relation{}
	for _, c := range columns { // only now, since a mapping may read its own target
		*t.node.addColumn(c.Name) = c
		own.add(c.Name, c.Lineage)
	}
	if t.node.Partial && m.Automap && s.relations[0].rest != nil {
		own.rest = s.relations[0].rest
		t.node.Uses = addUses(t.node.Uses, Use{Role: "automap, with no plan", Rows: true, Lineage: own.rest("")})
	}
	return &scope{relations: []*relation{own}}
}

func (t tracer) columnSpecs(m *mapping.Mapping, source *relation) (specs []mapping.Column, types []string) {
	if f := t.flows[m]; f != nil {
		for _, c := range f.Columns {
			spec := c.Spec
			spec.Name.Text = c.Name
			specs, types = append(specs, spec), append(types, c.Type.String())
		}
		for _, c := range t.project.SequenceColumns(m) {
			specs = append(specs, c.Column)
		}
		t.node.Partial = false
		return specs, types
	}
	// Without a plan, the columns that an IKM adds are not known either, so the node stays partial.
	if !m.Automap {
		return m.Columns, nil
	}
	listed := slices.Clone(m.Columns)
	for _, c := range source.columns {
		spec := mapping.Column{Name: mapping.Name{Text: c.name}}
		if m.Source.Query.Text == "" && len(c.From) == 1 {
			if copied := t.page.Nodes[c.From[0].Node].column(c.From[0].Column); copied != nil {
				spec.Type.Text = copied.Type
			}
		}
		if i := slices.IndexFunc(listed, func(own mapping.Column) bool { return fold(own.Name.Text) == fold(c.name) }); i >= 0 {
			spec = listed[i]
			listed = slices.Delete(listed, i, i+1)
		}
		if c.name != "" {
			specs = append(specs, spec)
		}
	}
	return append(specs, listed...), nil
}
