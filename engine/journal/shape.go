package journal

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/cdc"
	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/module"
	"github.com/kmrun/kmrun/engine/store"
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
		k.context.Tables, catalog[t] = append(k.context.Tables, t), entry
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
			j.setColumns(s.table, columns, slices.DeleteFunc(slices.Sorted(maps.Keys(flags)), func(name string) bool { return !flags[name] }))
		}
	}})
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
		columns[i] = dialect.Column{Name: c.Name, Type: t}
	}
	return columns, nil
}

// incompatibility says why a table's earlier changes and its later ones cannot be kept as one sequence, if so.
func (j *Journal) incompatibility(known *store.JournalTable, t *table) (string, error) {
	old, err := j.recordedColumns(known)
	if !slices.Equal(known.Key, t.captured.Key) {
		return fmt.Sprintf("the key of %s was (%s) and is now (%s)", t.captured.Name, strings.Join(known.Key, ", "), strings.Join(t.captured.Key, ", ")), err
	}
	for i, was := range old {
		if i >= len(t.captured.Columns) || t.captured.Columns[i].Name != was.Name {
			return fmt.Sprintf("column %s of %s has been dropped or renamed", was.Name, t.captured.Name), err
		}
		if now := t.captured.Columns[i].Type; j.origin.TypeName(now) != known.Columns[i].Type && !dialect.Widens(was.Type, now) {
			return fmt.Sprintf("column %s of %s has changed from %s to %s", was.Name, t.captured.Name, was.Type, now), err
		}
	}
	return "", err
}

// follow fits the store to a table as it is now, inside the store's transaction.
func (j *Journal) follow(ctx context.Context, t *table) error {
	known := j.state.Tables[t.key]
	reason, err := j.incompatibility(known, t)
	if err != nil {
		return err
	}
	if reason != "" {
		return &cdc.Gap{Reason: reason}
	}
	old, err := j.recordedColumns(known)
	if err != nil {
		return err
	}
	was := j.stored(old)
	for i, c := range t.captured.Stored {
		switch {
		case i >= len(was):
			t.Grew = true
			err = j.alter(ctx, "tables", "add_column", j.changes(t.key), c)
		case !c.Type.Equal(was[i].Type):
			err = j.alter(ctx, "tables", "change_type", j.changes(t.key), c)
		}
		if err != nil {
			return err
		}
	}
	if partsChanged(known.Parts, t.parts) {
		known.Epoch = rand.Text()
		j.Notes = append(j.Notes, fmt.Sprintf("%s may have changed in ways that are not captured, such as a partition attached or a column rewritten, so its subscribers take a new copy", t.captured.Name))
	}
	return j.remember(known, t)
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
			return fmt.Sprintf("%s has a column %s, a name that a journal keeps for itself", t.captured.Name, c.Name)
		}
	}
	return ""
}

// remember records a table's shape.
func (j *Journal) remember(known *store.JournalTable, t *table) error {
	known.Schema, known.Name, known.Key, known.Parts, known.Columns = t.Schema, t.Name, t.captured.Key, slices.Sorted(maps.Keys(t.parts)), nil
	if clash := t.clash(); clash != "" {
		return diag.Invalidf(j.spec.Pos, "%s", clash)
	}
	for _, c := range t.captured.Columns {
		known.Columns = append(known.Columns, store.JournalColumn{Name: c.Name, Type: j.origin.TypeName(c.Type), Enum: c.Type.Kind == dialect.Enum})
	}
	return nil
}

// adopt gives a table that has just been installed its place in the store. Changes that wait there stay, if they can.
func (j *Journal) adopt(ctx context.Context, t *table) error {
	if known := j.state.Tables[t.key]; known != nil {
		if reason, err := j.incompatibility(known, t); err != nil {
			return err
		} else if reason == "" {
			known.Epoch, known.Parts = rand.Text(), slices.Sorted(maps.Keys(t.parts))
			return j.follow(ctx, t)
		}
	}
	known := &store.JournalTable{Epoch: rand.Text(), Purged: j.state.Head, Last: j.state.Head}
	if err := j.remember(known, t); err != nil {
		return err
	}
	j.state.Tables[t.key] = known
	if err := j.alter(ctx, "store", "drop_work", j.changes(t.key)); err != nil {
		return err
	}
	return j.alter(ctx, "journal", "create_changes", j.changes(t.key), slices.Concat(t.captured.Stored, cdc.ChangeColumns)...)
}
