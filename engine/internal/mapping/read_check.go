package mapping

import (
	"cmp"
	"slices"
)

type checkForm struct {
	written
	NotNull    []Name     `yaml:"not_null,kind" help:"None of these columns is NULL."`
	Unique     []Name     `yaml:"unique,kind" help:"No two rows share the values of these columns."`
	References parentForm `yaml:"references,kind" help:"The parent table, in which the values of columns must exist."`
	Check
	Column Name `yaml:"column" for:"values" help:"For values: the column."`
}

func (checkForm) shape() Shape {
	return Shape{What: "a check", Example: "{not_null: [name]} or {condition: price >= 0}",
		Kinds: map[string]string{"references": "a references check", "values": "a values check"}}
}

type parentForm struct {
	Connection string `yaml:"connection" as:"connection" help:"The parent table's connection, if it differs from that of the table that refers to it."`
	Table      *Table `yaml:"table,bare" need:"a table" help:"The table, as NAME or SCHEMA.NAME."`
}

// checks completes a list of rules. A parent table that names no connection is on the given one.
func (l *loader) checks(forms []checkForm, connection string) []Check {
	var checks []Check
	lines := map[string]int{}
	for _, form := range forms {
		before := len(l.errs)
		check := l.check(form, connection)
		if line, repeated := lines[check.Name]; repeated && check.Name != "" {
			l.failf(check.Pos, "the check on line %d is also called %q", line, check.Name)
		}
		lines[check.Name] = check.Pos.Line
		if len(l.errs) == before && !form.failed {
			checks = append(checks, check)
		}
	}
	return checks
}

func (l *loader) check(form checkForm, connection string) Check {
	c := form.Check
	c.Kind = CheckKind(form.kind)
	switch c.Kind {
	case NotNull, Unique:
		c.Columns = slices.Concat(form.NotNull, form.Unique)
		l.needItems(form.written, form.kind, "at least one column")
	case References:
		c.Parent, c.To = l.reference(form.written, form.References, connection, c.Columns, c.To)
	case Values:
		c.Columns = []Name{form.Column}
		l.needItems(form.written, "column", "column: NAME")
		l.needItems(form.written, "values", "at least one value")
	default:
	}
	for _, value := range c.Values {
		switch {
		case !value.isScalar():
			l.failf(value.Pos, "each entry of `values` must be a single value")
		case value.Kind == Null:
			l.failf(value.Pos, "`values` cannot list NULL").hint("NULL already passes every check except not_null; if you mean the text, put quotes around it")
		}
	}
	return c
}

func (l *loader) needItems(w written, field, needed string) {
	if len(w.record[field].items()) == 0 {
		l.failf(w.pos, "%s needs %s", w.kind, needed)
	}
}

// reference gives the table and the columns to which a check's or a constraint's columns refer.
func (l *loader) reference(w written, parent parentForm, connection string, columns, to []Name) (*Table, []Name) {
	l.needItems(w, "columns", "columns: [NAME]")
	if !w.has("to") {
		to = columns
	}
	if len(columns) > 0 && len(to) != len(columns) {
		l.failf(w.record["to"].Value.Pos, "`to` and `columns` must list the same number of columns")
	}
	return parent.Table.on(cmp.Or(parent.Connection, connection)), to
}
