package evolve

import (
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// A rebuild describes the mapping as if its target did not exist, which gives the shape that the target should have. One
// transaction then drops or alters the target, runs the mapping as any reload does, and puts back what rested on the target.

// Rebuilding holds the steps that go around the load.
type Rebuilding struct {
	Before, After step.List
	// Emptied means that Before removes the target's rows.
	Emptied bool
}

// rebuilder plans what happens to the old target.
type rebuilder struct {
	*Evolver
	old *dialect.Table
}

// PlanRebuild plans around the load of a mapping that was described with Rebuild set.
func (p *Evolver) PlanRebuild(ctx context.Context, catalog job.Catalog) (Rebuilding, error) {
	r, d := rebuilder{p, p.OwnTables[p.Target]}, designer{p.Description, p.Design}
	if r.old == nil {
		return Rebuilding{}, nil
	}
	if d.found.kind != describe.TableKind && d.PastDesign().View == "" {
		return Rebuilding{}, d.NotATable()
	}
	filled := false
	var err error
	if d.found.kind == describe.TableKind {
		if filled, err = catalog.HasRows(ctx, d.TargetConn, d.Target); err != nil {
			return Rebuilding{}, err
		}
	}
	if err := d.findDependents(ctx, catalog); err != nil {
		return Rebuilding{}, err
	}
	r.Stored.Empty = !filled
	reason := ""
	if filled {
		reason = r.whyKeepRows(catalog)
	}
	plan := Rebuilding{Before: slices.Concat(r.retractDesign(), r.AboutTarget().SetViewsAside()), Emptied: reason == ""}
	outcome := step.Notef("rebuilt %s", d.Target)
	switch {
	case reason != "":
		plan.Before = slices.Concat(plan.Before, r.alterColumns(true), r.repartition())
		outcome = step.Notef("rebuilt %s and kept its rows, since %s", d.Target, reason)
	case len(d.found.referrers) > 0 && filled:
		return plan, diag.Invalidf(d.Mapping.Target.Pos, "%s refers to the rows of %s, which a rebuild would remove", d.found.referrers[0], d.Target).
			WithHint("drop that foreign key, and add it again after the rebuild")
	case r.isReplaceable():
		plan.Before = append(plan.Before, r.drop()...)
	default:
		plan.Before = append(plan.Before, r.alterColumns(false)...)
	}
	if plan.Emptied && filled {
		plan.After = step.List{draft.Evaluate(emptyRebuild{r})}
	}
	restore := r.AboutTarget().Restore()
	restore.Edit(func(s *step.Statement) { s.Pos = d.Mapping.Target.Pos })
	plan.After = slices.Concat(plan.After, restore, r.AboutTarget().OutdatedViews(), d.dependents, step.List{outcome})
	return plan, r.Errs.Err()
}

// whyKeepRows says why loading the target anew could not bring its rows back, or gives "".
func (r rebuilder) whyKeepRows(catalog job.Catalog) string {
	m, strategy := r.Mapping, r.Strategy
	tables, _ := m.Reads()
	gone := func(f store.File) bool {
		found, err := catalog.Match(f.Path)
		return err != nil || len(found) == 0
	}
	switch {
	case strategy.ValidFrom != "" || strategy.KeepsHistory() || r.State != nil && r.State.History:
		return "it holds a history"
	case len(r.Added)+len(r.StateTables) > 0:
		return r.IKM.Title() + " keeps values in it that the source does not have"
	case slices.ContainsFunc(r.old.Columns, r.isNumbered):
		return "the database has generated IDs for them"
	case slices.ContainsFunc(r.Columns, func(c module.Column) bool { return c.OnChange == "keep" }):
		return "a column keeps its first value"
	case m.Target.Where.Text != "" || len(r.OtherWriters()) > 0:
		return "the mapping loads only a part of it"
	case strategy.IsLog() && (len(m.Feeds()) > 0 || !m.IsIncremental() && !strategy.Defaulted):
		return "it is a log"
	case slices.ContainsFunc(r.Loaded, gone):
		return "some of them come from files that are gone"
	case slices.ContainsFunc(tables, func(table *mapping.Table) bool { return slices.Contains(r.Planner.Project.Writers(table), m) }):
		return "the mapping reads them"
	}
	return ""
}

// isNumbered reports whether the database fills a column with what may be a surrogate key.
func (r rebuilder) isNumbered(c dialect.Column) bool {
	return (c.HasDefault || c.Identity) && (c.Type.IsNumber() || c.Type.Kind == dialect.UUID) && !r.fills(c)
}

func (r rebuilder) fills(old dialect.Column) bool {
	return slices.ContainsFunc(r.TargetColumns(), func(c module.Column) bool {
		stored, _ := flow.StoredColumn(r.old, c.Name) // the load reports an ambiguous name
		return stored != nil && stored.Name == old.Name
	})
}

// isReplaceable reports whether the old target has nothing that its owner has added and that dropping it would lose.
func (r rebuilder) isReplaceable() bool {
	if r.found.kind != describe.TableKind {
		return true
	}
	identifying := columnNames(r.AddedByIKM())
	if r.State != nil {
		identifying = append(identifying, r.State.Key...)
	}
	other := func(name string) bool { return !slices.Contains(identifying, name) }
	shared := len(r.found.referrers)+len(r.OtherWriters()) > 0
	partitionedByOwner := r.found.partitionedBy != "" && !r.PastDesign().Partitioned && r.Stored.Partitioning == nil
	constrained := len(r.old.Checks)+len(r.old.ForeignKeys) > 0 ||
		slices.ContainsFunc(r.old.Uniques, func(u dialect.Unique) bool { return slices.ContainsFunc(u.Columns, other) }) ||
		slices.ContainsFunc(r.old.Columns, func(c dialect.Column) bool { return c.HasDefault || c.Generated || c.NotNull && other(c.Name) })
	return !r.found.customized && !shared && !partitionedByOwner && !constrained
}

// drop removes the old target. Its grants, comments and indexes come back with the views, except those of its old key.
func (r rebuilder) drop() step.List {
	var indexes []string
	for _, unique := range r.old.Uniques {
		indexes = append(indexes, unique.Name)
	}
	return r.explained(r.AboutTarget().DropTarget(r.found.kind, indexes))
}

// isSpare reports whether nothing fills a column of the old target any more.
func (r rebuilder) isSpare(c dialect.Column) bool {
	if r.fills(c) {
		return false
	}
	for _, other := range r.OtherWriters() {
		state := r.Others[other.Name]
		if state == nil {
			return false
		}
		if _, filled := state.Columns[c.Name]; filled || state.Settings != r.SettingsHash() && !r.wasMapped(c) {
			return false
		}
	}
	return r.wasMapped(c) || !c.HasDefault && !c.Generated
}

func (r rebuilder) wasMapped(c dialect.Column) bool {
	if r.State == nil {
		return false
	}
	_, mapped := r.State.Columns[c.Name]
	return mapped || slices.Contains(r.State.Left, c.Name)
}

// alterColumns drops and retypes the old target's columns in place, and removes its rows unless it keeps them.
func (r rebuilder) alterColumns(keepsRows bool) (steps step.List) {
	sql, target := r.OnTarget(), r.Stored.Quoted
	if !keepsRows && !r.Stored.Empty {
		steps = r.AboutTarget().EmptyFirst()
	}
	for i, c := range r.Flow.Columns {
		stored, _ := flow.StoredColumn(r.old, c.Name) // the load reports an ambiguous name
		switch {
		case stored == nil:
			if !keepsRows { // or else the load adds it, and knows that the stored rows lack it
				steps = append(steps, sql.AddColumn(target, r.Columns[i])...)
			}
		case stored.Type.Equal(c.Type) || dialect.StoredAs(r.TargetDialect(), c.Type, stored.Type):
		case keepsRows && slices.Contains(r.Flow.Key, c) && c.Type.Kind == dialect.Text && !dialect.SpelledOneWay(stored.Type):
			r.Errs.Add(diag.Invalidf(c.Spec.Name.Pos, "%s has to keep its rows, and as text a stored key such as 1.50 would no longer match 1.5", r.Target).
				WithHint("keep column %s as it is with `type: %s`, or alter it yourself", c.Name, stored.Type))
		case keepsRows:
			retyped := *c
			retyped.Name, retyped.Stored = stored.Name, stored
			steps = append(steps, r.convertColumn(&retyped)...)
		default:
			retyped := module.NewColumn(r.TargetDialect(), stored.Name, c.Type)
			retyped.Expr = r.TargetDialect().Cast("NULL", c.Type)
			steps = append(steps, sql.ChangeType(target, retyped)...)
		}
	}
	for _, c := range r.old.Columns {
		if r.isSpare(c) {
			steps = append(steps, sql.DropColumn(target, module.NewColumn(r.TargetDialect(), c.Name, c.Type))...)
		}
	}
	if !keepsRows {
		steps = append(steps, r.AboutTarget().EmptyLast()...)
	}
	return r.explained(steps)
}

// repartition moves the rows that are kept into a new table, if the old one is not partitioned as declared.
func (r rebuilder) repartition() step.List {
	if r.found.partitionedBy == catalogForm(r.Stored.Partitioning) || r.Stored.Partitioning == nil && !r.PastDesign().Partitioned {
		return nil
	}
	var kept []module.Column
	for _, c := range r.TargetColumns() {
		if slices.ContainsFunc(r.old.Columns, func(old dialect.Column) bool { return old.Name == c.Name }) {
			kept = append(kept, c)
		}
	}
	needed := r.AddedByIKM()
	if p := r.Stored.Partitioning; p != nil {
		needed = append(needed, p.Column)
	}
	isLost := func(c dialect.Column) bool { return !r.isSpare(c) && !slices.Contains(columnNames(kept), c.Name) }
	isNew := func(c module.Column) bool { return !slices.Contains(columnNames(kept), c.Name) }
	if !r.isReplaceable() || slices.ContainsFunc(r.old.Columns, isLost) || slices.ContainsFunc(needed, isNew) {
		r.Errs.Add(diag.Invalidf(r.Mapping.Target.Pos, "%s has to keep its rows, and a new table with other partitions would lack something that it has, such as a constraint or another mapping's columns", r.Target).
			WithHint("partition the table yourself, or declare the partitioning that it has"))
		return nil
	}
	names := dialect.QuoteNames(r.TargetDialect(), module.Plain(kept))
	copied := r.WorkName(r.TargetConn, "rebuilt")
	create, indexes := r.shapeTarget(r.Integrator.Header())
	return slices.Concat(r.StoreQuery(r.TargetConn, copied, "SELECT "+names+" FROM "+r.Stored.Quoted, nil), r.drop(), create, r.MakePartitions(copied),
		r.OnTarget().Insert(r.Stored.Quoted, "", "SELECT "+names+" FROM "+copied, kept), indexes,
		r.AboutTarget().DropCopy(copied))
}

// explained puts a failure of some steps at the mapping's target, with the way out.
func (r rebuilder) explained(steps step.List) step.List {
	return steps.Edit(func(s *step.Statement) {
		s.Pos = r.Mapping.Target.Pos
		if !s.Assert {
			s.Hint = "nothing has changed; if something depends on " + r.Target.String() + ", such as a foreign key, drop it and add it again after the rebuild"
		}
	})
}

// emptyRebuild refuses a rebuild that leaves no row in a target which had some.
type emptyRebuild struct{ rebuilder }

func (r emptyRebuild) Evaluate(*step.Tally) error {
	if r.Tally.Passed() > 0 || r.IKM.Values.Bool("allow_empty") {
		return nil
	}
	return r.Refuse("the flow has no rows to write, so a rebuild would empty %s", r.Target).
		WithHint("check the source; if it really is empty, delete the target's rows first")
}

// RebuildHint is the way out for a column whose type has changed, if the mapping has one that its stored values may not fit.
func RebuildHint(d *describe.Description) string {
	var changed []string
	for _, c := range d.Flow.Columns {
		if c.Stored != nil && c.Origin != flow.Chosen && c.Raw.Kind != c.Type.Kind && c.Spec.Type.Text == "" && c.Misfits() {
			changed = append(changed, c.Name)
		}
	}
	if len(changed) == 0 {
		return ""
	}
	return "; if the type of " + strings.Join(changed, ", ") + " is meant to change, run with --rebuild"
}
