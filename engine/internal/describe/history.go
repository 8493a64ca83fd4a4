package describe

import (
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

func (d *Description) KeyNames() []string {
	var names []string
	for _, c := range d.Flow.Key {
		names = append(names, c.Name)
	}
	slices.Sort(names)
	return names
}

// checkHistory refuses a change of the mapping under which the versions in its target would no longer make sense.
func (d *Description) checkHistory() error {
	past, m := d.Past(), d.Mapping
	if past == nil || !past.History || d.Stored.Empty {
		return nil
	}
	// A table that has lost the old column has been altered to suit the change.
	stored := func(names ...string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { c, _ := flow.StoredColumn(d.Stored.Table, name); return c == nil })
	}
	refuse := func(pos diag.Pos, by, was string) error {
		return diag.Errorf(diag.Refused, pos, "%s holds a history by %s %s, and changing that would make its stored versions meaningless", d.Target, by, was).
			WithHint("undo that change in the mapping, or load another table; if you have already converted this table yourself, delete the mapping's row from %s",
				d.Names.Table("state"))
	}
	switch {
	case d.Strategy.ValidFrom == "":
		return diag.Invalidf(m.IKM.Name.Pos, "%s holds a history, which %s would overwrite", d.Target, d.IKM.Title()).
			WithHint("go back to the IKM that kept the history, or load another table")
	case !slices.Equal(past.Key, d.KeyNames()) && stored(past.Key...):
		return refuse(m.Pos, "the key", "("+strings.Join(past.Key, ", ")+")")
	case past.Time != "" && d.Strategy.Time != "" && !strings.EqualFold(past.Time, d.Strategy.Time) && stored(past.Time):
		return refuse(m.IKM.Name.Pos, "the time", past.Time)
	}
	return nil
}

// checkStates makes sure that the IKM will find what it has kept about the target's keys.
func (d *Description) checkStates(ctx context.Context, catalog flow.Catalog) error {
	for _, state := range d.StateTables {
		key := slices.DeleteFunc(slices.Clone(state.Columns), func(c dialect.Column) bool { return !slices.Contains(d.KeyNames(), c.Name) })
		if len(key) == 0 || d.Stored.Empty {
			continue
		}
		if d.OwnTables[state.Table] == nil {
			if err := d.checkLeftBehind(ctx, catalog, state); err != nil {
				return err
			}
			continue
		}
		for _, c := range key {
			if stored, _ := flow.StoredColumn(d.OwnTables[state.Table], c.Name); stored == nil {
				return diag.Errorf(diag.Refused, d.Mapping.Pos, "%s keeps rows for %s in %s, which has no key column %s", d.IKM.Title(), d.Target, state.Table, c.Name).
					WithHint("if the column was renamed, rename it there too; otherwise drop that table")
			}
		}
	}
	return nil
}

// checkLeftBehind refuses to adopt a target that may have been renamed or copied without its state table.
func (d *Description) checkLeftBehind(ctx context.Context, catalog flow.Catalog, state StateTable) error {
	for _, other := range d.Elsewhere {
		_, name, _ := strings.Cut(other, ".")
		found, err := catalog.Tables(ctx, d.TargetConn, d.Names.Owned(name, state.name, other))
		if err != nil {
			return err
		}
		if found[0] == nil {
			continue
		}
		from, to := found[0].Name.Quote(d.TargetDialect()), state.Table.Quote(d.TargetDialect())
		return diag.Errorf(diag.Refused, d.Mapping.Target.Pos, "%s has rows that may come from %s, but lacks the state table %q that %s keeps for them",
			d.Target, other, state.name, d.IKM.Title()).
			WithHint("if the target was renamed, run ALTER TABLE %s RENAME TO %s; if it was copied, run CREATE TABLE %s AS SELECT * FROM %[1]s; "+
				"if neither, add WHERE 1 = 0 to that CREATE TABLE", from, d.TargetDialect().Ident(state.Table.Name), to)
	}
	return nil
}
