package source

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/diag"
)

// A source goes back behind its watermark when its ids restart or it is restored from a backup, but also when its newest
// rows are deleted. Only reading all of it tells these apart. An IKM that can repeat then simply gets every row again. Any
// other gets them as a reload, which has to find that the target lacks none.

var (
	// topResult has the source's highest value, and passedResult a row that the watermark would pass over.
	topResult    step.Slot[highestValue]
	passedResult step.Probe
)

// endsBelowMark holds if the highest value that a query has found is below the watermark, or if it has found none.
type endsBelowMark struct {
	found *step.Slot[highestValue]
	scale scale
	mark  string
}

func (c endsBelowMark) Holds(tally *step.Tally) bool {
	highest := c.found.First(tally).Highest
	return c.scale.later(highest, c.mark) != highest
}

// newlyBehind holds if the source has rows, and ends below the watermark at a value that no earlier run has verified.
type newlyBehind struct {
	endsBelowMark
	verified string
}

func (c newlyBehind) Holds(tally *step.Tally) bool {
	top := c.found.First(tally).Highest
	return top != "" && top != c.verified && c.endsBelowMark.Holds(tally)
}

// checkPosition plans finding out whether the source has gone back. Relation is all of it, on a connection.
func (p watermarkReader) checkPosition(in *flow.Input, connection, relation string, goneBack ...step.Node) step.List {
	past, scale, from := p.increment.past, scaleOf(in), p.readsFrom()
	if from == "" {
		return nil
	}
	// Nearly every run has seen by now that the row at the watermark is still there.
	doubtful := endsBelowMark{&ceilingResult, scale, past.Mark}
	behind := newlyBehind{endsBelowMark{&topResult, scale, past.Mark}, past.Behind}
	speaks := p.Dialects[connection]
	sql, column := p.On(connection), module.Columns(speaks, flow.Plain([]*flow.Field{in.Watermark}))
	return slices.Concat(
		step.When("if no row at the watermark has been seen", doubtful, sql.Ceiling(relation, column).Named("highest").Into(&topResult)),
		step.When("if the source ends below the watermark", behind, sql.PassedOver(relation, scale.literal(speaks, from), column).Into(&passedResult)),
		step.When("", behind, step.When("", &passedResult, goneBack)))
}

// rewind makes the next plan read a source in a database from its start.
type rewind struct{ watermarkReader }

func (p rewind) Evaluate(tally *step.Tally) error {
	inc, top := &p.increment, topResult.First(tally).Highest
	if !p.Strategy.Repeatable {
		// A key would take a new row for the old one that had its id, and a lake or a file could not take the rows back.
		counts := slices.ContainsFunc(p.IKM.Steps, func(stmt *module.Step) bool { return stmt.Counts == "inserted" })
		if len(p.Flow.Key) > 0 || !counts || !p.Commit.CanUndo {
			return p.refuseRewound(top, inc.past.Mark)
		}
		verified := *inc.past
		verified.Behind, inc.verifies = top, &verified
	}
	inc.cause = p.goneBack(top, inc.past.Mark)
	inc.past, inc.reload = nil, !p.Stored.Empty
	p.flagUnread()
	return nil
}

// watchFile plans the same for a file, which is loaded whole in any case. It gives the condition for the rows to read.
func (p watermarkReader) watchFile(in *flow.Input, filter string) string {
	inc, at := &p.increment, p.Dialects[in.At]
	mark, rows := inc.past.Mark, "SELECT * FROM "+p.Staged[in]+" s"
	p.Plan.Load = append(p.Plan.Load, p.checkPosition(in, in.At, rows, draft.Evaluate(restartFile{p, mark}))...)
	if inc.remembers {
		return filter
	}
	return filter + " OR (SELECT max(" + at.Ident(in.Watermark.Name) + ") FROM " + p.Staged[in] + " w) < " + scaleOf(in).literal(at, mark)
}

// restartFile starts a file's watermark anew.
type restartFile struct {
	watermarkReader
	mark string
}

func (p restartFile) Evaluate(tally *step.Tally) error {
	inc, top := &p.increment, topResult.First(tally).Highest
	if inc.remembers {
		return p.refuseRewound(top, p.mark)
	}
	inc.cause, inc.restarts = p.goneBack(top, p.mark), true
	return nil
}

// verifyRewound refuses a run that has found new rows behind the watermark, since a changed row would look the same.
type verifyRewound struct{ watermarkReader }

func (p verifyRewound) Evaluate(*step.Tally) error {
	if p.Tally.Counts[step.Inserted] > 0 {
		return p.refuseRewound(p.increment.verifies.Behind, p.increment.verifies.Mark)
	}
	return nil
}

func (p watermarkReader) goneBack(top, mark string) string {
	return "the source has gone back behind its watermark: " + p.Flow.Inputs[0].Watermark.Name + " ends at " + top + ", and " + mark + " was loaded"
}

func (p watermarkReader) refuseRewound(top, mark string) error {
	return diag.Errorf(diag.Refused, p.Mapping.Source.Incremental.Pos, "%s, so the watermark would skip new rows", p.goneBack(top, mark)).
		WithHint("if the source was reset or restored, run with --reload, which adds the rows that the target lacks (it matches them by key, " +
			"or without a key by their values)")
}
