package flow

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// A column that a sequence fills is no part of the flow: it gets its value when the IKM inserts the row.

func (f *Flow) fromSequence(name mapping.Name) bool { return mapping.FromSequence(f.Sequences, name) }

func (b *binder) withoutSequences(specs []mapping.Column) []mapping.Column {
	if len(b.flow.Sequences) == 0 {
		return specs
	}
	specs = slices.DeleteFunc(slices.Clone(specs), func(c mapping.Column) bool { return b.flow.fromSequence(c.Name) })
	if len(specs) == 0 {
		b.errs.Add(diag.Invalidf(b.flow.Sequences[0].Name.Pos, "every column comes from a sequence").WithHint("add a column of the source, or a constant"))
	}
	return specs
}

// declaredUnlessSequence describes a check, without what a sequence makes sure of: its numbers are unique and never NULL.
func (b *ruleBinder) declaredUnlessSequence(check mapping.Check) {
	f := b.flow
	others := slices.DeleteFunc(slices.Clone(check.Columns), f.fromSequence)
	if len(others) < len(check.Columns) && check.Kind == mapping.Unique {
		return
	}
	if check.Kind == mapping.NotNull {
		check.Columns = others
	}
	known := len(b.errs)
	b.declared(check)
	if len(b.errs) == known {
		return
	}
	names := slices.Clone(check.Columns)
	for token := range sqltext.All(check.Condition.Text) {
		names = append(names, mapping.Name{Text: token.Text})
	}
	if i := slices.IndexFunc(names, f.fromSequence); i >= 0 {
		b.errs = append(b.errs[:known], diag.Invalidf(check.Pos, "column %s gets its number when a row is inserted, which is after the checks", names[i].Text).
			WithHint("remove the check, and add it to the target table as a constraint"))
	}
}
