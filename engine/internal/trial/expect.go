package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// relation is what a run has left, as something that can follow FROM. It has no columns if it was never made.
type relation struct {
	what, from string
	columns    []dialect.Column
}

// judge holds a run's outcome against what the test expects of it.
func (t *trial) judge(ctx context.Context, run mapping.TestRun, outcome Outcome) error {
	if err := t.judgeFailure(run, outcome.Err); err != nil {
		return err
	}
	db, err := t.database(ctx, outcome.TargetConn)
	if err != nil {
		return err
	}
	var errs diag.List
	if run.Expect != nil {
		target, err := t.target(ctx, db)
		errs.Add(err)
		if err == nil {
			errs.Add(t.compare(ctx, db, *run.Expect, target))
		}
	}
	if run.Rejects != nil || outcome.Err == nil {
		rejects, err := t.rejects(ctx, db, outcome.RunID)
		errs.Add(err)
		if err == nil {
			errs.Add(t.compare(ctx, db, *cmp.Or(run.Rejects, &mapping.Rows{Pos: run.Pos}), rejects))
		}
	}
	for _, count := range run.Counts {
		if got := outcome.Counts[count.Name.Text]; got != count.Value {
			errs.Add(diag.Errorf(diag.Refused, count.Name.Pos, "%s is %d, not %d", count.Name.Text, got, count.Value))
		}
	}
	if t.Inspect != nil && len(errs) == 0 {
		return t.inspect(ctx, db)
	}
	return errs.Err()
}

func (t *trial) inspect(ctx context.Context, db *database) error {
	target, err := t.target(ctx, db)
	if err != nil || target.columns == nil {
		return err
	}
	result, err := store.Fetch(ctx, db.Session, "SELECT * FROM "+target.from+" t", false)
	t.Inspect(result)
	return err
}

func (t *trial) judgeFailure(run mapping.TestRun, failure error) error {
	wanted := run.Fails.Text
	switch {
	case failure == nil && wanted == "":
		return nil
	case failure == nil:
		return diag.Errorf(diag.Refused, run.Fails.Pos, "the run succeeded, where it should fail with %q", wanted)
	case wanted == "" || diag.KindOf(failure) == diag.Invalid:
		return t.unexpected(run, t.Mapping.Name, failure)
	}
	// The place, the hint and the statement hold words that say nothing about the cause.
	message := failure.Error()
	if known, ok := errors.AsType[*diag.Error](failure); ok {
		message = known.Err.Error()
	}
	if !strings.Contains(message, wanted) {
		return diag.Errorf(diag.Refused, run.Fails.Pos, "the run should fail with %q, but it failed with: %s", wanted, message)
	}
	return nil
}

// unexpected reports a mapping's failure. A hint about its rejects would lead to the real warehouse.
func (t *trial) unexpected(run mapping.TestRun, name string, failure error) error {
	report := diag.Errorf(diag.Refused, run.Pos, "mapping %s failed: %w", name, failure)
	known, ok := errors.AsType[*diag.Error](failure)
	var hints []string
	if _, objected := errors.AsType[*driver.Error](failure); objected && t.wayOut() != "" {
		hints = append(hints, t.wayOut())
	}
	switch kind := diag.KindOf(failure); {
	case ok && kind == diag.Refused && name == t.Mapping.Name:
		report.Err = fmt.Errorf("mapping %s refused the rows: %w", name, known.Err)
		hints = []string{"if the test expects this, add `fails` with a part of this message"}
	case kind == diag.Invalid && len(t.guessed) > 0:
		hints = append(hints, "kmrun inferred these types from the test's values, and you can declare others under `columns`: "+strings.Join(t.guessed, ", "))
	}
	report.Hint = strings.Join(hints, "; ")
	return report
}

func (t *trial) target(ctx context.Context, db *database) (relation, error) {
	target, spec := relation{what: "the target"}, t.tested.Target
	if spec.Table != nil {
		table, err := db.find(ctx, spec.Table.Name)
		if table != nil {
			target.from, target.columns = table.Name.Quote(db), table.Columns
		}
		return target, err
	}
	if info, err := os.Stat(filepath.Join(t.dir, spec.File.Path)); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return target, nil
	}
	format := spec.File.Format
	if _, typed, _ := format.Writable(spec.File.Path); !typed { // the file has been written, so its settings are valid
		format.Header, format.Skip, format.SpreadsheetSafe = cmp.Or(format.Header, new(true)), new(0), false
	}
	if format.Header != nil && !*format.Header && !t.tested.Automap {
		for _, c := range t.tested.Columns {
			format.Names = append(format.Names, c.Name.Text)
		}
	}
	g, err := readFile(ctx, t.dir, spec.File.Path, format, spec.Pos)
	if err != nil {
		return target, err
	}
	for _, name := range g.names {
		carried, _, err := db.Carry(cmp.Or(g.types[fold(name.Text)], flow.TextType))
		if err != nil {
			return target, err
		}
		target.columns = append(target.columns, dialect.Column{Name: name.Text, Type: carried})
	}
	query, err := db.typed(ctx, target.columns, g.rows)
	target.from = "(" + query + ")"
	return target, err
}

func (t *trial) rejects(ctx context.Context, db *database, runID string) (relation, error) {
	rejects := relation{what: "the rejects"}
	table, err := db.find(ctx, store.Names{Dialect: db.Dialect, Schema: t.isolated.WorkSchema}.Errors(t.Mapping.Name))
	if table == nil {
		return rejects, err
	}
	job, err := t.area.Planner.Job(t.tested)
	if err != nil {
		return rejects, err
	}
	query, err := t.area.LatestRejects(ctx, job, runID)
	if err != nil {
		return rejects, err
	}
	rejects.from = "(" + query + ")"
	rejects.columns = slices.DeleteFunc(slices.Clone(table.Columns), func(c dialect.Column) bool { return strings.HasPrefix(c.Name, flow.HiddenPrefix) })
	return rejects, nil
}

// compare requires the same rows, each as often, in the columns that the test names.
func (t *trial) compare(ctx context.Context, db *database, spec mapping.Rows, got relation) error {
	want, err := t.readRows(ctx, spec)
	if err != nil {
		return err
	}
	if got.columns == nil {
		if len(want.rows)+len(spec.Columns) > 0 {
			return diag.Errorf(diag.Refused, spec.Pos, "the test expects rows or columns in %s, and the run has written none", got.what)
		}
		return nil
	}
	if err := db.compareTypes(spec.Columns, got); err != nil {
		return err
	}
	columns, err := resolve(want, got.columns, got.what)
	if err != nil {
		return err
	}
	if len(columns) == 0 { // any row is one too many, so the columns are only for showing
		columns = slices.DeleteFunc(slices.Clone(got.columns), func(c dialect.Column) bool {
			return slices.Contains(flow.ErrorColumns, c.Name) && c.Name != "km_check" && c.Name != "km_message"
		})
	}
	d := difference{columns: columns}
	if len(want.rows) > 0 {
		query, err := db.typed(ctx, columns, want.rows)
		if err != nil {
			return err
		}
		if d.missing, err = db.fetchRecords(ctx, "("+query+")", columns); err != nil {
			return err
		}
	}
	if d.extra, err = db.fetchRecords(ctx, got.from, columns); err != nil {
		return err
	}
	d.cancel()
	if len(d.missing)+len(d.extra) == 0 {
		return nil
	}
	return diag.Errorf(diag.Refused, spec.Pos, "in %s, %s", got.what, d.describe(t.tested.Key))
}

func (db *database) compareTypes(declared []mapping.ModelColumn, got relation) error {
	var errs diag.List
	dialects := db.spelledFor(declared)
	for _, c := range declared {
		found, err := resolve(&grid{names: []mapping.Name{c.Name}}, got.columns, got.what)
		if err != nil {
			return err
		}
		wanted, err := db.parseType(c.Type, dialects[c.Type.Pos.File])
		errs.Add(err)
		if err == nil && db.TypeName(wanted) != db.TypeName(found[0].Type) {
			errs.Add(diag.Errorf(diag.Refused, c.Type.Pos, "column %s of %s is %s, not %s", found[0].Name, got.what, found[0].Type, wanted))
		}
	}
	return errs.Err()
}
