package journal

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// lostForNow is the absence of a column that is not read until the capture has caught up.
var lostForNow = store.Absence{UpTo: store.Unsettled, Lost: true}

// reshape fits the store to the chosen tables as they are now. It stops those that cannot be captured, and starts those
// that were stopped and can.
func (j *Journal) reshape(ctx context.Context, k *jkm) error {
	names := k.names()
	if len(names) == 0 {
		return nil
	}
	missing, err := k.describe(ctx, names)
	if err != nil {
		return err
	}
	for key, name := range names {
		if slices.Contains(missing, name) {
			j.stopTable(key, fmt.Sprintf("the table %s is gone", name))
		}
	}
	for _, t := range k.context.Tables {
		if err := j.reshapeTable(ctx, k, t); err != nil {
			return err
		}
	}
	return nil
}

func (j *Journal) reshapeTable(ctx context.Context, k *jkm, t *table) error {
	known := j.state.Tables[t.key]
	e, err := j.compare(known, t)
	if err != nil {
		return err
	}
	if reason := e.obstacle(k); reason != "" {
		j.stopTable(t.key, reason)
		return nil
	}
	if known.Problem != "" {
		j.discard(t.key, fmt.Sprintf("%s was stopped and can be captured again", t.captured.Name))
	}
	if reason := e.keyChange(); reason != "" {
		if err = j.create(ctx, t); err == nil && j.Shared() {
			err = j.onStore().index(ctx, j.changes(t.key))
		}
		j.discard(t.key, reason)
	} else {
		err = j.follow(ctx, e)
	}
	if err == nil {
		err = j.chooseColumns(t)
	}
	if err == nil && t.Grew {
		err = blame(t.key, j.fillAdded(ctx, e))
	}
	return err
}

// evolution is how a table differs from the journal's record of it.
type evolution struct {
	*table
	known *store.JournalTable
	// stored has the recorded columns as the store holds them.
	stored []dialect.Column
	// columns has an entry for each of the table's present columns.
	columns []columnChange
}

type columnChange struct {
	// from is the index of the recorded column that has its name, or that was renamed to it. It is -1 for a new column.
	from int
	// retyped means that its old values do not widen to its type.
	retyped bool
	// lost means that the source may have had values for it which the log does not give as this column's.
	lost bool
}

func (j *Journal) compare(known *store.JournalTable, t *table) (*evolution, error) {
	old, err := j.recordedColumns(known)
	if err != nil {
		return nil, err
	}
	e := &evolution{table: t, known: known, stored: j.stored(old)}
	byName, present := map[string]int{}, map[string]bool{}
	for i, c := range known.Columns {
		byName[c.Name] = i
	}
	for _, c := range t.captured.Columns {
		present[c.Name] = true
	}
	last := -1
	for _, c := range t.captured.Columns {
		id := t.ids[c.Name]
		from, found := byName[c.Name]
		if !found {
			from = slices.IndexFunc(known.Columns, func(was store.JournalColumn) bool {
				return id != "" && was.ID == id && !present[was.Name] && !slices.Contains(known.Overflowing, was.Name)
			})
		}
		change := columnChange{from: from}
		if from >= 0 {
			was := known.Columns[from]
			change.retyped = j.origin.TypeName(c.Type) != was.Type && !dialect.Widens(old[from].Type, c.Type)
			// A column that was dropped and added again has another ID, and has moved to the end.
			otherID, moved := was.ID != "" && id != "" && was.ID != id, was.ID == "" && from < last
			change.lost = change.retyped || otherID || moved
			last = max(last, from)
		} else {
			// It is not new if it could not be captured before, or may have had another name.
			change.lost = slices.Contains(known.Omitted, c.Name) || slices.ContainsFunc(known.Columns, func(was store.JournalColumn) bool {
				return was.ID == "" && !present[was.Name] || was.ID != "" && was.ID == id
			})
		}
		e.columns = append(e.columns, change)
	}
	return e, nil
}

// keyChange says why the table's earlier changes and its later ones cannot be kept as one sequence, if so.
func (e *evolution) keyChange() string {
	kept := 0
	for i, c := range e.captured.Columns {
		change := e.columns[i]
		if change.from < 0 || !slices.Contains(e.captured.Key, c.Name) || !slices.Contains(e.known.Key, e.known.Columns[change.from].Name) {
			continue
		}
		if change.lost {
			return fmt.Sprintf("the key column %s of %s has been replaced or has changed its type", c.Name, e.captured.Name)
		}
		kept++
	}
	if kept == len(e.known.Key) && kept == len(e.captured.Key) {
		return ""
	}
	return fmt.Sprintf("the key of %s was (%s) and is now (%s)", e.captured.Name, strings.Join(e.known.Key, ", "), strings.Join(e.captured.Key, ", "))
}

// obstacle says why the table cannot be captured as it is now, if so. A JKM with no reader may have built the key into
// what it installed, and one that does not identify columns may have done the same with their types.
func (e *evolution) obstacle(k *jkm) string {
	switch {
	case e.clash() != "":
		return e.clash()
	case len(e.captured.Key) == 0:
		return fmt.Sprintf("%s no longer has a usable key", e.captured.Name)
	case k.reader != nil:
		return ""
	}
	for i, c := range e.captured.Columns {
		if change := e.columns[i]; change.retyped && e.ids[c.Name] == "" {
			return fmt.Sprintf("column %s of %s has changed from %s to %s", c.Name, e.captured.Name, e.known.Columns[change.from].Type, c.Type)
		}
	}
	return e.keyChange()
}

// follow fits the store to a table whose key is the same, inside the store's transaction.
func (j *Journal) follow(ctx context.Context, e *evolution) error {
	known, t := e.known, e.table
	if err := j.alterColumns(ctx, e); err != nil {
		return err
	}
	before := *known
	j.remember(known, t)
	for i, change := range e.columns {
		c := &known.Columns[i]
		if change.from >= 0 {
			was := before.Columns[change.from]
			c.Former, c.Absence = was.Former, was.Absence
			if was.Name != c.Name {
				c.Former = was.Name
			}
		} else {
			t.Grew, c.Absence = true, store.Absence{UpTo: store.Unsettled}
		}
		if change.lost {
			c.Former, c.Absence = "", lostForNow
			if captures(known, c.Name) {
				j.recopy(t.key, fmt.Sprintf("column %s has been replaced or has changed its type", c.Name))
			}
		}
		if c.Former != "" {
			t.captured.Pasts[c.Name] = cdc.Past{Name: c.Former}
		}
	}
	t.Altered = t.Grew || len(before.Columns) != len(known.Columns) || !slices.Equal(before.Parts, known.Parts)
	if known.Epoch == before.Epoch && partsChanged(before.Parts, t.parts) {
		j.recopy(t.key, fmt.Sprintf("%s may have changed in ways that are not captured, such as a partition attached or a column rewritten", t.captured.Name))
	}
	return nil
}

// alterColumns drops, renames, widens and adds the store's columns.
func (j *Journal) alterColumns(ctx context.Context, e *evolution) error {
	var drops, others []alteration
	stays, disturbs := make([]bool, len(e.stored)), false
	for i, c := range e.captured.Stored {
		change := e.columns[i]
		if change.from < 0 || change.retyped {
			others = append(others, addColumn(c))
			continue
		}
		was, count := e.stored[change.from], len(others)
		stays[change.from] = true
		if was.Name != c.Name {
			others = append(others, renameColumn(was, c))
		}
		if !c.Type.Equal(was.Type) {
			others = append(others, changeType(c))
		}
		disturbs = disturbs || len(others) > count && captures(e.known, was.Name)
	}
	for i, was := range e.stored {
		if stays[i] {
			continue
		}
		drops, disturbs = append(drops, dropColumn(was)), disturbs || captures(e.known, was.Name)
		if at := slices.Index(e.known.Overflowing, was.Name); at >= 0 {
			e.known.Overflowing = slices.Delete(slices.Clone(e.known.Overflowing), at, at+1)
			drops = append(drops, dropColumn(j.overflow(was.Name)))
		}
	}
	// A real-time view would keep its columns from changing. Its mapping makes it again.
	if disturbs {
		for _, view := range j.views(e.key) {
			if err := j.onStore().releaseView(ctx, view.Name); err != nil {
				return err
			}
		}
	}
	return j.onStore().alter(ctx, j.changes(e.key), slices.Concat(drops, others)...)
}

// fillAdded gives the changes that wait in the store the values that the source's rows got for its new columns.
func (j *Journal) fillAdded(ctx context.Context, e *evolution) error {
	known := j.state.Tables[e.key]
	var values []string
	var columns []dialect.Column
	for i, c := range e.captured.Columns {
		initial := e.captured.Pasts[c.Name].Initial
		if change := e.columns[i]; change.from < 0 && !change.lost && initial != nil && captures(known, c.Name) {
			values = append(values, fmt.Sprintf("CAST(%s AS %s) AS %s", j.origin.Literal(*initial), j.origin.TypeName(c.Type), j.origin.Ident(c.Name)))
			columns = append(columns, e.captured.Stored[i])
		}
	}
	if len(columns) == 0 || known.Last <= known.Purged || known.Discarding {
		return nil
	}
	// The values travel as a row does, since only the source can read their text.
	if _, err := j.transfer(ctx, "SELECT "+strings.Join(values, ", ")+j.origin.Features().NoTable, e.key, j.changes(e.key), columns); err != nil {
		return err
	}
	columns, _ = j.withOverflows(e.key, columns)
	return j.onStore().spreadInitial(ctx, j.changes(e.key), columns, known.Purged)
}

// remember records a table's shape.
func (j *Journal) remember(known *store.JournalTable, t *table) {
	known.Collations = map[string]*dialect.Collation{}
	known.Schema, known.Name, known.Key, known.Omitted = t.Schema, t.Name, t.captured.Key, t.omitted
	known.Parts, known.Columns = slices.Sorted(maps.Keys(t.parts)), nil
	for _, c := range t.captured.Columns {
		known.Columns = append(known.Columns, store.JournalColumn{Name: c.Name, Type: j.origin.TypeName(c.Type), Enum: c.Type.Kind == dialect.Enum, ID: t.ids[c.Name]})
		if c.Collation != nil {
			known.Collations[c.Name] = c.Collation
		}
	}
}

// adopt gives a table that has just been installed its place in the store. Changes that wait there stay, if they can.
func (j *Journal) adopt(ctx context.Context, t *table) error {
	known := j.state.Tables[t.key]
	if known == nil {
		return j.create(ctx, t)
	}
	// It may be another table of that name, whose IDs say nothing about this one's columns.
	known.Columns = slices.Clone(known.Columns)
	for i := range known.Columns {
		known.Columns[i].ID = ""
	}
	e, err := j.compare(known, t)
	if err != nil {
		return err
	}
	if e.keyChange() != "" {
		return j.create(ctx, t)
	}
	known.Epoch, known.Parts = rand.Text(), slices.Sorted(maps.Keys(t.parts))
	known.Problem, known.NeedsInstall = "", false
	return j.follow(ctx, e)
}

// create gives a table an empty place in the store.
func (j *Journal) create(ctx context.Context, t *table) error {
	known := &store.JournalTable{Epoch: rand.Text(), Since: t.captured.Since, Purged: j.state.Head, Last: j.state.Head}
	if old := j.state.Tables[t.key]; old != nil {
		known.Only = old.Only
	}
	j.remember(known, t)
	j.state.Tables[t.key] = known
	return j.onStore().alter(ctx, j.changes(t.key), dropTable(), createTable(slices.Concat(t.captured.Stored, cdc.ChangeColumns)))
}
