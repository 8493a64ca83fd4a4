package plan

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
)

// writeTarget plans the one transaction, and what the IKM does around it.
func (p *parts) writeTarget(header *module.Header) {
	plan := p.Plan
	if p.Strategy.Removes && len(p.Flow.Key) > 0 && p.Mapping.Target.Table != nil {
		p.guard.OfferMissing()
		p.Context.Snapshot = plan.Mode == step.Direct && p.Strategy.Shortcuts && !p.Traits().SaysDeletes
	}
	p.Integrator.Pipe = func(from *module.Step, stmt step.Statement) (step.List, bool) {
		if from.Pipe != "target" {
			return nil, false
		}
		return p.Loader.PipeToTarget(stmt, p.commit.Destination(p.Draft)), true
	}
	plan.Prepare = slices.Concat(plan.Prepare, p.Evolver.CreateSchema(), p.recorder.ForgetFirst())
	dropView, createView := p.realtime.RealtimeView()
	shape, finishShape := p.Evolver.PlaceShape(header, dropView, createView)

	apply := p.Integrator.Steps(module.Apply)
	measure, refuse := p.commit.Guards(p.guard)
	var guardsBefore, guardsAfter step.List
	if plan.Mode == step.Streamed { // the rows are counted only as they are written
		guardsAfter = append(step.List{draft.Evaluate(countStreamed{})}, refuse...)
	} else {
		guardsBefore = append(p.CountFlow(), refuse...)
	}
	if p.Commit.CanUndo {
		guardsAfter = append(guardsAfter, p.Checker.Slicer.GuardOverlap()...)
	}
	tune, restore := p.reader.TuneJoins()

	opening := slices.Concat(shape, p.recorder.PastNotes(), p.Evolver.DesignNotes(), p.Checker.Slicer.GuardOverlap(), tune, measure, guardsBefore,
		p.Evolver.MakePartitions(p.Context.Flow), p.Checker.Slicer.Vacate(), p.logger.LogChanges())
	writes := slices.Concat(apply, restore, guardsAfter, finishShape, p.described.after, p.Checker.Recycler.KeepWaiting(), p.reader.Keep(), p.Progress)
	plan.Write = slices.Concat(opening, p.commit.Arrange(p.recorder, writes), p.described.Audit(), p.commit.StoreState(p.recorder, p.recorder.RememberRun()))
	plan.Publish = slices.Concat(p.Integrator.Steps(module.Publish), plan.Publish, p.Evolver.IndexCollatedKey(), p.Evolver.Comment(), p.Evolver.AnalyzeTarget(),
		p.realtime.RefreshViews(), p.logger.DropUnneeded(), p.recorder.Purge())
	plan.Cleanup = append(plan.Cleanup, p.Integrator.Steps(module.Cleanup)...)
	p.recorder.AddRecord(p.commit.Publishes(p.Draft))
}

// countStreamed takes the rows that went straight into the target for the rows that were read.
type countStreamed struct{}

func (countStreamed) Evaluate(tally *step.Tally) error {
	tally.Counts[step.Read] = tally.Counts[step.Inserted]
	return nil
}

// buildView plans a mapping whose IKM makes a view. No row passes through kmrun, so nothing is loaded, stored or checked.
func (p *parts) buildView() (*step.Plan, error) {
	plan := p.Plan
	plan.Mode = step.Direct
	changes, err := p.Evolver.ChangeView()
	if err != nil {
		return nil, err
	}
	plan.Prepare = slices.Concat(p.Evolver.CreateSchema(), p.recorder.ForgetFirst(), p.Integrator.Steps(module.Prepare))
	plan.Write = slices.Concat(changes, p.Evolver.DesignNotes(), p.described.after, p.described.Audit(), p.recorder.SaveState(true))
	plan.Publish = slices.Concat(p.Integrator.Steps(module.Publish), p.Evolver.Comment(), p.realtime.RefreshViews(), p.recorder.Purge())
	plan.Cleanup = p.Integrator.Steps(module.Cleanup)
	p.recorder.AddRecord(p.commit.Publishes(p.Draft))
	err = p.finishPlan(p.Integrator.Header())
	return assemble(plan, nil), err
}
