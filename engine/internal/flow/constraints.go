package flow

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/dialect"
)

func (b *ruleBinder) constraints(target *dialect.Table) {
	f := b.flow
	for _, c := range f.Columns {
		if c.Stored != nil && c.Stored.NotNull {
			b.add(&Rule{Kind: mapping.NotNull, Enforced: true, Columns: []*Column{c}})
		}
	}
	for _, unique := range target.Uniques {
		if columns := f.mapped(unique.Columns); columns != nil {
			b.add(&Rule{Kind: mapping.Unique, Name: unique.Name, Enforced: true, Columns: columns})
		}
	}
	for _, check := range target.Checks {
		if f.mapped(check.Columns) != nil {
			b.add(&Rule{Kind: mapping.Condition, Name: check.Name, Message: "the row does not meet " + check.Condition, Enforced: true, Condition: check.Condition})
		}
	}
	for _, key := range target.ForeignKeys {
		rule := &Rule{Kind: mapping.References, Name: key.Name, Enforced: true, Columns: f.mapped(key.Columns), Parent: b.inPlace(key.Parent), To: key.To}
		if key.Parent == target.Name {
			rule.Own = f.mapped(key.To)
		}
		if rule.Columns != nil {
			rule.Message = List(rule.Columns) + " has no match in " + key.Parent.String()
			b.add(rule)
		}
	}
}

// modelled adds the rules that a model, if it is the user's own, sets for the columns that the flow fills.
func (b *ruleBinder) modelled(target *mapping.Target) {
	if target == nil || target.Model == nil || target.Model.Reversed() {
		return
	}
	for _, declared := range target.Model.Columns {
		if c, err := b.flow.Column(declared.Name); err == nil && declared.NotNull {
			b.add(&Rule{Kind: mapping.NotNull, Pos: declared.Name.Pos, Columns: []*Column{c}})
		}
	}
}

// mapped returns the flow's columns of these exact names, or nil unless it has them all.
func (f *Flow) mapped(names []string) []*Column {
	var columns []*Column
	for _, name := range names {
		i := slices.IndexFunc(f.Columns, func(c *Column) bool { return c.Name == name })
		if i < 0 {
			return nil
		}
		columns = append(columns, f.Columns[i])
	}
	return columns
}

// Proven reports whether the source's catalog shows that no row can break a rule.
func (f *Flow) Proven(rule *Rule) bool {
	source := f.Inputs[0]
	if f.Feed != nil {
		switch {
		case !rule.OfKey || f.Feed.Logs:
			return false
		case rule.Kind == mapping.Unique:
			return len(f.Multiplied()) == 0 && f.CopiesFeedKey(rule.Columns)
		}
		field := rule.Columns[0].Field
		return rule.Kind == mapping.NotNull && field != nil && field.Input == source && field.NotNull
	}
	if source.Table == nil || !source.Table.Stored || len(f.groupBy) > 0 {
		return false
	}
	var copied []string
	for _, c := range rule.Columns {
		// Widening keeps different values different.
		if c.Field != nil && c.Field.Input == source && (c.Collation == nil || rule.Kind != mapping.Unique) && dialect.Widens(c.Field.Type, c.Type) {
			copied = append(copied, c.Field.Name)
		}
	}
	switch rule.Kind {
	case mapping.NotNull:
		return len(copied) == 1 && rule.Columns[0].Field.NotNull && !f.joins(mapping.Full)
	case mapping.Unique:
		return source.Table.Plain && len(f.Multiplied()) == 0 && !f.acrossRows && !f.joins(mapping.Inner, mapping.Left, mapping.Full) &&
			slices.ContainsFunc(source.Table.Uniques, func(unique dialect.Unique) bool {
				return !slices.ContainsFunc(unique.Columns, func(name string) bool { return !slices.Contains(copied, name) })
			})
	default:
		return false
	}
}

func (f *Flow) joins(types ...mapping.JoinType) bool {
	return slices.ContainsFunc(f.Mapping.Joins, func(j mapping.Join) bool { return slices.Contains(types, j.Type) })
}
