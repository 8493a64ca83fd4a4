package executor

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/driver/file"
	"github.com/kmrun/kmrun/engine/flow"
	"github.com/kmrun/kmrun/engine/mapping"
	"github.com/kmrun/kmrun/engine/plan"
	"github.com/kmrun/kmrun/engine/sqltext"
)

// Previewer plans mappings without running them. It takes each planned target to exist, so that a mapping can be
// planned before the ones that it reads have run.
type Previewer struct {
	executor *Executor
	tables   map[tableKey]*dialect.Table
	files    map[string][]dialect.Column
}

// Preview is what a mapping would do.
type Preview struct {
	Target string
	Before []plan.Step
	// Quick is tried first. Staged takes over if a row is bad, and may be the same plan.
	Quick, Staged *plan.Plan
}

// Previewer starts a preview of a run.
func (e *Executor) Previewer() *Previewer {
	return &Previewer{executor: e, tables: map[tableKey]*dialect.Table{}, files: map[string][]dialect.Column{}}
}

// Preview plans one mapping. It only reads.
func (p *Previewer) Preview(ctx context.Context, run *Run, job *plan.Job) (Preview, error) {
	var preview Preview
	w, err := p.executor.newWorkspace(job, run.setting())
	if err != nil {
		return preview, err
	}
	defer w.close()
	if err := w.look(ctx); err != nil {
		return preview, err
	}
	if w.setting.Window, err = p.executor.foreseeWindow(ctx, job); err != nil {
		return preview, err
	}
	catalog := foresight{w, p}
	preview.Target = job.TargetKey(w.setting.Target)
	if preview.Before, err = job.Before(ctx, catalog, w.setting); err != nil {
		return preview, err
	}
	description, err := job.Describe(ctx, catalog, w.setting)
	if err != nil || description.Flow == nil {
		return preview, err
	}
	if target := job.Mapping.Target.File; target != nil {
		p.files[filepath.Clean(target.Path)] = description.Flow.Plain()
	} else {
		result := description.Result()
		p.tables[foldedKey(w.setting.Home, job.Mapping.Target.Table.Name)] = result
		p.tables[foldedKey(w.setting.Home, w.setting.Target)] = result
	}
	if preview.Quick, err = description.Build(plan.Streamed, plan.NewTally(run.Now)); err != nil {
		return preview, err
	}
	if preview.Staged = preview.Quick; preview.Quick.Mode != plan.Staged {
		preview.Staged, err = description.Build(plan.Staged, plan.NewTally(run.Now))
	}
	return preview, err
}

// look finds the target and its state without making or locking anything.
func (w *workspace) look(ctx context.Context) error {
	if err := w.qualifyTarget(ctx); err != nil {
		return err
	}
	if err := w.resolveTarget(ctx); err != nil {
		return err
	}
	if stored, err := w.hasStore(ctx, w.setting.Home); !stored {
		return err
	}
	return w.readState(ctx)
}

func foldedKey(connection string, name dialect.TableName) tableKey {
	return tableKey{connection, dialect.TableName{Schema: strings.ToLower(name.Schema), Name: strings.ToLower(name.Name)}}
}

// foresight is a catalog in which the targets planned so far exist.
type foresight struct {
	*workspace
	planned *Previewer
}

func (f foresight) Tables(ctx context.Context, connection string, names ...dialect.TableName) ([]*dialect.Table, error) {
	tables, err := f.workspace.Tables(ctx, connection, names...)
	for i, stored := range tables {
		if planned := f.planned.tables[foldedKey(connection, names[i])]; planned != nil && stored != nil {
			changed := *stored
			changed.Columns = planned.Columns
			tables[i] = &changed
		} else if planned != nil {
			tables[i] = planned
		}
	}
	return tables, err
}

func (f foresight) HasRows(ctx context.Context, connection string, table dialect.TableName) (bool, error) {
	if f.planned.tables[foldedKey(connection, table)] != nil {
		return true, nil
	}
	return f.workspace.HasRows(ctx, connection, table)
}

// Describe lets rows of typed NULLs stand in for the planned tables that a query names.
func (f foresight) Describe(ctx context.Context, connection, query string) ([]dialect.Column, error) {
	d, err := f.Dialect(connection)
	if err != nil {
		return nil, err
	}
	var standIns []string
	tokens := sqltext.Tokens(query)
	for i := len(tokens) - 3; i >= 0; i-- {
		table := f.planned.tables[foldedKey(connection, dialect.TableName{Schema: tokens[i].Text, Name: tokens[i+2].Text})]
		if table == nil || !tokens[i+1].Is(".") {
			continue
		}
		// The stand-in has the table's own name, which the query may use as its alias.
		query = query[:tokens[i].Start] + d.Ident(table.Name.Name) + query[tokens[i+2].End:]
		if standIn := d.Ident(table.Name.Name) + " AS " + flow.Stub(d, table.Columns); !slices.Contains(standIns, standIn) {
			standIns = append(standIns, standIn)
		}
	}
	if len(standIns) > 0 {
		query = fmt.Sprintf("WITH %s SELECT * FROM (\n%s\n) q", strings.Join(standIns, ", "), query)
	}
	return f.workspace.Describe(ctx, connection, query)
}

func (f foresight) Files(ctx context.Context, spec *mapping.File, only []file.Entry, expected []string) (file.Source, []dialect.Column, error) {
	if columns := f.planned.files[filepath.Clean(spec.Path)]; columns != nil {
		if found, err := f.Match(spec.Path); err == nil && len(found) == 0 {
			return file.Source{}, columns, nil
		}
	}
	return f.workspace.Files(ctx, spec, only, expected)
}
