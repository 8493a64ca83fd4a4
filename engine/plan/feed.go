package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/engine/cdc"
	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/flow"
	"github.com/kmrun/kmrun/engine/mapping"
	"github.com/kmrun/kmrun/engine/module"
)

// The names under which a feed's queries keep their results.
const (
	truncatesResult = "km__truncates"
	countResult     = "km__count"
)

func (j *Job) validateFeed() error {
	m := j.Mapping
	if m.Source.Journal == nil {
		return nil
	}
	if j.Strategy.Removes && !j.Strategy.Repeatable {
		return diag.Invalidf(m.Source.Pos, "a journal gives only what has changed, so %s cannot replace the target with it", j.IKM.Title()).
			WithHint("give the mapping a key and let it merge, or keep a log: `ikm: append`, or `append: true` for a file")
	}
	if j.Strategy.Time != "" && j.Strategy.Grain != "key_time" {
		return diag.Invalidf(m.IKM.Name.Pos, "a journal has a key's changes in their true order, so %s cannot order them by %s", j.IKM.Title(), j.Strategy.Time).
			WithHint("take away the option that names the column")
	}
	for _, filter := range []mapping.SQL{m.Source.Where, m.Where} {
		const marker = "\x00"
		text, _ := j.planner.Project.Render(filter, mapping.Env{Literal: dialect.DuckDB.Literal, Table: dialect.TableName.String, Now: marker}) // its mistakes are reported elsewhere
		if j.Strategy.Removes && strings.Contains(text, marker) {
			return diag.Invalidf(filter.Pos, "a row can leave a filter on the clock with no change for the journal to see").WithHint("filter in a view of the target instead")
		}
	}
	return nil
}

// describeFeed says what the journal's table is to the flow.
func (d *Description) describeFeed(catalog flow.Catalog) (feed *flow.Feed, err error) {
	window := d.Window
	if window == nil {
		return nil, nil
	}
	if d.dialects[window.Connection], err = catalog.Dialect(window.Connection); err != nil {
		return nil, err
	}
	if d.resumption, err = d.Resume(d.past(), window, d.Reload); err != nil {
		return nil, err
	}
	if d.resumption.Copy && window.Copy == nil {
		return nil, diag.Errorf(diag.Failed, d.Mapping.Source.Pos, "the target has changed since the run began, and now needs a copy of its source").WithHint("run again")
	}
	feed = &flow.Feed{Columns: slices.Clone(window.Stored), Key: window.Key, Removes: d.Strategy.Removes, Logs: !d.Strategy.Repeatable}
	for i, c := range window.Columns {
		// The store keeps as text what its own type might not hold. The flow has it as the source does.
		if _, whole, err := d.dialects[window.Connection].Carry(c.Type); err == nil && !whole {
			feed.Columns[i].Type = c.Type
		}
	}
	return feed, nil
}

// keepsLast reports whether the IKM wants only each key's last change, rather than one for each transaction, or all.
func (b *builder) keepsLast() bool {
	return b.Strategy.Repeatable && (b.Strategy.Grain == "key" || b.Strategy.Grain == "any")
}

// feedView is a window of a journal, as km/core/feed.sql sees it.
type feedView struct {
	Changes, Copy, CopiedAt string
	After, Head, CopyAt     int64
	Key                     []module.Column
	// Spelled means that two spellings of one key, such as 1.0 and 1.00, have to be told apart.
	Spelled bool
	// Distinct is key or transaction: of the changes that share it, only the last is read. It is empty for a log.
	Distinct string
	// Last is keepsLast, and Reborn means that it matters even so whether a key was deleted on the way.
	// Position, Sequence and At place one truncate.
	Last, Removes, Reborn  bool
	Position, Sequence, At string
}

func (b *builder) feedView() *feedView {
	window, speaks := b.Window, b.dialects[b.Window.Connection]
	view := &feedView{Changes: window.Changes.Quote(speaks), After: b.resumption.From(window), Head: window.Head, Last: b.keepsLast(), Removes: b.Strategy.Removes}
	if taken := window.Copy; b.resumption.Copy {
		view.Copy, view.CopyAt, view.CopiedAt = taken.Table.Quote(speaks), taken.Position, speaks.Typed(taken.TakenAt, flow.InstantType)
	}
	view.Key = slices.DeleteFunc(module.Columns(speaks, window.Stored), func(c module.Column) bool { return !slices.Contains(window.Key, c.Name) })
	view.Spelled = slices.ContainsFunc(window.Columns, func(c dialect.Column) bool {
		return slices.Contains(window.Key, c.Name) && c.Type.Kind == dialect.Decimal && c.Type.Precision == 0
	})
	// Where deletes are ignored, a key's last row may come before its last change. A column may keep its first value.
	keeps := slices.ContainsFunc(b.columns, func(c module.Column) bool { return c.OnChange == "keep" })
	view.Reborn = keeps && view.Last && view.Removes && b.live == "" && b.home().Features().Transactions
	if b.Strategy.Repeatable {
		if view.Distinct = "transaction"; b.keepsLast() && b.Strategy.Removes && !keeps {
			view.Distinct = "key"
		}
	}
	return view
}

// loadFeed makes the mapping's window of the journal available in the staging area.
func (b *builder) loadFeed(in *flow.Input) {
	window, plan := b.Window, b.plan
	stored := b.usedOfFeed(in)
	with := operands{These: module.Columns(b.dialects[window.Connection], stored), Feed: b.feedView()}
	if b.Strategy.Removes {
		plan.Load = append(plan.Load, keep(truncatesResult, b.core(window.Connection, "feed", "truncates", with))...)
	}
	if b.resumption.Missed {
		plan.Load = append(plan.Load, b.note("the journal no longer had the changes since this mapping's last run, so it took a new copy"))
	}
	brought := slices.Concat(stored, flow.FeedColumns)
	for i, field := range in.Used() {
		if i < len(stored) && stored[i].Type.Kind == dialect.Text && field.Type.IsLongText() {
			brought[i].Type = field.Type
		}
	}
	b.staged[in] = b.bring(&plan.Load, window.Connection, in.At, "window", b.query(window.Connection, "feed", "window", with), brought)
	b.staged[in] = b.typedFeed(in, stored, b.staged[in], func(field *flow.Field) string { return b.fromText(in, field) })
}

// usedOfFeed gives the stored columns that the mapping reads.
func (b *builder) usedOfFeed(in *flow.Input) []dialect.Column {
	return slices.DeleteFunc(slices.Clone(b.Window.Stored), func(c dialect.Column) bool {
		return !slices.ContainsFunc(in.Used(), func(field *flow.Field) bool { return field.Name == c.Name })
	})
}

// typedFeed reads a relation of stored changes, and converts the columns that the store keeps as text.
func (b *builder) typedFeed(in *flow.Input, stored []dialect.Column, relation string, convert func(*flow.Field) string) string {
	var items []string
	for i, field := range in.Used() {
		value := b.dialects[in.At].Ident(field.Name)
		if i < len(stored) && stored[i].Type.Kind == dialect.Text && field.Type.Kind != dialect.Text {
			value = convert(field) + " AS " + value
		} else if field.Type.IsLongText() {
			value = b.dialects[in.At].Cast(value, field.Type) + " AS " + value
		}
		items = append(items, value)
	}
	return "(SELECT " + strings.Join(items, ", ") + " FROM " + relation + " j)"
}

// fromText gives back its type to a column that the store keeps as text, and refuses a value that the type cannot hold.
func (b *builder) fromText(in *flow.Input, field *flow.Field) string {
	at, pos := b.dialects[in.At], in.Spec.Pos
	conversion, err := at.Convert(at.Ident(field.Name), flow.TextType, field.Type)
	if b.errs.Add(err); conversion.Setup != "" {
		b.plan.Load = append(b.plan.Load, Step{Name: "conversions", Pos: pos, Connection: in.At, SQL: conversion.Setup})
	}
	if conversion.Misfit != "" {
		message := at.Literal("column "+field.Name+": ") + " || " + at.Ident(field.Name) + " || " + at.Literal(" does not fit "+field.Type.String()+"; declare a `type` for the column")
		b.plan.Load = append(b.plan.Load, Step{Name: "fits " + field.Name, Pos: pos, Connection: in.At, Assert: true,
			SQL: "SELECT " + message + " FROM " + b.staged[in] + " j WHERE " + conversion.Misfit + " FETCH FIRST 1 ROWS ONLY"})
	}
	return conversion.Value
}

// settleFeed turns the stored changes into what the IKM asks for, and counts them. Further steps may take more rows
// out of the flow before it is counted again.
func (b *builder) settleFeed(further []Step) []Step {
	view := b.feedView()
	count := func(apply func(read, left int64)) []Step {
		return append(keep(countResult, b.core(b.Home, "feed", "count", operands{Feed: view})), then(func() error {
			row := b.tally.Results[countResult][0]
			read, _ := strconv.ParseInt(row["changes"], 10, 64) // the statement gives numbers
			left, _ := strconv.ParseInt(row["remaining"], 10, 64)
			apply(read, left)
			return nil
		}))
	}
	counts := b.tally.Counts
	steps := count(func(read, left int64) { counts["read"], counts["superseded"] = read, read-left })
	if !b.Strategy.Repeatable {
		return append(steps, further...)
	}
	collapse := b.core(b.Home, "feed", "collapse", operands{Feed: view})
	// The window has done this already, unless rows have come from elsewhere or its keys are not the mapping's.
	exact := b.Flow.CopiesFeedKey(b.Flow.Key) && (view.Distinct == "key" || !b.keepsLast()) && !b.hasWaiting() && !view.Spelled
	untidy := func() bool { return !exact || b.Strategy.Removes && len(b.tally.Results[truncatesResult]) > 0 }
	if b.keepsLast() {
		collapse = append(b.core(b.Home, "feed", "keep_first", operands{}), collapse...)
	}
	if view.Reborn && !b.target.Empty {
		collapse = append(b.noteReborn(), collapse...)
	}
	if len(b.Flow.Key) == 0 || b.Strategy.Grain == "key_time" {
		collapse = nil
	}
	recount := count(func(_, left int64) { counts["superseded"] = counts["read"] - left })
	return slices.Concat(steps, b.expandTruncates(view), further, only("if keys may repeat", untidy, append(collapse, recount...)...), b.spareOtherSlices())
}

// noteReborn stores the keys that the window deletes. One that returns gets new first values, as it would if the delete
// had come in a run of its own.
func (b *builder) noteReborn() []Step {
	reborn := b.workName(b.Home, "reborn")
	b.context.Reborn = reborn
	b.progress = append(b.progress, b.core(b.Home, "feed", "renew_first", operands{})...)
	return named("reborn", b.store(b.Home, reborn, b.query(b.Home, "feed", "gone_keys", operands{}), ""))
}

// expandTruncates turns each truncate into a delete of every key that was there. A copy counts as one, too.
func (b *builder) expandTruncates(view *feedView) []Step {
	if !b.Strategy.Removes {
		return nil
	}
	return b.late(func() []Step {
		truncates := b.tally.Results[truncatesResult]
		if b.keepsLast() {
			truncates = truncates[max(len(truncates)-1, 0):]
		}
		var steps []Step
		for _, truncate := range truncates {
			at := *view
			at.Position, at.Sequence = truncate[cdc.PositionColumn], truncate[cdc.SequenceColumn]
			at.At = b.home().Typed(truncate[cdc.CommittedColumn], flow.InstantType)
			with := operands{Feed: &at}
			if !b.target.Empty {
				with.Condition = b.owned()
			}
			if !b.target.Empty && b.addsColumnsLate() {
				with.Condition = "1 = 1"
			}
			steps = append(steps, b.core(b.Home, "feed", "truncate", with)...)
		}
		return steps
	})
}

// spareOtherSlices drops the deletes of keys that live outside the mapping's slice.
func (b *builder) spareOtherSlices() []Step {
	if others := b.outsideSlice(); others != "" && b.Strategy.Removes {
		return b.core(b.Home, "feed", "spare", operands{Others: others})
	}
	return nil
}

// guardsFeed reports whether the flow's deletes are inferred from a copy, rather than being real events.
func (b *builder) guardsFeed() bool {
	return b.resumption.Copy && len(b.tally.Results[truncatesResult]) <= 1
}
