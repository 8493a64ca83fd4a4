package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/executor"
	"github.com/kmrun/kmrun/engine/mapping"
	"github.com/kmrun/kmrun/engine/plan"
)

// Plan gives the statements that Run would send. It reads catalogs and changes nothing. With an error it still gives
// the plans of the mappings that have none.
func (p *Project) Plan(ctx context.Context, opts RunOptions) ([]MappingPlan, error) {
	jobs, err := p.jobs(opts)
	if err != nil {
		return nil, p.mask(err)
	}
	reader := p.reader()
	defer reader.Close()
	previewer, run := reader.Previewer(), newRun(opts)
	plans, failed := []MappingPlan{}, map[*mapping.Mapping]bool{}
	var errs diag.List
	for _, job := range jobs {
		m := job.Mapping
		if failed[m] = slices.ContainsFunc(p.spec.Parents(m), func(parent *mapping.Mapping) bool { return failed[parent] }); failed[m] {
			continue
		}
		preview, err := previewer.Preview(ctx, run, job)
		if failed[m] = err != nil; failed[m] {
			errs = append(errs, fmt.Errorf("mapping %s: %w", m.Name, err))
			continue
		}
		plans = append(plans, MappingPlan{Name: m.Name, Target: preview.Target, Statements: p.statements(preview)})
	}
	return plans, p.mask(errs.Err())
}

func (p *Project) statements(preview executor.Preview) []Statement {
	statements := []Statement{}
	add := func(phase, only string, groups ...[]plan.Step) {
		for _, step := range slices.Concat(groups...) {
			if step.SQL == "" {
				continue
			}
			statement := Statement{Phase: phase, Step: step.Name, Place: diag.Pos{File: step.Pos.File, Line: step.Pos.Line}.String(),
				Connection: step.Connection, Only: only, SQL: p.spec.Mask(step.SQL)}
			if step.Only != "" {
				statement.Only = step.Only
			}
			if pipe := step.Pipe; pipe != nil && pipe.File != nil {
				statement.Into = preview.Target
			} else if pipe != nil {
				statement.Into = pipe.Table.String()
			}
			statements = append(statements, statement)
		}
	}
	add("prepare", "", preview.Before)
	quick, staged := preview.Quick, preview.Staged
	if quick == nil {
		return statements
	}
	add("prepare", "", quick.Prepare)
	add("load", "", quick.Load, quick.Stage)
	bad := "if a row is bad"
	if quick.MustCheck {
		bad = ""
	} else {
		add("probe", "", quick.Probe)
	}
	if quick.MustCheck || len(quick.Probe) > 0 || quick.Mode == plan.Streamed {
		if quick.Mode == plan.Streamed {
			add("load", bad, staged.Load)
		}
		if quick != staged {
			add("load", bad, staged.Stage)
		}
		add("check", bad, staged.Check, staged.Recheck, staged.Verdict)
	}
	add("apply", "", quick.Write)
	add("publish", "", quick.Publish)
	add("cleanup", "", quick.Cleanup)
	return statements
}
