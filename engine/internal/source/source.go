package source

import (
	"context"

	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/evolve"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/load"
	"github.com/kmrun/kmrun/engine/internal/record"
	"github.com/kmrun/kmrun/engine/internal/stage"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// Source is how a mapping reads its main source, and what describing has found out about that.
type Source struct {
	*describe.Description
	chosen sourceKind
	// increment is set for a watermark or a set of files, also if the mapping follows its inputs.
	increment increment
	// window is set if the flow is made of the changes of one journal's table, from resumption on.
	window     *store.Window
	resumption Resumption
	// following is set if the flow is made of mirrors.
	following *following
	// logs are those that the mapping writes for the mappings which follow its target.
	logs []*changeLog
	// forView is the mapping as its real-time view has it, if it has one.
	forView *describe.Description
}

// sourceKind is one way of reading. Describing chooses it once.
type sourceKind interface {
	describe.Reading
	// describe describes the flow, and may choose a more specific kind in its own place. It leaves Flow nil if there is
	// nothing to read. Env gets the catalog in which the rest of the mapping has to be described.
	describe(ctx context.Context, env *flow.Env, catalog job.Catalog) error
	reader(wholeReader) Reader
}

// New gives a mapping's source as it is before anything has been described.
func New(d *describe.Description) *Source {
	s := &Source{Description: d}
	s.choose(wholeSource{s})
	if d.CheckOnly {
		s.choose(loadedTarget{wholeSource{s}})
	}
	return s
}

func (d *Source) choose(chosen sourceKind) { d.chosen, d.Reading = chosen, chosen }

// Describe chooses how the source is read, and describes the flow.
func (d *Source) Describe(ctx context.Context, env *flow.Env, catalog job.Catalog) error {
	return d.chosen.describe(ctx, env, catalog)
}

// Parts are the parts of a draft that a reader works with.
type Parts struct {
	*draft.Draft
	Evolver *evolve.Evolver
	Loader  *load.Loader
	Checker *check.Checker
	Stager  *stage.Stager
}

// NewReader gives the part of a draft that depends on the kind of source.
func (d *Source) NewReader(parts Parts) Reader { return d.chosen.reader(wholeReader{d, parts}) }

// Reader plans what depends on the kind of source. wholeReader has a default for each method, so a new kind embeds it and
// overrides what differs.
type Reader interface {
	// Prepare makes the source's own tables in the work schema.
	Prepare()
	// Load puts the flow's inputs in the staging area.
	Load()
	stage.Source
	check.Source
	// TuneJoins steers the database's joins between the flow and the target, and then restores its settings.
	TuneJoins() (tune, restore step.List)
	// Keep writes the source's own tables together with the target.
	Keep() step.List
	record.Source
	// Changed is the condition for the flow's rows s that have surely changed since the last run, or "" if all is read.
	Changed() string
}

// describe chooses how the main source is read.
func (d wholeSource) describe(ctx context.Context, env *flow.Env, catalog job.Catalog) error {
	if err := d.describeIncrement(ctx, env, catalog); err != nil || d.increment.idle || d.Periods.IsIdle() {
		return err
	}
	if err := d.describeFlow(ctx, *env, catalog); err != nil {
		return err
	}
	if err := d.checkExpressions(); err != nil {
		return err
	}
	d.describeWatermark()
	return nil
}

// describeFlow describes the flow of the source's changes alone, if the mapping's fields and its SQL show that to be enough.
// Otherwise the mapping follows its inputs. The catalog has all files, where that of env may have only the new ones.
func (d *Source) describeFlow(ctx context.Context, env flow.Env, catalog job.Catalog) (err error) {
	m := d.Mapping
	request := flow.Request{Mapping: m, Staging: d.Staging, TargetConn: d.TargetConn, Target: d.Stored.Table, TypeOrigin: d.TypeOrigin,
		Conditions: d.Conditions(), KeepSources: d.Recycles(), Sequences: d.Planner.Project.SequenceColumns(m),
		CollatesKey: !d.IKM.Digests(), Caution: load.Caution(d.Description)}
	if !mustFollow(d.Job) || d.increment.replaces {
		if request.Feed, err = d.describeFeed(env.Catalog); err != nil {
			return err
		}
		if d.Flow, err = env.Describe(ctx, request); err != nil {
			return err
		}
		if !d.outgrowsChanges() {
			d.choose(d.directSource())
			return nil
		}
	}
	groups := len(m.GroupBy) > 0 || m.Having.Text != "" || m.Distinct
	d.following = &following{aggregates: groups || d.Flow != nil && d.Flow.Aggregates()}
	d.choose(followingSource{wholeSource{d}})
	d.window, d.increment.remembers = nil, false
	// A dry run takes no more care than any other, or its mirrors would need other columns.
	request.Feed, request.KeepSources, request.Caution.Always = nil, d.Recycles(), false
	if request.Following, err = d.followRequest(env.Catalog); err != nil {
		return err
	}
	if d.Flow, err = env.Describe(ctx, request); err == nil && d.increment.files && d.whyWhole() != "" {
		d.increment, env.Catalog = increment{}, catalog
		d.Flow, err = env.Describe(ctx, request)
	}
	return err
}

// directSource is the kind of the main source, apart from any mirrors.
func (d *Source) directSource() sourceKind {
	whole := wholeSource{d}
	switch {
	case d.window != nil:
		return journalSource{whole}
	case d.increment.files:
		return filesSource{whole}
	case d.increment.source != "":
		return watermarkSource{whole}
	}
	return whole
}

// DescribeAfterColumns describes what depends on the IKM's columns too.
func (d *Source) DescribeAfterColumns(ctx context.Context, env flow.Env) error {
	d.rereadForNewColumns()
	if err := d.describeLogs(ctx, env); err != nil {
		return err
	}
	return d.describeViews(ctx, env)
}
