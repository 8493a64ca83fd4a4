package stage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/evolve"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/load"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Stager decides what the CKM and the IKM read, and plans storing it.
type Stager struct {
	*draft.Draft
	loader     *load.Loader
	evolver    *evolve.Evolver
	recycler   *check.Recycler
	inferences []Inference
}

// Source is what the stager asks of the source's reader.
type Source interface {
	// StoreFlow stores a view of the flow as the work table flow.
	StoreFlow(shape flow.Shape, f *flow.Flow) step.List
	// Settle removes the stored rows that later ones supersede. Superseding does that for the rows that were recycled.
	Settle(superseding step.List) step.List
	// FromWatermark is the condition for the source's rows that this run reads, or "" for all of them.
	FromWatermark() string
}

// New gives the part of a draft that stages its flow.
func New(p *draft.Draft, loader *load.Loader, evolver *evolve.Evolver, recycler *check.Recycler, inferences []Inference) *Stager {
	return &Stager{p, loader, evolver, recycler, inferences}
}

// manyColumns is the most that every database allows in a table.
const manyColumns = 1000

// PlanFlow decides what the CKM and the IKM read, and plans storing it if the mode says so.
func (p *Stager) PlanFlow(reader Source) {
	f, plan := p.Flow, p.Plan
	shape := flow.Shape{Staged: p.Staged}
	switch plan.Mode {
	case step.Streamed:
		p.Unchecked = flow.Stub(p.TargetDialect(), f.Plain())
	case step.Direct:
		joined, columns := f.Joined(shape)
		p.Unchecked = "(" + f.Converted("("+joined+")", columns, false) + ")"
		if source := f.Inputs[0]; source.CanFault() {
			plan.Probe = p.OnTarget().CountFaults(p.Staged[source])
		}
	case step.Staged:
		f = p.offerUnmatched()
		shape.Faults, shape.Recycle = true, p.Recycles()
		shape.Waiting = p.recycler.BringWaiting()
		plan.Stage = slices.Concat(plan.Stage, p.loader.Setup(f), p.loader.GuardMisfits(f))
		p.Unchecked = p.WorkName(p.TargetConn, "flow")
		plan.Stage = append(plan.Stage, reader.StoreFlow(shape, f)...)
		superseding := p.recycler.Supersede(reader.FromWatermark())

		plan.Stage = slices.Concat(plan.Stage, reader.Settle(superseding))
	}
	visible := f.Plain()
	for _, condition := range f.Conditions {
		visible = append(visible, dialect.Column{Name: condition.Name})
	}
	relation := p.Present()
	if j := p.Context.Journal; j != nil && p.Strategy.Grain == "key_change" {
		relation, visible = p.Unchecked, append(visible, module.Plain([]module.Column{j.Gone, j.Position, j.Sequence, j.CommittedAt})...)
	}
	p.Context.Flow = "(SELECT " + dialect.QuoteNames(p.TargetDialect(), visible) + " FROM " + relation + " f)"
	if source, target := f.Inputs[0], p.Stored.Table; plan.Mode == step.Direct && p.Strategy.Shortcuts && source.Table != nil && target != nil {
		p.Context.Small = source.Table.Small && (target.Small || p.Context.Target.UniqueKey) && source.Table.Name != target.Name
	}
	if plan.Mode != step.Staged && !p.loader.Streams() && !f.CanMisfit() {
		p.Context.Flow = f.Plainly(shape)
	}
}

// StoreWhole stores one view of the flow. ReadsAll means that no watermark narrows the main source.
func (p *Stager) StoreWhole(shape flow.Shape, f *flow.Flow, readsAll bool) step.List {
	if probes := p.probeLookups(p.expectedRows(readsAll)); len(probes) > 0 {
		return slices.Concat(probes, p.Later(probedFlow{p, shape, f}))
	}
	return slices.Concat(p.loader.GuardLookups(f), p.StoreViews(shape, f))
}

// probedFlow stores the flow once the probes have told which lookups can match twice.
type probedFlow struct {
	*Stager
	shape flow.Shape
	flow  *flow.Flow
}

func (p probedFlow) Steps() step.List { return p.StoreViews(p.shape, p.flow) }

// FlowQuery is the query for the converted and numbered rows of some views of the flow. Those that have to be brought from
// another connection get a work table of that name.
func (p *Stager) FlowQuery(steps *step.List, name string, shape flow.Shape, views ...*flow.Flow) (query string, columns []dialect.Column) {
	branches := make([]string, len(views))
	for i, f := range views {
		*steps = append(*steps, p.inferMembers(f)...)
		branches[i], columns = f.Joined(shape)
		shape.Faults, shape.Waiting = false, "" // the first view has those rows
	}
	return p.Flow.Converted(p.Bring(steps, p.Staging, p.TargetConn, name, strings.Join(branches, "\nUNION ALL\n"), columns), columns, true), columns
}

func (p *Stager) StoreViews(shape flow.Shape, views ...*flow.Flow) (steps step.List) {
	converted, columns := p.FlowQuery(&steps, "joined", shape, views...)
	steps = append(steps, p.StoreQuery(p.TargetConn, p.Unchecked, converted, step.Read).Named("flow")...)
	if shape.Recycle && len(columns) > manyColumns {
		hint := fmt.Sprintf("`recycle` keeps the source's columns beside the mapping's, %d in all; if that is too many, remove it, or read fewer with a query", len(columns))
		steps.Edit(func(s *step.Statement) { s.Hint = hint })
	}
	return steps
}
