package trial

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// all lists what every run gives an input, in order.
func (in *input) all() []*given {
	var all []*given
	for _, run := range slices.Sorted(maps.Keys(in.given)) {
		all = append(all, in.given[run]...)
	}
	return all
}

// verbatim reports whether the test gives a file's own bytes.
func (in *input) verbatim(g *given) bool {
	return in.table == nil && (g.Text.Text != "" || g.File.Text != "")
}

func (t *trial) readGiven(ctx context.Context) (err error) {
	for _, in := range t.inputs {
		for _, g := range in.all() {
			if !in.verbatim(g) {
				if g.grid, err = t.readRows(ctx, g.Rows); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// declared lists the columns of an input that the test or the project knows of. The first type for a name wins.
func (t *trial) declared(in *input) (columns []mapping.ModelColumn, whole bool) {
	for _, g := range in.all() {
		columns = append(columns, g.Columns...)
	}
	if in.table == nil {
		return columns, false
	}
	writers := t.Project.Writers(in.table)
	for _, writer := range writers {
		for _, c := range writer.Columns {
			if c.Type.Text != "" {
				columns = append(columns, mapping.ModelColumn{Name: c.Name, Type: c.Type})
			}
		}
		if model := writer.Source.Model; model != nil && len(writer.Columns) == 0 {
			columns = append(columns, model.Columns...)
		}
		if job, err := t.Job(writer); err == nil && job.Strategy.ValidFrom != "" {
			for _, name := range []string{job.Strategy.ValidFrom, job.Strategy.ValidTo} {
				columns = append(columns, mapping.ModelColumn{Name: mapping.Name{Text: name}, Type: mapping.Name{Text: flow.InstantType.String()}})
			}
		}
	}
	if in.model == nil {
		return columns, false
	}
	return append(columns, in.model.Columns...), len(writers) == 0 && len(in.model.Columns) > 0
}

// shape works out an input's columns. One whose type nothing declares takes it from its values in all the runs.
func (t *trial) shape(db *database, in *input) error {
	declared, whole := t.declared(in)
	var names []mapping.Name
	var grids []*grid
	for _, g := range in.all() {
		if g.grid != nil {
			grids, names = append(grids, g.grid), append(names, g.grid.names...)
		}
	}
	types, known := map[string]mapping.Name{}, []string{}
	for _, c := range slices.Backward(declared) {
		types[fold(c.Name.Text)], known = c.Type, append(known, c.Name.Text)
	}
	for _, c := range declared {
		names = append(names, c.Name)
	}
	seen, dialects := map[string]bool{}, db.spelledFor(declared)
	for _, name := range names {
		folded := fold(name.Text)
		if seen[folded] || in.subscriber != nil && isChangeColumn(folded) {
			continue
		}
		seen[folded] = true
		c, err := dialect.Column{Name: name.Text}, error(nil)
		if spelling, ok := types[folded]; ok {
			c.Type, err = db.parseType(spelling, dialects[spelling.Pos.File])
		} else if whole {
			return diag.Unknown(name.Pos, "column of "+in.String(), name.Text, known)
		} else if c.Type, _, err = db.Carry(typeOfValues(folded, grids)); in.table != nil {
			t.guessed = append(t.guessed, fmt.Sprintf("%s.%s %s", in, c.Name, c.Type))
		}
		in.columns = append(in.columns, c)
		if err != nil {
			return err
		}
	}
	for _, c := range t.omitted {
		if c.input == in.id() {
			typ, err := db.parseType(mapping.Name{Text: c.typeName}, db.Dialect)
			if err != nil {
				return err
			}
			in.columns, t.guessed = append(in.columns, dialect.Column{Name: c.name, Type: typ}), append(t.guessed, fmt.Sprintf("%s.%s %s (left out, so NULL)", in, c.name, typ))
		}
	}
	if len(in.columns) == 0 {
		return diag.Invalidf(in.all()[0].Pos, "kmrun does not know the columns of %s", in).WithHint("write {columns: {id: integer}, rows: []}, or give it a model")
	}
	return nil
}

// giveTable replaces a table's rows, if the run gives any. The first run makes it, unless its setup has.
func (t *trial) giveTable(ctx context.Context, in *input, run int) error {
	db, err := t.database(ctx, in.table.Connection)
	if err != nil {
		return err
	}
	table, err := db.find(ctx, in.table.Name)
	if err == nil && table == nil && (in.given[run] != nil || !t.isTarget(in, t.tested.Target)) {
		table, err = t.createTable(ctx, db, in)
	}
	if err != nil || table == nil {
		return err
	}
	if in.subscriber != nil {
		return t.giveJournal(ctx, db, in, table, run)
	}
	if in.given[run] == nil {
		return nil
	}
	g := in.given[run][0].grid
	columns, err := resolve(g, table.Columns, in.String())
	if err != nil {
		return err
	}
	return db.replace(ctx, table.Name, columns, g.rows, g.pos)
}

func (db *database) replace(ctx context.Context, table dialect.TableName, columns []dialect.Column, rows []row, pos diag.Pos) error {
	err := db.exec(ctx, "DELETE FROM", table.Quote(db))
	if err == nil {
		err = db.insert(ctx, table, columns, rows)
	}
	if _, placed := errors.AsType[*diag.Error](err); placed {
		return err
	}
	return mistake(pos, err)
}

func (t *trial) createTable(ctx context.Context, db *database, in *input) (*dialect.Table, error) {
	if in.columns == nil {
		if err := t.shape(db, in); err != nil {
			return nil, err
		}
	}
	// A model's key is not enforced, so that a test can give the duplicates that a mapping has to survive.
	keyNames := in.all()[0].Key
	if keyNames == nil && in.subscriber != nil {
		keyNames = in.subscriber.Key
		if in.model != nil && in.model.PrimaryKey != nil {
			keyNames = in.model.PrimaryKey
		} else if in.model != nil && in.model.Key != nil {
			keyNames = in.model.Key
		}
	}
	key, err := resolve(&grid{names: keyNames}, in.columns, in.String())
	if in.subscriber != nil && len(key) == 0 && in.all()[0].Key == nil {
		err = diag.Invalidf(in.all()[0].Pos, "kmrun does not know the key of %s", in).WithHint("write {key: [id], rows: ...}, or give it a model")
	}
	if err != nil {
		return nil, err
	}
	if err := db.createSchema(ctx, in.table.Name.Schema); err != nil {
		return nil, err
	}
	if err := db.create(ctx, in.table.Name, in.columns, key); err != nil {
		return nil, mistake(in.all()[0].Pos, err)
	}
	return db.find(ctx, in.table.Name)
}
