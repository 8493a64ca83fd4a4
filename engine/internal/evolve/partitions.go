package evolve

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/diag"
)

// catalogForm is the partitioning as an inspection has it.
func catalogForm(p *job.Partitioning) string {
	switch {
	case p == nil:
		return ""
	case p.Unit == "":
		return "list " + p.Column.Name
	}
	return "range " + p.Column.Name
}

// describePartitioning settles the target's partitions. A lake gets its partitioning as a table property instead.
func (d designer) describePartitioning() error {
	declared, features := d.Mapping.Target.Design.Partitioning, d.TargetDialect().Features()
	switch {
	case len(declared) == 0:
		return nil
	case d.Strategy.View:
		d.skip("%s is not partitioned, since it is a view", d.Target)
		return nil
	case features.Properties:
		return nil
	case !features.Partitions:
		d.skip("%s is not partitioned, since kmrun makes no partitions on this database", d.Target)
		return nil
	}
	first := declared[0]
	if !slices.Contains([]string{"", "day", "month", "year"}, first.Transform) {
		d.skip("%s is not partitioned by %s, since this database takes only day, month, year or a column's value", d.Target, first.Text)
		return nil
	}
	c, err := d.designColumn(mapping.Name{Text: first.Column, Pos: first.Pos})
	wanted := &job.Partitioning{Column: c, Unit: first.Transform}
	switch {
	case err != nil:
		return err
	case wanted.Unit != "" && c.Family() != "time":
		return diag.Invalidf(first.Pos, "%s needs a date or a timestamp, and column %s is %s", first.Text, c.Name, c.Type).
			WithHint("give the column a `type`, or partition by its value with `partitioning: [%s]`", c.Name)
	case !slices.Contains(columnNames(d.Columns), c.Name):
		d.skip("%s is not partitioned by %s, since the mapping does not fill that column", d.Target, first.Text)
	case d.Stored.Exists && d.found.complete && d.found.partitionedBy != catalogForm(wanted):
		d.skip("%s is not partitioned by %s, since the table was created without that partitioning; `kmrun run --rebuild %s` changes that",
			d.Target, first.Text, d.Mapping.Name)
	default:
		d.Stored.Partitioning = wanted
		if len(declared) > 1 {
			d.skip("%s is partitioned only by %s, since kmrun makes one level of partitions on this database", d.Target, first.Text)
		}
	}
	return nil
}

// MakePartitions plans making the partitions that the rows of a relation need.
func (p *Evolver) MakePartitions(relation string) step.List {
	if p.Stored.Partitioning == nil {
		return nil
	}
	return p.AboutTarget().MakePartitions(relation)
}
