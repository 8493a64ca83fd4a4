package describe

import (
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// StoredTarget is the target as it is before this run.
type StoredTarget struct {
	Exists, Empty bool
	// Quoted is a table's quoted name, or a file's path as a literal.
	Quoted string
	// Table is nil unless the target is a table whose columns stay.
	Table *dialect.Table
	// Stamps and Partitioning are as templates see them.
	Stamps       []module.Column
	Partitioning *job.Partitioning
}

// ShownTarget is the target as templates see it.
func (d *Description) ShownTarget() job.TargetView {
	t := d.Stored
	shown := job.TargetView{Schema: d.Target.Schema, Name: d.Target.Name, Exists: t.Exists, Empty: t.Empty, Stamps: t.Stamps, Partitioning: t.Partitioning}
	if file := d.Mapping.Target.File; file != nil {
		shown.Schema, shown.Name = "", file.Path
	}
	return job.NewTargetView(shown, t.Quoted, t.Table)
}

func (d *Description) DescribeTarget(ctx context.Context, catalog job.Catalog) error {
	names := []dialect.TableName{d.ErrorTable()}
	if d.Recycles() {
		names = append(names, d.WaitingTable())
	}
	if d.Mapping.Source.Incremental != nil {
		names = append(names, d.BoundaryTable())
	}
	if spec := d.Mapping.Target.File; spec != nil {
		found, err := catalog.Match(spec.Path)
		if err != nil {
			return err
		}
		empty := len(found) == 0 || found[0].Size == 0 || d.State != nil && !d.State.Filled
		d.Stored = StoredTarget{Exists: len(found) > 0, Empty: empty, Quoted: d.TargetDialect().Literal(spec.Path)}
		return d.DescribeOwn(ctx, catalog, names...)
	}
	if err := d.DescribeOwn(ctx, catalog, append(names, d.Target)...); err != nil {
		return err
	}
	table := d.OwnTables[d.Target]
	d.Stored = StoredTarget{Exists: table != nil, Empty: true, Quoted: d.Target.Quote(d.TargetDialect()), Table: table}
	switch {
	case table == nil:
		return nil
	case d.DefinesView(): // its columns are the flow's, whatever they were
		d.Stored.Table = nil
		return nil
	case d.Rebuild:
		d.Stored.Table, d.Stored.Exists = nil, false
		return nil
	case !d.Strategy.View && (!table.Stored || !table.Plain && d.PastDesign().View != ""):
		return d.NotATable()
	}
	filled, err := catalog.HasRows(ctx, d.TargetConn, d.Target)
	d.Stored.Empty = !filled
	return err
}

func (d *Description) NotATable() error {
	if d.PastDesign().View != "" {
		return diag.Invalidf(d.Mapping.Target.Pos, "%s is a view, and %s loads a table", d.Target, d.IKM.Title()).WithHint("replace it with `kmrun run --rebuild %s`", d.Mapping.Name)
	}
	return diag.Invalidf(d.Mapping.Target.Pos, "%s is a view or a foreign table", d.Target).WithHint("name the table that holds the rows as the target")
}

// Result is the target as it will be after the run, for planning the mappings that read it.
func (d *Description) Result() *dialect.Table {
	table := &dialect.Table{Name: d.Target, Plain: !d.Strategy.View, Stored: d.TargetKind() != ViewKind}
	if d.Stored.Table != nil {
		table.Columns = slices.Clone(d.Stored.Table.Columns)
	}
	for _, c := range module.Plain(d.TargetColumns()) {
		if i := slices.IndexFunc(table.Columns, func(stored dialect.Column) bool { return strings.EqualFold(stored.Name, c.Name) }); i >= 0 {
			table.Columns[i].Type = c.Type
		} else {
			table.Columns = append(table.Columns, c)
		}
	}
	return table
}

// The kinds of target that the statement inspect of km/core tells apart.
const (
	TableKind = "table"
	ViewKind  = "view"
)

// TargetKind is what the target is after the run.
func (d *Description) TargetKind() string {
	switch {
	case !d.Strategy.View:
		return TableKind
	case d.Strategy.Materialized && d.TargetDialect().Features().MaterializedViews:
		return "materialized view"
	}
	return ViewKind
}

// DefinesView reports whether the run makes a view. One that checks a view's rows does not.
func (d *Description) DefinesView() bool { return d.Strategy.View && !d.Traits().InTarget }

// Reshapes reports whether the target has to be created or altered.
func (d *Description) Reshapes() bool {
	if d.Flow == nil || d.Mapping.Target.Table == nil {
		return false
	}
	return slices.ContainsFunc(d.Flow.Columns, func(c *flow.Column) bool { return c.Stored == nil || c.Widened() }) ||
		slices.ContainsFunc(d.Added, func(c AddedColumn) bool { return !c.Exists }) || d.lacksDefaults()
}

// ShapeFirst moves creating or altering the target into the plan's Prepare, for a `before` that runs after that and
// may put rows in it.
func (d *Description) ShapeFirst() { d.Shaped, d.mayBeFilled = true, true }
