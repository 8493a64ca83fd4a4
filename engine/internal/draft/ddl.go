package draft

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// Define makes an empty work table with the columns of a relation.
func (p *Draft) Define(connection, table, relation string) step.List {
	return p.On(connection).CreateLike(table, relation).Edit(func(s *step.Statement) { s.Aside = p.CommitsDDL(connection) })
}

// HoistDefinitions makes the work tables before the transactions that fill them, wherever DDL would commit.
func (p *Draft) HoistDefinitions() {
	plan := p.Plan
	plan.Prepare.Edit(func(s *step.Statement) { s.Aside = s.Into == "" && s.Sink == nil && p.CommitsDDL(s.Connection) })
	for _, group := range []*step.List{&plan.Load, &plan.Stage, &plan.Write} {
		for i, node := range *group {
			if s, ok := node.(step.Statement); ok && p.CommitsDDL(s.Connection) && (s.Creates != nil || s.Authored == s.SQL && onlyCreates(s.SQL)) {
				s.Aside = true
				(*group)[i] = s
			}
		}
		// What the IKM defines may rest on the tables of its own checks, or on the target's new shape, so then it waits for its turn.
		if group != &plan.Write || !p.IKM.HasPhase(module.Checks) && !p.ShapesAside {
			var definitions step.List
			definitions, *group = group.SplitAside()
			if group == &plan.Load {
				plan.LoadTables = definitions
			} else {
				plan.StageTables = append(plan.StageTables, definitions...)
			}
		}
	}
}

// onlyCreates reports whether a statement of a KM or a script makes something without reading any rows. Such a one is sent before the
// transaction, as the manual says. The driver refuses any other DDL inside it, so neither answer commits a half-written target.
func onlyCreates(statement string) bool {
	tokens := sqltext.Tokens(statement)
	return len(tokens) > 0 && tokens[0].Is("create") && !slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return t.Is("select") })
}
