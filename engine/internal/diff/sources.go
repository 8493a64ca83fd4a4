package diff

import (
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/store"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/file"
)

// proof is the comparison of one mapping's target with its sources.
type proof struct {
	*Differ
	comparison

	job    *job.Job
	target *dialect.Table
	// lastRun is the run that had loaded the target when it was compared.
	lastRun string
}

// Sources compares a mapping's target with the rows that its sources give. It computes them with the mapping of the same
// name in whole, a planner for the project that Whole has rewritten to read everything.
func (d *Differ) Sources(ctx context.Context, job *job.Job, whole *job.Planner) (Report, error) {
	twin, err := whole.Job(byName(whole.Project, job.Mapping.Name))
	if err != nil {
		return Report{}, err
	}
	if job.Strategy.IsLog() { // or the checks would reject each row whose unique values the log has already
		twin = new(*twin)
		twin.Strategy.Removes = true
	}
	target, state, err := d.target(ctx, job)
	if err != nil {
		return Report{}, err
	}
	if source := job.Mapping.Source; source.Incremental != nil && source.Incremental.Files {
		if files, err := file.Match(whole.Project.Dir, source.File.Path); err == nil && len(files) == 0 {
			return Report{}, Skipped("no file matches " + source.File.Path + " any more")
		}
	}
	speaks, err := d.Executor.Dialect(job.Mapping.Target.Table.Connection)
	if err != nil {
		return Report{}, err
	}
	if !speaks.Features().Transactions {
		return Report{}, diag.Invalidf(job.Mapping.Target.Pos, "connection %s has no transactions, so computing the mapping could not be rolled back", job.Mapping.Target.Table.Connection).
			WithHint("load the mapping in another context, and compare the two with --against")
	}
	p := &proof{Differ: d, job: job, target: target, comparison: d.newComparison(target, speaks)}
	if job.Mapping.Period != nil {
		err = p.comparePeriods(ctx, twin, state)
	} else {
		err = p.compute(ctx, d.runAsLast(state), twin, p.compare)
		if err == nil && p.report.Differences() > 0 {
			err = p.findWaiting(ctx, state != nil)
		}
	}
	if p.report.Missing > 0 && job.Strategy.IsLog() && job.Tolerant() && len(target.Uniques) > 0 {
		p.report.note("a missing row may have been rejected because another row has the same unique values; see `kmrun errors %s --all`", job.Mapping.Name)
	}
	p.finish(d.Examples)
	return p.report, err
}

// compute passes a job's rows to visit. If the run ends without calling visit, that is an error and not an empty comparison.
func (p *proof) compute(ctx context.Context, run *executor.Run, j *job.Job, visit func(context.Context, driver.Session, job.Computed) error) error {
	visited := false
	err := p.Executor.Compute(ctx, run, j, func(s driver.Session, c job.Computed) error {
		visited = true
		return visit(ctx, s, c)
	})
	if err == nil && !visited {
		return diag.Errorf(diag.Failed, j.Mapping.Pos, "the mapping's rows cannot be computed now, so %s was not compared", p.target.Name).
			WithHint("run the mappings that it needs first")
	}
	return err
}

func (p *proof) compare(ctx context.Context, s driver.Session, c job.Computed) error {
	strategy := p.job.Strategy
	p.lastRun, p.Rejected, p.Removes = c.LastRun, c.Rejected, (strategy.Removes || strategy.View) && !c.Nameless
	p.Several, p.ExpectedUnique = strategy.Grain != "key" && strategy.Grain != "key_change", true
	if strategy.Markers != "" {
		p.Marker = p.speaks.Ident(strategy.Markers)
	}
	if err := p.chooseFields(c); err != nil {
		return err
	}
	p.Expected = c.Rows
	switch {
	case c.Rejected == "":
	case strategy.Grain == "key_time" && !p.job.Tolerant():
		// A history by event time rejects the events that contradict it, which would hide damage to its rows.
		names := strings.TrimSuffix(dialect.QuoteNames(p.speaks, c.Flow.Plain())+", "+p.Marker, ", ")
		p.Expected, p.Rejected = "(SELECT "+names+" FROM "+c.Rows+" s UNION ALL SELECT "+names+" FROM "+c.Rejected+" s)", ""
	default:
		p.report.note("some source rows break a rule, so their keys were not compared")
		if err := p.query(ctx, s, "count_rejected", func(row []driver.Value) { p.report.Rejected += store.Bigint(row[0].Text) }); err != nil {
			return err
		}
	}
	return p.run(ctx, s)
}

// chooseFields decides how each column is compared, and reads the target's rows with the types of the flow.
func (p *proof) chooseFields(c job.Computed) error {
	strategy := p.job.Strategy
	unrepeatable := func(column *flow.Column) bool { return column.Volatile() || column.Reads(describesChange) }
	keyed := !strategy.IsLog() && len(c.Key) > 0 && !slices.ContainsFunc(c.Flow.Key, unrepeatable)
	var key, fields []field
	var items, ignored, lacking []string
	for i, column := range c.Flow.Columns {
		stored, err := flow.StoredColumn(p.target, column.Name)
		if err != nil {
			return err
		}
		view := c.Columns[i]
		f := field{Parts: []module.Column{view}, Kept: p.keeps(c.Flow, column, view)}
		ofTheRun := column.ReadsClock() || column.Reads(describesChange)
		if view.Time {
			p.Order = view.String()
			if stored != nil && !ofTheRun {
				p.Time = p.Order
			}
		}
		switch {
		case stored == nil:
			if !ofTheRun {
				lacking = append(lacking, column.Name)
			}
			continue
		case keyed && view.Key:
			key = append(key, f)
		case ofTheRun || view.OnChange == "ignore" && strategy.Repeatable || f.Kept && !keyed:
			if !view.Time {
				ignored = append(ignored, column.Name)
			}
		default:
			fields = append(fields, f)
		}
		value := "t." + p.speaks.Ident(stored.Name)
		if p.speaks.TypeName(stored.Type) != view.Type {
			value = p.speaks.Cast(value, column.Type)
		}
		items = append(items, value+" AS "+view.String())
	}
	if len(lacking) > 0 {
		p.report.note("the target does not have these columns yet: %s", strings.Join(lacking, ", "))
	}
	if len(ignored) > 0 {
		p.report.note("these columns depend on when a row was loaded, and were not compared: %s", strings.Join(ignored, ", "))
	}
	if len(items) == 0 || keyed && len(key) < len(c.Key) {
		return diag.Errorf(diag.Refused, p.job.Mapping.Target.Pos, "%s lacks the columns %s, so its rows cannot be matched", p.target.Name, strings.Join(lacking, ", "))
	}
	p.matchBy(key, fields)
	p.StoredUnique = p.keyIsUnique(p.target)
	p.Stored = "(SELECT " + strings.Join(items, ", ") + " FROM " + p.target.Name.Quote(p.speaks) + " t WHERE " + c.Owned + ")"
	return nil
}

// keeps reports whether the target may rightly have another value in a column than the sources give now.
func (p *proof) keeps(f *flow.Flow, column *flow.Column, view module.Column) bool {
	strategy := p.job.Strategy
	switch {
	case column.Volatile(), p.job.Mapping.IsIncremental() && column.Reads(isPlaceInFile):
		return true
	case strategy.IsLog():
		return view.Unsteady
	case !strategy.Repeatable:
		return false
	case view.OnChange == "keep", p.Several && strategy.Time == "": // nothing says which of a key's rows the IKM takes
		return true
	}
	return p.job.Mapping.IsIncremental() && column.Reads(func(read *flow.Field) bool { return !f.Follows(read.Input) })
}

// isPlaceInFile reports whether a source's column holds a row's file name or line number. Those can change while the row
// stays the same.
func isPlaceInFile(f *flow.Field) bool {
	format := f.Input.Files.Format
	return strings.EqualFold(f.Name, format.FileColumn) || strings.EqualFold(f.Name, format.LineColumn)
}
