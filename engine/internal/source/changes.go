package source

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/core"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// truncate places one truncate in a journal. A copy of the table counts as one, too.
type truncate struct {
	Position    int64  `column:"km_position"`
	Sequence    int64  `column:"km_sequence"`
	CommittedAt string `column:"km_committed_at"`
}

// changeCount counts the changes that a flow stands for, and its rows that are and are not deletes.
type changeCount struct {
	Changes   int64 `column:"changes"`
	Remaining int64 `column:"remaining"`
	Gone      int64 `column:"gone"`
}

var (
	truncatesResult step.Slot[truncate]
	countResult     step.Slot[changeCount]
)

// countChanges takes the run's counts from countResult. A recount leaves the number of rows read as it is.
type countChanges struct{ recount bool }

func (c countChanges) Evaluate(tally *step.Tally) error {
	counted := countResult.First(tally)
	if !c.recount {
		tally.Counts[step.Read] = counted.Changes
	}
	tally.Counts[step.Superseded] = tally.Counts[step.Read] - counted.Remaining
	return nil
}

// feedOf describes a journal's table, whatever is made of its changes.
func (d *Source) feedOf(catalog flow.Catalog, window *store.Window) (feed *flow.Feed, err error) {
	if d.Dialects[window.Connection], err = catalog.Dialect(window.Connection); err != nil {
		return nil, err
	}
	feed = &flow.Feed{Columns: slices.Clone(window.Stored), Source: window.Columns, Stored: window.Stored, Key: window.Key, Overflows: window.Overflows}
	for i, c := range window.Columns {
		// The store keeps as text what its own type might not hold. The flow has it as the source does.
		if _, whole, err := d.Dialects[window.Connection].Carry(c.Type); err == nil && !whole {
			feed.Columns[i].Type = c.Type
		}
	}
	return feed, nil
}

// checkOmitted refuses to copy a column that the JKM cannot capture, or to let it go stale in a target that has it.
func (d *Source) checkOmitted(source *mapping.Source, window *store.Window) error {
	m := d.Mapping
	for _, name := range window.Omitted {
		at := slices.IndexFunc(m.Columns, func(c mapping.Column) bool { return strings.EqualFold(c.Name.Text, name) })
		named := at >= 0 && m.Columns[at].Expr.Text == "" && m.Columns[at].Value == nil
		stored := at < 0 && m.Automap && d.Stored.Table != nil &&
			slices.ContainsFunc(d.Stored.Table.Columns, func(c dialect.Column) bool { return strings.EqualFold(c.Name, name) && !c.Generated })
		if (named || stored) && source == &m.Source {
			return diag.Invalidf(m.Source.Pos, "column %s of %s is generated, and the journal cannot capture it, so the target's %[1]s could not be kept right", name, m.Source.Journal.Table.Name).
				WithHint("compute it under `columns`, or drop it from the target; on PostgreSQL, JKM trigger captures stored generated columns")
		}
	}
	return nil
}

// windowView reads a window from where a mapping takes it up.
func windowView(speaks dialect.Dialect, window *store.Window, from Resumption) *core.Feed {
	view := &core.Feed{Changes: window.Changes.Quote(speaks), After: from.From(window), Head: window.Head}
	if taken := window.Copy; from.Copy {
		view.Copy, view.CopyAt, view.CopiedAt = taken.Table.Quote(speaks), taken.Position, speaks.Typed(taken.TakenAt, flow.InstantType)
	}
	view.Key = slices.DeleteFunc(module.Columns(speaks, window.Stored), func(c module.Column) bool { return !slices.Contains(window.Key, c.Name) })
	view.Spelled = slices.ContainsFunc(window.Columns, func(c dialect.Column) bool {
		return slices.Contains(window.Key, c.Name) && c.Type.Kind == dialect.Decimal && c.Type.Precision == 0
	})
	return view
}

func (p changeFlow) feedView() *core.Feed {
	view := &core.Feed{}
	if window := p.window; window != nil {
		view = windowView(p.Dialects[window.Connection], window, p.resumption)
		view.Skips = slices.DeleteFunc(slices.Clone(window.Skips), func(s store.Skip) bool { return s.Mapping != p.Mapping.Name || s.Position <= view.After })
	}
	view.Last, view.Removes = p.KeepsLast(), p.Strategy.Removes
	// Where deletes are ignored, a key's last row may come before its last change. A column may keep its first value.
	keeps := slices.ContainsFunc(p.Columns, func(c module.Column) bool { return c.OnChange == "keep" })
	view.Reborn = keeps && view.Last && view.Removes && p.Live == ""
	if p.Strategy.Repeatable {
		view.Distinct = "transaction"
		if p.KeepsLast() && p.Strategy.Removes && !keeps {
			view.Distinct = "key"
		}
		view.Totalled = p.window != nil && view.Removes && !p.HasWaiting() && len(p.Flow.Feed.Absences)+len(view.Skips) == 0
	}
	if target := p.Stored.Table; view.Distinct == "key" && view.Copy == "" && target != nil && !p.Stored.Empty {
		view.Hot = view.Head-view.After > max(draft.LargeTable, 10*target.Rows)
	}
	return view
}

// changeFlow plans what a flow of changes needs, whether they come from a journal or from mirrors.
type changeFlow struct{ wholeReader }

// count counts the stored changes. A recount leaves the number of rows read as it is.
func (p changeFlow) count(view *core.Feed, recount bool) step.List {
	return append(p.OnTarget().CountChanges(view).Into(&countResult), draft.Evaluate(countChanges{recount}))
}

func (p changeFlow) HasNoDeletes() bool {
	counted := countResult.Rows(p.Tally)
	return len(counted) > 0 && counted[0].Gone == 0
}

// collapse keeps those of a key's changes that the IKM asks for.
func (p changeFlow) collapse(view *core.Feed) step.List {
	steps := p.OnTarget().Collapse(view)
	if p.KeepsLast() {
		steps = slices.Concat(p.keepFirst(), steps)
	}
	if view.Reborn && !p.Stored.Empty {
		steps = append(p.noteReborn(), steps...)
	}
	if len(p.Flow.Key) == 0 || p.Strategy.Grain == "key_time" {
		return nil
	}
	return steps
}

// keepFirst gives a key's last change the first values that would have passed the checks in a run of their own.
func (p changeFlow) keepFirst() step.List {
	steps := p.OnTarget().KeepFirst()
	if len(steps) == 0 {
		return nil
	}
	broken, _ := p.Checker.BrokenRow() // a CKM that cannot say judges the last change, with the first values in it
	return append(p.OnTarget().DropFixed(broken), steps...)
}

// noteReborn stores the keys that the window deletes. One that returns gets new first values, as it would if the delete
// had come in a run of its own.
func (p changeFlow) noteReborn() step.List {
	reborn := p.WorkName(p.TargetConn, "reborn")
	p.Context.Reborn = reborn
	return p.StoreQuery(p.TargetConn, reborn, p.OnTarget().GoneKeys(), nil).Named("reborn")
}

// spareOtherSlices drops the deletes of keys that live outside the mapping's slice.
func (p changeFlow) spareOtherSlices() step.List {
	if others := p.Checker.Slicer.OutsideSlice(); others != "" && p.Strategy.Removes {
		return p.OnTarget().Spare(others)
	}
	return nil
}
