package source

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/kmrun/kmrun/engine/internal/core"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
)

// changesOf chooses the cheapest way that is sure to find all of an input's changes.
func (d *Source) changesOf(ctx context.Context, catalog job.Catalog, m *mirror) (changeFinder, error) {
	in := m.in
	isMain := in == d.Flow.Inputs[0]
	if in.Spec.Journal != nil {
		return d.journalChanges(m)
	}
	if isMain && d.increment.files {
		return newFiles{}, nil
	}
	if in.Drifts() {
		return comparison{}, nil
	}
	if in.Spec.Table != nil && d.ParentOf(in.Spec.Table) != nil {
		return d.parentChanges(ctx, catalog, m)
	}
	if isMain && in.Watermark != nil && len(m.identity) > 0 {
		return watermarkChanges{}, nil
	}
	return comparison{}, nil
}

// comparison reads the whole input, and compares it with the mirror.
type comparison struct{}

func (comparison) way() string { return "are found by reading it whole" }

func (comparison) remember(*store.Following, *store.Mirror) {}

func (comparison) load(p followReader, m *mirror) {
	p.Loader.LoadInput(m.in)
	p.compareAll(m)
}

// compareAll plans taking in all of an input's rows, once they are loaded.
func (p followReader) compareAll(m *mirror) {
	view := p.mirrorView(m)
	view.Rows = m.in.Rows(p.Staged)
	if m.fresh {
		p.fillMirror(m, view.Rows)
		return
	}
	view.Keys = view.Rows
	p.compare(m, view)
}

func (p followReader) compare(m *mirror, view *core.Mirror) {
	if view.Hashed {
		p.storeDelta(m, p.OnStaging().CompareHashes(view))
	} else {
		p.storeDelta(m, p.OnStaging().Compare(view))
	}
}

// watermarkChanges reads the rows from the watermark on, and the keys of all rows, by which it finds those that are gone.
type watermarkChanges struct{}

func (watermarkChanges) way() string { return "come from its watermark and its keys" }

func (watermarkChanges) remember(*store.Following, *store.Mirror) {} // the state has its own place for a watermark

func (watermarkChanges) load(p followReader, m *mirror) {
	newWatermarkReader(p.wholeReader).loadIncrement(m.in)
	if p.FromWatermark() == "" {
		p.compareAll(m)
		return
	}
	view, keys := p.mirrorView(m), m.in.Only(m.in.Identity)
	p.Loader.LoadInput(keys)
	view.Rows, view.Keys = m.in.Rows(p.Staged), keys.Rows(p.Staged)
	p.compare(m, view)
}

// newFiles reads the files that are new. A row stays until a later file has its key again.
type newFiles struct{}

func (newFiles) way() string { return "come from its new files" }

func (newFiles) remember(*store.Following, *store.Mirror) {} // the table files has them

func (newFiles) load(p followReader, m *mirror) {
	p.Loader.LoadInput(m.in)
	view := p.mirrorView(m)
	view.Rows = m.in.Rows(p.Staged)
	if order := m.in.Order; order != nil {
		view.Rows = "(" + p.OnStaging().Newest(view, p.StagingDialect().Ident(order.Name)) + ")"
	}
	if m.fresh {
		p.fillMirror(m, view.Rows)
		return
	}
	// Nothing keeps a file's key unique, so each of its rows counts as changed, and the key's rule sees them all.
	view.Within = "1 = 0"
	p.compare(m, view)
}

// journalChanges reads a window of a journal.
type journalChanges struct {
	key        string
	window     *store.Window
	resumption Resumption
	// numbered means that each commit is a step of its own: its position plus offset.
	numbered  bool
	offset    int64
	truncates step.Slot[truncate]
}

func (d *Source) journalChanges(m *mirror) (changeFinder, error) {
	feed := m.in.Spec.Journal
	j := &journalChanges{key: feed.Key(), window: d.Windows[feed.Table]}
	var err error
	if j.resumption, err = Resume(d.Job, d.Past(), feed, j.window, d.Reload); err != nil {
		return nil, err
	}
	if err := d.checkOmitted(m.in.Spec, j.window); err != nil {
		return nil, err
	}
	if (m.fresh || j.resumption.Copy) && j.window.Copy == nil {
		return nil, diag.Errorf(diag.Failed, m.in.Spec.Pos, "the mapping needs a new copy of %s, and this run has not taken one", feed.Table.Name).WithHint("run it with --reload")
	}
	if m.fresh {
		j.resumption = Resumption{After: j.window.Copy.Position, Continues: true}
	}
	return j, nil
}

// numberCommits gives each commit of the main source's journal a step, if the IKM wants them one by one. A run that starts
// over has no earlier state to go on from, and takes them together.
func (d *Source) numberCommits() {
	f := d.following
	if !f.perCommit || f.startsOver() {
		return
	}
	var readers []*journalChanges
	for _, m := range f.mirrors {
		if feed := m.in.Spec.Journal; feed != nil && feed.Journal == d.Mapping.MainJournal() {
			readers = append(readers, m.changes.(*journalChanges))
		}
	}
	// A copy may stand at the very position that a mirror has reached.
	earliest := readers[0].window.Head
	for _, j := range readers {
		earliest = min(earliest, j.resumption.From(j.window)-1)
	}
	for _, j := range readers {
		j.numbered, j.offset = true, f.first()-earliest
		f.last = max(f.last, j.window.Head+j.offset)
	}
}

// baseOf is what turns the position of a mirror's change into its step, or "" if all its changes share one step.
func (p followReader) baseOf(m *mirror) string {
	if j, isJournal := m.changes.(*journalChanges); isJournal && j.numbered {
		return "(" + strconv.FormatInt(j.offset, 10) + ")"
	}
	return ""
}

func (*journalChanges) way() string { return "come from its journal" }

func (j *journalChanges) remember(all *store.Following, _ *store.Mirror) {
	all.Subscriptions[j.key] = store.Subscription{Changes: j.window.Changes.Name, Epoch: j.window.Epoch, Position: max(j.window.Head, j.resumption.After),
		Definition: mirrorDefinition(all.Definition, j.window)}
}

func (j *journalChanges) load(p followReader, m *mirror) {
	window, in, number := j.window, m.in, slices.Index(p.following.mirrors, m)+1
	if m.fresh {
		copied := windowView(p.Dialects[window.Connection], window, Resumption{Copy: true})
		copied.Head = copied.After
		p.fillMirror(m, p.readWindow(in, window, copied, fmt.Sprint("copy", number)))
	}
	if j.resumption.Missed {
		p.Plan.Load = append(p.Plan.Load, step.Notef("the journal no longer had the changes of %s since this mapping's last run, so it took a new copy", in.Spec.As))
	}
	if !j.resumption.Copy && min(window.Last, window.Head) <= j.resumption.After {
		return
	}
	feed := windowView(p.Dialects[window.Connection], window, j.resumption)
	feed.Distinct, feed.Removes, feed.Totalled, feed.Spelled = "key", true, true, false
	if j.numbered {
		feed.Distinct = "transaction"
	}

	p.Plan.Load = append(p.Plan.Load, p.On(window.Connection).Truncates(feed).Into(&j.truncates)...)
	view := p.mirrorView(m)
	view.Rows, view.Base = p.readWindow(in, window, feed, fmt.Sprint("window", number)), p.baseOf(m)
	p.storeDelta(m, p.OnStaging().JournalDelta(view))
	view.Delta = m.delta
	p.Plan.Load = append(p.Plan.Load, p.Later(truncateRows{p, j, m, *view})...)
	if !j.numbered {
		p.Plan.Load = append(p.Plan.Load, p.OnStaging().DropUnchanged(view).CountedAs(&m.unchanged)...)
	}
}

// truncateRows turns each truncate into the end of every row that was there. A copy counts as one, too.
type truncateRows struct {
	followReader
	changes *journalChanges
	mirror  *mirror
	view    core.Mirror
}

func (p truncateRows) Steps() (steps step.List) {
	j, m, view, truncates := p.changes, p.mirror, p.view, p.changes.truncates.Rows(p.Tally)
	if !j.numbered {
		truncates = truncates[max(len(truncates)-1, 0):]
	}
	for _, truncate := range truncates {
		at := &core.Feed{Position: truncate.Position, Sequence: truncate.Sequence, At: p.StagingDialect().Typed(truncate.CommittedAt, flow.InstantType)}
		if j.numbered {
			view.Step = at.Position + j.offset
		}

		steps = slices.Concat(steps, p.OnStaging().DropBeforeTruncate(&view, at).CountedAs(&m.unchanged),
			p.OnStaging().TruncateMirror(&view, at).CountedAs(&m.added))
	}
	return steps
}
