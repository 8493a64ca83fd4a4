package check

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// Checker plans the CKM's steps for the flow's rules, and the verdict on the rows that break them.
type Checker struct {
	*draft.Draft
	Recycler *Recycler
	Slicer   *Slicer
	// Reader has to be set before the flow is checked.
	Reader Source
}

// Source is what the checks and the guards ask of the source's reader.
type Source interface {
	// Retries reports whether the next run computes the keys of rejected rows again, and whether this one does.
	Retries() (next, now bool)
	// WayPastRejects starts the advice for a run that has too many rejects. It is empty if fixing the source will do.
	WayPastRejects() string
	// GuardRereading refuses a run that could give an IKM which only adds rows the same rows again.
	GuardRereading() step.List
	// DoubtsDeletes reports whether the flow's deletes are inferred, and so have to pass max_deletes.
	DoubtsDeletes() bool
	// HasNoDeletes reports whether the run has counted the flow's deletes, and found none.
	HasNoDeletes() bool
}

// New gives the part of a draft that checks its flow.
func New(p *draft.Draft, rivals []RivalSlice) *Checker {
	return &Checker{Draft: p, Recycler: &Recycler{Draft: p}, Slicer: &Slicer{Draft: p, rivals: rivals}}
}

// maxRechecks bounds a chain of rows that are each rejected for the one before, since every link costs a pass.
const maxRechecks = 50

// markChecked tells later steps that the flow's rejects are in a table of their own.
type markChecked struct{}

func (markChecked) Evaluate(tally *step.Tally) error {
	tally.Checked = true
	return nil
}

// PlanChecks plans the CKM's steps, and what follows from their findings. The steps of judge decide whether the run goes on.
func (p *Checker) PlanChecks(header *module.Header, judge step.List) {
	p.Slicer.claimKeys()
	plan := p.Plan
	c := &checkContext{Scope: p.NewScope(p.TargetConn, "ckm_", p.Tally), Target: p.ShownTarget(), Flow: p.Unchecked, Errors: p.ErrorTable().Quote(p.TargetDialect())}
	c.Options, c.Columns, c.Key = p.CKM.Values, p.Context.Columns, p.Context.Key
	c.Rules = p.ruleViews(header, false)
	ckm := p.bindChecker(c)
	p.Errs.Add(job.Refusal(ckm.Header(), p.Mapping.CKM.Name.Pos, p.CKM))
	errorTable := c.Errors
	diversion := p.Recycler.divertErrors(c, ckm.Header())
	ckm.Around()
	if plan.Mode == step.Streamed {
		return
	}
	plan.Probe = append(plan.Probe, ckm.Steps(module.Probe)...)
	checks := ckm.Steps(module.Checks)
	p.Progress = append(p.Progress, ckm.Steps(module.Apply)...)
	ownChecks := p.Integrator.Steps(module.Checks)
	unprobed := len(checks) > 0 && !p.CKM.HasPhase(module.Probe)
	expectsRejects := p.Past() != nil && p.Past().HadViolations && !p.Traits().InTarget
	plan.MustCheck = len(ownChecks) > 0 || unprobed || expectsRejects
	plan.Publish = append(plan.Publish, ckm.Steps(module.Publish)...)
	if plan.Mode != step.Staged {
		return
	}
	setAside := slices.Concat(p.OnTarget().SetAside(c.Errors), p.OnTarget().RemoveRejected())
	plan.Check = append(plan.Check, draft.Evaluate(markChecked{}))
	if p.Attempt > 0 {
		plan.Check = append(plan.Check, p.OnTarget().ForgetAttempt(errorTable)...)
	}
	plan.Check = slices.Concat(plan.Check, diversion, p.Define(p.TargetConn, p.WorkName(p.TargetConn, "rejected"), p.Unchecked).Named("start_rejected"), checks, setAside)
	var recheck step.List
	// Where no reject can be allowed, the first round settles the outcome.
	_, retried := p.Reader.Retries()
	tolerates := p.Tolerant() || p.HasWaiting() || retried || p.Traits().Resumes
	if !p.Traits().InTarget && tolerates && slices.ContainsFunc(c.Rules, func(r *RuleView) bool { return r.cascades }) {
		again := *c
		again.Rules = slices.DeleteFunc(p.ruleViews(header, true), func(r *RuleView) bool { return !r.cascades || r.Severity != "error" })
		perRule := p.bindChecker(&again).Steps(module.Checks).Filter(func(s step.Statement) bool { return s.Rule > 0 })
		recheck = slices.Concat(perRule, setAside)
	}
	// Rejecting a row can orphan another, or leave a stored value in another's way.
	endless := p.Refuse("each rejected row made other rows break a rule, and this went on for %d rounds, so the target is untouched", maxRechecks).
		WithHint("fix the rows that were rejected first; see them with `kmrun errors %s`", p.Mapping.Name)
	plan.Check = append(plan.Check, step.Repeat{Body: recheck, Limit: maxRechecks, Exceeded: endless})
	plan.Check = slices.Concat(plan.Check, p.Recycler.logOnce(c.Errors), p.countRejects(c.Errors), judge, ownChecks)
}

func (p *Checker) bindChecker(c *checkContext) *draft.Binding {
	ckm := p.Bind(p.CKM, &c.Scope, c, p.TargetConn, "ckm_")
	ckm.EachRule = func(do func(string, int)) {
		for _, rule := range c.Rules {
			c.Rule = rule
			do(rule.Name, rule.result)
		}
	}
	return ckm
}

// RetireRejects sets the rejects of the run's earlier commits apart, since each flow numbers its rows anew.
func (p *Checker) RetireRejects() step.List {
	if p.Earlier == nil || !slices.ContainsFunc(p.Earlier.Rules, func(r store.RuleResult) bool { return r.Violations > 0 && !r.Audit }) {
		return nil
	}
	return p.OnTarget().RetireRejects(p.ErrorTable().Quote(p.TargetDialect()))
}
