package repository

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/odi/export"
)

// mappingReader reads the mappings of ODI 12c. Its rows are listed by what they belong to.
type mappingReader struct {
	*builder
	components  map[id][]export.Component
	points      map[id][]export.Point
	edges       map[id][]export.Edge
	attributes  map[id][]export.Attribute
	ofAttribute map[id][]export.Expression
	ofProperty  map[id][]export.Expression
	exprRefs    map[id][]export.ExpressionRef
	properties  map[propertyOwner][]*export.Property
	deploySpecs map[id][]export.Design
	nodes       map[id][]export.Node
	units       map[id]*export.Unit
	refs        map[id]*export.MapRef
	// These find what a reference points to, by global id or by name.
	reusable map[string]*Mapping
	kms      map[string]*Procedure
	keyNames map[string]string
}

// graph is one mapping while it is read.
type graph struct {
	*mappingReader
	*Mapping
	component map[id]*Component
	point     map[id]*Point
	attribute map[id]*Attribute
	byName    map[string]*Component
}

func (b *builder) readMappings() {
	rows := b.rows
	r := &mappingReader{
		builder:     b,
		components:  group(rows.SnpMapComp, func(c export.Component) id { return c.IOwnerMapping }),
		points:      group(rows.SnpMapCp, func(p export.Point) id { return p.IOwnerMapComp }),
		edges:       group(rows.SnpMapConn, func(e export.Edge) id { return e.IOwnerMapping }),
		attributes:  group(rows.SnpMapAttr, func(a export.Attribute) id { return a.IOwnerMapCp }),
		ofAttribute: group(rows.SnpMapExpr, func(e export.Expression) id { return e.IOwnerMapAttr }),
		ofProperty:  group(rows.SnpMapExpr, func(e export.Expression) id { return e.IOwnerMapProp }),
		exprRefs:    group(rows.SnpMapExprRef, func(e export.ExpressionRef) id { return e.IOwnerMapExpr }),
		properties:  groupProperties(rows.SnpMapProp),
		deploySpecs: group(rows.SnpDeploySpec, func(d export.Design) id { return d.IOwnerMapping }),
		nodes:       group(rows.SnpPhyNode, func(n export.Node) id { return n.IOwnerDs }),
		units:       index(rows.SnpExecUnit, func(u *export.Unit) id { return u.IExecUnit }),
		refs:        index(rows.SnpMapRef, func(r *export.MapRef) id { return r.IMapRef }),
		reusable:    map[string]*Mapping{}, kms: map[string]*Procedure{}, keyNames: map[string]string{},
	}
	for _, row := range rows.SnpTrt {
		r.kms[cmp.Or(row.GlobalID, row.TrtName)] = b.procedures[row.ITrt]
	}
	for _, row := range rows.SnpKey {
		r.keyNames[cmp.Or(row.GlobalID, row.KeyName)] = row.KeyName
	}
	for _, row := range rows.SnpMapping {
		m := &Mapping{Name: row.Name, Description: cmp.Or(row.Descript, row.Description), Kind: "mapping", Reusable: row.IsReusable == "Y"}
		m.Folder, m.Project = b.folder(row.IFolder)
		if m.Reusable {
			m.Kind, r.reusable[cmp.Or(row.GlobalID, row.Name)] = "reusable mapping", m
		}
		m.refusePacked("The mapping", row.PropValues)
		b.noteRepeats(row.IMapping, &m.Findings)
		b.mappings[row.IMapping], b.Mappings = m, append(b.Mappings, m)
	}
	for _, row := range rows.SnpMapping {
		g := graph{r, b.mappings[row.IMapping], map[id]*Component{}, map[id]*Point{}, map[id]*Attribute{}, map[string]*Component{}}
		g.read(row.IMapping)
	}
}

func (g graph) read(mapping id) {
	rows := g.components[mapping]
	for _, row := range rows {
		g.readComponent(row)
	}
	for _, edge := range g.edges[mapping] {
		switch from, to := g.point[edge.IStartMapCp], g.point[edge.IEndMapCp]; {
		case from == nil || to == nil:
			g.problemf("A connector leads to a component that is missing from the export. Export the mapping again.")
		case to.From != nil:
			to.Component.problemf("Two connectors end on one input of %s.", to.Component.Name)
		default:
			to.From = from
		}
	}
	members := map[*Component][]*Component{}
	for _, row := range rows {
		c := g.component[row.IMapComp]
		g.readReference(c, row, mapping)
		if container := g.component[row.IOwnerMapComp]; container != nil {
			members[container] = append(members[container], c)
		}
	}
	for _, row := range rows {
		g.readSettings(g.component[row.IMapComp], row.IMapComp)
	}
	for _, c := range slices.Clone(g.Components) {
		if c.Kind == Dataset {
			g.connectDataset(c, members[c])
		}
	}
	g.readMappingProperties(mapping)
	for _, row := range g.deploySpecs[mapping] {
		g.readDesign(row)
	}
}

var kindSynonyms = map[Kind]Kind{"FILE": Table, "SPLIT": Split, "SORT": Sort}

func (g graph) readComponent(row export.Component) {
	kind := Kind(Fold(row.TypeName))
	c := &Component{Kind: cmp.Or(kindSynonyms[kind], kind), Name: row.Name}
	for _, point := range ordered(g.points[row.IMapComp], func(p export.Point) int { return p.CpOrder }) {
		p := &Point{Component: c, Name: point.Name}
		for _, attribute := range ordered(g.attributes[point.IMapCp], func(a export.Attribute) int { return a.SortPos }) {
			a := p.add(attribute.Name)
			a.Description, a.Ungrouped = attribute.Descript, attribute.GrpFunc == "NO"
			g.attribute[attribute.IMapAttr] = a
			c.refusePacked(c.Name+"."+a.Name, attribute.PropValues)
		}
		g.point[point.IMapCp] = p
		if point.Direction == "I" {
			c.Inputs = append(c.Inputs, p)
		} else {
			c.Outputs = append(c.Outputs, p)
		}
	}
	c.refusePacked(c.Name, row.PropValues)
	switch c.Kind {
	case Expression, Distinct, Set, Split, Reuse:
		c.doubtf("%s is a component of the type %s, which the importer knows only from ODI's SDK and from queries on its repository.", c.Name, row.TypeName)
	default:
	}
	g.component[row.IMapComp], g.byName[strings.ToUpper(c.Name)], g.Components = c, c, append(g.Components, c)
}

// ref returns a reference, which is empty if the export lacks it.
func (r *mappingReader) ref(ref id) export.MapRef {
	if row := r.refs[ref]; row != nil {
		return *row
	}
	return export.MapRef{}
}

func (g graph) readReference(c *Component, row export.Component, mapping id) {
	ref := g.ref(row.IMapRef)
	switch c.Kind {
	case Reuse:
		c.Reused = g.reusable[ref.RefGUID]
		if c.Reused == nil {
			c.problemf("The reusable mapping %s is not in the export. Export it too, and import the files together.", cmp.Or(ref.QualifiedName, c.Name))
		}
	case Table:
		c.Datastore = cmp.Or(g.referenced[ref.RefGUID], g.referenced[ref.QualifiedName])
		if c.Datastore == nil && ref.RefGUID == "" { // beside a global id, the number may be that of another repository
			c.Datastore = g.datastores[ref.IRefID]
		}
		_, name, _ := strings.Cut(ref.QualifiedName, ".")
		if c.Datastore != nil || name == "" {
			return
		}
		if schema := g.unitSchema(row.IMapComp, mapping); schema != "" {
			technology := ""
			if row.TypeName == "FILE" {
				technology = "FILE"
			}
			c.Datastore = g.undescribed(name, g.schema(schema, technology))
		}
	default:
	}
}

// unitSchema names the logical schema in which a design runs a component.
func (g graph) unitSchema(component, mapping id) string {
	for _, design := range g.deploySpecs[mapping] {
		for _, node := range g.nodes[design.IDeploySpec] {
			if unit := g.units[node.IExecUnit]; unit != nil && node.IMapComp == component && node.NodeType != accessPoint {
				return g.ref(unit.ILschemaRef).QualifiedName
			}
		}
	}
	return ""
}

// hashOfNull is Java's hash of the word null. Only that tells the expression null from an absent one.
const hashOfNull = "3392903"

func (g graph) expr(row export.Expression) Expr {
	if row.IsActive == "0" || row.IsActive == "N" {
		return Expr{Input: g.point[row.IMapCp], Unreadable: "is marked as not active, in a way that the importer has not seen. Write it out or remove it"}
	}
	if row.TextHash == hashOfNull {
		row.Txt = "NULL"
	}
	names := scope{written: map[string]*Attribute{}, components: g.byName}
	for _, ref := range g.exprRefs[row.IMapExpr] {
		if a := g.attribute[ref.IRefMapAttr]; a != nil {
			names.written[ref.RefText] = a
		}
	}
	return names.resolve(Expr{Text: cmp.Or(row.Txt, row.Text), Input: g.point[row.IMapCp]})
}
