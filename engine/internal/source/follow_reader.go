package source

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// followingSource computes the flow from mirrors of the inputs, for the keys that their changes lead to.
type followingSource struct{ wholeSource }

func (s followingSource) Traits() describe.SourceTraits {
	f, traits := s.following, s.directSource().Traits()
	traits.Mirrored, traits.StartsOver = true, f.startsOver()
	traits.SaysDeletes = f.perCommit || f.whole == "" && s.Strategy.Removes
	for _, m := range f.tables() {
		traits.Mirrors, traits.MirroredInputs = append(traits.Mirrors, m.Table), append(traits.MirroredInputs, m.in)
	}
	// The mirrors have a rejected row for as long as its source does. That is enough unless the row has to outlast its
	// source's, as it does where no row is ever removed.
	traits.KeepsRejects = s.Strategy.Removes || len(s.Mapping.Feeds()) > 0 || f.aggregates
	return traits
}

func (s followingSource) Show(c *job.IntegrateContext) {
	s.showIncrement(c)
	c.Journal = s.JournalView(s.TargetDialect())
}

func (s followingSource) reader(p wholeReader) Reader {
	return followReader{changeFlow{p}, s.directSource().reader(p)}
}

type followReader struct {
	changeFlow
	// main keeps the progress through the main source, if that has a watermark or is a set of files.
	main Reader
}

// Settle counts the stored rows. The scope has each key once for each step, so only a key's last step may have to be picked.
func (p followReader) Settle(superseding step.List) step.List {
	if !p.Traits().SaysDeletes {
		return superseding
	}
	view := p.feedView()
	steps := p.count(view, false)
	if !p.Strategy.Repeatable {
		return append(steps, superseding...)
	}
	if collapse := p.collapse(view); p.following.perCommit && p.KeepsLast() {
		steps = slices.Concat(steps, collapse, p.count(view, true))
	}
	return append(steps, p.spareOtherSlices()...)
}

func (p followReader) Retries() (next, now bool) { return p.retriesKeys(), p.hasRetries() }
func (p followReader) WayPastRejects() string    { return p.main.WayPastRejects() }
func (p followReader) GuardRereading() step.List { return p.main.GuardRereading() }
func (p followReader) Notes() step.List          { return p.main.Notes() }
func (p followReader) Record() step.List         { return p.main.Record() }

// DoubtsDeletes holds unless all the deletes come from journals, where they are real events.
func (p followReader) DoubtsDeletes() bool {
	inferred := func(m *mirror) bool { return m.in.Spec.Journal == nil && m.changed(p.Tally) > 0 }
	return !p.Traits().SaysDeletes || p.following.startsOver() || p.Reload || slices.ContainsFunc(p.following.mirrors, inferred)
}

func (p followReader) Changed() string {
	if f := p.following; f.whole != "" || f.startsOver() || (mostChanged{&scope{followReader: p}}).Holds(p.Tally) {
		return ""
	}
	return everyRow
}
func (p followReader) Remember(state *store.State) {
	p.main.Remember(state)
	f := p.following
	next := &store.Following{Definition: f.definition, Step: f.last, Mirrors: map[string]store.Mirror{}, Subscriptions: map[string]store.Subscription{},
		Retries: p.keepsRejected()}
	for _, m := range f.mirrors {
		own := m.next(p.Tally)
		m.changes.remember(next, &own)
		next.Mirrors[m.name] = own
	}
	if f.totals != nil {
		next.Mirrors[totalsName] = f.totals.Mirror
	}
	state.Following = next
}
