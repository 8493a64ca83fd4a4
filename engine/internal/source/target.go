package source

import (
	"context"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
)

// loadedTarget is the source of `kmrun check`: the live rows that the mapping has in its target.
type loadedTarget struct{ wholeSource }

// A stored row that breaks a rule stays where it is.
func (loadedTarget) Traits() describe.SourceTraits {
	return describe.SourceTraits{KeepsRejects: true, InTarget: true}
}
func (loadedTarget) reader(p wholeReader) Reader { return targetReader{p} }

func (d loadedTarget) describe(ctx context.Context, env *flow.Env, _ job.Catalog) (err error) {
	if !d.Periods.IsIdle() {
		d.Flow, err = env.Describe(ctx, d.targetRequest())
	}
	return err
}

type targetReader struct{ wholeReader }

func (p targetReader) Load() {
	p.Staged[p.Flow.Inputs[0]] = "(SELECT * FROM " + p.Stored.Quoted + " t WHERE " + p.Owned() + ")"
}

// targetRequest asks for the target's own rows as a flow, under the mapping's key and checks.
func (d *Source) targetRequest() flow.Request {
	m := d.Mapping
	whole := &mapping.Mapping{Name: m.Name, Pos: m.Pos, Automap: true, Key: m.Key, Checks: m.Checks,
		Target: &mapping.Target{Pos: m.Target.Pos, Table: m.Target.Table, Where: m.Target.Where},
		Source: mapping.Source{Pos: m.Target.Pos, Table: m.Target.Table, Connection: d.TargetConn, As: "t"}}
	return flow.Request{Mapping: d.ForAllPeriods(whole), Staging: d.TargetConn, TargetConn: d.TargetConn}
}
