package source

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// A row of a join or a total depends on other rows than the one that has changed. So such a mapping keeps a mirror of
// each input, finds the keys that the old and the new versions of the changed rows lead to, and computes its flow for
// those keys alone. The checks and the IKM get that flow, with a row that is gone for each key that it no longer has.
//
// The mirrors count their changes in steps. The state, which commits with the target, holds the last step that the
// target shows, and a run first takes back any later one.

// following is how one run follows its inputs.
type following struct {
	definition string
	// past is nil if every row has to be computed, since the target is new or the mapping has changed.
	past *store.Following
	// whole says why each run computes every row, if it does.
	whole   string
	mirrors []*mirror
	// totals is set if each group's sums are kept, so that a change can be added to them.
	totals *mirror
	// aggregates means that a row may be computed from several.
	aggregates bool
	// perCommit means that the IKM gets a key's row at each commit of the source, and not only at the last.
	perCommit bool
	// applied is the step that the target shows, and last the one that it is going to.
	applied, last int64
	progress      dialect.TableName
	// existing holds those of its tables that are there.
	existing map[dialect.TableName]bool
}

// first is the step of all changes that are not dated by a commit.
func (f *following) first() int64 { return f.applied + 1 }

// mustFollow reports whether the mapping's own fields show that the changes of its main source are not all that it needs.
func mustFollow(j *job.Job) bool {
	m, main := j.Mapping, j.Mapping.Source
	if len(m.Feeds()) > 0 && (main.Journal == nil || m.JoinsJournal()) {
		return true
	}
	if !m.IsIncremental() || j.Strategy.IsLog() {
		return false
	}
	followed := func(join mapping.Join) bool { return join.Type != mapping.Lookup || join.Follow }
	if main.Union != nil || len(m.GroupBy) > 0 || m.Having.Text != "" || m.Distinct || slices.ContainsFunc(m.Joins, followed) {
		return true
	}
	if main.Journal != nil {
		return !j.Strategy.Repeatable
	}
	// A row that its writer has recycled or restated can lie below a watermark.
	return j.Strategy.Removes || main.Changes || main.Table != nil && j.ParentOf(main.Table) != nil
}

// mayOutgrow is what can be said of outgrowsChanges for a journal's mapping without describing it. It errs towards yes.
func mayOutgrow(j *job.Job, window *store.Window) bool {
	m, pieces := j.Mapping, []mapping.SQL{j.Mapping.Source.Where, j.Mapping.Where}
	var key []string
	for _, name := range m.Key {
		i := slices.IndexFunc(m.Columns, func(c mapping.Column) bool { return strings.EqualFold(c.Name.Text, name.Text) })
		if i < 0 || m.Columns[i].Value == nil && m.Columns[i].Expr.Text == "" {
			key = append(key, strings.ToLower(name.Text))
		} else {
			key = append(key, strings.TrimPrefix(strings.ToLower(m.Columns[i].Expr.Text), strings.ToLower(m.Source.As)+"."))
		}
	}
	for _, join := range m.Joins {
		pieces = append(pieces, join.On, join.AsOf, join.Pick)
	}
	conditions := len(pieces)
	for _, c := range m.Columns {
		pieces = append(pieces, c.Expr)
	}
	for i, sql := range pieces {
		if !j.Strategy.IsLog() && flow.MayDrift(sql, i < conditions) {
			return true
		}
	}
	return j.Strategy.Removes && slices.ContainsFunc(window.Key, func(name string) bool { return !slices.Contains(key, strings.ToLower(name)) })
}

// followDefinition is a hash of all that decides the rows of a mapping that follows.
func followDefinition(j *job.Job) (string, error) {
	m := *j.Mapping
	if len(m.GroupBy) == 0 { // or the kept sums would be those of another expression
		m.Columns = slices.DeleteFunc(slices.Clone(m.Columns), changesNoRow)
	}
	s := &signature{parts: []string{fmt.Sprint(j.Strategy.Removes)}, pieces: []mapping.SQL{m.Target.Where}}
	s.addMapping(&m)
	m.Walk(func(source *mapping.Source) bool {
		s.parts = append(s.parts, source.As)
		if source.Incremental != nil {
			s.parts = append(s.parts, source.Incremental.Column.Text)
		}
		return true
	})
	for _, join := range m.Joins {
		s.parts = append(s.parts, fmt.Sprint(join.Follow))
	}
	s.addKeyAndConditions(j)
	return hashOf(j, s.parts, s.pieces...)
}

// mirrorDefinition adds the columns of a journal's table, since a mirror has to be made anew when they change.
func mirrorDefinition(definition string, window *store.Window) string {
	parts := append([]string{definition}, slices.Sorted(maps.Keys(window.Overflows))...)
	for _, c := range window.Columns {
		parts = append(parts, c.Name, c.Type.String())
	}
	return store.Hash(parts...)
}

// outgrowsChanges reports whether the described flow depends on more than each changed row of its main source.
func (d *Source) outgrowsChanges() bool {
	f, source := d.Flow, d.Mapping.Source
	switch {
	case !d.Mapping.IsIncremental() || d.Strategy.IsLog():
		return false
	case f.Aggregates():
		return true
	case d.increment.files: // reading them all again could repeat a key
		return false
	case source.Journal != nil && d.Strategy.Removes && !f.HasFeedKey():
		return true
	}
	return f.Outside() != "" || f.Inputs[0].Drifts()
}

// followRequest describes the mapping's journals as tables, and asks for the columns that locate a parent's rows.
func (d *Source) followRequest(catalog flow.Catalog) (*flow.Following, error) {
	request := &flow.Following{Journals: map[*mapping.Source]*flow.Feed{}, Carried: map[*mapping.Source][]string{}}
	var err error
	d.Mapping.Walk(func(source *mapping.Source) bool {
		if source.Journal != nil && err == nil {
			request.Journals[source], err = d.feedOf(catalog, d.Windows[source.Journal.Table])
		} else if source.Table != nil && d.ParentOf(source.Table) != nil {
			request.Carried[source] = locatorOf(d.ParentOf(source.Table), source)
		}
		return source.Mapping == nil
	})
	return request, err
}

// DescribeFollowing chooses how each input tells its changes.
func (d *Source) DescribeFollowing(ctx context.Context, catalog job.Catalog) (err error) {
	f := d.following
	if f == nil {
		return nil
	}
	if f.definition, err = followDefinition(d.Job); err != nil {
		return err
	}
	var before store.Following
	if d.State != nil && d.State.Following != nil {
		before = *d.State.Following
	}
	if past := d.Past(); past != nil && before.Definition == f.definition {
		f.past = past.Following
	}
	f.applied, f.whole = before.Step, d.whyWhole()
	if d.Mapping.MainJournal() != nil && d.Strategy.Repeatable {
		f.perCommit = d.Strategy.KeepsHistory() || f.whole == "" && (!d.Strategy.Removes || d.keepsFirstValues())
	}
	for _, joined := range d.Flow.Inputs {
		for _, in := range joined.Leaves() {
			if in.Spec.Journal != nil || f.whole == "" && d.Flow.Follows(joined) {
				f.mirrors = append(f.mirrors, d.newMirror(in, before.Mirrors[in.Spec.As]))
			}
		}
	}
	f.totals = d.newTotals(before.Mirrors[totalsName])
	if err := d.findMirrors(ctx, catalog, before); err != nil {
		return err
	}
	if main := f.mirrorOf(d.Flow.Inputs[0]); (main == nil || main.fresh) && !d.increment.files {
		d.increment.past = nil
	}
	f.last, d.increment.reload = f.first(), false
	for _, m := range f.mirrors {
		if m.changes, err = d.changesOf(ctx, catalog, m); err != nil {
			return err
		}
	}
	d.numberCommits()
	if d.retriesKeys() {
		return d.DescribeOwn(ctx, catalog, d.retryTable())
	}
	return nil
}

// whyWhole says why the mapping cannot be computed for only some keys, or gives "".
func (d *Source) whyWhole() string {
	main := d.Flow.Inputs[0]
	switch {
	case !d.Mapping.IsIncremental():
		return "its main source is not incremental"
	case !d.Strategy.Repeatable || d.Mapping.Target.Table == nil:
		return d.IKM.Title() + " replaces all rows"
	case d.Staging != d.TargetConn:
		return "it is not staged on its target's connection"
	case d.Commit.WritesAlone:
		return "its target's connection has no transactions"
	case d.increment.files && (d.Strategy.Grain != "key" || d.Strategy.Removes || d.Flow.Aggregates() || !d.Flow.KeyOfMain()):
		return "the mapping's key does not identify a row of its files"
	case main.Spec.File != nil && !d.increment.files:
		return "its file has to be read whole anyway"
	}
	return d.Flow.WhyWhole()
}

func (d *Source) keepsFirstValues() bool {
	return slices.ContainsFunc(d.Flow.Columns, func(c *flow.Column) bool { return c.Spec.OnChange.Text == "keep" }) || d.Strategy.OnChange == "keep"
}

func (f *following) mirrorOf(in *flow.Input) *mirror {
	if i := slices.IndexFunc(f.mirrors, func(m *mirror) bool { return m.in == in }); i >= 0 {
		return f.mirrors[i]
	}
	return nil
}

// startsOver reports whether this run has to compute every row, since it cannot tell what the target lacks.
func (f *following) startsOver() bool {
	return f.past == nil || slices.ContainsFunc(f.tables(), func(m *mirror) bool { return m.fresh })
}

// tables are all that the mapping keeps in steps.
func (f *following) tables() []*mirror {
	if f.totals == nil {
		return f.mirrors
	}
	return append(slices.Clip(f.mirrors), f.totals)
}

// explain says which way the mapping goes, for `kmrun plan`.
func (f *following) explain() string {
	if f.whole != "" {
		return "Every row is computed again in each run, since " + f.whole + "."
	}
	ways := make([]string, len(f.mirrors))
	for i, m := range f.mirrors {
		ways[i] = m.in.Spec.As + " " + m.changes.way()
	}
	text := "Only the keys that changed rows affect are computed again. The changes of " + strings.Join(ways, ", of ") + "."
	if f.totals != nil {
		text += " They are added to the totals, and subtracted from them."
	}
	if f.startsOver() {
		text += " This run computes every row."
	}
	return text
}
