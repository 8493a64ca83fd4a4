package repository

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/odi/export"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// propertyOwner is what a property belongs to. One field is set.
type propertyOwner struct{ parent, attribute, point, component, node, design, mapping id }

func groupProperties(rows []export.Property) map[propertyOwner][]*export.Property {
	groups := map[propertyOwner][]*export.Property{}
	for i, row := range rows {
		var owner propertyOwner
		switch {
		case row.IMapPropParent != 0:
			owner.parent = row.IMapPropParent
		case row.IMapAttr != 0:
			owner.attribute = row.IMapAttr
		case row.IMapCp != 0:
			owner.point = row.IMapCp
		case row.IPhyNode != 0:
			owner.node = row.IPhyNode
		case row.IMapComp != 0:
			owner.component = row.IMapComp
		case row.IDeploySpec != 0:
			owner.design = row.IDeploySpec
		case row.IMapping != 0:
			owner.mapping = row.IMapping
		default:
			continue
		}
		groups[owner] = append(groups[owner], &rows[i])
	}
	return groups
}

// property is a setting that is not at its default.
type property struct {
	// key is its folded name.
	name, key string
	// value is its text, the text of its expression, or the name of what it refers to.
	value string
	expr  Expr
	row   *export.Property
}

func (p property) on() bool { return strings.EqualFold(p.value, "true") }

// settings lists an owner's properties. ODI stores a default as no row or as an empty one.
func (g graph) settings(owner propertyOwner) []property {
	var set []property
	for _, row := range g.properties[owner] {
		p := property{name: row.Name, key: Fold(row.Name), row: row}
		if p.key == "XMLDIAGRAMSETTINGS" {
			continue
		}
		if exprs := g.ofProperty[row.IMapProp]; len(exprs) > 0 && cmp.Or(exprs[0].Txt, exprs[0].Text) != "" {
			p.expr = g.expr(exprs[0])
		} else {
			p.expr = scope{components: g.byName}.resolve(Expr{Text: row.PropValue})
		}
		p.value = strings.TrimSpace(cmp.Or(g.ref(row.IPropXrefValue).QualifiedName, p.expr.Text))
		if p.value != "" || p.expr.Unreadable != "" || row.IPropXrefValue != 0 || len(g.properties[propertyOwner{parent: row.IMapProp}]) > 0 {
			set = append(set, p)
		}
	}
	return set
}

// harmless lists the properties that say only how or where ODI does the work.
var harmless = strings.Fields(`EXECUTEONHINT EXECUTEONLOCATION GENERATEANSISYNTAX JOINORDER JOINSOURCEORDER DERIVEDJOINS DERIVEDFROM
	TECHNICALDESCRIPTION BUSINESSRULE INTEGRATIONTYPE SUBSELECTENABLED OPTIMIZATIONCONTEXT DEFAULTSTAGINGLOCATIONNAME
	TEMPORARYINDEX INDEXTYPE`)

// unknown refuses a property that could change the result.
func (f *Findings) unknown(owner string, p property) {
	if !slices.Contains(harmless, p.key) {
		f.problemf("%s sets the property %s to %q, which the importer does not know.", owner, p.name, sqltext.Cut(p.value, 200))
	}
}

// refusePacked refuses properties that are stored in one field. Exports of ODI 12.2 have the field, and leave it empty.
func (f *Findings) refusePacked(owner, packed string) {
	if packed != "" {
		f.problemf("%s keeps its properties in a form that the importer does not read. Compare them with ODI's: %s", owner, sqltext.Cut(packed, 200))
	}
}

var (
	joinTypes = map[string]JoinType{
		"INNER": Inner, "LEFT": Left, "LEFTOUTER": Left, "RIGHT": Right, "RIGHTOUTER": Right, "FULL": Full, "FULLOUTER": Full, "CROSS": Cross,
	}
	matchRules = map[string]Matches{
		"ALLROWS": AllMatches, "LEFTOUTER": AllMatches, "EXPRESSIONINSELECT": OneMatch, "ERROR": OneMatch, "ERRORWHENMULTIPLEROW": OneMatch,
		"ANYROW": AnyMatch, "FIRSTROW": FirstMatch, "LASTROW": LastMatch,
	}
	unmatchedRules = map[string]JoinType{"DEFAULTVALUES": Left, "NOROW": Inner, "NOROWS": Inner}
	setOperators   = map[string]string{"UNION": "UNION", "UNIONALL": "UNIONALL", "MINUS": "MINUS", "EXCEPT": "MINUS", "INTERSECT": "INTERSECT"}
)

// choose sets a field from a table of the values that are known.
func choose[T any](field *T, choices map[string]T, value string) bool {
	choice, known := choices[Fold(value)]
	if known {
		*field = choice
	}
	return known
}

// readSettings reads the properties and the expressions of a component, its points and its attributes.
func (g graph) readSettings(c *Component, component id) {
	if c.Kind == Lookup {
		c.Join = Left
		c.doubtf("The lookup %s is read by ODI's SDK and manual. Unless it says otherwise, it keeps every match and every row that has none.", c.Name)
	}
	for _, p := range g.settings(propertyOwner{component: component}) {
		if !g.setComponent(c, p) {
			c.unknown(c.Name, p)
		}
	}
	sides := map[*Point]int{}
	for _, row := range g.points[component] {
		point := g.point[row.IMapCp]
		if strings.HasPrefix(point.Name, "LOOKUP") {
			sides[point] = 1
		}
		for _, p := range g.settings(propertyOwner{point: row.IMapCp}) {
			if p.key == "JOININPUTROLE" {
				sides[point] = map[string]int{"LEFT": -1, "RIGHT": 1}[p.value]
			} else if !setPoint(point, p) {
				c.unknown(c.Name+"."+point.Name, p)
			}
		}
		for _, attribute := range g.attributes[row.IMapCp] {
			g.readAttribute(attribute.IMapAttr)
		}
	}
	ordered(c.Inputs, func(p *Point) int { return sides[p] })
}

func (g graph) readAttribute(attribute id) {
	a := g.attribute[attribute]
	for _, row := range g.ofAttribute[attribute] {
		a.Exprs = append(a.Exprs, g.expr(row))
	}
	for _, p := range g.settings(propertyOwner{attribute: attribute}) {
		if !setAttribute(a, p) {
			a.Component.unknown(a.Component.Name+"."+a.Name, p)
		}
	}
}

// setComponent reports whether it knows the property and its value.
func (g graph) setComponent(c *Component, p property) bool {
	switch p.key {
	case "FILTERCONDITION", "JOINCONDITION", "HAVING":
		c.Condition = p.expr
	case "MANUALGROUPBYCLAUSE":
		c.GroupBy = p.expr
	case "JOINTYPE":
		kind, natural := strings.CutPrefix(Fold(p.value), "NATURAL")
		c.Natural = natural
		if c.Kind == Join && kind != "INNER" {
			c.doubtf("The join %s is read as %s. The importer has seen only inner joins in real exports.", c.Name, p.value)
		}
		return choose(&c.Join, joinTypes, cmp.Or(kind, "INNER"))
	case "LOOKUPTYPE", "MULTIPLEMATCHROWS":
		return choose(&c.Matches, matchRules, p.value)
	case "NOMATCHROWS":
		return choose(&c.Join, unmatchedRules, p.value)
	case "LOOKUPATTRIBUTEORDERBY":
		c.OrderBy = p.expr
		return len(p.expr.Refs) > 0
	case "COMPONENTCONTEXT":
		c.refuseContext(p.value)
	case "UPDATEKEY":
		g.setUpdateKey(c, g.ref(p.row.IPropXrefValue))
	case "MAXIMUMERRORSALLOWED", "MAXERRORS", "ERRORTHRESHOLD":
		c.MaxErrors = p.value
	case "JOURNALIZEDDATAONLY", "JOURNALIZINGENABLED":
		c.Journalized = p.on()
	case "JOURNALIZEDDATAFILTER":
		return choosesSubscriber(p.expr)
	default:
		return c.Kind == Sort // whatever it says, a table's rows have no order
	}
	return true
}

func (g graph) setUpdateKey(c *Component, ref export.MapRef) {
	if c.Datastore == nil {
		return
	}
	name := cmp.Or(g.keyNames[ref.RefGUID], ref.QualifiedName[strings.LastIndex(ref.QualifiedName, ".")+1:])
	if key := c.Datastore.key(name); key != nil {
		c.UpdateKey = key.Columns
	}
}

func setPoint(point *Point, p property) bool {
	switch p.key {
	case "SETOPERATIONTYPE", "SETOPERATION", "SETOPERATOR":
		return choose(&point.Operator, setOperators, p.value)
	case "SPLITCONDITION", "SPLITTERCONDITION":
		point.Condition = p.expr
	case "REMAINDER", "ISREMAINDER":
		point.Remainder = p.on()
	default:
		return false
	}
	return true
}

func setAttribute(a *Attribute, p property) bool {
	switch p.key {
	case "KEYINDICATOR":
		a.Key = p.on()
	case "ACTIVEINDICATOR":
		a.Inactive = !p.on()
	case "INSERTINDICATOR":
		a.NotInserted = !p.on()
	case "UPDATEINDICATOR":
		a.NotUpdated = !p.on()
	case "CHECKNOTNULLINDICATOR":
		a.CheckNotNull = new(p.on())
	case "LOOKUPATTRIBUTEDEFAULTVALUE":
		a.Default = p.expr
	case "LOOKUPATTRIBUTEORDERBY":
		return choose(&a.Direction, map[string]string{"ASC": "ASC", "DESC": "DESC"}, p.value)
	default:
		tag := strings.ToLower(strings.TrimSuffix(p.key, "INDICATOR"))
		if !slices.Contains(userFlags, tag) {
			return false
		}
		if p.on() {
			a.Tags = append(a.Tags, tag)
		}
	}
	return true
}

// userFlags are the marks by which a custom KM chooses columns.
var userFlags = strings.Fields("ud1 ud2 ud3 ud4 ud5 ud6 ud7 ud8 ud9 ud10")

// choosesSubscriber recognises the filter that ODI puts on a journalized source.
func choosesSubscriber(e Expr) bool {
	tokens := sqltext.Tokens(e.Text)
	if len(tokens) == 5 && tokens[1].Is(".") {
		tokens = tokens[2:]
	}
	return len(tokens) == 3 && tokens[0].Is("JRN_SUBSCRIBER") && tokens[1].Is("=") && tokens[2].Kind == sqltext.String
}

func (g graph) readMappingProperties(mapping id) {
	for _, p := range g.settings(propertyOwner{mapping: mapping}) {
		if p.key != "TARGETLOADORDER" {
			g.unknown("The mapping", p)
			continue
		}
		for name := range strings.SplitSeq(p.value, ",") {
			if target := g.byName[strings.ToUpper(strings.TrimSpace(name))]; target != nil {
				g.LoadOrder = append(g.LoadOrder, target.Name)
			} else {
				g.unknown("The mapping", p)
			}
		}
	}
}
