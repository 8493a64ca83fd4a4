package commit

import (
	"context"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/evolve"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/record"
	"github.com/kmrun/kmrun/engine/internal/source"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Protocol is how a mapping's writes become permanent.
type Protocol interface {
	Traits() describe.CommitTraits
	// Describe finds out what else the protocol needs, once all the rest is described.
	Describe(context.Context, *describe.Description, job.Catalog) error
	// ReadsOneVersion reports whether the rows that a probe has seen are those that will be written.
	ReadsOneVersion(*draft.Draft) bool
	evolve.Alterer
	// JudgeRejects gives the steps that stop the run if it has too many rejects.
	JudgeRejects(*check.Checker, *check.Auditor) step.List
	// EndAfterChecks plans the rest of a run that does not write the target, and reports whether this is one. If not, the
	// next five plan the write.
	EndAfterChecks(*record.Recorder, *check.Auditor, source.Reader) bool
	// Destination is where a step with pipe=target sends its rows.
	Destination(*draft.Draft) *step.Pipe
	// Guards gives the steps that measure the target, and those that then refuse to wipe or double it.
	Guards(*check.Guard) (measure, refuse step.List)
	// Arrange puts the steps that write in an order in which they commit together.
	Arrange(p *record.Recorder, writes step.List) step.List
	// StoreState gives the steps that commit the mapping's state, given those that write it.
	StoreState(p *record.Recorder, state step.List) step.List
	// Publishes reports whether the run's record has to wait for the steps that follow the commit.
	Publishes(*draft.Draft) bool
	// Finish adapts the whole plan, once it has all its steps.
	Finish(*draft.Draft)
}

// Choose starts from what the target's connection can do. The kind of target and the kind of run each add to that.
func Choose(d *describe.Description) Protocol {
	var chosen Protocol = transactionCommit{}
	if job.IsLake(d.TargetDialect()) {
		chosen = lakeCommit{}
	}
	if d.Mapping.Target.File != nil {
		chosen = fileCommit{chosen}
	}
	if d.NoStreaming || len(d.Mapping.Before) > 0 {
		chosen = enclosedCommit{chosen, d}
	}
	if d.Dry {
		chosen = dryRun{chosen}
	}
	switch {
	case d.OnComputed != nil:
		return computeOnly{chosen}
	case d.CheckOnly:
		return checkOnly{chosen}
	}
	return chosen
}

// transactionCommit writes the target and the state in one transaction.
type transactionCommit struct{}

func (transactionCommit) Traits() describe.CommitTraits {
	return describe.CommitTraits{CanUndo: true, CanStartOver: true}
}
func (transactionCommit) Describe(context.Context, *describe.Description, job.Catalog) error {
	return nil
}

func (transactionCommit) ReadsOneVersion(p *draft.Draft) bool {
	return p.TargetDialect().Features().Snapshots
}

func (transactionCommit) AddColumn(p *draft.Draft, table string, c module.Column, fill string) step.List {
	steps := p.OnTarget().AddColumn(table, c)
	if fill != "" {
		steps = append(steps, p.OnTarget().FillColumn(table, fill, c)...)
	}
	return steps
}

func (transactionCommit) Rewrite(*draft.Draft, *dialect.Table, []dialect.Column) (step.List, bool) {
	return nil, false
}

func (transactionCommit) RefuseDDL(*draft.Draft, step.List) {}

func (transactionCommit) JudgeRejects(p *check.Checker, _ *check.Auditor) step.List {
	return p.LimitRejects()
}

func (transactionCommit) EndAfterChecks(*record.Recorder, *check.Auditor, source.Reader) bool {
	return false
}

func (transactionCommit) Destination(p *draft.Draft) *step.Pipe {
	return &step.Pipe{Connection: p.TargetConn, Table: p.Target, Columns: p.Flow.Plain()}
}

func (transactionCommit) Guards(p *check.Guard) (measure, refuse step.List)      { return p.GuardTable() }
func (transactionCommit) Arrange(_ *record.Recorder, writes step.List) step.List { return writes }

func (transactionCommit) StoreState(p *record.Recorder, state step.List) step.List {
	return slices.Concat(p.IdentifyNew(), state)
}

func (transactionCommit) Publishes(p *draft.Draft) bool {
	for s := range p.Plan.Publish.Statements() {
		if !s.Optional {
			return true
		}
	}
	return false
}

// Finish makes the work tables beforehand on a database where making one would commit.
func (transactionCommit) Finish(p *draft.Draft) { p.HoistDefinitions() }

// enclosedCommit writes in a transaction that the executor has begun, because something else has to commit with the target.
type enclosedCommit struct {
	Protocol
	of *describe.Description
}

// The run cannot start over once the transaction has, or where `before` may have committed for good.
func (c enclosedCommit) Traits() describe.CommitTraits {
	traits := c.Protocol.Traits()
	traits.CanStartOver = traits.CanStartOver && !c.of.NoStreaming && c.of.TargetDialect().Features().TransactionalDDL
	return traits
}

// dryRun writes in a transaction that it shares with other mappings, and that will be rolled back.
type dryRun struct{ Protocol }

func (c dryRun) Traits() describe.CommitTraits {
	traits := c.Protocol.Traits()
	traits.CanStartOver = false
	return traits
}

func (dryRun) Publishes(*draft.Draft) bool { return false }

func (dryRun) RefuseDDL(p *draft.Draft, steps step.List) {
	if len(steps) > 0 && p.CommitsDDL(p.TargetConn) {
		p.Errs.Add(diag.Invalidf(p.Mapping.Target.Pos, "%s has to be created or altered, which this database cannot roll back", p.Target).
			WithHint("try the mapping with `kmrun test`, or in a context with schemas of its own"))
	}
}
