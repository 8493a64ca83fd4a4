package describe

import (
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// AddedColumn is a column of the target that the IKM fills.
type AddedColumn struct {
	module.Column
	Exists bool
	// Fill is the value for the rows that the target has when the column is added.
	Fill string
}

// StateTable is a lasting table of the IKM's own. It belongs to the target, whichever mappings write that.
type StateTable struct {
	name    string
	Table   dialect.TableName
	Columns []dialect.Column
	Index   string
}

// DescribeColumns settles what the IKM sees of the columns.
func (d *Description) DescribeColumns(ctx context.Context, env flow.Env, catalog job.Catalog) error {
	if err := d.describeSequences(ctx, catalog); err != nil {
		return err
	}
	if err := d.describeColumns(); err != nil {
		return err
	}
	if err := d.describeStamps(ctx, env); err != nil {
		return err
	}
	var err error
	d.options, err = job.ResolveOptions(d.IKM.Values, d.TargetDialect(), func(ref module.Reference) (module.Column, error) {
		c, err := d.Flow.Column(mapping.Name{Text: ref.Text, Pos: ref.Pos})
		if err != nil {
			return module.Column{}, err
		}
		return d.Column(c), nil
	})
	return err
}

// DescribeHeader reads what the IKM's header declares about the target.
func (d *Description) DescribeHeader(ctx context.Context, env flow.Env) error {
	if err := d.checkHistory(); err != nil {
		return err
	}
	c := d.NewContext(step.NewTally(d.Now))
	h := d.IKM.Renderer(&c.Scope, c).Header()
	if err := job.Refusal(h, d.Mapping.IKM.Name.Pos, d.IKM); err != nil {
		return err
	}
	var errs diag.List
	for _, record := range h.Records("adds") {
		errs.Add(d.addColumn(record))
	}
	if len(errs) > 0 {
		return errs.Err()
	}
	module.SetAdded(&c.Scope, d.OtherColumns())
	var names []dialect.TableName
	for _, record := range h.Records("state") {
		errs.Add(d.addState(record))
		names = append(names, d.StateTables[len(d.StateTables)-1].Table)
	}
	errs.Add(h.Err())
	errs.Add(d.DescribeOwn(ctx, env.Catalog, names...))
	errs.Add(d.checkStates(ctx, env.Catalog))
	return errs.Err()
}

func (d *Description) describeColumns() error {
	var timeColumn *flow.Column
	if d.Strategy.Time != "" {
		var err error
		if timeColumn, err = d.Flow.Column(mapping.Name{Text: d.Strategy.Time, Pos: d.Mapping.IKM.Name.Pos}); err != nil {
			return err
		}
		if err := timeColumn.CheckOrder(d.timePos()); err != nil {
			return err
		}
		if slices.Contains(d.Flow.Key, timeColumn) {
			return diag.Invalidf(d.Mapping.IKM.Name.Pos, "column %s orders the rows of a key, so it cannot be part of the key", timeColumn.Name)
		}
	}
	d.Columns = slices.Grow(d.Columns, len(d.Flow.Columns))
	for _, c := range d.Flow.Columns {
		view := module.NewColumn(d.TargetDialect(), c.Name, c.Type)
		view.Expr, view.Tags, view.Key, view.Time = c.Expr, c.Spec.Tags, slices.Contains(d.Flow.Key, c), c == timeColumn
		module.SetCollation(&view, c.Collation)
		view.HasDefault = c.Stored != nil && c.Stored.HasDefault
		switch given := c.Spec.OnChange; {
		case view.Key && given.Text != "":
			return diag.Invalidf(given.Pos, "column %s is part of the key, which never changes", c.Name).WithHint("remove on_change")
		case view.Key:
		case view.Time && d.Strategy.Grain == "key_time":
			view.OnChange = "ignore"
		case view.Time:
			view.OnChange = "overwrite"
		case given.Text != "":
			view.OnChange = given.Text
		case c.Spec.Expr.IsStamp():
			view.OnChange = "ignore" // or every row would change in every run
		default:
			view.OnChange = d.Strategy.OnChange
		}
		view.New = d.isNew(c, view)
		if view.New && view.Key && c.Stored == nil {
			return diag.Invalidf(c.Spec.Name.Pos, "%s has rows but no key column %s, so none of them could be matched", d.Target, c.Name).
				WithHint("add the column and fill it yourself, or load a new table")
		}
		view.New, view.Unsteady = view.New && !view.Key, view.New || d.isUnsteady(c)
		d.Columns = append(d.Columns, view)
	}
	return nil
}

// timePos is the place of the IKM's option that names its time column, or else that of the IKM.
func (d *Description) timePos() diag.Pos {
	for _, option := range d.Mapping.IKM.Options {
		if strings.EqualFold(option.Value.Text, d.Strategy.Time) {
			return option.Value.Pos
		}
	}
	return d.Mapping.IKM.Name.Pos
}

// isNew reports whether the target has rows from before the mapping filled a column in the way that it does now.
func (d *Description) isNew(c *flow.Column, view module.Column) bool {
	if d.Stored.Empty || d.Stored.Table == nil || d.Traits().InTarget {
		return false
	}
	past := d.Past()
	if past == nil || c.Stored == nil {
		return c.Stored == nil
	}
	was, known := past.Columns[c.Name]
	return !known || was.OnChange == "version" && view.OnChange != "version"
}

func (d *Description) isUnsteady(c *flow.Column) bool {
	if copied := c.Field != nil && c.Field.Input.Join == nil; len(d.Flow.Inputs) > 1 && !copied && c.Spec.Value == nil || c.Varies() {
		return true
	}
	past := d.Past()
	return past != nil && !d.Stored.Empty && (past.Columns[c.Name].Unsteady || past.Columns[c.Name].Expr != ExpressionHash(c))
}

// ExpressionHash leaves out the alias of a column that is only copied.
func ExpressionHash(c *flow.Column) string {
	if c.Field != nil {
		return store.Hash(c.Field.Name)
	}
	return store.Hash(c.Expr)
}

// Column is a column of the flow as templates see it.
func (d *Description) Column(c *flow.Column) module.Column {
	return d.Columns[slices.Index(d.Flow.Columns, c)]
}

// ColumnsOf is Column for several.
func (d *Description) ColumnsOf(columns []*flow.Column) []module.Column {
	views := make([]module.Column, len(columns))
	for i, c := range columns {
		views[i] = d.Column(c)
	}
	return views
}

func (d *Description) addColumn(record module.Record) error {
	name, pos := d.TargetDialect().Fold(record.Fields["name"]), d.Mapping.IKM.Name.Pos
	if d.isSequence(name) && record.Fields["fill"] == "" { // as scd2's surrogate_key may be
		return nil
	}
	if slices.ContainsFunc(d.TargetColumns(), func(c module.Column) bool { return strings.EqualFold(c.Name, name) }) {
		return diag.Invalidf(pos, "%s fills the column %s itself, and the mapping has one of that name", d.IKM.Title(), name).
			WithHint("rename one of them: the mapping's under columns, or the IKM's through its options")
	}
	if table := d.Stored.Table; table != nil {
		stored, err := flow.StoredColumn(table, name)
		switch {
		case err != nil:
			return diag.Invalidf(pos, "%w", err)
		case stored != nil:
			d.Added = append(d.Added, AddedColumn{Column: module.Columns(d.TargetDialect(), []dialect.Column{*stored})[0], Exists: true})
			return nil
		case !d.Stored.Empty && record.Fields["fill"] == "":
			return diag.Invalidf(pos, "%s has rows but no column %s, which %s needs", d.Target, name, d.IKM.Title()).
				WithHint("name the table's own column in the IKM's options (`kmrun km show ikm/%s`), or add the column and fill it yourself", d.IKM.Name)
		}
	}
	t, err := d.TargetDialect().ParseType(record.Fields["type"])
	if err != nil {
		return diag.Invalidf(record.Pos, "column %s: %w", name, err)
	}
	d.Added = append(d.Added, AddedColumn{Column: module.NewColumn(d.TargetDialect(), name, t), Fill: record.Fields["fill"]})
	return nil
}

func (d *Description) addState(record module.Record) error {
	name := record.Fields["name"]
	d.StateTables = append(d.StateTables, StateTable{name: name, Table: d.StateTableName(name), Index: record.Fields["index"]})
	state := &d.StateTables[len(d.StateTables)-1]
	if selector := record.Fields["columns"]; selector != "" {
		columns, err := module.Select(d.Columns, selector)
		if err != nil {
			return diag.Invalidf(record.Pos, "%w", err)
		}
		state.Columns = module.Plain(columns)
	}
	for _, definition := range sqltext.Statements(record.Fields["adds"]) {
		column, spelling, _ := strings.Cut(definition, " ")
		t, err := d.TargetDialect().ParseType(spelling)
		if err != nil {
			return diag.Invalidf(record.Pos, "column %s of state %s: %w", column, name, err)
		}
		state.Columns = append(state.Columns, dialect.Column{Name: column, Type: t})
	}
	return nil
}

// TargetColumns are the columns that the mapping and the IKM fill.
func (d *Description) TargetColumns() []module.Column {
	return slices.Concat(d.Columns, d.AddedColumns())
}

// AddedColumns are those of TargetColumns that are not the mapping's own.
func (d *Description) AddedColumns() (columns []module.Column) {
	for _, added := range d.Added {
		columns = append(columns, added.Column)
	}
	return columns
}

// OtherColumns are the target's columns that the mapping does not fill.
func (d *Description) OtherColumns() []module.Column {
	others := d.AddedColumns()
	if d.Stored.Table == nil {
		return others
	}
	filled := d.writtenSet()
	var unfilled []dialect.Column
	for _, c := range d.Stored.Table.Columns {
		if !filled[c.Name] {
			unfilled = append(unfilled, c)
		}
	}
	return append(others, module.Columns(d.TargetDialect(), unfilled)...)
}

// AddedByIKM are the columns that the IKM fills.
func (d *Description) AddedByIKM() []module.Column { return d.AddedColumns()[len(d.Sequences):] }

// TypeOrigin says where a column of the target got its type, according to the last run.
func (d *Description) TypeOrigin(c dialect.Column) flow.TypeOrigin {
	switch {
	case !d.follows(c):
		return flow.Chosen
	case d.State.Columns[c.Name].Inferred:
		return flow.Inferred
	}
	return flow.FromFlow
}

func (d *Description) follows(c dialect.Column) bool {
	return d.State != nil && d.State.Columns[c.Name].Follows && d.State.Columns[c.Name].Type == c.Type.String()
}
