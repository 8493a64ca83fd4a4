package mapping

import (
	"regexp"
	"slices"
	"strings"
)

// Design is a target's physical design. It never changes which rows the target holds.
type Design struct {
	Partitioning []Partition
	Indexes      [][]Name `yaml:"indexes" help:"Indexes to keep. Each is a column, or a list of columns."`
	Grants       []Grant
}

// Partition is one entry of `partitioning`. Transform is in lower case, and empty for a column's own value.
type Partition struct {
	Name
	Transform, Column string
}

// Grant gives a role one of Privileges.
type Grant struct {
	Privilege string
	Role      Name
}

// Privileges are those that a mapping can grant.
var Privileges = []string{"select", "insert", "update", "delete", "references"}

var transformCall = regexp.MustCompile(`^\s*(\w+)\s*\(\s*(.*?)\s*\)\s*$`)

// design completes a target's physical design. Its partitioning is also one of its properties.
func (l *loader) design(t *Target, form *targetForm) {
	d := &t.Design
	list := Value{Kind: List, Pos: form.record["partitioning"].Value.Pos}
	for _, name := range form.Partitioning {
		if strings.Count(name.Text, "(") != strings.Count(name.Text, ")") {
			l.failf(name.Pos, "the parentheses of %q do not match", harmless(name.Text)).hint(`put quotes around an entry that has a comma, as in "bucket(id, 16)"`)
			break
		}
		partition := Partition{Name: name, Column: unquote(name.Text)}
		if call := transformCall.FindStringSubmatch(name.Text); call != nil {
			partition.Transform, partition.Column = strings.ToLower(call[1]), unquote(call[2])
		}
		d.Partitioning, list.Items = append(d.Partitioning, partition), append(list.Items, Value{Kind: String, Pos: name.Pos, Text: name.Text})
	}
	l.checkProperties(t.Properties)
	if form.has("partitioning") {
		t.Properties = append(t.Properties, Field{Name: form.record["partitioning"].Name, Value: list})
	}
	for _, index := range form.record["indexes"].items() {
		if len(index.items()) == 0 {
			l.failf(index.Value.Pos, "an index needs a column").hint("write indexes: [customer_id, [shop, day]]")
		}
	}
	for _, grant := range form.Grants {
		privilege := strings.ToLower(grant.field.Name.Text)
		if !slices.Contains(Privileges, privilege) {
			l.unknown(grant.field.Name, "privilege", Privileges)
		}
		for _, role := range grant.read(l) {
			d.Grants = append(d.Grants, Grant{Privilege: privilege, Role: role})
		}
	}
}

func (l *loader) checkProperties(properties []Field) {
	for _, property := range properties {
		parts := slices.Clone(property.Value.oneOrMany())
		if property.Value.Kind == Map {
			parts = nil
		}
		for _, field := range property.Value.Fields {
			parts = append(parts, field.Value)
		}
		if property.Name.Text == "partitioning" {
			l.failf(property.Name.Pos, "partitioning is a field of the target, beside properties")
		} else if property.Value.Kind == Null || slices.ContainsFunc(parts, func(v Value) bool { return !v.isScalar() || v.Kind == Null }) {
			l.failf(property.Name.Pos, "a property is a single value, or a list or a map of them")
		}
	}
}
