package check

import (
	"context"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/core"
	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/evolve"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Recycler plans offering the rows that earlier runs rejected to the checks again.
type Recycler struct {
	*draft.Draft
	// due is the work table of the waiting rows that this run offers. It is empty if the run offers them all.
	due string
}

// DescribeWaiting makes sure that the waiting rows still make sense. A column that the source has gained is rightly NULL
// in them, but not one that takes the place of another.
func DescribeWaiting(ctx context.Context, d *describe.Description, catalog job.Catalog) error {
	if !d.HasWaiting() {
		return nil
	}
	change := changeSinceWaiting(d)
	if change == "" {
		return nil
	}
	d.DropsWaiting = true
	if waiting, err := catalog.HasRows(ctx, d.TargetConn, d.WaitingTable()); err != nil || !waiting || d.Reload {
		return err
	}
	return diag.Errorf(diag.Refused, d.Mapping.Source.Pos, "rejected rows are waiting to be recycled, but they date from when %s", change).
		WithHint("run the earlier version of the mapping until they are loaded, or run with --reload, which discards them and reads the source again")
}

// changeSinceWaiting says why the waiting rows cannot go through the flow as it is now, or gives "".
func changeSinceWaiting(d *describe.Description) string {
	if !slices.Equal(d.Past().Multiplied, d.Flow.Multiplied()) {
		return "the mapping turned a source row into several rows in a different way, so recycling them could create duplicates"
	}
	had, kept := d.Past().Waiting, d.Flow.Kept()
	lacking := slices.IndexFunc(kept, func(k flow.Kept) bool { return !k.Field.OnlyKept && !slices.Contains(had, k.Name) })
	lost := func(name string) bool {
		return !slices.ContainsFunc(kept, func(k flow.Kept) bool { return k.Name == name })
	}
	if lacking < 0 || !slices.ContainsFunc(had, lost) {
		return ""
	}
	return "the source had other columns, so they lack the column " + kept[lacking].Field.Name
}

// filledColumns are those of the source's that every waiting row was read with.
func (p *Recycler) filledColumns() []dialect.Column {
	return slices.DeleteFunc(p.keptColumns(), func(c dialect.Column) bool {
		return p.HasWaiting() && p.Past().HadViolations && !slices.Contains(p.Past().Waiting, c.Name)
	})
}

// Prepare makes the waiting table, or fits it to the source's columns.
func (p *Recycler) Prepare(tables *evolve.Evolver) {
	if p.Recycles() {
		tables.Fit(p.WaitingTable(), p.waitingColumns(), true)
	}
}

// Remember adds to the next state which columns the waiting rows have.
func (p *Recycler) Remember(next *store.State) {
	if p.Recycles() {
		for _, c := range p.filledColumns() {
			next.Waiting = append(next.Waiting, c.Name)
		}
	}
}

// BringWaiting gives a relation of the waiting rows in the staging area, or "" if there can be none.
func (p *Recycler) BringWaiting() string {
	if !p.HasWaiting() {
		return ""
	}
	return p.Bring(&p.Plan.Stage, p.TargetConn, p.Staging, "waiting", p.OnTarget().WaitingRows(p.waiting(), ""), p.offeredColumns())
}

// sourceColumns are what a rejected row is computed from.
func (p *Recycler) sourceColumns() []dialect.Column {
	return slices.Concat(p.keptColumns(), p.InTargetTypes(p.Flow.KeptBesides()))
}

// offeredColumns add to those how long the row has waited, and its number.
func (p *Recycler) offeredColumns() []dialect.Column {
	return append(p.sourceColumns(), dialect.Column{Name: flow.RecycledColumn, Type: flow.IntegerType}, dialect.Column{Name: flow.RowColumn, Type: flow.BigintType})
}

func (p *Recycler) waitingColumns() []dialect.Column {
	return append(p.offeredColumns(), logColumns...)
}

// waiting is the waiting table. It has no rows to read unless an earlier run may have left some.
func (p *Recycler) waiting() core.Waiting {
	view := core.Waiting{Table: p.WaitingTable().Quote(p.TargetDialect()), Columns: module.Columns(p.TargetDialect(), p.sourceColumns())}
	if p.HasWaiting() {
		view.Rows = "(" + p.ReadOwn(p.WaitingTable(), p.waitingColumns()) + ")"
	}
	return view
}

func (p *Recycler) keptColumns() []dialect.Column {
	var columns []dialect.Column
	for _, kept := range p.Flow.Kept() {
		columns = append(columns, dialect.Column{Name: kept.Name, Type: kept.Field.Type})
	}
	return p.InTargetTypes(columns)
}

// Supersede drops the waiting rows that the flow has a newer row for. Read is the condition for the rows that the run reads,
// or "" if it reads all.
func (p *Recycler) Supersede(read string) step.List {
	if !p.HasWaiting() {
		return nil
	}
	var steps step.List
	if len(p.Flow.Key) > 0 && (p.Strategy.Grain != "any" || p.Strategy.Time != "") {
		steps = append(p.OnTarget().SupersedeByKey(p.Strategy.Grain == "key_time"), p.supersedeByDropped(read)...)
	}
	// Where each source row is read only once, an equal row is another row.
	if !p.Traits().ReadsOnce {
		these := append(module.Columns(p.TargetDialect(), p.filledColumns()), p.ColumnsOf(p.Flow.KeptKey())...)
		steps = append(steps, p.OnTarget().SupersedeByValue(these)...)
	}
	return steps
}

// supersedeByDropped drops the waiting rows whose newer row has not passed a filter or a join.
func (p *Recycler) supersedeByDropped(read string) step.List {
	f, source := p.Flow, p.Flow.Inputs[0]
	key := f.KeyFields()
	// A key may be unique only inside a filter, and the files of earlier runs are not there to tell.
	partOfFiles := source.Spec.File != nil && source.Spec.Incremental != nil
	if len(key) == 0 || partOfFiles || p.Strategy.Time != "" || p.Traits().SaysDeletes || !p.Past().HadViolations {
		return nil
	}
	var kept []dialect.Column
	var names []string
	for _, k := range f.Kept() {
		if slices.Contains(key, k.Field) {
			kept, names = append(kept, dialect.Column{Name: k.Name, Type: k.Field.Type}), append(names, k.Field.Name)
		}
	}
	these := module.Columns(p.TargetDialect(), p.InTargetTypes(kept))
	for _, c := range f.Key {
		if c.Field != nil && slices.Contains(key, c.Field) {
			module.SetCollation(&these[slices.Index(names, c.Field.Name)], c.Collation)
		}
	}
	var steps step.List
	giveWay := func(connection, table, query string) {
		newer := p.Bring(&steps, connection, p.TargetConn, table, query, flow.Plain(key))
		steps = append(steps, p.OnTarget().SupersedeByRead(p.Renamed(names, these, newer), these)...)
	}
	if dropped := f.Dropped(key, p.Staged); dropped != "" {
		giveWay(f.Staging, "read_keys", dropped)
	}
	if sides, split := source.Sides(key, p.Staged, read); split {
		columns := module.Columns(p.Dialects[sides.Connection], sides.Columns)
		giveWay(sides.Connection, "left_keys", p.On(sides.Connection).LeftFilter(sides.Failing, sides.Passing, columns))
	}
	return steps
}

func (p *Recycler) ifChecked(steps step.List) step.List {
	return step.When("if a row broke a rule", step.Checked{}, steps)
}
