package source

import (
	"cmp"
	"context"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/load"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Views plans the views that a streamed mapping keeps.
type Views struct {
	changeFlow
	// made is the real-time view that the run leaves.
	made *store.View
}

// NewViews gives the part of a draft that keeps the views.
func (d *Source) NewViews(parts Parts) *Views {
	return &Views{changeFlow: changeFlow{wholeReader{d, parts}}}
}

// Remember adds the real-time view to the next state.
func (p *Views) Remember(next *store.State) { next.View = p.made }

// describeViews finds the views that the mapping names, and the real-time view that it made last.
func (d *Source) describeViews(ctx context.Context, env flow.Env) error {
	var names []dialect.TableName
	if view := d.Mapping.Streaming.View; view != nil {
		names = append(names, view.Name)
		if err := d.describeForView(ctx, env); err != nil {
			return err
		}
	}
	for _, refresh := range d.Mapping.Streaming.Refresh {
		if d.Batch == nil {
			names = append(names, refresh.View.Name)
		}
	}
	if d.State != nil && d.State.View != nil {
		names = append(names, d.State.View.Name)
	}
	return d.DescribeOwn(ctx, env.Catalog, slices.Compact(names)...)
}

// describeForView describes the flow and its rules once more, without this run's clock and ID.
func (d *Source) describeForView(ctx context.Context, env flow.Env) (err error) {
	if d.window == nil {
		return nil
	}
	view := *d.Description
	view.OutlivesRun, env.OutlivesRun, d.forView = true, true, &view
	if view.Flow, err = env.Describe(ctx, d.Flow.Request); err != nil {
		return err
	}
	return view.DescribeRules(ctx, env)
}

// RealtimeView plans the view that shows the target with the changes that wait for it. Drop has to precede any change to
// the target's shape, and create to follow it. Both are empty if the view is there as it should be.
func (p *Views) RealtimeView() (drop, create step.List) {
	spec := p.Mapping.Streaming.View
	var made store.View
	if p.State != nil && p.State.View != nil {
		made = *p.State.View
	}
	old := p.OwnTables[made.Name]
	if old != nil && !old.Stored {
		drop = p.OnTarget().DropView(old.Name.Quote(p.TargetDialect()))
	}
	defer func() { drop = append(drop, p.releaseViews()...) }()
	if spec != nil && p.following != nil {
		p.Errs.Add(diag.Invalidf(spec.Pos, "realtime_view cannot show this mapping's waiting changes, since a row cannot be computed from one change alone").
			WithHint("remove realtime_view"))
	}
	if spec == nil || p.window == nil {
		return drop, nil
	}
	if there := p.OwnTables[spec.Name]; there != nil && (len(drop) == 0 || there.Name != old.Name) {
		p.Errs.Add(diag.Invalidf(spec.Pos, "%s exists, and this mapping did not make it", there.Name).WithHint("give realtime_view another name, or drop it"))
	}
	if reason := p.whyNoView(); reason != "" {
		p.Errs.Add(diag.Invalidf(spec.Pos, "realtime_view cannot show this mapping's waiting changes, since %s", reason).WithHint("remove realtime_view"))
		return nil, nil
	}
	lasting, unsent := *p.Source, draft.New(p.forView, step.NewTally(p.Now))
	lasting.Description = p.forView
	view := lasting.NewViews(Parts{Draft: unsent, Loader: load.New(unsent), Checker: check.New(unsent, nil)})
	view.Plan.Mode, view.Unchecked = p.Plan.Mode, p.Unchecked
	view.ReadHeader()
	create = view.defineView(spec.Name)
	p.Errs.Add(view.Errs.Err())
	if len(create) == 0 {
		return nil, nil
	}
	p.made = &store.View{Name: spec.Name, Definition: store.Hash(create.SQL())}
	sameColumn := func(was dialect.Column, is *flow.Column) bool {
		return was.Name == is.Name && is.Stored != nil && !is.Widened()
	}
	// Replacing a view keeps its grants, which dropping it would not.
	if p.OwnTables[spec.Name] != nil && old != nil && len(old.Columns) <= len(p.Flow.Columns) && slices.EqualFunc(old.Columns, p.Flow.Columns[:len(old.Columns)], sameColumn) {
		drop = nil
		if made == *p.made {
			create = nil
		}
	}
	return drop, create
}

// releaseViews drops the real-time views of other mappings that would keep a column of the target from widening.
func (p *Views) releaseViews() step.List {
	if !slices.ContainsFunc(p.Flow.Columns, func(c *flow.Column) bool { return c.Stored != nil && c.Widened() }) {
		return nil
	}
	var steps step.List
	project := p.Planner.Project
	for _, other := range project.Mappings {
		view := other.Streaming.View
		if view != nil && other != p.Mapping && view.Connection == p.TargetConn &&
			(slices.Contains(project.Parents(other), p.Mapping) || slices.Contains(project.Writers(other.Target.Table), p.Mapping)) {
			steps = append(steps, p.OnTarget().ReleaseView(view.Name.Quote(p.TargetDialect()))...)
		}
	}
	return steps
}

func (p *Views) whyNoView() string {
	var elsewhere func(*flow.Input) bool
	elsewhere = func(in *flow.Input) bool {
		return in.Loaded() || in.Reused != nil || slices.ContainsFunc(in.Members, elsewhere)
	}
	switch {
	case p.window.Connection != p.TargetConn:
		return "the journal keeps them on connection " + p.window.Connection + ", which a view on the target's cannot read"
	case slices.ContainsFunc(p.Flow.Inputs[1:], elsewhere):
		return "a lookup reads a file, another mapping or another connection"
	case len(p.Flow.Setup()) > 0:
		return "a column is converted by a function that lasts only for a session"
	case p.Strategy.Time != "" || p.Strategy.Repeatable && p.Strategy.Grain == "key_change" && p.Live == "":
		return p.IKM.Title() + " does not make a key's last change its one live row"
	case slices.ContainsFunc(p.Planner.Project.Parents(p.Mapping), func(parent *mapping.Mapping) bool {
		return parent.Source.Journal != nil && parent.Streaming.Freshness.Given()
	}):
		return "it depends on a mapping that has a `freshness`, whose own changes may also be waiting"
	}
	for _, rule := range p.Rules {
		comparesRows := rule.Kind == mapping.Unique && !flow.Covers(rule.Columns, p.Flow.Key) || rule.Own != nil
		if !rule.Warn && !rule.OfKey && (comparesRows || rule.Parent != nil && elsewhere(rule.Parent)) {
			return "the view could not check rule " + rule.Name + " on them"
		}
	}
	return ""
}

// withoutRejects leaves out of some changes those that the checks will reject.
func (p *Views) withoutRejects(changes string) string {
	broken, err := p.Checker.BrokenRow()
	p.Errs.Add(err)
	if broken == "" {
		return changes
	}
	return "(SELECT * FROM " + changes + " f WHERE " + dialect.Fails(p.TargetDialect(), broken) + ")"
}

func (p *Views) defineView(name dialect.TableName) step.List {
	f, targetDialect, source := p.Flow, p.TargetDialect(), p.Flow.Inputs[0]
	feed, columns := p.feedView(), module.Columns(targetDialect, usedOfFeed(source, p.window))
	waiting := "(" + p.OnTarget().WaitingChanges(feed, p.Names.Table("state").Quote(targetDialect), p.StateKey(), columns) + ")"
	typed := p.readFeed(source, p.window, waiting)
	joined, joinedColumns := f.Joined(flow.Shape{Staged: flow.Staged{source: typed}})
	changes := p.withoutRejects("(" + f.Converted("("+joined+")", joinedColumns, false) + ")")
	keyed := p.Strategy.Repeatable && len(f.Key) > 0
	return p.OnTarget().CreateView(feed, name.Quote(targetDialect), waiting, changes, cmp.Or(p.Live, everyRow), keyed)
}

// RefreshViews brings a run's materialized views up to date. A stream does so at their own freshness instead.
func (p *Views) RefreshViews() step.List {
	var steps step.List
	for _, refresh := range p.Mapping.Streaming.Refresh {
		name := refresh.View.Name
		if found := p.OwnTables[name]; found != nil {
			name = found.Name
		}
		// A materialized view cannot be made before the target that it reads.
		if p.Batch == nil && p.Stored.Exists {
			steps = append(steps, p.OnTarget().Refresh(name.Quote(p.TargetDialect())).Named("refresh "+name.String())...)
		}
	}
	return steps
}
