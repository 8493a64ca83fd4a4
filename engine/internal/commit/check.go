package commit

import (
	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/record"
	"github.com/kmrun/kmrun/engine/internal/source"
	"github.com/kmrun/kmrun/engine/internal/step"
)

// checkOnly is the protocol of `kmrun check`. It commits the rejects and the run's record, and leaves the target and its
// state as they are.
type checkOnly struct{ Protocol }

// JudgeRejects runs the audits even if a rule is broken, so that one check reports both.
func (checkOnly) JudgeRejects(p *check.Checker, audits *check.Auditor) step.List {
	return append(audits.Queries(), p.RefuseRejects()...)
}

func (checkOnly) EndAfterChecks(p *record.Recorder, audits *check.Auditor, _ source.Reader) bool {
	p.Plan.Write = p.CountFlow()
	if !p.Stored.Empty && p.Slice != "" {
		none := step.Notef("no row was checked, since %s has no rows in the slice %s; choose another slice with --now or --var", p.Target, p.Slice)
		p.Plan.Write = append(p.Plan.Write, step.When("", step.Not{Condition: step.AtLeast{Counter: step.Read, N: 1}}, step.List{none})...)
	}
	if p.Plan.Mode == step.Staged { // the audits' queries have run with the checks
		p.Plan.Write = append(p.Plan.Write, audits.Verdict()...)
	} else {
		p.Plan.Write = append(p.Plan.Write, audits.Audit()...)
	}
	p.AddRecord(false)
	return true
}
