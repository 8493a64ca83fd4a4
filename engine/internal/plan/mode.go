package plan

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/sqltext"
)

func (p *parts) quickestMode(atLeast step.Mode, header *module.Header) step.Mode {
	f, past := p.Flow, p.Past()
	switch {
	case atLeast == step.Staged:
		return step.Staged
	case p.Traits().InTarget:
		return step.Direct
	case atLeast == step.Streamed && p.insertsQuery(header):
		return step.Streamed
	case p.Traits().Mirrored || !f.Simple() || p.Recycles() || past != nil && past.HadViolations:
		return step.Staged
	case p.IKM.HasPhase(module.Checks), len(p.Sequences) > 0: // a write that is rolled back keeps the numbers that it drew
		return step.Staged
	case !p.Strategy.Shortcuts && !f.Inputs[0].Loaded(): // a step may change the source, or read it after the commit
		return step.Staged
	case atLeast == step.Streamed && p.Commit.CanStartOver && p.Loader.CanStream(header):
		return step.Streamed
	case !p.commit.ReadsOneVersion(p.Draft):
		return step.Staged
	}
	return step.Direct
}

// insertsQuery reports whether the source is a query on the target's own database whose rows can go into the target as it
// gives them, with no copy in between. The query then runs once, so it need not give the same rows twice.
func (p *parts) insertsQuery(header *module.Header) bool {
	f, source := p.Flow, p.Flow.Inputs[0]
	switch {
	case source.Spec.Query.Text == "" || source.Loaded() || source.Watermark != nil || p.Mapping.Target.Table == nil:
		return false
	case p.Traits().Mirrored || p.Recycles() || p.IKM.HasPhase(module.Checks) || !p.Strategy.Shortcuts:
		return false
	case !f.OnlySelects() || p.CommitsDDL(p.TargetConn):
		return false
	case !p.Context.Target.Empty: // the query may read the target, through a view or a function too
		return false
	}
	return !sumsUp(source.Spec.Query.Expanded()) && p.Commit.CanStartOver && p.NeedsNoFlow(header)
}

// sumsUp guesses whether a query reads many more rows than it gives. Storing those costs little, and PostgreSQL reads in
// parallel for CREATE TABLE AS but not for INSERT. Either answer gives the same table.
func sumsUp(query string) bool {
	return slices.ContainsFunc(sqltext.Tokens(query), func(t sqltext.Token) bool { return t.Is("group") })
}
