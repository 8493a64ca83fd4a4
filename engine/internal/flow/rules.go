package flow

import (
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// Rule is a described check: one of the key's, one that the user declared, or a constraint of the target.
type Rule struct {
	Kind          mapping.CheckKind
	Name, Message string
	Pos           diag.Pos
	Warn          bool
	// OfKey marks the key's own rules, and Enforced those that the target's database would enforce too.
	OfKey, Enforced bool
	// Drifts means that the rule's result for the same row may be different in another run.
	Drifts bool

	Columns   []*Column
	Condition string   // over the flow's unqualified columns
	Values    []string // literals
	// Parent is the table referred to, and To its columns. It is nil if it is a target that does not exist yet.
	Parent *Input
	To     []string
	// Own lists the flow's columns behind To, when the parent is the target itself.
	Own []*Column
}

// Rules describes the checks of a flow: that its key is not NULL and, if uniqueKey is set, unique; the declared ones;
// and those constraints of the target that the flow's columns are enough to judge.
func (e Env) Rules(ctx context.Context, f *Flow, uniqueKey bool) ([]*Rule, error) {
	b := &ruleBinder{binder: binder{Env: e, ctx: ctx, flow: f}}
	for _, c := range f.Key {
		b.add(&Rule{Kind: mapping.NotNull, Name: "key_not_null:" + c.Name, Message: "the key column " + c.Name + " is NULL", OfKey: true, Columns: []*Column{c}})
	}
	if uniqueKey && len(f.Key) > 0 {
		b.add(&Rule{Kind: mapping.Unique, Name: "key_unique", Message: "more than one row has this key (" + List(f.Key) + ")", OfKey: true, Columns: f.Key})
	}
	for _, check := range f.Mapping.Checks {
		b.declaredUnlessSequence(check)
	}
	b.modelled(f.Mapping.Target)
	if f.Target != nil {
		b.constraints(f.Target)
	}
	return b.rules, b.errs.Err()
}

type ruleBinder struct {
	binder
	rules []*Rule
}

// List names columns for a message.
func List(columns []*Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return strings.Join(names, ", ")
}

// add names a rule and keeps it, unless it is a constraint that an earlier rule covers.
func (b *ruleBinder) add(rule *Rule) {
	if rule.Enforced && (rule.Kind == mapping.NotNull || rule.Kind == mapping.Unique) {
		for _, earlier := range b.rules {
			if earlier.Kind == rule.Kind && !earlier.Warn && len(earlier.Columns) == len(rule.Columns) && Covers(rule.Columns, earlier.Columns) {
				earlier.Enforced = true
				return
			}
		}
	}
	columns := List(rule.Columns)
	if rule.Name == "" {
		rule.Name = string(rule.Kind) + ":" + strings.ReplaceAll(columns, ", ", ",")
	}
	if rule.Message == "" {
		rule.Message = map[mapping.CheckKind]string{
			mapping.NotNull: columns + " is NULL",
			mapping.Unique:  "another row has the same " + columns,
			mapping.Values:  columns + " is not one of " + strings.Join(rule.Values, ", "),
		}[rule.Kind]
	}
	rule.Message = sqltext.Cut(rule.Message, b.flow.targetDialect.Features().MaxText)
	b.rules = append(b.rules, rule)
}

// Covers reports whether every column of part is in whole.
func Covers(whole, part []*Column) bool {
	return !slices.ContainsFunc(part, func(c *Column) bool { return !slices.Contains(whole, c) })
}

func (b *ruleBinder) declared(check mapping.Check) {
	f := b.flow
	rule := Rule{Kind: check.Kind, Name: check.Name, Message: check.Message, Pos: check.Pos, Warn: check.Warn}
	for _, name := range check.Columns {
		c, err := f.Column(name)
		b.errs.Add(err)
		if err != nil {
			return
		}
		rule.Columns = append(rule.Columns, c)
	}
	switch check.Kind {
	case mapping.NotNull:
		for _, c := range rule.Columns {
			single := rule
			single.Columns = []*Column{c}
			if rule.Name != "" && len(rule.Columns) > 1 {
				single.Name += ":" + c.Name
			}
			b.add(&single)
		}
		return
	case mapping.Values:
		b.values(&rule, check)
	case mapping.Condition:
		b.condition(&rule, check)
	case mapping.References:
		b.references(&rule, check)
	case mapping.Unique:
	}
	b.add(&rule)
}

// prove has the database read a rule's SQL, so that a mistake in it is found before anything is loaded.
func (b *ruleBinder) prove(pos diag.Pos, rest string) {
	f := b.flow
	_, err := b.Catalog.Describe(b.ctx, f.TargetConn, "SELECT 1 AS one FROM "+Stub(f.targetDialect, f.Plain())+" f "+rest)
	b.errs.Add(explain(err, pos, strings.Split(List(f.Columns), ", ")))
}

func (b *ruleBinder) values(rule *Rule, check mapping.Check) {
	c, d := rule.Columns[0], b.flow.targetDialect
	for _, value := range check.Values {
		if value.Kind == mapping.Null || value.Kind == mapping.String && value.Text == "" && d.Features().EmptyIsNull {
			continue // NULL passes anyway, and in a list it would let everything pass
		}
		if isText := c.Type.Kind == dialect.Text || c.Type.Kind == dialect.Enum; isText && (value.Kind == mapping.Number || value.Kind == mapping.Bool) {
			value.Kind = mapping.String
		}
		literal, err := Constant(d, value)
		b.errs.Add(err)
		rule.Values = append(rule.Values, literal)
	}
	if len(rule.Values) == 0 {
		b.errs.Add(diag.Invalidf(check.Pos, "`values` is empty"))
	} else if c.Type.Kind != dialect.Text {
		b.prove(check.Pos, "WHERE "+d.Ident(c.Name)+" IN ("+strings.Join(rule.Values, ", ")+")")
	}
}

func (b *ruleBinder) condition(rule *Rule, check mapping.Check) {
	rule.Condition = b.overColumns(check.Condition)
	rule.Drifts = MayDrift(check.Condition, true) || check.Condition.Actions().Variables
	spelled := strings.Join(strings.Fields(check.Condition.Text), " ")
	if rule.Name == "" {
		rule.Name = "condition:" + spelled
	}
	if rule.Message == "" {
		rule.Message = "the row does not meet " + spelled
	}
}

// overColumns binds and proves a condition over the flow's own columns.
func (b *ruleBinder) overColumns(sql mapping.SQL) string {
	f := b.flow
	own := &Input{Spec: &mapping.Source{As: "f"}, byName: map[string]*Field{}}
	for _, c := range f.Columns {
		field := &Field{Name: c.Name, Input: own}
		own.Fields, own.names, own.byName[c.Name] = append(own.Fields, field), append(own.names, c.Name), field
	}
	known := len(b.errs)
	condition := b.expression(f.TargetConn, sql, scope{inputs: []*Input{own}, dialect: f.targetDialect})
	if len(b.errs) == known {
		b.prove(sql.Pos, "WHERE "+condition)
	}
	return condition
}

// Slice describes the condition that bounds the mapping's part of its target. It is "" if the mapping owns all of it.
func (e Env) Slice(ctx context.Context, f *Flow) (string, error) {
	sql := f.Mapping.Target.Where
	if sql.Text == "" {
		return "", nil
	}
	b := &ruleBinder{binder: binder{Env: e, ctx: ctx, flow: f}}
	condition := b.overColumns(sql)
	return "(" + condition + ")", b.errs.Err()
}

// OverTable describes a condition over the columns of a table on the flow's target connection.
func (e Env) OverTable(ctx context.Context, f *Flow, table *dialect.Table, sql mapping.SQL) (string, error) {
	stored := &Flow{Request: f.Request, targetDialect: f.targetDialect}
	for _, c := range table.Columns {
		stored.Columns = append(stored.Columns, &Column{Name: c.Name, Type: c.Type})
	}
	b := &ruleBinder{binder: binder{Env: e, ctx: ctx, flow: stored}}
	return "(" + b.overColumns(sql) + ")", b.errs.Err()
}

// SliceOf is a relation of the stored rows in a table's slice. It is "" if the table lacks something that the slice needs.
func (e Env) SliceOf(ctx context.Context, connection string, name dialect.TableName, slice mapping.SQL) (string, error) {
	d, err := e.Catalog.Dialect(connection)
	if err != nil {
		return "", err
	}
	tables, err := e.Catalog.Tables(ctx, connection, name)
	if err != nil || tables[0] == nil {
		return "", err
	}
	condition, err := e.OverTable(ctx, &Flow{Request: Request{TargetConn: connection}, targetDialect: d}, tables[0], slice)
	if err != nil && diag.KindOf(err) == diag.Invalid {
		return "", nil
	}
	return "(SELECT 1 AS one FROM " + tables[0].Name.Quote(d) + " f WHERE " + condition + ") s", err
}

func (b *ruleBinder) references(rule *Rule, check mapping.Check) {
	f := b.flow
	if rule.Message == "" {
		rule.Message = List(rule.Columns) + " has no match in " + check.Parent.Name.String()
	}
	if slices.Contains(b.Project.Writers(check.Parent), f.Mapping) {
		for _, name := range check.To {
			c, err := f.Column(name)
			b.errs.Add(err)
			if err != nil {
				return
			}
			rule.Own, rule.To = append(rule.Own, c), append(rule.To, c.Name)
		}
		if f.Target != nil && !slices.ContainsFunc(rule.Own, func(c *Column) bool { return c.Stored == nil }) {
			rule.Parent = b.inPlace(f.Target.Name)
		}
		return
	}
	known := len(b.errs)
	rule.Parent = b.open(&mapping.Source{Pos: check.Parent.Pos, Table: check.Parent, Connection: check.Parent.Connection, As: "p"}, f.TargetConn)
	var equalities []string
	for i := 0; i < len(check.To) && len(b.errs) == known; i++ {
		field, err := rule.Parent.Field(check.To[i])
		b.errs.Add(err)
		if err == nil {
			field.use(true)
			rule.To = append(rule.To, field.Name)
			equalities = append(equalities, "p."+f.targetDialect.Ident(field.Name)+" = f."+f.targetDialect.Ident(rule.Columns[i].Name))
		}
	}
	if len(b.errs) == known {
		b.settle(rule.Parent)
		b.prove(check.Pos, "JOIN "+rule.Parent.stub()+" p ON "+strings.Join(equalities, " AND "))
	}
}

// inPlace makes an input for a table on the target's connection, without looking up its columns.
func (b *ruleBinder) inPlace(name dialect.TableName) *Input {
	f := b.flow
	return &Input{Spec: &mapping.Source{Connection: f.TargetConn}, At: f.TargetConn, Table: &dialect.Table{Name: name}, own: f.targetDialect, at: f.targetDialect}
}
