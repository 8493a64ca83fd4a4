package plan

import (
	"context"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/commit"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/evolve"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/load"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/record"
	"github.com/kmrun/kmrun/engine/internal/source"
	"github.com/kmrun/kmrun/engine/internal/stage"
	"github.com/kmrun/kmrun/engine/internal/step"
)

// Build plans the mapping in the quickest mode that fits it. The steps record what they find in tally.
func (d *Description) Build(tally *step.Tally) (*step.Plan, error) {
	return d.build(step.Streamed, nil, tally)
}

// BuildStaged plans the mapping so that it stores its flow, as a run that only has to publish assumes.
func (d *Description) BuildStaged(tally *step.Tally) (*step.Plan, error) {
	return d.build(step.Staged, nil, tally)
}

// Replan gives the plan to go on with after another has been left. That one's Prepare has run, and is not run again.
func (d *Description) Replan(left *step.Plan, why step.Reason, tally *step.Tally) (*step.Plan, error) {
	if why == step.Rewound {
		return d.build(left.Mode, nil, tally)
	}
	return d.build(step.Staged, left, tally)
}

// parts are those that make one plan, each in a package of its own.
type parts struct {
	source.Parts
	described *Description
	commit    commit.Protocol
	reader    source.Reader
	guard     *check.Guard
	realtime  *source.Views
	logger    *source.Logger
	recorder  *record.Recorder
}

func (d *Description) newParts(tally *step.Tally) *parts {
	shared := draft.New(d.Description, tally)
	p := &parts{Parts: source.Parts{Draft: shared}, described: d, commit: d.commit}
	p.Evolver, p.Loader, p.Checker = evolve.New(shared, &d.design, d.commit), load.New(shared), check.New(shared, d.rivals)
	p.Stager = stage.New(shared, p.Loader, p.Evolver, p.Checker.Recycler, d.inferences)
	p.reader, p.realtime, p.logger = d.source.NewReader(p.Parts), d.source.NewViews(p.Parts), d.source.NewLogger(p.Parts)
	p.Checker.Reader, p.guard = p.reader, check.NewGuard(shared, p.reader)
	p.recorder = record.New(shared, p.reader, p.Evolver, p.Loader, p.Checker.Recycler, p.Stager, p.realtime, p.logger)
	return p
}

func (d *Description) build(atLeast step.Mode, after *step.Plan, tally *step.Tally) (*step.Plan, error) {
	p := d.newParts(tally)
	if d.DefinesView() {
		return p.buildView()
	}
	header := p.startPlan(atLeast)
	p.Checker.PlanChecks(header, p.commit.JudgeRejects(p.Checker, d.auditor))
	if !p.commit.EndAfterChecks(p.recorder, d.auditor, p.reader) {
		p.writeTarget(header)
	}
	err := p.finishPlan(header)
	return assemble(p.Plan, after), err
}

// startPlan plans the steps up to the flow, and gives the IKM's header.
func (p *parts) startPlan(atLeast step.Mode) *module.Header {
	header := p.ReadHeader()
	p.Plan.Mode = p.quickestMode(atLeast, header)
	p.Evolver.PrepareErrorTable()
	if !p.Traits().InTarget {
		p.Checker.Recycler.Prepare(p.Evolver)
		p.reader.Prepare()
		p.Evolver.PrepareStates()
	}
	p.Plan.Prepare = append(p.Plan.Prepare, p.Checker.RetireRejects()...)
	p.reader.Load()
	p.Loader.FinishLoad()
	p.Stager.PlanFlow(p.reader)
	return header
}

func (p *parts) finishPlan(header *module.Header) error {
	p.commit.Finish(p.Draft)
	p.Errs.Add(header.Err())
	return p.Errs.Err()
}

// Release plans reading the mapping's sources, only to put the keys that it would remove in another's table. Its Body
// changes nothing else. It returns nil if the mapping cannot tell that without running.
func (d *Description) Release(tally *step.Tally, into string) (*step.Plan, error) {
	if d.Flow == nil || d.Traits().StartsOver || d.Reshapes() {
		return nil, nil
	}
	if d.Flow.KeyReadsLookup() || len(d.Flow.Indispensable()) > 0 {
		return nil, nil
	}
	p := d.newParts(tally)
	header := p.startPlan(step.Staged)
	p.guard.OfferMissing()
	p.Plan.Write = append(p.guard.FindMissing(), p.OnTarget().Release(into, p.Present())...)
	err := p.finishPlan(header)
	p.Plan.Body = slices.Concat(fill(p.Plan, true), p.Plan.Write)
	return &p.Plan.Plan, err
}

// PlanRebuild plans around the load of a mapping that was described with Rebuild set.
func (d *Description) PlanRebuild(ctx context.Context, catalog job.Catalog, tally *step.Tally) (evolve.Rebuilding, error) {
	if d.Flow == nil {
		return evolve.Rebuilding{}, nil
	}
	return d.newParts(tally).Evolver.PlanRebuild(ctx, catalog)
}
