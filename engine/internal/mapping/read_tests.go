package mapping

import (
	"reflect"
	"slices"
	"strings"
	"time"
)

var (
	clockLayouts = []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05", time.DateTime, "2006-01-02 15:04", time.DateOnly}
	// firstClock is fixed, so that a test gives the same result on any day.
	firstClock = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
)

func (l *loader) checkTests(m *Mapping, r record) {
	if r.has("tests") && m.Target == nil {
		l.failf(r["tests"].Name.Pos, "a mapping with no target never runs, so it cannot have tests").hint("test a mapping that reuses it")
	}
	lines := map[string]int{}
	for _, test := range m.Tests {
		if line, taken := lines[test.Name]; taken && test.Name != "" {
			l.failf(test.Pos, "the test on line %d has this name too", line)
		}
		lines[test.Name] = test.Pos.Line
	}
}

// testForm lets a test of one run have that run's fields itself.
type testForm struct {
	written
	Test Test    `yaml:",inline"`
	Run  TestRun `yaml:",inline"`
}

func (Test) shape() Shape { return Shape{Like: reflect.TypeFor[testForm]()} }

func (t *Test) decode(l *loader, f Field) {
	f.Name.Text = "a test"
	mistakes, form := len(l.errs), decode[testForm](l, f)
	*t = form.Test
	if form.has("runs") {
		l.refuse(form.record, "belongs in one of the test's runs", fieldsOf[TestRun]()...)
	} else {
		form.Run.settle(l, form.written)
		t.Runs = []TestRun{form.Run}
	}
	clock := firstClock
	for i := range t.Runs {
		if !t.Runs[i].Now.IsZero() {
			clock = t.Runs[i].Now
		}
		t.Runs[i].Now, clock = clock, clock.AddDate(0, 0, 1)
	}
	switch last := len(t.Runs) - 1; {
	case len(l.errs) > mistakes:
	case last < 0:
		l.failf(form.record["runs"].Name.Pos, "`runs` is empty")
	case t.Runs[last].Expect == nil && t.Runs[last].Fails.Text == "":
		l.failf(t.Runs[last].Pos, "a test has to end with `expect` or `fails`").hint("list the target's rows under expect, or [] for none")
	}
}

func (run *TestRun) settle(l *loader, w written) {
	if fails := w.record["fails"]; fails.Value.Kind == Bool || run.Fails.Text != "" && strings.TrimSpace(run.Fails.Text) == "" {
		l.failf(fails.Value.Pos, "`fails` needs a part of the expected error message, so that a different failure does not pass the test").
			hint("a rule's name will do, as in fails: key_unique")
	}
}

func (ExpectedCount) shape() Shape { return Shape{Like: reflect.TypeFor[int64]()} }

func (c *ExpectedCount) decode(l *loader, f Field) { c.Name, c.Value = f.Name, decode[int64](l, f) }

// moment reads a date or a time. One that has to be zoned keeps its zone, and any other is in UTC unless it has one.
func (l *loader) moment(f Field, zoned bool) time.Time {
	written := l.name(f)
	if t, ok := ParseMoment(written.Text); zoned && ok && t.Nanosecond() == 0 || written.Text == "" {
		return t
	} else if zoned {
		l.failf(written.Pos, "%s must be a date, or a time with its zone, as in 2026-01-31T06:00:00Z", f.Name.Text)
		return time.Time{}
	}
	for _, layout := range clockLayouts {
		if t, err := time.Parse(layout, written.Text); err == nil {
			return t.UTC()
		}
	}
	l.failf(written.Pos, "%s must be a date or a time, as in 2026-01-31 or 2026-01-31T09:30:00Z", f.Name.Text)
	return time.Time{}
}

// rowsForm is rows alone, or a map that says more about them.
type rowsForm struct {
	Rows    Field         `yaml:"rows,kind,bare" help:"A list of rows, or CSV text with a header."`
	File    Name          `yaml:"file,kind" help:"A file that holds the rows."`
	Columns []later[Name] `yaml:"columns" as:"columns" help:"The types of columns."`
}

func (rowsForm) shape() Shape { return Shape{Also: []string{"array"}} }

type givenForm struct {
	rowsForm
	Changes Field  `yaml:"changes,kind" help:"For a journal: rows that each have a km_operation."`
	Key     []Name `yaml:"key" help:"The table's primary key."`
}

func (Rows) shape() Shape  { return Shape{Like: reflect.TypeFor[rowsForm]()} }
func (Given) shape() Shape { return Shape{Like: reflect.TypeFor[givenForm]()} }

func (rows *Rows) decode(l *loader, f Field) {
	if !l.isOneRow(f) {
		*rows = l.rows(f, givenForm{rowsForm: decode[rowsForm](l, f)})
	}
}

func (g *Given) decode(l *loader, f Field) {
	g.Name = f.Name
	if !l.isOneRow(f) {
		g.Rows = l.rows(f, decode[givenForm](l, f))
	}
}

// isOneRow reports a map that has none of the fields that go with rows, and so is more likely a row.
func (l *loader) isOneRow(f Field) bool {
	known := func(field Field) bool { return slices.Contains(fieldsOf[givenForm](), field.Name.Text) }
	if len(f.Value.Fields) == 0 || slices.ContainsFunc(f.Value.Fields, known) {
		return false
	}
	l.failf(f.Value.Pos, "%s must be a list of rows", f.Name.Text).hint("put [ ] around a single row")
	return true
}

func (l *loader) rows(f Field, form givenForm) Rows {
	rows := Rows{Pos: f.Name.Pos, File: form.File, Key: form.Key, Changes: form.Changes.given()}
	for _, c := range form.Columns {
		rows.Columns = append(rows.Columns, ModelColumn{Name: c.field.Name, Type: c.read(l)})
	}
	for _, written := range []Field{form.Rows, form.Changes} {
		if written.given() {
			l.rowsThemselves(written, &rows)
		}
	}
	return rows
}

func (l *loader) rowsThemselves(f Field, rows *Rows) {
	switch v := f.Value; {
	case v.Kind == List:
		rows.List = v.Items
		for _, row := range v.Items {
			if len(row.Fields) == 0 {
				l.failf(row.Pos, "a row must be a map of columns and values").hint("write it as {id: 1, name: Valve}")
				continue
			}
			// {a: x, y} is valid YAML, in which the text after the comma has become a column.
			for _, cell := range l.columnEntries(Field{Name: f.Name, Value: row}) {
				if cell.Value.isEmpty() {
					l.failf(cell.Name.Pos, "column %q has no value", cell.Name.Text).hint(`write null for NULL and "" for empty text; ` + commaHint)
				}
			}
		}
	case v.Kind == Map && len(v.Fields) == 1 && v.Fields[0].Name.Text == "file":
		rows.File = l.name(v.Fields[0])
	case v.Kind == String && strings.Contains(v.Text, "\n"):
		rows.Text = Name{Text: v.Text, Pos: v.Pos}
	default:
		l.failf(f.Name.Pos, "%s must be a list of rows, CSV text below a |, or {file: PATH}", f.Name.Text).hint("write [] for no rows")
	}
}
