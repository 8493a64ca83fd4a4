package source

import "github.com/kmrun/kmrun/internal/diag"

// checkExpressions refuses the expressions that would be wrong over a part of the source, or over a recycled row.
func (d *Source) checkExpressions() error {
	f, m := d.Flow, d.Mapping
	switch {
	case f.Aggregates() && m.IsIncremental() && d.following == nil:
		return diag.Invalidf(m.Source.Pos, "a total or a window over an incremental source would see only the newest rows, and %s cannot rewrite the others", d.IKM.Title()).
			WithHint("give the mapping a key, or replace its rows with `ikm: {use: append, truncate: true}`")
	case f.Aggregates() && d.Recycles():
		return diag.Invalidf(m.CKM.Name.Pos, "a row that is computed from several source rows cannot be recycled").
			WithHint("remove `recycle`; each run computes such a row again anyway")
	case f.GuardsLookups() && d.Recycles():
		return diag.Invalidf(m.CKM.Name.Pos, "rows that are unnested from a lookup's values cannot be recycled").
			WithHint("load the looked-up values into a table first, and unnest them in a mapping that reads it")
	case d.window != nil:
		if pos, found := f.ClockFilter(); found {
			return d.CheckClockFilter(pos)
		}
	}
	return d.CheckShadowed()
}
