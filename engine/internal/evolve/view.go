package evolve

import (
	"context"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// An IKM whose header says `writes: view` gets the flow as a query to keep.

// storedView is what the IKM sees of the view, and what the state keeps of it.
type storedView struct {
	job.ViewDefinition
	// hash sums up the IKM's steps, and catalog the view as the database keeps it.
	hash, catalog string
}

// Keep takes the catalog's entry for the view that the run has made.
func (v *storedView) Keep(_ *step.Tally, found store.Result) error {
	for _, row := range found.Rows {
		v.catalog = row["detail"]
	}
	return nil
}

// describeView compares the view with what has its name now.
func (d designer) describeView(ctx context.Context, catalog job.Catalog) error {
	stored, was, pos := d.OwnTables[d.Target], d.found.kind, d.Mapping.Target.Pos
	d.definition = storedView{ViewDefinition: job.ViewDefinition{Was: was}, catalog: d.found.definition}
	if d.Strategy.Materialized && d.TargetKind() == describe.ViewKind {
		d.skip("%s is a plain view, since kmrun makes no materialized views on this database", d.Target)
	}
	const dropIt = "drop the table yourself, or give the view another name"
	switch {
	case len(d.Added) > 0:
		return diag.Invalidf(pos, "a view stores no rows, so nothing can fill its column %s", d.Added[0].Name).WithHint("remove that column, or load a table")
	case stored == nil:
		return nil
	case was == "foreign table":
		return diag.Invalidf(pos, "%s is a foreign table", d.Target).WithHint(dropIt)
	case was != describe.TableKind:
	case d.State == nil || len(d.found.referrers) > 0 || !d.TargetDialect().Features().TransactionalDDL:
		return diag.Invalidf(pos, "%s is a table, which kmrun cannot safely replace by a view", d.Target).WithHint(dropIt)
	case d.State.History || slices.ContainsFunc(stored.Columns, func(c dialect.Column) bool { _, own := d.State.Columns[c.Name]; return !own }):
		return diag.Invalidf(pos, "%s is a table that holds a history, or columns that the mapping lacks, and a view would lose them", d.Target).WithHint(dropIt)
	case !d.Rebuild:
		return diag.Invalidf(pos, "%s is a table, and replacing it with a view would drop its rows", d.Target).
			WithHint("if you want that, run `kmrun run --rebuild %s`", d.Mapping.Name)
	}
	same := func(old, c dialect.Column) bool { return old.Name == c.Name && old.Type.Equal(c.Type) }
	columns := d.Flow.Plain()
	d.definition.Fits = !d.Rebuild && was == describe.ViewKind && d.TargetKind() == describe.ViewKind &&
		len(stored.Columns) <= len(columns) && slices.EqualFunc(stored.Columns, columns[:len(stored.Columns)], same)
	if d.definition.Fits {
		return nil
	}
	return d.findDependents(ctx, catalog)
}

// ChangeView gives the steps that make the view what the IKM says, if it is not that already.
func (p *Evolver) ChangeView() (changes step.List, err error) {
	view, past := &p.definition, p.PastDesign()
	if p.Context.Flow, err = p.Flow.Definition(); err != nil {
		return nil, err
	}
	if p.Planner.Project.Mask(p.Context.Flow) != p.Context.Flow {
		return nil, diag.Invalidf(p.Mapping.Pos, "the query holds a secret or a password, which anybody could read in the definition of view %s", p.Target).
			WithHint("load a table, whose query is not stored")
	}
	// The steps that would make the view from nothing stand for its definition.
	p.Context.View = job.ViewDefinition{Changed: true}
	apply := p.Integrator.Steps(module.Apply)
	parts := []string{p.Context.Flow}
	for stmt := range apply.Statements() {
		parts = append(parts, stmt.SQL)
	}
	view.hash = store.Hash(parts...)
	view.Changed = view.Was != p.TargetKind() || p.Rebuild || view.hash != past.View || view.catalog != past.Catalog
	p.Context.View = view.ViewDefinition
	if view.Was != "" {
		apply = p.Integrator.Steps(module.Apply)
	}

	changes = slices.Concat(p.retractDesign(), apply, p.applyDesign())
	if p.CommitsDDL(p.TargetConn) {
		p.alterer.RefuseDDL(p.Draft, changes)
		changes = p.shapeAside(changes)
	}
	if view.Changed {
		changes = slices.Concat(changes, p.dependents, p.AboutTarget().InspectView().Into(view))
	}
	return changes, nil
}
