package reverse

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/dialect"
)

const tableNotice = "# `kmrun reverse` keeps the columns and constraints up to date. It leaves description, key, checks and YAML comments alone."

// record brings the model of each chosen table up to date.
func (c *catalog) record() error {
	// Of tables whose names differ only in case, the one that a model names exactly comes first.
	owners := map[string]*choice{}
	for _, choice := range c.chosen {
		same := mapping.SameTable(c.connection, choice.name)
		if owners[same] == nil || choice.model != nil && choice.model.Table.Name.Name == choice.name.Name {
			owners[same] = choice
		}
	}
	for _, choice := range c.chosen {
		outcome := Outcome{Subject: choice.name.String(), Notes: choice.notes}
		switch owner := owners[mapping.SameTable(c.connection, choice.name)]; {
		case choice.table == nil:
			outcome.File, outcome.Status = choice.model.Pos.File, Gone
			outcome.Notes = []string{"the table no longer exists, or this user cannot see it; if it is gone for good, delete the model"}
		case choice.facts.minor && choice.byPattern:
			continue
		case owner != choice:
			outcome.Status, outcome.Notes = Skipped, []string{"its name is too similar for a model to tell it from " + owner.name.String()}
		case c.leads(choice.model) != "":
			outcome.File, outcome.Status, outcome.Notes = choice.model.Pos.File, Skipped, []string{c.leads(choice.model)}
		default:
			if err := c.update(choice, &outcome); err != nil {
				return err
			}
		}
		c.outcomes = append(c.outcomes, outcome)
	}
	return nil
}

// spell names a referenced table in the style of the model that refers to it. It leaves out the schema if that model does
// and the schema is the same.
func (c *catalog) spell(name dialect.TableName, like *choice) (string, error) {
	if bare := like.model == nil && like.bare || like.model != nil && like.model.Table.Name.Schema == ""; bare && name.Schema == like.name.Schema {
		name.Schema = ""
	}
	return c.Project.SpellTable(name)
}

func (c *catalog) update(t *choice, outcome *Outcome) error {
	t.facts.settle()
	written, err := c.spell(t.name, t)
	constraints, constraintErr := c.constraintNodes(t)
	if err = errors.Join(err, constraintErr, t.facts.checkNames()); err != nil {
		outcome.Status, outcome.Notes = Skipped, append(outcome.Notes, err.Error())
		return nil
	}
	doc, err := c.open(t.model, tableNotice)
	if err != nil {
		return err
	}
	if t.model == nil {
		schema, _, _ := strings.Cut(strings.TrimSuffix(written, t.name.Name), ".")
		doc.path = c.newPath(c.connection, schema, t.name.Name)
		if c.connection != mapping.DefaultConnection {
			doc.set(doc.root, "", "connection", text(c.connection))
		}
		doc.set(doc.root, "", "table", text(written))
	}
	doc.setRKM(c.chosenRKM(t.model, tableRKM).Name.Text)
	doc.set(doc.root, "", "view", flag(t.facts.view))
	doc.setComment(doc.root, "", t.facts.comment)
	doc.setColumns(t.facts.columns, true, func(entry *yaml.Node, about string, c column) {
		doc.set(entry, about, "type", text(c.spelling))
		doc.set(entry, about, "not_null", flag(c.NotNull))
		doc.set(entry, about, "has_default", flag(c.HasDefault))
		doc.set(entry, about, "generated", flag(c.Generated))
		doc.setComment(entry, about, c.comment)
	})
	doc.set(doc.root, "", "primary_key", list(t.facts.primaryKey))
	doc.setConstraints(constraints)
	c.subjects = append(c.subjects, subject{facts: t.facts, model: t.model, connection: c.connection, table: t.name, written: written})
	return doc.finish(outcome)
}

func (f *facts) checkNames() error {
	seen := map[string]string{}
	for _, c := range f.columns {
		if other, taken := seen[strings.ToLower(c.Name)]; taken {
			return fmt.Errorf("the names of its columns %q and %q are too similar for a model to tell them apart", other, c.Name)
		}
		seen[strings.ToLower(c.Name)] = c.Name
	}
	return nil
}

func (c *catalog) constraintNodes(t *choice) ([]*yaml.Node, error) {
	var nodes []*yaml.Node
	for _, k := range t.facts.constraints {
		node := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
		add(node, "name", text(cmp.Or(k.name, string(k.kind))))
		switch k.kind {
		case mapping.Unique:
			add(node, "unique", list(slices.Compact(k.columns)))
		case mapping.References:
			parent, err := c.spell(k.parent, t)
			if err != nil {
				return nil, err
			}
			add(node, "references", text(parent))
			add(node, "columns", list(k.columns))
			if !slices.Equal(k.columns, k.to) {
				add(node, "to", list(k.to))
			}
		default:
			add(node, "condition", text(k.condition))
			add(node, "columns", list(k.columns))
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// setConstraints keeps an entry that has no name, which only the user can have written.
func (d *document) setConstraints(found []*yaml.Node) {
	entries := get(d.root, "constraints")
	if entries == nil || entries.Kind != yaml.SequenceNode {
		old := entries
		entries = (&yaml.Node{Kind: yaml.SequenceNode})
		if old != nil && old.Kind == yaml.MappingNode {
			entries.Content = []*yaml.Node{old}
		}
	}
	var kept []*yaml.Node
	for _, entry := range entries.Content {
		name := get(entry, "name")
		if name == nil {
			kept = append(kept, entry)
			continue
		}
		// A unique index and a foreign key may share a name.
		i := slices.IndexFunc(found, func(n *yaml.Node) bool {
			return n.Content[1].Value == name.Value && get(entry, n.Content[2].Value) != nil
		})
		if i < 0 {
			d.changed("constraint %s was dropped", name.Value)
			d.bury(nil, entry)
			continue
		}
		for _, field := range []string{"unique", "references", "condition", "columns", "to"} {
			d.set(entry, "constraint "+name.Value+": ", field, get(found[i], field))
		}
		kept, found = append(kept, entry), slices.Delete(found, i, i+1)
	}
	for _, node := range found {
		d.changed("constraint %s is new", node.Content[1].Value)
	}
	entries.Content = slices.Concat(kept, found)
	if len(entries.Content) == 0 {
		entries = nil
	}
	put(d.root, "constraints", entries)
}
