package source

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/kmrun/kmrun/engine/internal/core"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// The hidden columns of a mirror, and of the relations that are made of it.
var (
	hashColumn = dialect.Column{Name: flow.HiddenPrefix + "hash", Type: flow.TextType}
	fromColumn = dialect.Column{Name: flow.HiddenPrefix + "from", Type: flow.BigintType}
	toColumn   = dialect.Column{Name: flow.HiddenPrefix + "to", Type: flow.BigintType}
	stepColumn = dialect.Column{Name: flow.HiddenPrefix + "step", Type: flow.BigintType}
)

// shortText is a number of characters that any B-tree can hold.
const shortText = 500

// progressResult has the last step that was written to the mirrors.
var progressResult step.Slot[struct {
	Step int64 `column:"km__step"`
}]

// mirrorsPast holds if a run has written a later step than this one to the mirrors.
type mirrorsPast int64

func (c mirrorsPast) Holds(tally *step.Tally) bool {
	return progressResult.First(tally).Step > int64(c)
}

// mirrorChanged holds if a mirror's delta has a row, mirrorMostlyChanged if it has a good part of the mirror's, and
// mirrorOutdated if the mirror's statistics are out of date.
type (
	mirrorChanged       struct{ *mirror }
	mirrorMostlyChanged struct{ *mirror }
	mirrorOutdated      struct{ *mirror }
)

func (m mirrorChanged) Holds(tally *step.Tally) bool { return m.changed(tally) > 0 }
func (m mirrorMostlyChanged) Holds(tally *step.Tally) bool {
	return m.changed(tally) > max(manyChanges, m.Rows/4)
}
func (m mirrorOutdated) Holds(tally *step.Tally) bool { return m.outdated(tally) }

// mirror is a table in the staging area that holds the needed columns of one input.
type mirror struct {
	// name is the alias of the input.
	name string
	in   *flow.Input
	// identity are those of its columns that tell its rows apart. Without any, a hash of their values does.
	columns, identity []dialect.Column
	// locator has the columns by which the mapping that writes the input logs its rows.
	locator []dialect.Column
	store.Mirror
	// fresh means that this run makes it and fills it.
	fresh   bool
	changes changeFinder
	// delta is the work table of this run's changes, if it can have any.
	delta string
	// These count the rows that fill it, that its delta gets, and that leave the delta again.
	filled, added, unchanged step.Counter
}

// changeFinder is one way for an input to tell what has changed.
type changeFinder interface {
	// way finishes the sentence "The changes of the input".
	way() string
	// load plans filling a fresh mirror, and storing the changes in the mirror's delta.
	load(b followReader, m *mirror)
	// remember notes how far it has read.
	remember(all *store.Following, own *store.Mirror)
}

func (d *Source) newMirror(in *flow.Input, before store.Mirror) *mirror {
	identity := in.Identity
	if in.Spec.File != nil && in.Join == nil {
		for _, c := range d.Flow.Key {
			if c.Field != nil {
				identity = append(identity, c.Field)
			}
		}
	}
	m := &mirror{name: in.Spec.As, in: in, columns: flow.Plain(in.Mirrored()), identity: flow.Plain(identity)}
	// A history keeps its mirrors through a reload, so that the commits which it has yet to apply still count.
	return d.continueMirror(m, before, d.Reload && (!d.following.perCommit || in.Spec.Journal == nil))
}

// continueMirror goes on with the table that the last run left, unless that no longer fits or has to be reloaded.
func (d *Source) continueMirror(m *mirror, before store.Mirror, reloads bool) *mirror {
	var shape []string
	for _, c := range slices.Concat(m.columns, []dialect.Column{hashColumn}, m.identity) {
		shape = append(shape, c.Name, c.Type.String())
	}
	m.Mirror = before
	m.Shape = store.Hash(shape...)
	m.fresh = d.following.past == nil || m.Shape != before.Shape || reloads
	return m
}

// findMirrors looks for the mirrors' tables, and names those that this run makes. A new one never takes the name of the one
// that it replaces, which a run that fails still needs.
func (d *Source) findMirrors(ctx context.Context, catalog job.Catalog, before store.Following) error {
	f, names := d.following, store.Names{Dialect: d.Dialects[d.Staging], Schema: d.Names.Schema}
	f.progress = names.Owned(d.Label(), "progress", d.StateKey())
	wanted := []dialect.TableName{f.progress}
	choices := map[*mirror][]dialect.TableName{}
	for _, m := range f.tables() {
		for _, purpose := range []string{"_mirror", "_mirror2"} {
			choices[m] = append(choices[m], names.Owned(d.Label(), m.name+purpose, d.StateKey()))
		}
		wanted = append(wanted, choices[m]...)
	}
	for _, old := range before.Mirrors {
		wanted = append(wanted, old.Table)
	}
	tables, err := catalog.Tables(ctx, d.Staging, wanted...)
	f.existing = map[dialect.TableName]bool{}
	for i, table := range tables {
		f.existing[wanted[i]] = table != nil
	}
	for _, m := range f.tables() {
		m.fresh = m.fresh || !f.existing[m.Table] || !f.existing[f.progress]
		if m.fresh {
			free := slices.IndexFunc(choices[m], func(name dialect.TableName) bool { return name != m.Table })
			m.Mirror = store.Mirror{Table: choices[m][free], Shape: m.Shape}
		}
	}
	return err
}

func (m *mirror) stored() []dialect.Column {
	if len(m.identity) == 0 {
		return append(slices.Clip(m.columns), hashColumn)
	}
	return m.columns
}

func (m *mirror) key() []dialect.Column {
	if len(m.identity) == 0 {
		return []dialect.Column{hashColumn}
	}
	return slices.Clip(m.identity)
}

// changed is the number of rows in the delta.
func (m *mirror) changed(tally *step.Tally) int64 {
	return tally.Counts[&m.added] - tally.Counts[&m.unchanged]
}

// outdated reports whether so much has changed that the planner's statistics are.
func (m *mirror) outdated(tally *step.Tally) bool {
	return m.Churn+m.changed(tally) > max(m.Rows/2, draft.AnalyzeFrom)
}

func (m *mirror) next(tally *step.Tally) store.Mirror {
	next := m.Mirror
	next.Rows, next.Churn = next.Rows+tally.Counts[&m.filled], next.Churn+m.changed(tally)
	if m.outdated(tally) {
		next.Rows, next.Churn = max(next.Rows, next.Churn), 0
	}
	return next
}

func (p followReader) mirrorView(m *mirror) *core.Mirror {
	at := p.StagingDialect()
	return &core.Mirror{Table: m.Table.Quote(at), Delta: m.delta, Columns: module.Verbatim(at, module.Columns(at, m.columns)),
		Stored: module.Verbatim(at, module.Columns(at, m.stored())), Identity: module.Columns(at, m.key()), Hashed: len(m.identity) == 0, Step: p.following.first()}
}

// Load brings the mirrors up to date, and loads the inputs that have none.
func (p followReader) Load() {
	f, plan := p.following, p.Plan
	plan.Explanation = f.explain()
	if len(f.mirrors) > 0 {
		p.beginSteps()
	}
	for _, m := range f.tables() {
		if m.fresh {
			p.createMirror(m)
		}
	}
	for _, joined := range p.Flow.Inputs {
		for _, in := range joined.Leaves() {
			if m := f.mirrorOf(in); m != nil {
				p.loadMirror(m)
			} else {
				p.Loader.LoadInput(in)
			}
		}
	}
}

// beginSteps takes back what a failed run has left in the mirrors, and notes that this one is about to write them.
func (p followReader) beginSteps() {
	f, plan := p.following, p.Plan
	sql, progress := p.OnStaging(), f.progress.Quote(p.StagingDialect())
	if !f.existing[f.progress] {
		plan.Prepare = append(plan.Prepare, sql.CreateProgress(progress)...)
	}

	var undo step.List
	for _, m := range f.tables() {
		if !m.fresh {
			table := m.Table.Quote(p.StagingDialect())
			undo = slices.Concat(undo, sql.UndoNew(table, f.applied), sql.UndoEnds(table, f.applied))
		}
	}
	if len(undo) > 0 {
		behind := diag.Errorf(diag.Failed, p.Mapping.Pos, "the mapping's copies of its sources on connection %s are older than its target", p.Staging).
			WithHint("drop the table %s, and run with --reload", f.progress)
		plan.Load = slices.Concat(plan.Load, sql.ReadProgress(progress).Into(&progressResult), step.FailIf(step.Not{Condition: mirrorsPast(f.applied - 1)}, behind),
			step.When("if the last run failed", mirrorsPast(f.applied), undo))
	}
	plan.Load = append(plan.Load, sql.SetProgress(progress, f.last)...)
}

func (p followReader) createMirror(m *mirror) {
	plan, table := p.Plan, m.Table.Quote(p.StagingDialect())
	if p.following.existing[m.Table] {
		plan.Prepare = append(plan.Prepare, p.OnStaging().DropTable(table)...)
	}
	columns := module.Columns(p.StagingDialect(), append(slices.Clip(m.stored()), fromColumn, toColumn))
	plan.Prepare = append(plan.Prepare, p.OnStaging().CreateTable(table, columns)...)
}

func (p followReader) loadMirror(m *mirror) {
	plan, table := p.Plan, m.Table.Quote(p.StagingDialect())
	m.changes.load(p, m)
	if m.delta != "" {
		view, changed := p.mirrorView(m), mirrorChanged{m}
		view.Base = p.baseOf(m)
		plan.Load = append(plan.Load, step.When("if rows have changed", changed, p.applyDelta(m, view))...)
		plan.Publish = append(plan.Publish, step.When("if rows have changed", changed, p.OnStaging().PurgeMirror(view).Optional())...)
	}
	// The flow finds the unreadable rows of a file where they were loaded.
	if !m.in.CanFault() {
		p.Staged[m.in] = m.in.Padded(p.versions(m, table, validAt(strconv.FormatInt(p.following.last, 10), "")))
	}
}

// applyDelta plans ending the mirror's rows that have changed, and adding their new versions.
func (p followReader) applyDelta(m *mirror, view *core.Mirror) step.List {
	sql := p.OnStaging()
	inPlace := slices.Concat(sql.EndRows(view), sql.AddRows(view), step.When("if many have", mirrorOutdated{m}, p.analyzeMirror(m)))
	if features := p.StagingDialect().Features(); !features.Indexes || !features.TransactionalDDL {
		return inPlace
	}
	// Keeping the indexes up row by row takes several times as long as building them.
	anew := slices.Concat(sql.EndRowsInCopy(view, p.PrivateTable(p.Staging, "mirror").Quote(p.StagingDialect()), m.Table.Name), sql.AddRows(view), p.indexMirror(m))
	most := mirrorMostlyChanged{m}
	return append(step.When("unless most have", step.Not{Condition: most}, inPlace), step.When("if most have", most, anew)...)
}

// fillMirror plans giving a fresh mirror its rows.
func (p followReader) fillMirror(m *mirror, rows string) {
	view := p.mirrorView(m)
	view.Rows = rows
	p.Plan.Load = slices.Concat(p.Plan.Load, p.OnStaging().FillMirror(view).CountedAs(&m.filled), p.indexMirror(m))
}

// indexMirror plans the indexes by which the joins and the key find a mirror's rows, and its statistics.
func (p followReader) indexMirror(m *mirror) (steps step.List) {
	at, indexes := p.StagingDialect(), [][]dialect.Column{m.key()}
	if p.following.whole == "" {
		for _, c := range append(flow.Plain(p.Flow.Sought(m.in)), m.locator[:min(len(m.locator), 1)]...) {
			if !slices.ContainsFunc(indexes, func(index []dialect.Column) bool { return index[0].Name == c.Name }) {
				indexes = append(indexes, []dialect.Column{c})
			}
		}
	}
	for i, index := range indexes {
		name := store.Names{Dialect: at, Schema: m.Table.Schema}.Table(fmt.Sprint(m.Table.Name, "_", i))
		t := index[0].Type
		mayBeLong := i > 0 && t.Kind == dialect.Text && (t.Length == 0 || t.Length > shortText)
		steps = append(steps, p.OnStaging().IndexMirror(m.Table.Quote(at), name.Quote(at), module.Columns(at, index), mayBeLong)...)
	}
	return append(steps, p.analyzeMirror(m)...)
}

func (p followReader) analyzeMirror(m *mirror) step.List {
	columns := m.key()
	for _, c := range flow.Plain(p.Flow.Sought(m.in)) {
		if !slices.ContainsFunc(columns, func(other dialect.Column) bool { return other.Name == c.Name }) {
			columns = append(columns, c)
		}
	}
	return p.OnStaging().AnalyzeMirror(m.Table.Quote(p.StagingDialect()), module.Columns(p.StagingDialect(), columns))
}

// storeDelta plans the work table of a mirror's changes.
func (p followReader) storeDelta(m *mirror, query string) {
	m.delta = p.WorkName(p.Staging, fmt.Sprint("delta", slices.Index(p.following.mirrors, m)+1))

	p.Plan.Load = append(p.Plan.Load, p.StoreQuery(p.Staging, m.delta, query, &m.added).Named("changes of "+m.name)...)
}

// versions is a relation of those rows of a mirror, or of a relation like it, that meet a condition and the input's filter.
// A journal's mirror has all its rows, so that the filter can read the clock.
func (p followReader) versions(m *mirror, relation, condition string, hidden ...dialect.Column) string {
	at := p.StagingDialect()
	if filter := m.in.Filter(); m.in.Spec.Journal != nil && filter != "" {
		condition += " AND (" + filter + ")"
	}
	return "(SELECT " + dialect.QuoteNames(at, append(slices.Clip(m.columns), hidden...)) + " FROM " + relation + " " + at.Ident(m.name) + " WHERE " + condition + ")"
}

// validAt is the condition for the versions that are valid at a step. Alias qualifies their columns, and ends with a dot.
func validAt(step, alias string) string { return validDuring(step, step, alias) }

func validDuring(first, last, alias string) string {
	from, to := alias+fromColumn.Name, alias+toColumn.Name
	return from + " <= " + last + " AND (" + to + " IS NULL OR " + to + " > " + first + ")"
}
