package describe

import (
	"maps"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
)

// Written names the target's columns that the mapping and its IKM fill.
func (d *Description) Written() []string {
	names := make([]string, 0, len(d.Columns)+len(d.Added))
	for _, c := range d.Columns {
		names = append(names, c.Name)
	}
	for _, added := range d.Added {
		names = append(names, added.Name)
	}
	return names
}

func (d *Description) writtenSet() map[string]bool {
	written := make(map[string]bool, len(d.Columns)+len(d.Added))
	for _, name := range d.Written() {
		written[name] = true
	}
	return written
}

// Left names the target's columns that the mapping once wrote, and writes no longer.
func (d *Description) Left() []string {
	if d.State == nil || d.Stored.Table == nil {
		return nil
	}
	written, once := d.writtenSet(), slices.AppendSeq(slices.Clone(d.State.Left), maps.Keys(d.State.Columns))
	slices.Sort(once)
	return slices.DeleteFunc(once, func(name string) bool {
		if written[name] {
			return true
		}
		stored, _ := flow.StoredColumn(d.Stored.Table, name)
		return stored == nil || stored.Name != name
	})
}

// FoundIn is the alias of the input that a column with no expression is found in, where there are several to look in.
func (d *Description) FoundIn(c *flow.Column) string {
	if c.Field == nil || c.Spec.Expr.Text != "" || len(d.Flow.Inputs) == 1 {
		return ""
	}
	return c.Field.Input.Spec.As
}

// FormerInput is the input in which the last run found such a column, if that was another one.
func (d *Description) FormerInput(c *flow.Column) *flow.Input {
	if d.State == nil || d.FoundIn(c) == "" {
		return nil
	}
	for _, in := range d.Flow.Inputs {
		if in != c.Field.Input && in.Spec.As == d.State.Columns[c.Name].From {
			return in
		}
	}
	return nil
}

// CheckShadowed refuses a column that has come from a join so far, when the main source gains one of its name.
func (d *Description) CheckShadowed() error {
	var errs diag.List
	for _, c := range d.Flow.Columns {
		former := d.FormerInput(c)
		if former == nil {
			continue
		}
		if field, err := former.Field(mapping.Name{Text: c.Field.Name}); err == nil {
			errs.Add(diag.Invalidf(c.Spec.Name.Pos, "the name %s is ambiguous: it has come from %s so far, and now %s has such a column too", c.Name, former.Spec.As, c.Field.Input.Spec.As).
				WithHint("write %s: %s.%s or %[1]s: %[4]s.%[5]s", c.Name, former.Spec.As, field.Name, c.Field.Input.Spec.As, c.Field.Name))
		}
	}
	return errs.Err()
}
