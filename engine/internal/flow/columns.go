package flow

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// HiddenPrefix starts the name of each column that kmrun or a KM keeps beside the user's.
const HiddenPrefix = "km__"

// ErrorColumns are what an error table has besides the flow's columns.
var ErrorColumns = []string{"km_check", "km_message", "km_severity", "km_run_id", "km_rejected_at", "km_place", "km_raw"}

func (b *binder) scope() scope { return scope{inputs: b.flow.Inputs, dialect: b.flow.staging} }

func (b *binder) bindClauses() {
	f, m := b.flow, b.flow.Mapping
	for i, in := range f.Inputs[1:] {
		in.onUses = b.track(f.Staging)
		visible := scope{inputs: f.Inputs[:i+2], dialect: f.staging, uses: in.onUses}
		in.givenOn = b.expression(f.Staging, in.Join.On, visible)
		in.on = in.givenOn
		b.bindPick(in, i+1)
		b.bindInference(in, f.Inputs[:i+1])
		if in.Join.AsOf.Text != "" {
			in.on = "(" + in.on + ") AND " + b.validAt(in, visible)
		} else if in.IsLookup() && in.Spec.Table != nil {
			_, _, err := b.Validity(in.Spec.Table)
			in.allVersions = err == nil
		}
	}
	if m.Where.Text != "" {
		f.where, f.filter = b.bindFilter(f.Staging, m.Where, b.scope())
	}
	grouped := b.scope()
	f.groupUses = b.track(f.Staging)
	grouped.uses = f.groupUses
	for _, sql := range m.GroupBy {
		f.groupBy = append(f.groupBy, b.expression(f.Staging, sql, grouped))
	}
}

// validAt is the condition that picks the version of a table that was valid at a join's as_of.
func (b *binder) validAt(in *Input, visible scope) string {
	pos := in.Join.AsOf.Pos
	if in.Spec.Table == nil {
		b.errs.Add(diag.Invalidf(pos, "as_of needs a table in which a mapping keeps a history"))
		return ""
	}
	fromName, toName, err := b.Validity(in.Spec.Table)
	if err != nil {
		b.errs.Add(placed(err, pos))
		return ""
	}
	bound := func(name string) string {
		field, err := in.Field(mapping.Name{Text: name, Pos: pos})
		b.errs.Add(err)
		if err != nil {
			return ""
		}
		in.bounds = append(in.bounds, field)
		return visible.reference(field, true)
	}
	from, to, at := bound(fromName), bound(toName), "("+b.expression(b.flow.Staging, in.Join.AsOf, visible)+")"
	return from + " <= " + at + " AND (" + to + " IS NULL OR " + at + " < " + to + ")"
}

func (b *binder) bindColumns() {
	f, m := b.flow, b.flow.Mapping
	for _, spec := range b.withoutSequences(b.columnSpecs()) {
		c := &Column{Spec: spec, Name: f.targetDialect.Fold(spec.Name.Text), uses: b.track(f.Staging)}
		b.bindExpression(c)
		b.bindToTarget(c)
		f.Columns = append(f.Columns, c)
	}
	for _, name := range m.Key {
		c, err := f.Column(name)
		b.errs.Add(err)
		if err == nil && !slices.Contains(f.Key, c) {
			f.Key = append(f.Key, c)
		}
	}
	withOutputs := b.scope()
	withOutputs.outputs = f.Columns
	if m.Having.Text != "" {
		f.having = b.expression(f.Staging, m.Having, withOutputs)
	}
	f.Conditions = slices.Clone(f.Conditions)
	for i := range f.Conditions {
		condition := &f.Conditions[i]
		condition.uses = b.track(f.Staging)
		withOutputs.uses = condition.uses
		condition.expr = b.expression(f.Staging, condition.SQL, withOutputs)
	}
	b.checkNames()
}

// columnSpecs lists the mapping's columns. With automap they are the main source's, in its order, and then the rest.
func (b *binder) columnSpecs() []mapping.Column {
	m, source := b.flow.Mapping, b.flow.Inputs[0]
	if !m.Automap {
		return m.Columns
	}
	listed := map[*Field]mapping.Column{}
	var others []mapping.Column
	for _, spec := range m.Columns {
		if field := source.lookUp(spec.Name.Text); field != nil && listed[field].Name.Text == "" {
			listed[field] = spec
		} else {
			others = append(others, spec)
		}
	}
	specs := make([]mapping.Column, 0, len(source.Fields)+len(others))
	for _, field := range source.Fields {
		spec, ok := listed[field]
		if !ok && !b.flow.automapped(field) {
			continue
		}
		if !ok {
			spec = mapping.Column{Name: mapping.Name{Text: field.Name, Pos: m.Source.Pos}}
		}
		specs = append(specs, spec)
	}
	return append(specs, others...)
}

func (b *binder) bindExpression(c *Column) {
	names, spec := b.scope(), c.Spec
	names.uses, names.earlier = c.uses, b.flow.Columns
	var err error
	switch alias, name, bare := bareReference(spec.Expr.Text); {
	case spec.Value != nil:
		c.Expr, err = Constant(names.dialect, *spec.Value)
	case spec.Expr.Text == "":
		// The main source's column is meant if there is one.
		c.Field = names.inputs[0].lookUp(c.Name)
		if c.Field == nil {
			c.Field, err = only(names.inputs[1:], spec.Name)
		}
		if c.Field == nil {
			_, err = find(names.fieldNames(), func(name string) string { return name }, spec.Name, "source column")
			err = names.inputs[0].orUnseenKey(err)
		}
	case bare && alias == "" && names.field(name) != nil:
		c.Field, err = only(names.inputs, mapping.Name{Text: name, Pos: spec.Expr.Pos})
	case bare && names.input(alias) != nil:
		c.Field, err = names.input(alias).Field(mapping.Name{Text: name, Pos: spec.Expr.Pos})
	default:
		c.Expr = b.expression(b.flow.Staging, spec.Expr, names)
	}
	b.errs.Add(err)
	if c.Field != nil {
		c.Expr = names.reference(c.Field, false)
		c.uses.read(c.Field, false)
	}
}

// Constant spells a value from YAML as a literal.
func Constant(d dialect.Dialect, v mapping.Value) (string, error) {
	if v.Kind == mapping.List || v.Kind == mapping.Map {
		return "", diag.Invalidf(v.Pos, "expected one value here")
	}
	if v.Kind == mapping.String && v.Text == "" && d.Features().EmptyIsNull {
		return "NULL", nil
	}
	return v.SQL(literals(d)), nil
}

func literals(d dialect.Dialect) mapping.Env {
	env := mapping.Env{Literal: d.Literal}
	if d.Features().NoBooleans {
		env.Boolean = func(text string) string { return d.Typed(text, dialect.Type{Kind: dialect.Boolean}) }
	}
	return env
}

// bindToTarget finds the column's declared type and its place in the existing target.
func (b *binder) bindToTarget(c *Column) {
	f := b.flow
	declared := c.Spec.Type
	if target := f.Mapping.Target; declared.Text == "" && target != nil && target.Model != nil && !target.Model.Reversed() {
		declared = modelColumn(target.Model, c.Name).Type
	}
	if declared.Text != "" {
		t, err := f.targetDialect.ParseType(declared.Text)
		b.errs.Add(placed(err, declared.Pos))
		if err == nil && !b.isOffline() && (t.Kind == dialect.Native || t.Elem != nil && t.Elem.Kind == dialect.Native) {
			t = b.lookUpType(t, declared)
		}
		c.declared = &t
	}
	if f.Target != nil {
		stored, err := StoredColumn(f.Target, c.Name)
		b.errs.Add(placed(err, c.Spec.Name.Pos))
		if stored != nil {
			c.Stored, c.Name = stored, stored.Name
		}
	}
	switch {
	// A model does not say whether a generated integer is an identity, so that is left for the run to judge.
	case c.Stored != nil && c.Stored.Generated && !c.Stored.Identity && (!b.isOffline() || c.Stored.Type.Kind != dialect.Integer):
		b.errs.Add(diag.Invalidf(c.Spec.Name.Pos, "the database computes column %s of %s itself", c.Name, f.Target.Name).
			WithHint("leave it out of the mapping's columns"))
	case c.Field != nil && c.declared != nil:
		c.Field.wanted = append(c.Field.wanted, wish{Type: *c.declared, declared: true})
	case c.Field != nil && c.Stored != nil:
		c.Field.wanted = append(c.Field.wanted, wish{Type: c.Stored.Type, origin: f.TypeOrigin(*c.Stored)})
	}
}

// portableTypes are offered for a type that the database does not know.
var portableTypes = strings.Fields("boolean smallint integer bigint decimal real double text varchar binary date time timestamp timestamptz interval uuid json")

// lookUpType asks the database about a type that only it can know, such as an enum or a domain.
func (b *binder) lookUpType(t dialect.Type, declared mapping.Name) dialect.Type {
	described, err := b.Catalog.Describe(b.ctx, b.flow.TargetConn, "SELECT "+b.flow.targetDialect.Cast("NULL", t)+" AS one")
	if err == nil {
		return described[0].Type
	}
	if err = explain(err, declared.Pos, nil); diag.KindOf(err) == diag.Invalid {
		err = diag.Unknown(declared.Pos, "type", declared.Text, portableTypes)
	}
	b.errs.Add(err)
	return t
}

// StoredColumn finds a table's column by a name that the user gave, and returns nil if it has none.
func StoredColumn(table *dialect.Table, name string) (*dialect.Column, error) {
	if i := slices.IndexFunc(table.Columns, func(c dialect.Column) bool { return c.Name == name }); i >= 0 {
		return &table.Columns[i], nil
	}
	names := make([]string, len(table.Columns))
	for i, c := range table.Columns {
		names[i] = c.Name
	}
	i, err := dialect.Resolve(name, names)
	if i < 0 || err != nil {
		return nil, err
	}
	return &table.Columns[i], nil
}

func modelColumn(model *mapping.Model, column string) mapping.ModelColumn {
	if model == nil {
		return mapping.ModelColumn{}
	}
	declared, _ := find(model.Columns, func(c mapping.ModelColumn) string { return c.Name.Text }, mapping.Name{Text: column}, "") // absent is fine
	return declared
}

func (b *binder) checkNames() {
	f := b.flow
	limit := min(f.targetDialect.Features().MaxName, f.staging.Features().MaxName)
	seen := map[string]bool{}
	for _, c := range f.Columns {
		folded, pos := strings.ToLower(c.Name), c.Spec.Name.Pos
		switch {
		case strings.HasPrefix(folded, HiddenPrefix) || slices.Contains(ErrorColumns, folded):
			b.errs.Add(diag.Invalidf(pos, "the column name %s is reserved for kmrun", c.Name).WithHint("list the columns, and give this one another name"))
		case seen[folded]:
			b.errs.Add(diag.Invalidf(pos, "two columns would be named %s", c.Name).WithHint("list the columns, and give one of them another name"))
		case len(c.Name) > limit:
			b.errs.Add(diag.Invalidf(pos, "the column name %.200s is longer than the database's %d bytes", c.Name, limit).WithHint("list the columns, and give it a shorter name"))
		}
		seen[folded] = true
	}
}

// IsNull reports whether the column is a spelled-out NULL, which has no type of its own.
func (c *Column) IsNull() bool {
	if c.Field != nil {
		return false
	}
	tokens := sqltext.Tokens(c.Expr)
	return len(tokens) == 1 && tokens[0].Is("null")
}
