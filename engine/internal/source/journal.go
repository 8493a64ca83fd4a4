package source

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/core"
	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// journalSource reads the changes that one table's journal has captured since the last run.
type journalSource struct{ wholeSource }

func (s journalSource) Traits() describe.SourceTraits {
	return describe.SourceTraits{Continues: s.resumption.Continues && !s.resumption.Copy, ReadsOnce: true, SaysDeletes: true}
}

func (s journalSource) Show(c *job.IntegrateContext) {
	c.Journal = s.JournalView(s.TargetDialect())
	// A log that does not say which rows are a copy must not get them twice.
	c.Reload = s.resumption.Copy && !s.Stored.Empty && !s.Flow.NamesOperations()
}

func (journalSource) reader(p wholeReader) Reader { return journalReader{changeFlow{p}} }

type journalReader struct{ changeFlow }

func (p journalReader) Load() {
	p.loadFeed(p.Flow.Inputs[0])
	p.loadJoins()
}

// StoreFlow leaves out the waiting rows that the window cannot affect, if its keys say which those are.
func (p journalReader) StoreFlow(shape flow.Shape, f *flow.Flow) step.List {
	key, known := f.FeedKey()
	var steps step.List
	if known && !p.resumption.Copy && len(f.Feed.Absences) == 0 {
		steps, shape = p.Checker.Hold(shape, check.Holding{Key: key, AllDue: &truncatesResult})
	}
	return append(steps, p.changeFlow.StoreFlow(shape, f)...)
}

// Settle turns the stored changes into what the IKM asks for, and counts them.
func (p journalReader) Settle(superseding step.List) step.List {
	view := p.feedView()
	steps := p.count(view, false)
	if !p.Strategy.Repeatable {
		return append(steps, superseding...)
	}
	collapse, recount := p.collapse(view), p.count(view, true)
	if drops := p.dropMisjudged(); len(drops) > 0 {
		steps = slices.Concat(steps, drops, recount)
	}
	// The window has collapsed the changes already, unless rows have come from elsewhere or its keys are not the mapping's.
	var keysRepeat step.Condition = step.Always{}
	if p.Flow.CopiesFeedKey(p.Flow.Key) && (view.Distinct == "key" || !p.KeepsLast()) && !p.HasWaiting() && !view.Spelled {
		keysRepeat = &truncatesResult
	}
	return slices.Concat(steps, p.expandTruncates(view), superseding,
		step.When("if keys may repeat", keysRepeat, slices.Concat(collapse, recount)), p.spareOtherSlices())
}

func (p journalReader) WayPastRejects() string {
	if p.KeepsLast() {
		return ""
	}
	return "fixing the source does not remove these changes from the journal, so"
}

func (journalReader) GuardRereading() step.List { return nil }

// DoubtsDeletes holds if the deletes are inferred from a copy, rather than being real events.
func (p journalReader) DoubtsDeletes() bool {
	return p.resumption.Copy && len(truncatesResult.Rows(p.Tally)) <= 1
}

func (p journalReader) Changed() string {
	if p.resumption.Copy {
		return ""
	}
	return everyRow
}

// loadFeed makes the mapping's window of the journal available in the staging area.
func (p journalReader) loadFeed(in *flow.Input) {
	window, plan := p.window, p.Plan
	view := p.feedView()
	if p.Strategy.Removes {
		plan.Load = append(plan.Load, p.On(window.Connection).Truncates(view).Into(&truncatesResult)...)
	}
	if p.resumption.Missed {
		plan.Load = append(plan.Load, step.Notef("the journal no longer had the changes since this mapping's last run, so it took a new copy"))
	}
	p.Staged[in] = p.readWindow(in, window, view, "window")
}

// dropMisjudged removes the changes from before a column was added that break a rule on that column. The copy that
// follows them has to keep the rule.
func (p journalReader) dropMisjudged() (steps step.List) {
	for _, a := range p.Flow.Feed.Absences {
		broken, _ := p.Checker.BrokenBy(func(rule *check.RuleView) bool { // a CKM that cannot say judges them as they are
			var names []string
			for _, c := range rule.Columns {
				names = append(names, c.Name)
			}
			return !a.Lost && (p.Flow.MayRead(a.Column, rule.Condition, names) || rule.Kind == check.Violation && p.Flow.JoinsBy(a.Column))
		})
		steps = append(steps, p.OnTarget().DropMisjudged(broken, strconv.FormatInt(a.UpTo, 10))...)
	}
	return steps
}

// expandTruncates turns each truncate into a delete of every key that was there. A copy counts as one, too.
func (p journalReader) expandTruncates(view *core.Feed) step.List {
	if !p.Strategy.Removes {
		return nil
	}
	return p.Later(truncateDeletes{p, view})
}

type truncateDeletes struct {
	journalReader
	view *core.Feed
}

func (p truncateDeletes) Steps() step.List {
	truncates := truncatesResult.Rows(p.Tally)
	if p.KeepsLast() {
		truncates = truncates[max(len(truncates)-1, 0):]
	}
	var steps step.List
	for _, truncate := range truncates {
		at := *p.view
		at.Position, at.Sequence = truncate.Position, truncate.Sequence
		at.At = p.TargetDialect().Typed(truncate.CommittedAt, flow.InstantType)
		var owned, stored string
		if !p.Stored.Empty {
			owned, stored = p.Owned(), p.StoredRows()
		}
		steps = append(steps, p.OnTarget().TruncateFlow(&at, stored, owned)...)
	}
	return steps
}

// TuneJoins steers the database's joins between a large window and a large target that is indexed by the key.
func (p journalReader) TuneJoins() (tune, restore step.List) {
	target := p.Stored.Table
	if !p.Keyed() || target == nil || target.Rows < draft.LargeTable ||
		!slices.ContainsFunc(target.Uniques, func(u dialect.Unique) bool { return u.Columns[0] == p.Flow.Key[0].Name }) {
		return nil, nil
	}
	large := largeWindow{}
	return step.When("if the window is large", large, p.OnTarget().WalkIndex()),
		step.When("if the window is large", large, p.OnTarget().PlanAsUsual())
}

type largeWindow struct{}

func (largeWindow) Holds(tally *step.Tally) bool {
	return tally.Counts[step.Read]-tally.Counts[step.Superseded] >= draft.LargeTable
}

func (p journalReader) Remember(next *store.State) {
	definition, inputs, err := definitionAndInputs(p.Job, p.window)
	p.Errs.Add(err)
	next.Subscription = &store.Subscription{Changes: p.window.Changes.Name, Epoch: p.window.Epoch, Position: max(p.window.Head, p.resumption.After),
		Definition: definition, Inputs: inputs, Direct: true}
}

// checkHeldLookups refuses to write a history or a log with whichever version of another history is there by then.
func (d *Source) checkHeldLookups() error {
	m := d.Mapping
	if !m.Streaming.Freshness.Given() || d.Strategy.Repeatable && d.Strategy.Grain != "key_change" {
		return nil
	}
	for _, join := range m.Joins {
		if table := join.Source.Table; table != nil && join.AsOf.Text == "" {
			if _, _, err := d.Planner.Validity(table); err == nil {
				return diag.Invalidf(join.Source.Pos, "`freshness` lets a stream delay a change, and this join would then find a later version in %s "+
					"than the one that was valid for the change", table.Name).
					WithHint("choose the version with `as_of: km_committed_at` in place of a condition in `on`")
			}
		}
	}
	return nil
}

// describeFeed says what the journal's table is to the flow.
func (d *Source) describeFeed(catalog flow.Catalog) (feed *flow.Feed, err error) {
	source := &d.Mapping.Source
	if source.Journal == nil {
		return nil, nil
	}
	window := d.Windows[source.Journal.Table]
	d.window = window
	if err := d.checkHeldLookups(); err != nil {
		return nil, err
	}
	if d.resumption, err = Resume(d.Job, d.Past(), source.Journal, window, d.Reload); err != nil {
		return nil, err
	}
	if err := d.checkOmitted(source, window); err != nil {
		return nil, err
	}
	if d.resumption.Copy && window.Copy == nil {
		return nil, diag.Errorf(diag.Failed, source.Pos, "the target has changed since the run began, and now needs a copy of its source").WithHint("run again")
	}
	if feed, err = d.feedOf(catalog, window); err != nil {
		return nil, err
	}
	feed.Removes, feed.Logs = d.Strategy.Removes, !d.Strategy.Repeatable
	for _, c := range window.Columns {
		if a := window.Absences[c.Name]; a.UpTo > d.resumption.From(window) && (d.resumption.Copy || window.Trial || feed.Logs) {
			feed.Absences = append(feed.Absences, flow.Absence{Column: c.Name, UpTo: a.UpTo, Lost: a.Lost})
		}
	}
	return feed, nil
}

// WayPast says how to get past a waiting change that the mapping fails on, if fixing the source would not do it.
func (d *Source) WayPast() string {
	changesWait := d.window != nil && !d.window.Trial && d.resumption.Continues && d.resumption.After < d.window.Head
	if !changesWait || d.KeepsLast() && d.Strategy.Removes {
		return ""
	}
	if d.Commit.WritesAlone { // finding the change takes dry runs
		return "a change that waits in the journal stays there even if the source is fixed, so change the mapping to let it through"
	}
	return fmt.Sprintf("to go on without the one change that fails, run `kmrun journal skip %s %s` and then run again", d.Mapping.Source.Journal.Journal.Name, d.Mapping.Name)
}
