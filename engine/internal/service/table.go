package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/dialect"
)

// describeTable gathers what the catalog, the table's model and the mappings that write it say.
func (r *resource) describeTable(ctx context.Context, e *executor.Executor, s session, d dialect.Dialect) error {
	project, spec, c := e.Planner.Project, r.spec, &r.statements.context
	tables, err := s.Tables(ctx, []dialect.TableName{spec.Table.Name})
	if err != nil {
		return err
	}
	table := tables[0]
	if table == nil {
		return r.invalid("there is no table %s", spec.Table.Name).WithHint("if a mapping makes it, `kmrun run` first")
	}
	c.Table = table.Name.Quote(d)
	module.SetAdded(&c.Scope, module.Columns(d, table.Columns))
	if err := r.publish(table.Columns); err != nil {
		return err
	}
	// The project may spell the table as the service does, or with the schema that the service leaves out.
	named := &mapping.Table{Connection: r.connection, Name: table.Name, Pos: spec.Table.Pos}
	writers := project.Writers(spec.Table)
	if qualified := project.Writers(named); !slices.Equal(writers, qualified) {
		writers = slices.Concat(writers, qualified)
	}
	model := cmp.Or(project.TableModel(r.connection, spec.Table.Name), project.TableModel(r.connection, table.Name))
	if len(writers) == 0 && (model != nil || len(spec.Writes) > 0) {
		writers = []*mapping.Mapping{standIn(spec, named, model)}
	}
	if err := r.findKey(table, writers); err != nil {
		return err
	}
	if spec.Where.Text != "" {
		where, err := project.Render(spec.Where, mapping.Env{Literal: d.Literal, Ident: d.Ident, Now: c.Now, Table: func(name dialect.TableName) string { return name.Quote(d) }})
		c.Slice = "(" + where + "\n)"
		if err != nil {
			return err
		}
	}
	r.setRoutes()
	if !table.Stored {
		return r.refuseWrites("%s is a view or a foreign table", table.Name)
	}
	for _, m := range writers {
		if err := r.heed(ctx, e, m, table); err != nil {
			return err
		}
	}
	if catalogKey(table) == nil && !slices.ContainsFunc(c.Rules, func(rule check.RowRule) bool { return rule.Name == keyUnique }) {
		r.requireKey(c.Key) // the table is known to have no other
	}
	return r.checkInsertable(table)
}

// requireKey makes rules of a key that holds in the whole table, and not only among the rows that the service shows.
func (r *resource) requireKey(key []module.Column) {
	r.addRule(check.RowRule{Name: keyUnique, Kind: string(mapping.Unique), Message: "another row has this key", Applies: "1 = 1", Columns: key})
	for i, c := range key {
		r.addRule(check.RowRule{Name: "not_null:" + c.Name, Kind: string(mapping.NotNull), Message: c.Name + " needs a value", Applies: "1 = 1", Columns: key[i : i+1]})
	}
}

// addRule takes each rule once, since a model's come with every mapping of the table.
func (r *resource) addRule(rule check.RowRule) {
	if c := &r.statements.context; !slices.ContainsFunc(c.Rules, func(known check.RowRule) bool { return sameRule(known, rule) }) {
		c.Rules = append(c.Rules, rule)
	}
}

// standIn is a mapping that has the rules of a table which no mapping writes.
func standIn(spec *mapping.Service, table *mapping.Table, model *mapping.Model) *mapping.Mapping {
	m := &mapping.Mapping{Name: spec.Name, Pos: spec.Pos, Target: &mapping.Target{Pos: spec.Pos, Table: table},
		Source: mapping.Source{Table: table, Connection: table.Connection}}
	if model != nil {
		m.Key, m.Checks = model.Key, model.Checks
	}
	return m
}

func (r *resource) findKey(table *dialect.Table, writers []*mapping.Mapping) error {
	names := r.spec.Key
	for _, m := range writers {
		if len(names) == 0 {
			names = m.Key
		}
	}
	if len(names) == 0 {
		names = catalogKey(table)
	}
	if len(names) == 0 {
		return r.invalid("%s has no key by which to get and page its rows", table.Name).WithHint("add `key: [COLUMN]` to the service")
	}
	key, err := pick(table.Columns, names)
	for _, part := range key {
		switch c := r.byName[part.Name]; {
		case c == nil:
			return r.invalid("columns leaves out %s, which is part of the key", part.Name).WithHint("publish it, or give the service another key")
		case !c.comparable():
			return r.invalid("the key's column %s is %s, which a request cannot give", c.Name, c.Type).WithHint("give the service another key")
		default:
			r.key = append(r.key, c)
		}
	}
	r.indexed = slices.ContainsFunc(table.Uniques, func(unique dialect.Unique) bool {
		leading := unique.Columns[:min(len(key), len(unique.Columns))]
		return !slices.ContainsFunc(leading, func(name string) bool { return !r.inKey(r.byName[name]) })
	})
	r.statements.context.Key = r.statements.views(r.key)
	return err
}

// catalogKey is the first set of unique columns that no row can lack.
func catalogKey(table *dialect.Table) []mapping.Name {
	for _, unique := range table.Uniques {
		if !slices.ContainsFunc(table.Columns, func(c dialect.Column) bool { return !c.NotNull && slices.Contains(unique.Columns, c.Name) }) {
			names := make([]mapping.Name, len(unique.Columns))
			for i, name := range unique.Columns {
				names[i].Text = name
			}
			return names
		}
	}
	return nil
}
