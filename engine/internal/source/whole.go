package source

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// wholeSource reads all of a table, a query or some files in every run.
type wholeSource struct{ *Source }

func (wholeSource) Traits() describe.SourceTraits { return describe.SourceTraits{} }
func (wholeSource) Show(*job.IntegrateContext)    {}
func (wholeSource) reader(p wholeReader) Reader   { return p }

type wholeReader struct {
	*Source
	Parts
}

func (wholeReader) Prepare() {}

func (p wholeReader) Load() {
	p.Loader.LoadOrStream(p.Flow.Inputs[0])
	p.loadJoins()
}

func (p wholeReader) loadJoins() {
	for _, in := range p.Flow.Inputs[1:] {
		p.Loader.LoadInput(in)
	}
}

func (p wholeReader) StoreFlow(shape flow.Shape, f *flow.Flow) step.List {
	return p.Stager.StoreWhole(shape, f, p.readsFrom() == "")
}

func (wholeReader) Settle(superseding step.List) step.List { return superseding }
func (wholeReader) Retries() (next, now bool)              { return false, false }
func (wholeReader) WayPastRejects() string                 { return "" }

func (p wholeReader) GuardRereading() step.List {
	if !p.Strategy.Defaulted || p.Mapping.Source.Incremental != nil {
		return nil
	}
	return check.RefuseIfLive(p.Draft, p.Refuse("%s already has rows, and appending the whole source again would duplicate them", p.Target).
		WithHint("give the mapping a `key` to merge, `ikm: {use: append, truncate: true}` to replace, `incremental` on its source, or `ikm: append` to add them anyway"))
}

func (wholeReader) HasNoDeletes() bool    { return false }
func (wholeReader) DoubtsDeletes() bool   { return true }
func (wholeReader) Notes() step.List      { return nil }
func (wholeReader) Keep() step.List       { return nil }
func (wholeReader) Remember(*store.State) {}
func (wholeReader) Record() step.List     { return nil }
func (wholeReader) Changed() string       { return "" }

// everyRow is the condition that holds for all rows.
const everyRow = "1 = 1"

// TuneJoins steers the database's joins between a large source and target that are both indexed by the key.
func (p wholeReader) TuneJoins() (tune, restore step.List) {
	f, source, target := p.Flow, p.Flow.Inputs[0], p.Stored.Table
	readsTable := source.Table != nil && !source.Loaded() && source.Watermark == nil
	if p.Plan.Mode != step.Direct || !readsTable || !p.Keyed() || target == nil {
		return nil, nil
	}
	if f.Key[0].Field == nil || min(source.Table.Rows, target.Rows) < draft.LargeTable {
		return nil, nil
	}
	indexed := func(table *dialect.Table, column string) bool {
		return slices.ContainsFunc(table.Uniques, func(u dialect.Unique) bool { return u.Columns[0] == column })
	}
	if !indexed(source.Table, f.Key[0].Field.Name) || !indexed(target, f.Key[0].Name) {
		return nil, nil
	}
	return p.OnTarget().WalkIndexes(source.Table.Name, f.Key[0].Field.Name), p.OnTarget().PlanAsUsual()
}
