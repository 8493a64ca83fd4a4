package flow

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// rule is the collation that a value has at its source.
type rule struct {
	*dialect.Collation
	// field is the column that gives it to the value.
	field *Field
	// lost means that the staging area would not apply it by itself.
	lost bool
}

// keepsType lists the functions whose result has the type of their arguments, and so their collation on any database.
var keepsType = []string{"coalesce", "nullif", "nvl", "ifnull", "min", "max", "least", "greatest", "any_value", "first_value", "last_value", "lag", "lead"}

// server is the connection that an input's rows come from, or "" if there is none or several.
func (in *Input) server() string {
	if feed := in.Spec.Journal; feed != nil {
		return feed.Journal.Connection
	}
	return in.Spec.Connection
}

// fieldRule finds the collation of a column.
func (b *binder) fieldRule(field *Field) rule {
	in := field.Input
	var found rule
	switch {
	case in.Members != nil:
		// As in a comparison, a member that has no collation takes that of the others.
		for _, part := range field.parts {
			found = b.combine(found, b.fieldRule(part), in.Spec.Pos)
		}
	case in.Reused != nil:
		inner := &binder{Env: b.Env, ctx: b.ctx, flow: in.Reused}
		found = inner.columnRule(in.Reused.Columns[slices.Index(in.Fields, field)])
		b.errs.Add(inner.errs.Err())
	default:
		b.askCollations(in, field)
		found = rule{Collation: field.source.Rule(), field: field}
		found.lost = (in.Loaded() || in.Spec.Journal != nil) && field.source.Collation != nil
	}
	if found.Collation == nil || field.Type.Kind != dialect.Text && !field.Type.Equal(found.field.source.Type) {
		return rule{}
	}
	found.lost = found.lost || !field.Type.Equal(found.field.source.Type)
	return found
}

// askCollations has a server name the collations of an input's text that its description has left out, when the first
// of them is needed.
func (b *binder) askCollations(in *Input, field *Field) {
	if in.collated || !in.Loaded() && in.Spec.Journal == nil || in.server() == "" {
		return
	}
	d, err := b.Catalog.Dialect(in.server())
	b.errs.Add(err)
	isText := func(f *Field) bool {
		t := f.source.Type
		ofJournal := slices.ContainsFunc(FeedColumns, func(c dialect.Column) bool { return c.Name == f.Name })
		return (t.Kind == dialect.Text || t.Kind == dialect.Enum && d == dialect.MySQL) && f.source.Collation == nil && !ofJournal
	}
	// PostgreSQL's catalog has them for a table, and a journal keeps them.
	if !isText(field) || d == dialect.Postgres && in.query == "" || in.Spec.Journal != nil && d != dialect.MySQL {
		return
	}
	in.collated = true
	relation := in.origin()
	if feed := in.Spec.Journal; feed != nil {
		relation = feed.Table.Name.Quote(d)
	}
	fields := slices.DeleteFunc(in.Sent(), func(f *Field) bool { return !isText(f) })
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	collations, err := b.Catalog.Collations(b.ctx, in.server(), relation, names)
	b.errs.Add(explain(err, in.Spec.Pos, nil))
	for i, collation := range collations {
		fields[i].source.Collation = collation
	}
}

func (b *binder) columnRule(c *Column) rule {
	switch {
	case c.Field != nil:
		return b.fieldRule(c.Field)
	case c.Raw.Kind != dialect.Text && c.Raw.Kind != dialect.Enum:
		return rule{}
	}
	return b.valueRule(readNodes(c.given, b.scope()), c.Spec.Expr.Pos)
}

// valueRule finds the collation that a value has if it is text. A cast or a COLLATE gives it the staging area's own.
func (b *binder) valueRule(value nodes, pos diag.Pos) (found rule) {
	add := func(part nodes, sameType bool) {
		if own := b.valueRule(part, pos); own.Collation != nil && (sameType || own.Spreads) {
			found = b.combine(found, own, pos)
		}
	}
	value = value.bare()
	if len(value) == 0 {
		return found
	}
	switch first := value[0]; {
	case len(value) == 1 && first.field != nil:
		found = b.fieldRule(first.field)
		if found.lost && first.doubtful {
			b.errs.Add(diag.Invalidf(pos, "%s may be a column of the subquery or of %s, and the two compare values in different ways",
				first.Text, first.field.Input.Spec.As).
				WithHint("put its table's alias before the column's name"))
		}
	case len(value) == 1 && first.IsName() && first.inside == nil && !first.doubtful:
		// DuckDB lets an expression read an earlier column of the mapping.
		if i := slices.IndexFunc(b.flow.Columns, func(c *Column) bool { return c.Field != nil && strings.EqualFold(c.Name, first.Text) }); i >= 0 {
			found = b.fieldRule(b.flow.Columns[i].Field)
		}
	case len(value) == 1 && first.is("case"):
		for i, t := range first.inside {
			if t.is("then", "else") {
				add(first.inside.valueAt(i+1), true)
			}
		}
	case len(value.callAt(0)) == len(value):
		for i := 0; i < len(value[1].inside) && !first.is("cast", "try_cast") && !value[1].isSubquery() && !value[1].inside[i].is("order"); i++ {
			argument := value[1].inside.valueAt(i)
			add(argument, first.is(keepsType...))
			i += max(len(argument)-1, 0)
		}
	case len(value) > 1:
		for i := 0; i < len(value); i++ {
			part := value.callAt(i)
			if len(part) == 0 {
				part = value[i : i+1]
			}
			i += len(part) - 1
			if !value.at(i+1).is("::", "collate") {
				add(part, false)
			}
		}
	}
	return found
}

// combine gives the rule under which values of two collations are compared.
func (b *binder) combine(one, other rule, pos diag.Pos) rule {
	if one.Collation == nil || other.Collation == nil {
		return cmp.Or(one, other)
	}
	both, ok := one.With(other.Collation, one.field.Input.server() == other.field.Input.server())
	if !ok {
		b.errs.Add(diag.Invalidf(pos, "column %s has the collation %s and column %s has %s, so it is not clear which values are equal", one.field.Name, one.Name, other.field.Name, other.Name).
			WithHint("%s", ownRuleHint(other.field)))
	}
	return rule{Collation: both, field: one.field, lost: one.lost || other.lost}
}

func ownRuleHint(field *Field) string {
	return "compare it at the source, in a `query` or in the `where` of a table, or write cast(" + field.Name + " as text) to compare it as plain text"
}

// refuseRule says that the staging area cannot do something with a value as its source does.
func (b *binder) refuseRule(r rule, pos diag.Pos, what string) {
	kind := r.Name
	if r.field.source.Type.Kind == dialect.Enum {
		kind = "an enum"
	}
	b.errs.Add(diag.Invalidf(pos, "column %s is %s at its source, and connection %s cannot %s as the source does", r.field.Name, kind, b.flow.Staging, what).
		WithHint("%s", ownRuleHint(r.field)))
}

// keyCollation is the rule by which the target has to match a column of the key, or nil if only the same text matches.
func (b *binder) keyCollation(c *Column) *dialect.Collation {
	r := b.columnRule(c)
	if !r.Folds() || c.Type.Kind != dialect.Text {
		return nil
	}
	if onlyTrims := r.Case == "" && !r.Opaque; onlyTrims && (!r.lost || c.Type.PadsText()) {
		return nil
	}
	// Text from two sources is one key only if both would take it for one.
	if c.Field != nil && slices.ContainsFunc(c.Field.parts, func(part *Field) bool { return !b.fieldRule(part).Folds() }) {
		return nil
	}
	if r.Opaque && r.lost {
		b.refuseRule(r, c.Spec.Name.Pos, "match it in a key")
	}
	return r.Collation
}

// collateKey gives the key's columns the collations by which the target matches them.
func (b *binder) collateKey() {
	for _, c := range b.flow.Key {
		if b.flow.CollatesKey {
			c.Collation = b.keyCollation(c)
		}
	}
}
