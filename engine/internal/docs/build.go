package docs

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/plan"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Findings are what is known about a mapping besides its file. Only Job is always set.
type Findings struct {
	Job         *job.Job
	Description *plan.Description
	Details
	RunsUnknown bool
}

// Catalog answers what Build has to ask about users' SQL.
type Catalog struct {
	// Parse gives the result of DuckDB's json_serialize_sql, or nothing if that fails.
	Parse func(sql string) string
	// Table gives nil for a table that cannot be found.
	Table func(*mapping.Table) *dialect.Table
}

type builder struct {
	catalog Catalog
	// trees holds the expressions that have been parsed, and entries the tables that have been looked up.
	trees    map[string]tree
	entries  map[string]*dialect.Table
	project  *mapping.Project
	findings map[*mapping.Mapping]*Findings
	page     *Page
	mappings map[*mapping.Mapping]*Node
	sources  map[string]*Node
	// flows also has those of reused mappings, from the first mapping that reuses each.
	flows map[*mapping.Mapping]*flow.Flow
}

// Build describes a project, given the findings of each mapping that has a target.
func Build(project *mapping.Project, findings map[*mapping.Mapping]*Findings, catalog Catalog) *Page {
	b := &builder{catalog: catalog, trees: map[string]tree{}, entries: map[string]*dialect.Table{},
		project: project, findings: findings, page: &Page{Project: filepath.Base(project.Dir), Context: project.Context, Nodes: []*Node{}},
		mappings: map[*mapping.Mapping]*Node{}, sources: map[string]*Node{}, flows: map[*mapping.Mapping]*flow.Flow{}}
	for _, m := range project.Mappings {
		b.mappings[m] = b.add(&Node{Kind: "flow", Name: m.Name, File: m.Pos.File, Description: m.Description, Tags: slices.Clone(m.Tags), Partial: true})
		if found := findings[m]; found != nil && found.Description != nil {
			b.flows[m] = found.Description.Flow
			b.noteReused(b.flows[m].Inputs)
		}
	}
	done := map[*mapping.Mapping]bool{}
	for _, m := range project.Mappings {
		b.describe(m, done)
	}
	for _, model := range project.Models {
		if model.Table != nil {
			b.table(model.Table, nil)
		} else if len(project.FileWriters(model.File)) == 0 {
			b.file(model.File, model)
		}
	}
	return b.page
}

func (b *builder) noteReused(inputs []*flow.Input) {
	for _, in := range inputs {
		b.noteReused(in.Members)
		if in.Reused != nil && b.flows[in.Spec.Mapping] == nil {
			b.flows[in.Spec.Mapping] = in.Reused
			b.noteReused(in.Reused.Inputs)
		}
	}
}

func (b *builder) add(n *Node) *Node {
	n.index, n.byName = len(b.page.Nodes), map[string]*Column{}
	b.page.Nodes = append(b.page.Nodes, n)
	return n
}

// link makes n depend on the parents. An edge that brings rows replaces a weak one.
func (n *Node) link(weak bool, parents ...*Node) {
	for _, parent := range parents {
		if i := slices.IndexFunc(n.Edges, func(e Edge) bool { return e.Node == parent.index }); i >= 0 {
			n.Edges[i].Weak = n.Edges[i].Weak && weak
		} else if parent != n {
			n.Edges = append(n.Edges, Edge{parent.index, weak})
		}
	}
}

// describe fills in a mapping's node, after those of the mappings that it reuses.
func (b *builder) describe(m *mapping.Mapping, done map[*mapping.Mapping]bool) {
	if done[m] {
		return
	}
	done[m] = true
	n, f := b.mappings[m], b.flows[m]
	t := tracer{builder: b, node: n, connection: stagingOf(m, f)}
	sources := &scope{}
	for i := range 1 + len(m.Joins) {
		source, role, facts := &m.Source, "source", []Fact(nil)
		if i > 0 {
			join := &m.Joins[i-1]
			source, role, facts = &join.Source, joinRole(join), codeFacts("on", join.On.Text, "as of", join.AsOf.Text, "pick", join.Pick.Text)
		}
		var described *flow.Input
		if f != nil {
			described = f.Sources[i]
		}
		r := t.input(source, described, role, facts, done)
		sources.relations = append(sources.relations, r)
		if i > 0 {
			t.join(&m.Joins[i-1], r, sources)
		}
		n.Uses = addUses(n.Uses, r.uses...)
	}
	columns := t.addColumns(m, sources)
	t.addUses(m, sources, columns)
	for _, check := range m.Checks {
		if check.Parent != nil {
			n.link(true, b.table(check.Parent, nil)...)
		}
	}
	for _, parent := range b.project.Parents(m) {
		if b.reachesByReuse(m, parent) {
			continue
		}
		n.link(true, b.mappings[parent])
		if !slices.ContainsFunc(m.Needs, func(need mapping.Name) bool { return need.Text == parent.Name }) {
			n.Uses = addUses(n.Uses, Use{Role: "SQL that is not traced", Rows: true, Lineage: Lineage{From: []Origin{{Node: b.mappings[parent].index}},
				Unknown: "A view or a function of the database, a script or SQL that could not be parsed names this table. Which columns it reads is not known."}})
		}
	}
	b.addFindings(n, m, columns)
}

// stagingOf names the connection on which a mapping's expressions run. f is nil without a plan.
func stagingOf(m *mapping.Mapping, f *flow.Flow) string {
	switch {
	case f != nil:
		return f.Staging
	case m.Target != nil && m.Target.Table != nil:
		return cmp.Or(m.Staging.Text, m.Target.Table.Connection)
	}
	return cmp.Or(m.Staging.Text, m.Source.Connection, mapping.DefaultConnection)
}

// reachesByReuse reports whether m depends on parent through a flow that it reuses, which has its own edge.
func (b *builder) reachesByReuse(m, parent *mapping.Mapping) bool {
	var reaches func(n *Node, depth int) bool
	reaches = func(n *Node, depth int) bool {
		return slices.ContainsFunc(n.Edges, func(e Edge) bool {
			next := b.page.Nodes[e.Node]
			return next == b.mappings[parent] || next.Kind == "flow" && !e.Weak && depth < 8 && reaches(next, depth+1)
		})
	}
	return reaches(b.mappings[m], 0)
}

func joinRole(join *mapping.Join) string {
	switch {
	case join.Required:
		return "required lookup"
	case join.Type == mapping.Lookup:
		return "lookup"
	}
	return string(join.Type) + " join"
}

// input adds a source to the mapping, and gives its columns. described is nil without a plan.
func (t tracer) input(s *mapping.Source, described *flow.Input, role string, facts []Fact, done map[*mapping.Mapping]bool) *relation {
	t.connection = cmp.Or(s.Connection, t.connection)
	var r *relation
	if s.Union != nil {
		t.node.Facts = append(t.node.Facts, codeFacts("Union where", s.Where.Text)...)
		role = map[bool]string{false: "union", true: "distinct union"}[s.Distinct]
		members := make([]*relation, len(s.Union))
		for i := range s.Union {
			var member *flow.Input
			if described != nil {
				member = described.Members[i]
			}
			members[i] = t.input(&s.Union[i], member, role, nil, done)
		}
		r = unionByName(members)
		if s.Distinct {
			r.use("distinct", r.whole())
		}
	} else {
		if s.Mapping != nil {
			t.describe(s.Mapping, done)
		}
		input := Input{Alias: s.As, Role: role, Facts: slices.Concat(facts, sourceFacts(s)), Nodes: []int{}}
		t.reading = &input
		r = t.open(s, described)
		t.node.Inputs = append(t.node.Inputs, input)
	}
	r.alias = s.As
	own := &scope{relations: []*relation{r}}
	r.use("filter", t.sql(s.Where, own))
	if inc := s.Incremental; inc != nil && !inc.Files {
		r.use("watermark", own.name(inc.Column.Text))
	}
	return r
}

// open gives the columns of a source that is no union.
func (t tracer) open(s *mapping.Source, described *flow.Input) *relation {
	var nodes []*Node
	switch {
	case s.Mapping != nil:
		nodes = []*Node{t.mappings[s.Mapping]}
	case s.Journal != nil:
		nodes = t.table(s.Journal.Table, s.Journal.Journal)
	case s.Table != nil:
		nodes = t.table(s.Table, nil)
	case s.File != nil:
		nodes = t.file(s.File, s.Model)
	default:
		r := t.query(s.Query)
		if described != nil {
			r.settle(described.Fields)
		}
		return r
	}
	for _, node := range nodes {
		if described != nil && node.isSource() {
			node.learn(flow.AtOrigin(described.Fields), described.Table)
		}
	}
	return t.read(nodes)
}

func sourceFacts(s *mapping.Source) []Fact {
	facts := codeFacts("query", s.Query.Text, "where", s.Where.Text)
	if s.Journal != nil {
		facts = append(facts, Fact{Label: "journal", Value: s.Journal.Journal.Name})
	}
	switch inc := s.Incremental; {
	case s.Changes:
		facts = append(facts, Fact{Label: "incremental", Value: "what its mapping has changed"})
	case inc == nil:
	case inc.Files:
		facts = append(facts, Fact{Label: "incremental", Value: "each file once"})
	case inc.Lookback > 0:
		facts = append(facts, Fact{Label: "incremental", Value: "by " + inc.Column.Text + ", looking back " + inc.Lookback.String()})
	case inc.LookbackBy > 0:
		facts = append(facts, Fact{Label: "incremental", Value: "by " + inc.Column.Text + ", looking back " + strconv.FormatInt(inc.LookbackBy, 10)})
	default:
		facts = append(facts, Fact{Label: "incremental", Value: "by " + inc.Column.Text})
	}
	if s.LKM.Name.Text != "" {
		facts = append(facts, Fact{Label: "LKM", Value: s.LKM.Name.Text})
	}
	return facts
}
