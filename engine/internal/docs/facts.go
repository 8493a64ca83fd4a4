package docs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
)

// codeFacts takes labels and SQL in turn, and leaves out what is empty.
func codeFacts(pairs ...string) []Fact {
	var facts []Fact
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			facts = append(facts, Fact{Label: pair[0], Value: pair[1], Code: true})
		}
	}
	return facts
}

func join[T any](items []T, separator string, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, separator)
}

func nameList(names []mapping.Name) string {
	return join(names, ", ", func(n mapping.Name) string { return n.Text })
}

func sqlList(texts []mapping.SQL, separator string) string {
	return join(texts, separator, func(sql mapping.SQL) string { return sql.Text })
}

func valueText(v mapping.Value) string {
	switch v.Kind {
	case mapping.List:
		return "[" + join(v.Items, ", ", valueText) + "]"
	case mapping.Map:
		return "{" + fieldList(v.Fields) + "}"
	default:
		return v.Text
	}
}

func fieldList(fields []mapping.Field) string {
	return join(fields, ", ", func(f mapping.Field) string { return f.Name.Text + ": " + valueText(f.Value) })
}

// addFindings adds all but a mapping's sources and columns.
func (b *builder) addFindings(n *Node, m *mapping.Mapping, columns *scope) {
	add := func(label, value string) {
		if value != "" {
			n.Facts = append(n.Facts, Fact{Label: label, Value: value})
		}
	}
	found := b.findings[m]
	if found != nil {
		n.Kind, n.KM = "mapping", found.Job.IKM.Name
		n.Details, n.RunsUnknown = &found.Details, found.RunsUnknown
		n.LastLoad, n.LastCheck = latest(found.Runs, Run.IsLoad), latest(found.Runs, func(r Run) bool { return r.Command == "check" })
		if table := m.Target.Table; table != nil {
			n.Detail = table.Name.String()
			add("Target", n.Detail+" on "+table.Connection)
		} else {
			n.Detail = m.Target.File.Path
			add("Target", n.Detail)
		}
		if model := m.Target.Model; model != nil {
			n.Description = cmp.Or(n.Description, model.Description, model.Comment)
		}
		n.Facts = append(n.Facts, codeFacts("Slice", m.Target.Where.Text)...)
		add("IKM", found.Job.IKM.Name+": "+found.Job.IKM.Description)
		add("IKM options", fieldList(m.IKM.Options))
		add("CKM", m.CKM.Name.Text)
		add("CKM options", fieldList(m.CKM.Options))
		add("Staging", m.Staging.Text)
	}
	add("Key", nameList(m.Key))
	if m.Distinct {
		add("Distinct", "repeated rows count once")
	}
	n.Facts = append(n.Facts, codeFacts("Where", m.Where.Text, "Group by", sqlList(m.GroupBy, ", "), "Having", m.Having.Text,
		"Prepare", sqlList(m.Prepare, ";\n"), "Before", sqlList(m.Before, ";\n"), "After", sqlList(m.After, ";\n"))...)
	if len(m.Prepare)+len(m.Before)+len(m.After) > 0 {
		n.Untraced = "What its statements under prepare, before or after read and write is not known."
	}
	add("Tests", join(m.Tests, "\n", func(t mapping.Test) string { return t.Name }))

	for _, name := range m.Key {
		if found != nil {
			n.Rules = append(n.Rules, Rule{Name: "key_not_null:" + name.Text, Demands: demands(mapping.NotNull, name.Text, ""), SetBy: "key"})
		}
	}
	if len(m.Key) > 0 && found != nil && found.Job.Strategy.Grain == "key" {
		n.Rules = append(n.Rules, Rule{Name: "key_unique", Demands: demands(mapping.Unique, nameList(m.Key), ""), SetBy: "key"})
	}
	for _, check := range m.Checks {
		n.Rules = append(n.Rules, declaredRule(check, map[bool]string{true: "mapping", false: "model"}[check.Pos.File == m.Pos.File]))
	}
	for _, audit := range m.Audits {
		n.Rules = append(n.Rules, auditRule(audit))
	}
	for _, j := range m.Joins {
		if j.Type == mapping.Lookup && j.Pick.Text == "" {
			n.Rules = append(n.Rules, Rule{Name: "lookup_unique:" + j.Source.As, Demands: "at most one row of " + j.Source.As + " matches", SetBy: "mapping"})
		}
		if j.Required {
			n.Rules = append(n.Rules, Rule{Name: "lookup_required:" + j.Source.As, Demands: "a row of " + j.Source.As + " matches", SetBy: "mapping"})
		}
	}
	if found != nil && found.Description != nil {
		addPlanned(n, m, found, columns)
	}
}

// latest gives the first run of a kind, without its steps.
func latest(runs []Run, is func(Run) bool) *Run {
	i := slices.IndexFunc(runs, is)
	if i < 0 {
		return nil
	}
	run := runs[i]
	run.Steps = nil
	return &run
}

func auditRule(a mapping.Audit) Rule {
	demands := "this query gives no row: " + a.Query.Text
	if a.Fresh.Text != "" {
		demands = "the newest " + a.Fresh.Text + " is at most " + a.Within.String() + " old"
	}
	return Rule{Name: a.Name, Demands: demands, SetBy: "audit", Warn: a.Warn}
}

// ruleName is a check's own name, or one made of its kind and its columns.
func ruleName(c mapping.Check) string {
	return cmp.Or(c.Name, strings.TrimSuffix(string(c.Kind)+":"+strings.ReplaceAll(nameList(c.Columns), ", ", ","), ":"))
}

// addPlanned adds what only a plan knows: the IKM's columns, and the rules that the mapping does not spell out.
func addPlanned(n *Node, m *mapping.Mapping, found *Findings, columns *scope) {
	for _, added := range found.Description.AddedByIKM() {
		c := n.addColumn(added.Name)
		c.Type, c.Marks = module.Plain([]module.Column{added})[0].Type.String(), []string{"added by " + n.KM}
		c.Lineage = Lineage{Via: []Origin{{Node: n.index}}, Unknown: "The KM " + n.KM + " fills it. Which columns of " + n.Name + " it uses for that is not known."}
		if s := found.Job.Strategy; s.Time != "" && (fold(c.Name) == fold(s.ValidFrom) || fold(c.Name) == fold(s.ValidTo)) {
			c.From = columns.name(s.Time).From
		}
	}
	for _, rule := range found.Description.Rules {
		if rule.OfKey || rule.Pos.File != "" && slices.ContainsFunc(m.Checks, func(c mapping.Check) bool { return c.Pos == rule.Pos }) {
			continue
		}
		parent := ""
		if rule.Parent != nil {
			parent = rule.Parent.Table.Name.String() + " (" + strings.Join(rule.To, ", ") + ")"
		}
		n.Rules = append(n.Rules, Rule{Name: rule.Name, Demands: demands(rule.Kind, flow.List(rule.Columns), cmp.Or(parent, rule.Condition)),
			SetBy: map[bool]string{true: "database", false: "model"}[rule.Enforced]})
	}
}

func declaredRule(c mapping.Check, setBy string) Rule {
	operand := cmp.Or(c.Condition.Text, join(c.Values, ", ", valueText))
	if c.Parent != nil {
		operand = c.Parent.Name.String() + " (" + nameList(c.To) + ")"
	}
	return Rule{Name: ruleName(c), Demands: demands(c.Kind, nameList(c.Columns), operand), Message: c.Message, SetBy: setBy, Warn: c.Warn}
}

func demands(kind mapping.CheckKind, columns, operand string) string {
	switch kind {
	case mapping.NotNull:
		return columns + " is never NULL"
	case mapping.Unique:
		return columns + " is unique"
	case mapping.References:
		return columns + " is found in " + operand
	case mapping.Values:
		return columns + " is one of " + operand
	default:
		return operand
	}
}
