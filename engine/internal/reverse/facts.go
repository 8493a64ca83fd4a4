package reverse

import (
	"cmp"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

const primaryKey mapping.CheckKind = "primary_key"

var constraintKinds = []string{string(primaryKey), string(mapping.Unique), string(mapping.References), string(mapping.Condition)}

// facts are what is known about a table or a file.
type facts struct {
	view, minor bool
	comment     string
	columns     []column
	primaryKey  []string
	constraints []constraint
}

type column struct {
	dialect.Column
	spelling, comment string
}

type constraint struct {
	name, condition string
	kind            mapping.CheckKind
	columns, to     []string
	parent          dialect.TableName
	// fromRKM means that the driver knows nothing of it.
	fromRKM bool
}

func factsOf(table *dialect.Table, d dialect.Dialect) *facts {
	f := &facts{view: !table.Stored && !table.Plain}
	for _, c := range table.Columns {
		spelling := c.Type.String()
		if _, err := d.ParseType(spelling); err != nil {
			spelling = portable(c.Type)
		}
		f.columns = append(f.columns, column{Column: c, spelling: spelling})
	}
	for _, u := range table.Uniques {
		f.constraints = append(f.constraints, constraint{kind: mapping.Unique, name: u.Name, columns: u.Columns})
	}
	for _, k := range table.ForeignKeys {
		f.constraints = append(f.constraints, constraint{kind: mapping.References, name: k.Name, columns: k.Columns, parent: k.Parent, to: k.To})
	}
	for _, c := range table.Checks {
		f.constraints = append(f.constraints, constraint{kind: mapping.Condition, name: c.Name, columns: c.Columns, condition: c.Condition})
	}
	return f
}

// portable spells a type that holds all of t's values so that every database can read it.
func portable(t dialect.Type) string {
	switch t.Kind {
	case dialect.Array:
		return portable(*t.Elem) + "[]"
	case dialect.Unknown, dialect.Enum, dialect.Native:
		return "text"
	default:
		t.Spelling = ""
		return t.String()
	}
}

// learn adds an RKM's results to the facts. The function `of` finds the facts that a row is about, or gives nil if the row
// is about another table.
func (k *rkm) learn(of func(module.Row) *facts) error {
	results := k.context.Results
	for _, row := range results["tables"] {
		if f := of(row); f != nil {
			f.comment, f.minor = cmp.Or(row["remarks"], f.comment), f.minor || isTrue(row["minor"])
		}
	}
	for _, row := range results["columns"] {
		if f := of(row); f != nil {
			f.learnColumn(row)
		}
	}
	for _, row := range results["constraints"] {
		f := of(row)
		column := "column_name"
		if row["kind"] == string(mapping.Condition) {
			column = "check_clause"
		}
		switch {
		case !slices.Contains(constraintKinds, row["kind"]):
			return diag.Unknown(diag.Pos{File: k.Module.File}, "kind of constraint", row["kind"], constraintKinds)
		case row["constraint_name"] == "" || row[column] == "" || row["kind"] == string(mapping.References) && row["parent_table"] == "":
			return diag.Invalidf(diag.Pos{File: k.Module.File}, "a row of the result constraints is not complete").
				WithHint("each needs constraint_name and column_name; a condition needs check_clause instead, and a reference also parent_table")
		case f != nil:
			f.learnConstraint(row)
		}
	}
	return nil
}

func (f *facts) learnColumn(row module.Row) {
	i := slices.IndexFunc(f.columns, func(c column) bool { return c.Name == row["column_name"] })
	if i < 0 {
		return
	}
	c := &f.columns[i]
	c.spelling, c.comment = cmp.Or(row["data_type"], c.spelling), cmp.Or(row["remarks"], c.comment)
	if row["not_null"] != "" {
		c.NotNull = isTrue(row["not_null"])
	}
}

// learnConstraint takes one column of a constraint, which replaces the driver's of the same kind and name.
func (f *facts) learnConstraint(row module.Row) {
	found := constraint{name: row["constraint_name"], kind: mapping.CheckKind(row["kind"]), condition: row["check_clause"], fromRKM: true,
		parent: dialect.TableName{Schema: cmp.Or(row["parent_schema"], row["table_schema"]), Name: row["parent_table"]}}
	i := slices.IndexFunc(f.constraints, func(c constraint) bool { return c.kind == found.kind && c.name == found.name })
	if i < 0 {
		i, f.constraints = len(f.constraints), append(f.constraints, found)
	} else if !f.constraints[i].fromRKM {
		f.constraints[i] = found
	}
	if c, name := &f.constraints[i], row["column_name"]; name != "" {
		c.columns = append(c.columns, name)
		if c.kind == mapping.References {
			c.to = append(c.to, cmp.Or(row["parent_column"], name))
		}
	}
}

// settle takes the primary key out of the constraints, and puts those in an order that a restored database shares.
func (f *facts) settle() {
	if i := slices.IndexFunc(f.constraints, func(c constraint) bool { return c.kind == primaryKey }); i >= 0 {
		f.primaryKey = f.constraints[i].columns
	}
	key := slices.Sorted(slices.Values(f.primaryKey))
	f.constraints = slices.DeleteFunc(f.constraints, func(c constraint) bool {
		return c.kind == primaryKey || c.kind == mapping.Unique && slices.Equal(slices.Sorted(slices.Values(c.columns)), key)
	})
	slices.SortStableFunc(f.constraints, func(a, b constraint) int {
		return cmp.Or(slices.Index(constraintKinds, string(a.kind))-slices.Index(constraintKinds, string(b.kind)), cmp.Compare(a.name, b.name))
	})
}
