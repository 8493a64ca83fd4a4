package reverse

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// fieldOrder is where a field goes when it is added to a map. One that is not listed goes before rkm.
var fieldOrder = []string{"connection", "table", "file", "", "rkm", "view", "type", "not_null", "has_default", "generated",
	"comment", "description", "columns", "to", "primary_key", "constraints", "key", "checks"}

func rank(field string) int {
	if i := slices.Index(fieldOrder, field); i >= 0 {
		return i
	}
	return slices.Index(fieldOrder, "")
}

// text is a scalar that reads back as the same string. Quotes keep any that has line ends on one line.
func text(s string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", ""), "\ufffd")}
	if strings.ContainsAny(s, "\r\n\u0085\u2028\u2029") || s == "<<" {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

// flag is nil for false, which is every flag's default.
func flag(set bool) *yaml.Node {
	if !set {
		return nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: "true"}
}

// list is nil for no items.
func list(items []string) *yaml.Node {
	if len(items) == 0 {
		return nil
	}
	n := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, item := range items {
		n.Content = append(n.Content, text(item))
	}
	return n
}

// find gives the index of a key among a map's nodes, or -1.
func find(m *yaml.Node, key string) int {
	for i := 0; m.Kind == yaml.MappingNode && i < len(m.Content); i += 2 {
		if m.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func get(m *yaml.Node, key string) *yaml.Node {
	if i := find(m, key); i >= 0 {
		return m.Content[i+1]
	}
	return nil
}

// add appends a field, unless its value is nil.
func add(m *yaml.Node, key string, value *yaml.Node) {
	if value != nil {
		m.Content = append(m.Content, text(key), value)
	}
}

// put sets a field, or removes it if value is nil. A comment beside the old value stays.
func put(m *yaml.Node, key string, value *yaml.Node) {
	switch i := find(m, key); {
	case i >= 0 && value == nil:
		m.Content = slices.Delete(m.Content, i, i+2)
	case i >= 0:
		value.LineComment, m.Content[i+1] = m.Content[i+1].LineComment, value
	case value != nil:
		at := len(m.Content)
		for at > 0 && rank(m.Content[at-2].Value) > rank(key) {
			at -= 2
		}
		m.Content = slices.Insert(m.Content, at, text(key), value)
	}
}

// shown spells a value on one line, the same for all the ways in which YAML can say the same.
func shown(n *yaml.Node) string {
	if n == nil {
		return ""
	}
	var parts []string
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 1 {
			parts[len(parts)-1] += ": " + shown(child)
		} else {
			parts = append(parts, shown(child))
		}
	}
	switch {
	case n.Kind != yaml.ScalarNode:
		return strings.Join(parts, ", ")
	case n.ShortTag() == "!!bool" && strings.EqualFold(n.Value, "false"):
		return ""
	}
	return n.Value
}

func walk(n *yaml.Node, visit func(*yaml.Node)) {
	visit(n)
	for _, child := range n.Content {
		walk(child, visit)
	}
}

// expand copies a node with its aliases and merge keys written out, so that editing one place cannot change another.
func expand(n *yaml.Node, keepComments bool) *yaml.Node {
	copied := *n
	if n.Kind == yaml.AliasNode {
		copied = *expand(n.Alias, false)
	}
	copied.Anchor, copied.HeadComment, copied.LineComment, copied.FootComment = "", "", "", ""
	if keepComments {
		copied.HeadComment, copied.LineComment, copied.FootComment = n.HeadComment, n.LineComment, n.FootComment
	}
	if n.Kind == yaml.AliasNode {
		return &copied
	}
	copied.Content = nil
	for _, child := range n.Content {
		copied.Content = append(copied.Content, expand(child, keepComments))
	}
	if i := find(&copied, "<<"); i >= 0 && copied.Content[i].ShortTag() == "!!merge" {
		bases := []*yaml.Node{copied.Content[i+1]}
		copied.Content = slices.Delete(copied.Content, i, i+2)
		if bases[0].Kind == yaml.SequenceNode {
			bases = bases[0].Content
		}
		for _, base := range bases {
			for pair := range slices.Chunk(base.Content, 2) {
				if find(&copied, pair[0].Value) < 0 {
					copied.Content, i = slices.Insert(copied.Content, i, pair...), i+2
				}
			}
		}
	}
	return &copied
}

func encode(n *yaml.Node) (string, error) {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(n); err != nil {
		return "", err
	}
	err := encoder.Close()
	return out.String(), err
}
