package diff

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Whole turns a second copy of the project into one whose mappings read all of their sources, and a journal's tables at
// the journal's source. They reject any number of rows, recycle none and add no placeholders.
func (d *Differ) Whole(ctx context.Context, copied *mapping.Project, chosen []*job.Job) (*job.Planner, error) {
	for _, job := range chosen {
		m := byName(copied, job.Mapping.Name)
		if m.MainJournal() != nil {
			m.IKM = job.IKM.ForJournal(m.IKM)
		}
		if job.Strategy.View {
			asTable(m, copied.WorkSchema)
		}
		for i := range m.Joins {
			m.Joins[i].Infer = nil
		}
		m.CKM.Options = append(slices.Clone(m.CKM.Options), option("max_errors", mapping.String, "unlimited"), option("recycle", mapping.Bool, "false"))
		definition := strings.ToLower(copied.Definition(m, false))
		namesChanges := slices.ContainsFunc(flow.FeedColumns, func(c dialect.Column) bool { return strings.Contains(definition, c.Name) })
		var err error
		m.Walk(func(source *mapping.Source) bool {
			source.Incremental, source.Changes = nil, false
			if source.Journal != nil && err == nil {
				err = d.readAtSource(ctx, source, namesChanges)
			}
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	return &job.Planner{Project: copied, Library: d.Executor.Planner.Library}, nil
}

// asTable gives a view's mapping a table that does not exist as its target, since only a table's rows are computed by a run.
func asTable(m *mapping.Mapping, workSchema string) {
	table := *m.Target.Table
	table.Name = dialect.TableName{Schema: workSchema, Name: "view_" + store.Hash(table.Name.String())}
	m.Target, m.Checks = &mapping.Target{Pos: m.Target.Pos, Table: &table}, nil
	m.IKM = mapping.Use{Name: mapping.Name{Text: "append", Pos: m.IKM.Name.Pos}}
}

func byName(project *mapping.Project, name string) *mapping.Mapping {
	return project.Mappings[slices.IndexFunc(project.Mappings, func(m *mapping.Mapping) bool { return m.Name == name })]
}

func option(name string, kind mapping.ValueKind, text string) mapping.Field {
	return mapping.Field{Name: mapping.Name{Text: name}, Value: mapping.Value{Kind: kind, Text: text}}
}

// readAtSource replaces a journal's table by the table itself. It takes a query to leave out the columns that the journal
// does not capture, or to add those that describe a change, which then have the values of a copy.
func (d *Differ) readAtSource(ctx context.Context, source *mapping.Source, namesChanges bool) error {
	spec, table := source.Journal.Journal, source.Journal.Table
	source.Journal, source.Connection = nil, spec.Connection
	if !namesChanges && !slices.ContainsFunc(spec.Only, func(columns []mapping.Name) bool { return columns != nil }) {
		source.Table = table
		return nil
	}
	preview, err := d.Executor.Journals().Preview(ctx, spec)
	if err != nil {
		return err
	}
	speaks, err := d.Executor.Dialect(spec.Connection)
	if err != nil {
		return err
	}
	items := dialect.QuoteNames(speaks, preview.Windows[journal.Key(table)].Columns)
	if namesChanges {
		items += ", 'copy' AS " + cdc.OperationColumn + ", 0 AS " + cdc.PositionColumn + ", 0 AS " + cdc.SequenceColumn + ", current_timestamp AS " + cdc.CommittedColumn
	}
	source.Query = mapping.SQL{Text: fmt.Sprintf("SELECT %s FROM {{ table %q }}", items, table.Name.Quote(dialect.DuckDB)), Pos: source.Pos}
	return nil
}

// describesChange reports whether a source's column is one of those that a journal adds.
func describesChange(f *flow.Field) bool {
	return slices.ContainsFunc(flow.FeedColumns, func(c dialect.Column) bool { return strings.EqualFold(c.Name, f.Name) })
}
