package describe

import (
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// A sequence becomes its column's default, and the IKM does not see the column. So whatever the IKM does, only an inserted
// row draws a number, and the number is never compared or overwritten.

// SequenceColumn is a column of the target that a sequence fills.
type SequenceColumn struct {
	AddedColumn
	Sequence job.Sequence
	// position is the column's place among the mapping's.
	position int
}

// describeSequences adds the columns that sequences fill to those of the target.
func (d *Description) describeSequences(ctx context.Context, catalog job.Catalog) error {
	var errs diag.List
	for _, spec := range d.Flow.Sequences {
		c, err := d.describeSequence(ctx, catalog, spec)
		errs.Add(err)
		if err == nil {
			d.Sequences, d.Added = append(d.Sequences, c), append(d.Added, c.AddedColumn)
		}
	}
	return errs.Err()
}

func (d *Description) describeSequence(ctx context.Context, catalog job.Catalog, spec mapping.SequenceColumn) (c SequenceColumn, err error) {
	if job.IsLake(d.TargetDialect()) {
		return c, diag.Invalidf(spec.Expr.Pos, "connection %s has no sequences", d.TargetConn).WithHint("use scd2's surrogate_key, or a hash of the source's key")
	}
	if c.AddedColumn, err = d.sequenceTarget(spec); err != nil {
		return c, err
	}
	c.position = slices.IndexFunc(d.Mapping.Columns, func(listed mapping.Column) bool { return listed.Name == spec.Name })
	if d.Mapping.Automap {
		c.position = len(d.Columns) + len(d.Sequences)
	}
	found, err := catalog.Sequence(ctx, d.TargetConn, spec.Sequence, d.Target, c.Name)
	switch {
	case found != nil:
		c.Sequence = *found
	case err == nil && len(d.Mapping.Prepare) == 0:
		err = diag.Invalidf(spec.Expr.Pos, "connection %s has no sequence %s", d.TargetConn, spec.Sequence).WithHint("create it, for example under `prepare`")
	default:
		c.Sequence.Name = spec.Sequence
	}
	return c, err
}

// sequenceTarget finds the target's column, or says what it is going to be.
func (d *Description) sequenceTarget(spec mapping.SequenceColumn) (c AddedColumn, err error) {
	column := dialect.Column{Name: d.TargetDialect().Fold(spec.Name.Text), Type: flow.BigintType}
	if spec.Type.Text != "" {
		if column.Type, err = d.TargetDialect().ParseType(spec.Type.Text); err != nil {
			return c, diag.Invalidf(spec.Type.Pos, "%w", err)
		}
	}
	if d.Stored.Table != nil {
		stored, err := flow.StoredColumn(d.Stored.Table, column.Name)
		switch {
		case err != nil:
			return c, diag.Invalidf(spec.Name.Pos, "%w", err)
		case stored != nil && stored.Generated:
			return c, diag.Invalidf(spec.Name.Pos, "the database computes column %s of %s itself", stored.Name, d.Target).WithHint("leave it out of the mapping's columns")
		case stored != nil:
			column, c.Exists = *stored, true
		}
	}
	column.HasDefault = true
	c.Column = module.Columns(d.TargetDialect(), []dialect.Column{column})[0]
	return c, nil
}

// isSequence reports whether a sequence fills a column, so that the IKM need not add it.
func (d *Description) isSequence(name string) bool {
	return slices.ContainsFunc(d.Sequences, func(c SequenceColumn) bool { return strings.EqualFold(c.Name, name) })
}

// NewColumns are those of a new target, with the sequences' where the mapping lists them.
func (d *Description) NewColumns() []module.Column {
	columns := slices.DeleteFunc(d.TargetColumns(), func(c module.Column) bool { return d.isSequence(c.Name) })
	for _, c := range d.Sequences {
		columns = slices.Insert(columns, c.position, c.Column)
	}
	return columns
}

func (d *Description) lacksDefaults() bool {
	return slices.ContainsFunc(d.Sequences, func(c SequenceColumn) bool { return !c.Sequence.IsDefault })
}
