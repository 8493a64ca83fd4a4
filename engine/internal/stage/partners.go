package stage

import (
	"context"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// A log reads each row of its source once. One that an inner join drops waits in a table of the work schema, and each later
// run offers it to the joins again.

func awaitsPartners(d *describe.Description) bool {
	isInner := func(join mapping.Join) bool { return join.Type == mapping.Inner }
	return !d.Traits().InTarget && !d.Traits().Mirrored && d.Mapping.Source.Incremental != nil && slices.ContainsFunc(d.Mapping.Joins, isInner)
}

func unmatchedColumns(d *describe.Description) []dialect.Column {
	return flow.Plain(d.Flow.Inputs[0].Mirrored())
}

// hasUnmatched reports whether rows may be waiting that this run does not read again anyway.
func hasUnmatched(d *describe.Description) bool {
	return d.Traits().Resumes && d.OwnTables[d.UnmatchedTable()] != nil && d.Past().Unmatched != nil
}

// DescribeUnmatched makes sure that the waiting rows have all the columns that the mapping reads.
func DescribeUnmatched(ctx context.Context, d *describe.Description, catalog job.Catalog) error {
	if !awaitsPartners(d) {
		return nil
	}
	if err := d.DescribeOwn(ctx, catalog, d.UnmatchedTable()); err != nil || !hasUnmatched(d) {
		return err
	}
	columns := unmatchedColumns(d)
	lacking := slices.IndexFunc(columns, func(c dialect.Column) bool { return !slices.Contains(d.Past().Unmatched, c.Name) })
	if lacking < 0 {
		return nil
	}
	if waiting, err := catalog.HasRows(ctx, d.TargetConn, d.UnmatchedTable()); err != nil || !waiting {
		return err
	}
	return diag.Errorf(diag.Refused, d.Mapping.Source.Pos, "some rows are waiting for a match in a join, and they were read without the column %s",
		columns[lacking].Name).
		WithHint("run with --reload to read them again")
}

// offerUnmatched plans adding the waiting rows to the new ones, and keeping those that still have no partner. It returns
// the flow that reads both.
func (p *Stager) offerUnmatched() *flow.Flow {
	if !awaitsPartners(p.Description) {
		return p.Flow
	}
	plan, source, table := p.Plan, p.Flow.Inputs[0], p.UnmatchedTable()
	columns := unmatchedColumns(p.Description)
	p.evolver.Fit(table, p.InTargetTypes(columns), true)
	waited, these := "", module.Columns(p.StagingDialect(), columns)
	if hasUnmatched(p.Description) {
		waited = p.Bring(&plan.Stage, p.TargetConn, p.Staging, "waited", p.ReadOwn(table, p.InTargetTypes(columns)), p.InTargetTypes(columns))
	}
	offered, unmatched := p.WorkName(p.Staging, "offered"), p.WorkName(p.Staging, "unmatched")
	plan.Stage = append(plan.Stage, p.StoreQuery(p.Staging, offered, p.OnStaging().Offered(source.Rows(p.Staged), waited, these), nil).Named("offered")...)
	f := p.Flow.Through(flow.View{StandIns: map[*flow.Input]flow.StandIn{source: {Rows: offered}}})
	matched := f.Matched(p.Staged, source.Hidden(flow.RowColumn)+" AS "+flow.RowColumn)
	plan.Stage = append(plan.Stage, p.StoreQuery(p.Staging, unmatched, p.OnStaging().Unmatched(offered, matched, these), nil).Named("unmatched")...)
	p.Progress = slices.Concat(p.Progress, p.OnTarget().Clear(table.Quote(p.TargetDialect())),
		p.ShortCut(step.Statement{Name: "keep_unmatched", Pos: source.Spec.Pos, Connection: p.Staging, SQL: "SELECT * FROM " + unmatched,
			Pipe: &step.Pipe{Connection: p.TargetConn, Table: table, Columns: p.InTargetTypes(columns)}}))
	return f
}

// Remember adds to the next state which columns the waiting rows have.
func (p *Stager) Remember(next *store.State) {
	if awaitsPartners(p.Description) {
		for _, c := range unmatchedColumns(p.Description) {
			next.Unmatched = append(next.Unmatched, c.Name)
		}
	}
}
