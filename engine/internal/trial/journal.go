package trial

import (
	"cmp"
	"context"
	"embed"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

//go:embed km
var files embed.FS

// KMs holds the KMs that a test's library needs besides the project's.
func KMs() fs.FS {
	kms, _ := fs.Sub(files, "km") // the name is well formed
	return kms
}

var (
	changeColumns = flow.FeedColumns[:4]
	operations    = []string{cdc.Insert, cdc.Update, cdc.Delete, cdc.Truncate}
)

func isChangeColumn(name string) bool {
	return name == cdc.OperationColumn || name == cdc.CommittedColumn
}

// copyJournals gives the mappings journals that have only the tables which the test gives.
func (t *trial) copyJournals() {
	for _, original := range t.Project.Journals {
		j := new(*original)
		j.Tables, j.Atomic = make([]mapping.Table, 0, len(original.Tables)), false
		for _, m := range t.copies {
			m.Walk(func(s *mapping.Source) bool {
				if feed := s.Journal; feed != nil && feed.Journal == original {
					i := slices.IndexFunc(j.Tables, func(table mapping.Table) bool { return table.Is(feed.Table) })
					if i < 0 {
						i, j.Tables = len(j.Tables), append(j.Tables, *feed.Table)
					}
					s.Journal = &mapping.Feed{Journal: j, Table: &j.Tables[i]}
				}
				return true
			})
		}
		if len(j.Tables) > 0 {
			t.journals = append(t.journals, j)
		}
	}
}

func (t *trial) onJournal(ctx context.Context, spec *mapping.Journal, do func(*journal.Journal, context.Context) error) error {
	j, err := t.area.Journals().Open(ctx, spec)
	if err != nil {
		return err
	}
	defer j.Close()
	return do(j, ctx)
}

// GivenChanges is the JKM that stands in for any other, in a run at some time.
func GivenChanges(clock time.Time) mapping.Use {
	return mapping.Use{Name: mapping.Name{Text: "given_changes"}, Options: []mapping.Field{{Name: mapping.Name{Text: "clock"}, Value: instant(clock)}}}
}

func text(s string) mapping.Value { return mapping.Value{Kind: mapping.String, Text: s} }

func instant(t time.Time) mapping.Value { return text(t.Format("2006-01-02 15:04:05.999999Z07:00")) }

// giveJournal keeps a journal's table and its changes in step. After the first run, rows stand for the changes that
// lead to them.
func (t *trial) giveJournal(ctx context.Context, db *database, in *input, table *dialect.Table, run int) (err error) {
	log := dialect.TableName{Schema: table.Name.Schema, Name: "km_" + table.Name.Name}
	logColumns := slices.Concat(table.Columns, changeColumns)
	if run == 0 {
		if err := db.create(ctx, log, logColumns, nil); err != nil {
			return err
		}
		for _, c := range table.Columns {
			if len(table.Uniques) > 0 && slices.Contains(table.Uniques[0].Columns, c.Name) {
				in.key = append(in.key, c)
			}
		}
	}
	if in.given[run] == nil {
		return nil
	}
	g := in.given[run][0]
	valid := table.Columns
	if g.Changes {
		valid = slices.Concat(valid, slices.DeleteFunc(slices.Clone(changeColumns), func(c dialect.Column) bool { return !isChangeColumn(c.Name) }))
	}
	if _, err := resolve(g.grid, valid, in.String()); err != nil {
		return err
	}
	var changes []row
	switch {
	case g.Changes && run == 0:
		return diag.Invalidf(g.Pos, "a journal's first run copies the table, so it takes rows and not changes").
			WithHint("start with a run that gives the table's rows, or [] for none")
	case g.Changes:
		changes, err = in.apply(g.grid.rows)
	case run > 0:
		changes = in.changesTo(g.grid.rows)
		fallthrough
	default:
		in.current = g.grid.rows
	}
	if err != nil {
		return err
	}
	t.number(changes, t.Test.Runs[run].Now)
	if err := db.replace(ctx, table.Name, table.Columns, in.current, g.Pos); err != nil {
		return err
	}
	return db.insert(ctx, log, logColumns, changes)
}

// number puts changes that follow each other with one commit time into one transaction.
func (t *trial) number(changes []row, clock time.Time) {
	var previous string
	for i, change := range changes {
		if change[cdc.CommittedColumn].Kind == mapping.Null {
			change[cdc.CommittedColumn] = instant(clock)
		}
		if at := change[cdc.CommittedColumn].Text; at != previous {
			t.transactions, previous = t.transactions+1, at
		}
		change[cdc.PositionColumn], change[cdc.SequenceColumn] = text(strconv.Itoa(t.transactions)), text(strconv.Itoa(i+1))
	}
}

func (in *input) keyOf(cells row) (key string) {
	for _, c := range in.key {
		key += asJSON(text(spell(cells[fold(c.Name)])))
	}
	return key
}

func (in *input) byKey(rows []row) map[string]row {
	byKey := map[string]row{}
	for _, cells := range rows {
		byKey[in.keyOf(cells)] = cells
	}
	return byKey
}

// change is a row of the log. A delete brings only the key, as it may from a real source.
func (in *input) change(operation string, cells row) row {
	change := row{cdc.OperationColumn: text(operation), cdc.CommittedColumn: cells[cdc.CommittedColumn]}
	for name, cell := range cells {
		isKey := slices.ContainsFunc(in.key, func(c dialect.Column) bool { return fold(c.Name) == name })
		if !isChangeColumn(name) && (operation != cdc.Delete || isKey) {
			change[name] = cell
		}
	}
	return change
}

// apply makes changes to the table's rows, and gives them as whole rows.
func (in *input) apply(given []row) ([]row, error) {
	var changes []row
	stored := in.byKey(in.current)
	for _, cells := range given {
		key, operation := in.keyOf(cells), cells[cdc.OperationColumn]
		pos := cmp.Or(operation.Pos, slices.Collect(maps.Values(cells))[0].Pos)
		whole := row{}
		switch old := stored[key]; {
		case !slices.Contains(operations, operation.Text):
			return nil, diag.Unknown(pos, cdc.OperationColumn, operation.Text, operations)
		case operation.Text == cdc.Truncate:
			clear(stored)
		case operation.Text == cdc.Insert && old != nil:
			return nil, diag.Invalidf(pos, "%s has a row with the key %s already", in, key)
		case operation.Text != cdc.Insert && old == nil:
			return nil, diag.Invalidf(pos, "%s has no row with the key %s to %s", in, key, operation.Text)
		default:
			maps.Copy(whole, old)
			maps.Copy(whole, cells)
			stored[key] = whole
			if operation.Text == cdc.Delete {
				delete(stored, key)
			}
		}
		whole[cdc.CommittedColumn] = cells[cdc.CommittedColumn]
		changes = append(changes, in.change(operation.Text, whole))
	}
	in.current = slices.Collect(maps.Values(stored))
	return changes, nil
}

func (in *input) changesTo(rows []row) (changes []row) {
	before, after := in.byKey(in.current), in.byKey(rows)
	for _, old := range in.current {
		if after[in.keyOf(old)] == nil {
			changes = append(changes, in.change(cdc.Delete, old))
		}
	}
	for _, cells := range rows {
		if old := before[in.keyOf(cells)]; old == nil {
			changes = append(changes, in.change(cdc.Insert, cells))
		} else if differs(old, cells) || differs(cells, old) {
			changes = append(changes, in.change(cdc.Update, cells))
		}
	}
	for _, change := range changes {
		delete(change, cdc.CommittedColumn)
	}
	return changes
}

// differs reports whether a has a value that b has not.
func differs(a, b row) bool {
	for name, cell := range a {
		if other := b[name]; !isChangeColumn(name) && cell.Kind != mapping.Null && (other.Kind == mapping.Null || spell(cell) != spell(other)) {
			return true
		}
	}
	return false
}
