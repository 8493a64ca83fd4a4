package plan

import (
	"context"

	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/commit"
	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/evolve"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/record"
	"github.com/kmrun/kmrun/engine/internal/source"
	"github.com/kmrun/kmrun/engine/internal/stage"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Description is a mapping's description, together with what each part of the planner has found out for itself.
type Description struct {
	*describe.Description
	source     *source.Source
	commit     commit.Protocol
	design     evolve.Design
	rivals     []check.RivalSlice
	inferences []stage.Inference
	auditor    *check.Auditor
	after      step.List
}

// Describe reads the catalogs for one attempt at a mapping. It chooses the kind of source and the commit protocol.
func Describe(ctx context.Context, j *job.Job, catalog job.Catalog, setting job.Setting) (*Description, error) {
	shared, err := describe.New(j, catalog, setting)
	if err != nil {
		return nil, err
	}
	d := &Description{Description: shared, source: source.New(shared), commit: commit.Choose(shared)}
	d.Commit = d.commit.Traits()
	if err := d.DescribeTarget(ctx, catalog); err != nil {
		return nil, err
	}
	env := j.Env(catalog, setting)
	env.SeenColumns = func(m *mapping.Mapping, of *mapping.Source) []dialect.Column {
		return record.SeenColumns(shared, m, of)
	}
	if err := d.source.Describe(ctx, &env, catalog); err != nil {
		return nil, err
	}
	for _, next := range d.questions(ctx, env, catalog) {
		if err := next(); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// questions are what is left to describe once the flow is known, in their order.
func (d *Description) questions(ctx context.Context, env flow.Env, catalog job.Catalog) []func() error {
	shared := d.Description
	rules := func() error { return d.DescribeRules(ctx, env) }
	columns := func() error { return d.DescribeColumns(ctx, env, catalog) }
	audits := func() (err error) { d.auditor, err = check.DescribeAudits(ctx, shared, env); return err }
	switch {
	case d.Flow == nil:
		return []func() error{audits}
	case d.Traits().InTarget:
		return []func() error{rules, columns, audits}
	}
	return []func() error{
		rules,
		func() (err error) { d.rivals, err = check.DescribeRivals(ctx, shared, env); return err },
		func() error { return d.source.DescribeFollowing(ctx, catalog) },
		columns,
		func() error { return d.DescribeHeader(ctx, env) },
		func() error { return d.source.DescribeAfterColumns(ctx, env) },
		func() (err error) { d.after, err = d.AfterScript(ctx, env, d.TargetConn); return err },
		audits,
		func() error { return check.DescribeWaiting(ctx, shared, catalog) },
		func() error { return stage.DescribeUnmatched(ctx, shared, catalog) },
		func() (err error) {
			d.inferences, err = stage.DescribeInferences(ctx, shared, catalog, describeShared)
			return err
		},
		func() error { return d.design.Describe(ctx, shared, catalog) },
		func() error { return d.commit.Describe(ctx, shared, catalog) },
	}
}

func describeShared(ctx context.Context, j *job.Job, catalog job.Catalog, setting job.Setting) (*describe.Description, error) {
	d, err := Describe(ctx, j, catalog, setting)
	if err != nil {
		return nil, err
	}
	return d.Description, nil
}

// Audit gives the steps that audit the target as it is.
func (d *Description) Audit() step.List { return d.auditor.Audit() }

// WayPast says how to get past a waiting change that the mapping fails on, if fixing the source would not do it.
func (d *Description) WayPast() string { return d.source.WayPast() }
