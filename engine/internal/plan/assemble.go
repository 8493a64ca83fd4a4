package plan

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/step"
)

// assemble puts the sections together. After is the plan that has been left for a bad row, or nil.
func assemble(s *draft.Sections, after *step.Plan) *step.Plan {
	phase := func(name string, nodes ...step.Node) step.Node { return step.Phase{Name: name, Body: nodes} }
	plan := s.Plan
	write := phase("apply", s.Write...)
	checkAndWrite := step.List{phase("check", s.Check...), step.Transaction{Kind: step.Write, Body: step.List{write}}}
	if after != nil {
		plan.Watch = nil
		plan.Body = append(step.List{phase("load", fill(s, after.Mode == step.Streamed)...)}, checkAndWrite...)
		return &plan
	}

	if len(s.Watch) > 0 {
		plan.Watch = step.List{step.Transaction{Kind: step.Look, Body: s.Watch}}
	}
	plan.Body = step.List{
		phase("prepare", slices.Concat(step.List{step.Transaction{Kind: step.Look, Body: s.Position}}, s.LoadTables, s.StageTables)...),
		phase("load", step.Transaction{Kind: step.Stage, Body: slices.Concat(s.Load, s.Stage)}),
	}
	leave := step.List{step.Leave{Reason: step.BadRow}}
	afterBadRow := checkAndWrite
	if s.Mode != step.Staged {
		afterBadRow = leave
	}
	var probes step.List
	for _, probe := range s.Probe {
		probes = append(probes, probe, step.If{Label: "if it finds a suspect", Condition: step.AtLeast{Counter: step.Suspects, N: 1}, Body: leave})
	}
	try := step.List{step.Transaction{Kind: step.Write, Body: step.List{phase("probe", probes...), write}}}
	switch {
	case s.MustCheck:
		plan.Body, plan.FallsBack = append(plan.Body, afterBadRow...), s.Mode != step.Staged
	case len(probes) > 0 || s.Mode == step.Streamed:
		plan.Body, plan.FallsBack = append(plan.Body, step.Fallback{Try: try, Else: afterBadRow, OnRefusal: s.Mode == step.Streamed}), s.Mode != step.Staged
	default:
		plan.Body = append(plan.Body, try...)
	}
	return &plan
}

// fill makes the work tables and fills them. It leaves out those of the sources unless withSources is set.
func fill(s *draft.Sections, withSources bool) step.List {
	tables, steps := s.StageTables, s.Stage
	if withSources {
		tables, steps = slices.Concat(s.LoadTables, tables), slices.Concat(s.Load, steps)
	}
	return append(slices.Clip(tables), step.Transaction{Kind: step.Stage, Body: steps})
}
