package journal

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// describe reads the tables' columns, keys and parts from the source. It returns the tables that are not there.
func (k *jkm) describe(ctx context.Context, names map[string]dialect.TableName) (missing []dialect.TableName, err error) {
	j, keys := k.j, slices.Sorted(maps.Keys(names))
	wanted := make([]dialect.TableName, len(keys))
	for i, key := range keys {
		wanted[i] = names[key]
	}
	found, err := j.source.Tables(ctx, wanted)
	if err != nil {
		return nil, err
	}
	k.context.Tables = nil
	catalog := map[*table]*dialect.Table{}
	for i, entry := range found {
		if entry == nil {
			missing = append(missing, wanted[i])
			continue
		}
		t := j.newTable(keys[i], entry.Name)
		j.setColumns(t, entry.Columns, catalogKey(entry))
		k.context.Tables, k.latest[t.key], catalog[t] = append(k.context.Tables, t), t, entry
	}
	return missing, k.run(ctx, "describe", handler{rows: func(s statement, result store.Result) {
		if s.table == nil {
			return
		}
		flags := map[string]bool{}
		for _, row := range result.Rows {
			flags[row["name"]+row["part"]] = row["key"] == "true" || row["empty"] == "true"
		}
		switch s.Into {
		case "parts":
			s.table.parts = flags
		case "columns":
			columns := slices.DeleteFunc(slices.Clone(catalog[s.table].Columns), func(c dialect.Column) bool { _, kept := flags[c.Name]; return !kept })
			s.table.noteColumns(catalog[s.table].Columns, result.Rows)
			j.setColumns(s.table, columns, slices.DeleteFunc(slices.Sorted(maps.Keys(flags)), func(name string) bool { return !flags[name] }))
		}
	}})
}

// noteColumns takes in what a JKM says about a table's columns, besides which they are.
func (t *table) noteColumns(all []dialect.Column, rows []module.Row) {
	t.ids = map[string]string{}
	for _, row := range rows {
		t.ids[row["name"]] = row["id"]
		if row["has_initial"] == "true" {
			t.captured.Pasts[row["name"]] = cdc.Past{Initial: new(row["initial"])}
		}
	}
	for _, c := range all {
		if _, kept := t.ids[c.Name]; !kept {
			t.omitted = append(t.omitted, c.Name)
		}
	}
}

// catalogKey is the first unique constraint whose columns cannot be NULL.
func catalogKey(t *dialect.Table) []string {
	for _, unique := range t.Uniques {
		if !slices.ContainsFunc(t.Columns, func(c dialect.Column) bool { return !c.NotNull && slices.Contains(unique.Columns, c.Name) }) {
			return slices.Sorted(slices.Values(unique.Columns))
		}
	}
	return nil
}

func (j *Journal) setColumns(t *table, columns []dialect.Column, key []string) {
	t.captured.Columns, t.captured.Stored, t.captured.Key = columns, j.stored(columns), key
	t.Columns = module.Columns(j.origin, columns)
	only, _ := j.wanted(t.key, columns, key) // chooseColumns reports a name that is wrong
	t.Wanted = module.Columns(j.origin, among(columns, only))
	t.Key = slices.DeleteFunc(slices.Clone(t.Columns), func(c module.Column) bool { return !slices.Contains(key, c.Name) })
}

// stored gives columns their types in the store. One that the store could not always hold is kept as text, so that no
// value can ever block the capture.
func (j *Journal) stored(columns []dialect.Column) []dialect.Column {
	stored := make([]dialect.Column, len(columns))
	for i, c := range columns {
		carried, whole, err := j.names.Dialect.Carry(c.Type)
		// Times travel in microseconds, whatever the store could hold.
		tooFine := (carried.Kind == dialect.Timestamp || carried.Kind == dialect.TimestampTZ) && carried.Scale > 6
		if err != nil || !whole || tooFine {
			carried = dialect.Type{Kind: dialect.Text}
		}
		stored[i] = dialect.Column{Name: c.Name, Type: carried}
	}
	return stored
}

func (j *Journal) recordedColumns(known *store.JournalTable) ([]dialect.Column, error) {
	columns := make([]dialect.Column, len(known.Columns))
	for i, c := range known.Columns {
		t, err := j.origin.ParseType(c.Type)
		if err != nil {
			return nil, fmt.Errorf("column %s of %s: %w", c.Name, known.Name, err)
		}
		if c.Enum {
			t.Kind = dialect.Enum
		}
		columns[i] = dialect.Column{Name: c.Name, Type: t, Collation: known.Collations[c.Name]}
	}
	return columns, nil
}

// partsChanged reports whether a part is gone, or one has arrived that is not empty. A part may have several names,
// with spaces between, and is the same while it keeps one of them.
func partsChanged(before []string, now map[string]bool) bool {
	missingFrom := func(parts []string) func(string) bool {
		names := map[string]bool{}
		for name := range strings.FieldsSeq(strings.Join(parts, " ")) {
			names[name] = true
		}
		return func(part string) bool {
			return !slices.ContainsFunc(strings.Fields(part), func(name string) bool { return names[name] })
		}
	}
	present, isNew := slices.Collect(maps.Keys(now)), missingFrom(before)
	return slices.ContainsFunc(before, missingFrom(present)) ||
		slices.ContainsFunc(present, func(part string) bool { return !now[part] && isNew(part) })
}

// clash says which of a table's columns has the name of one of the journal's own, if any.
func (t *table) clash() string {
	for _, c := range t.captured.Columns {
		if slices.ContainsFunc(cdc.ChangeColumns, func(own dialect.Column) bool { return strings.EqualFold(own.Name, c.Name) }) {
			return fmt.Sprintf("%s has a column %s, and that name is reserved for the journal's own columns", t.captured.Name, c.Name)
		}
	}
	return ""
}
