package flow

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Only a database knows all its aggregates, window functions and set-returning functions, and a macro can hide any of them.
// But every database refuses all three in WHERE, and the first two in GROUP BY. So kmrun asks the database to describe the
// mapping's expressions in those clauses, and sees which it accepts.

// describeColumns gives the types of the flow's items, and finds out whether each row comes from one row of the sources.
func (b *binder) describeColumns(items []string) ([]dialect.Column, error) {
	f := b.flow
	describe := func(probe string) ([]dialect.Column, error) {
		return b.Catalog.Describe(b.ctx, f.Staging, f.queryFrom(items, from(f.Inputs, (*Input).stub), f.where, probe))
	}
	calling := slices.DeleteFunc(slices.Clone(f.Columns), func(c *Column) bool { return c.Field != nil || len(c.uses.functions) == 0 && !c.uses.subquery })
	var tests []string
	for _, c := range calling {
		tests = append(tests, isNull(c.Expr))
	}
	for _, c := range f.Conditions {
		tests = append(tests, isNull(flag(c.expr)))
	}
	if f.where != "" && f.staging.Features().Try {
		tests = append(tests, isNull(f.where))
	}
	if len(tests) == 0 || f.sums() {
		return describe("")
	}
	// Most flows pass the first probe, which then is the only statement.
	probe := strings.Join(tests, " AND ")
	tried := f.staging.Features().Try && f.steady()
	if tried {
		if described, err := describe("TRY(" + probe + ")"); !b.refused(err) {
			return described, err
		}
	}
	described, err := describe(probe)
	if !b.refused(err) {
		if tried { // a macro has taken the name of a built-in function
			for _, u := range b.usages[f.Staging] {
				u.volatile = len(u.functions) > 0
			}
		}
		return described, err
	}
	if described, err = describe(""); err != nil {
		return nil, err
	}
	for _, c := range calling {
		if _, err := describe(isNull(c.Expr)); !b.refused(err) {
			b.errs.Add(err)
			continue
		}
		grouped := "SELECT " + isNull(c.Expr) + " AS one" + from(f.Inputs, (*Input).stub) + " GROUP BY 1"
		c.multiplies = !f.staging.Features().NoBooleans && b.accepts(grouped)
		if !c.multiplies {
			f.acrossRows = true
			return described, nil
		}
	}
	f.acrossRows = len(f.Multiplied()) == 0 // then it is one of the conditions
	return described, nil
}

func isNull(expr string) string { return "(" + expr + ") IS NULL" }

// refused reports whether an error is the database's objection to the SQL, rather than a failure to ask.
func (b *binder) refused(err error) bool {
	return err != nil && diag.KindOf(explain(err, b.flow.Mapping.Pos, nil)) == diag.Invalid
}

// accepts reports whether the staging database can describe a query.
func (b *binder) accepts(query string) bool {
	_, err := b.Catalog.Describe(b.ctx, b.flow.Staging, query)
	if !b.refused(err) {
		b.errs.Add(err)
	}
	return err == nil
}

// confirmKeyFields asks which of the columns that a key's expression may read it really needs: one is needed if the
// expression cannot be described once that column has another name.
func (b *binder) confirmKeyFields() {
	f := b.flow
	if b.isOffline() || f.Feed == nil && !f.KeepSources {
		return
	}
	for _, c := range f.Key {
		for _, field := range c.uses.doubtful {
			var stubs []string
			for _, in := range f.Inputs {
				columns := Plain(in.Used())
				if i := slices.Index(in.Used(), field); i >= 0 {
					columns[i].Name = HiddenPrefix + strconv.Itoa(i)
				}
				stubs = append(stubs, Stub(in.at, columns)+" "+in.alias())
			}
			if b.accepts("SELECT " + c.Expr + " AS one FROM " + strings.Join(stubs, ", ")) {
				c.uses.fields = slices.DeleteFunc(c.uses.fields, func(other *Field) bool { return other == field })
			}
		}
	}
}

// Multiplied names the columns that make several rows of one, as unnest does.
func (f *Flow) Multiplied() []string {
	var names []string
	for _, c := range f.Columns {
		if c.multiplies {
			names = append(names, c.Name)
		}
	}
	return names
}

// steady reports whether evaluating the flow's own expressions twice in one transaction surely gives the same rows.
func (f *Flow) steady() bool {
	return f.filter.uses().steady(f.staging) &&
		!slices.ContainsFunc(f.Columns, func(c *Column) bool { return c.multiplies || !c.uses.steady(f.staging) }) &&
		!slices.ContainsFunc(f.Conditions, func(c Condition) bool { return !c.uses.steady(f.staging) })
}
