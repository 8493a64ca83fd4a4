package check

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/core"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/diag"
)

// Guard plans the steps that refuse a run which would wipe or double the target.
type Guard struct {
	*draft.Draft
	reader Source
	// findsMissing means that a step of the IKM stores the missing keys.
	findsMissing bool
}

// NewGuard gives the part of a draft that guards its target.
func NewGuard(p *draft.Draft, reader Source) *Guard { return &Guard{Draft: p, reader: reader} }

// Unless max_deletes says otherwise, a run may remove half of the keys, or this many.
const freeDeletes = 100

// missingTable is the work table behind .Missing.
const missingTable = "missing"

// GuardTable plans the measuring, and gives the step that then refuses a run which would wipe or double the target.
func (p *Guard) GuardTable() (measure, refuse step.List) {
	limit := p.IKM.Values.Limit("max_deletes")
	switch {
	case p.findsMissing:
	case p.MissingKeys != "":
		count, guard := p.guardMissing()
		return append(p.FindMissing(), count...), guard
	case p.Context.Target.Empty && p.Removed == 0:
	case p.Strategy.Removes:
		// Rows without a key have no identity, so all that can be said is by how many the target shrinks.
		measure = p.countLive(1)
		if limit != nil {
			measure = p.countLive(0)
		}
		refuse = step.List{draft.Evaluate(shrinkGuard{p})}
	case p.Strategy.Repeatable || p.Periods != nil:
	default:
		measure = p.reader.GuardRereading()
	}
	return measure, refuse
}

func (p *Guard) countLive(upTo int64) step.List {
	return p.OnTarget().CountLive(p.Owned(), upTo)
}

// guardMissing gives the steps that follow the finding of the missing keys: one measures, and one may refuse the run.
func (p *Guard) guardMissing() (count, guard step.List) {
	g := missingGuard{p}
	return step.When("if many keys are missing", g, p.Later(g)), step.List{draft.Evaluate(g)}
}

// missingGuard applies max_deletes to the missing keys. It holds if there are enough of them to count the live rows.
type missingGuard struct{ *Guard }

// doubtful is how many keys may be missing by mistake. A journal's deletes are real events.
func (p missingGuard) doubtful() int64 {
	if !p.reader.DoubtsDeletes() {
		return 0
	}
	return p.Tally.Counts[step.Missing]
}

func (p missingGuard) Holds(*step.Tally) bool {
	if p.IKM.Values.Limit("max_deletes") != nil || p.Traits().Mirrored {
		return p.doubtful() > 0
	}
	return p.doubtful() > freeDeletes
}

// Steps counts the live rows. The default limit needs only to know whether there are twice as many as are missing.
func (p missingGuard) Steps() step.List {
	if p.IKM.Values.Limit("max_deletes") != nil {
		return p.countLive(0)
	}
	return p.countLive(2 * max(p.doubtful(), freeDeletes))
}

func (p missingGuard) Evaluate(*step.Tally) error { return p.guardDeletes(p.doubtful(), "keys") }

// OfferMissing gives the IKM .Missing.
func (p *Guard) OfferMissing() {
	p.MissingKeys = p.WorkName(p.TargetConn, missingTable)
	job.SetMissing(p.Context, p.MissingKeys)
	p.Integrator.Create = map[string]func(step.Statement) step.List{missingTable: p.takeMissing}
}

// takeMissing lets an IKM's own query give the missing keys, in place of FindMissing.
func (p *Guard) takeMissing(stmt step.Statement) step.List {
	if !p.Context.Snapshot {
		p.Errs.Add(diag.Invalidf(stmt.Pos, "step %s finds the missing keys, which is possible only when .Snapshot is true", stmt.Name).
			WithHint("put the step's text inside {{ if .Snapshot }}, and read .Missing in either case"))
	}
	p.findsMissing = true
	count, guard := p.guardMissing()
	return slices.Concat(p.storeMissing(stmt), count, guard)
}

func (p *Guard) storeMissing(query step.Statement) step.List {
	stored := p.StoreQuery(p.TargetConn, p.MissingKeys, query.SQL, step.Missing)
	stored.Edit(func(s *step.Statement) { s.Pos, s.Authored = query.Pos, query.Authored })
	return stored.Named(query.Name)
}

// RefuseIfLive stops the run if the mapping has a live row in its target.
func RefuseIfLive(p *draft.Draft, refusal error) step.List {
	return slices.Concat(p.OnTarget().CountLive(p.Owned(), 1), step.FailIf(step.AtLeast{Counter: step.Live, N: 1}, refusal))
}

// GuardFile gives the step that refuses a run which would empty a file.
func (p *Guard) GuardFile() step.List {
	if !p.Strategy.Removes || p.Stored.Empty {
		return nil
	}
	return step.List{draft.Evaluate(emptyFileGuard{p})}
}

// emptyFileGuard refuses to replace a file that has rows by one that has none.
type emptyFileGuard struct{ *Guard }

func (p emptyFileGuard) Evaluate(*step.Tally) error { return p.guardEmptying() }

// shrinkGuard applies max_deletes to the number of rows by which the target shrinks.
type shrinkGuard struct{ *Guard }

func (p shrinkGuard) Evaluate(tally *step.Tally) error {
	tally.Counts[step.Live] += p.Removed
	return p.guardDeletes(tally.Counts[step.Live]-tally.Passed(), "rows")
}

// FindMissing stores the live keys of the slice that are neither in the flow nor among its rejects.
func (p *Guard) FindMissing() step.List { return p.Later(missingFinder{p}) }

type missingFinder struct{ *Guard }

func (p missingFinder) Steps() step.List {
	missing := core.MissingQuery{Condition: p.Owned(), Present: p.Context.Flow}
	var steps step.List
	if p.Traits().SaysDeletes {
		missing.Present, missing.Changes = p.Present(), p.Unchecked
	}
	if p.Context.Target.Empty || p.reader.HasNoDeletes() {
		missing.Condition = "1 = 0"
	}
	if p.Tally.Checked {
		missing.Rejected = p.WorkName(p.TargetConn, "rejected")
	}
	if nameless := p.Tally.Counts[step.Nameless]; nameless > 0 && !p.Stored.Empty && !p.Traits().SaysDeletes {
		missing.Condition = "1 = 0"
		steps = append(steps, step.Notef("nothing was deleted, since the key of %s could not be read, so kmrun cannot tell which keys are gone", draft.SpellRows(nameless)))
	}
	for query := range p.OnTarget().Missing(missing).Statements() {
		steps = append(steps, p.storeMissing(query)...)
	}
	return steps
}

func (p *Guard) guardEmptying() error {
	if p.Tally.Passed() > 0 || p.IKM.Values.Bool("allow_empty") {
		return nil
	}
	return p.Refuse("the flow has no rows to write, and would empty %s", p.StateKey()).
		WithHint("check the source; if it really is empty, set `allow_empty: true` under ikm")
}

func (p *Guard) guardDeletes(n int64, what string) error {
	if n <= 0 {
		return nil
	}
	live, limit := p.Tally.Counts[step.Live], p.IKM.Values.Limit("max_deletes")
	// The flow of a mapping that follows lacks the keys that have not changed.
	empties := p.Tally.Passed() == 0 && (!p.Traits().Mirrored || n >= live)
	if err := p.guardEmptying(); err != nil && empties {
		return err
	}
	allowed := n <= freeDeletes || 2*n <= live || empties
	if limit != nil {
		allowed = limit.Allows(n, live)
	}
	if allowed {
		return nil
	}
	return p.Refuse("the run would remove %d of the %d %s in %s, which is more than max_deletes allows", n, live, what, p.Target).
		WithHint("check the source; if they really are gone, raise `max_deletes` under ikm")
}
