package executor

import (
	"cmp"
	"context"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file"
)

// modelCatalog is a catalog that has the tables of the project's models, and reads files as usual.
type modelCatalog struct {
	*workspace
	spelledFor map[string]dialect.Dialect
}

// offlineCatalog answers catalog lookups from models/, without a connection.
type offlineCatalog struct{ predictedTables }

func (offlineCatalog) Offline() {}

func (offlineCatalog) Describe(context.Context, string, string) ([]dialect.Column, error) {
	return nil, nil
}

func (offlineCatalog) Database(context.Context, string) (string, error) { return "", nil }

func (offlineCatalog) Functions(context.Context, string, []string) (flow.Functions, error) {
	return nil, nil
}

func (p *Previewer) lookAtModels(ctx context.Context, w *workspace, turn *previewing) (job.Catalog, error) {
	catalog := offlineCatalog{predictedTables{modelCatalog{w, p.SpelledFor}, p, turn}}
	target := w.job.Mapping.Target.Table
	if target == nil {
		return catalog, nil
	}
	tables, err := catalog.Tables(ctx, w.setting.TargetConn, target.Name)
	if err != nil {
		return nil, err
	}
	w.setting.Target = target.Name
	if tables[0] != nil {
		w.setting.Target = tables[0].Name
	}
	return catalog, nil
}

func (p *Previewer) journalFromModels(ctx context.Context, spec *mapping.Journal) (*journal.Preview, error) {
	var tables []*dialect.Table
	var errs diag.List
	for i, named := range spec.Tables {
		found, err := modelCatalog{p.Executor.bareWorkspace(), p.SpelledFor}.Tables(ctx, spec.Connection, named.Name)
		errs.Add(err)
		if err == nil && found[0] == nil {
			errs.Add(flow.NoModel(&spec.Tables[i]))
		}
		tables = append(tables, found...)
	}
	if len(errs) > 0 {
		return nil, errs.Err()
	}
	return p.Executor.Journals().PreviewOffline(ctx, spec, tables)
}

// Tables takes a model for a table only if it gives every column a type. One that does not only adds to a table.
func (m modelCatalog) Tables(_ context.Context, connection string, names ...dialect.TableName) ([]*dialect.Table, error) {
	d, err := m.Dialect(connection)
	if err != nil {
		return nil, err
	}
	tables := make([]*dialect.Table, len(names))
	for i, name := range names {
		model := m.executor.Planner.Project.TableModel(connection, name)
		if model == nil || len(model.Columns) == 0 || slices.ContainsFunc(model.Columns, func(c mapping.ModelColumn) bool { return c.Type.Text == "" }) {
			continue
		}
		if tables[i], err = model.Catalog(cmp.Or(m.spelledFor[connection], d)); err != nil {
			return nil, err
		}
		for n, c := range tables[i].Columns {
			inKey := slices.ContainsFunc(model.PrimaryKey, func(key mapping.Name) bool { return key.Text == c.Name })
			tables[i].Columns[n].NotNull = c.NotNull || inKey
			if m.spelledFor[connection] == nil {
				continue
			}
			if tables[i].Columns[n].Type, _, err = d.Carry(c.Type); err != nil {
				return nil, diag.Invalidf(model.Columns[n].Type.Pos, "%w", err)
			}
		}
	}
	return tables, nil
}

// HasRows takes a target to be filled, which is what most runs find, unless its mapping would refuse a filled one.
func (m modelCatalog) HasRows(context.Context, string, dialect.TableName) (bool, error) {
	return m.job.Strategy.Repeatable, nil
}

// Files falls back on a file's model, since data is seldom at hand where no server is.
func (m modelCatalog) Files(ctx context.Context, spec *mapping.File, source file.Source) (file.Source, []dialect.Column, error) {
	if found, err := m.Match(spec.Path); err != nil || len(found) > 0 {
		return m.workspace.Files(ctx, spec, source)
	}
	var columns []dialect.Column
	if model := m.executor.Planner.Project.FileModel(spec.Path); model != nil {
		for _, c := range model.Columns {
			columns = append(columns, dialect.Column{Name: c.Name.Text, Type: flow.TextType})
		}
	}
	if columns == nil {
		return file.Source{}, nil, flow.NeedsConnection(spec.Pos, "and with no file that matches %s, its columns are not known", spec.Path).
			WithHint("write a model of the file with `kmrun reverse`")
	}
	return file.Source{}, columns, nil
}

func (modelCatalog) Ask(context.Context, step.Statement) ([]module.Row, error) { return nil, nil }
