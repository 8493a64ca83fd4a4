package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
)

// increment is where an incremental source stands.
type increment struct {
	// source is a hash of what is read, and past the progress made through it. Past is nil if all of it is read.
	source string
	past   *store.Increment
	inputs store.Inputs
	// cause says why all of it is read although an earlier run has made progress, if kmrun can tell.
	cause string
	// restarts means that the watermark of a file starts anew, and verifies is the progress that stands if a source which
	// has gone back turns out to have no new row.
	restarts bool
	verifies *store.Increment
	// reload means that the target may have some of the rows already.
	reload bool
	// remembers means that the rows at the watermark are kept, because the IKM would write them again.
	remembers bool

	// column identifies the watermark's column, and highest is the most that any run has read of it.
	column, highest string

	files bool
	// reformatted means that a setting of the files has changed.
	reformatted bool
	// idle means that there is no file at all, and exhausted that none is new.
	idle, exhausted bool
	fileSet
}

func (d *Source) describeIncrement(ctx context.Context, env *flow.Env, catalog job.Catalog) error {
	source := &d.Mapping.Source
	spec := source.Incremental
	if spec == nil {
		return nil
	}
	if source.Mapping != nil || source.Union != nil {
		return diag.Invalidf(spec.Pos, "only a table, a query or a file can be incremental")
	}
	inc := &d.increment
	inc.files, inc.remembers = spec.Files, !spec.Files && (!d.Strategy.Repeatable || len(d.Mapping.Key) == 0)
	parts := []string{source.Connection, spec.Column.Text, fmt.Sprint(inc.remembers)}
	if source.Table != nil {
		parts = append(parts, source.Table.Name.String())
	}
	inc.column = store.Hash(append(slices.Clone(parts), source.Query.Expanded())...)
	var err error
	if inc.source, err = d.readingHash(parts); err != nil {
		return err
	}
	// An IKM that updates by key can bring its rows up to date, except that a stored event stands.
	updates := d.Strategy.Repeatable && len(d.Mapping.Key) > 0 && d.Strategy.Grain != "key_time"
	if inc.inputs, err = d.incrementInputs(ctx, catalog, updates); err != nil {
		return err
	}
	if state := d.Past(); state != nil && state.Increment != nil {
		past := state.Increment
		changed := changedInput(past.Inputs, inc.inputs)
		inc.reformatted = cmp.Or(past.Inputs[fileSettings], inc.inputs[fileSettings]) != inc.inputs[fileSettings]
		if past.Column == inc.column && changed == "" {
			inc.highest = past.Highest
		}
		switch {
		case d.Reload:
		case changed != "":
			inc.cause = changed + " has changed since the last run"
		case past.Source == inc.source:
			inc.past = past
		}
	}
	// Rows that another mapping may have written are no sign of earlier runs of this one.
	// But a writer that has left the project may be this one under its old name.
	shared := len(d.OtherWriters()) > 0 && len(d.Departed(d.Others)) == 0 && d.Mapping.Target.Where.Text == "" && d.Past() == nil && !d.Reload
	inc.reload = inc.past == nil && !d.Stored.Empty && !shared
	if !inc.files {
		return nil
	}
	pending, err := d.pendingFiles(ctx, catalog)
	env.Catalog = narrowed{Catalog: catalog, spec: source.File, files: pending}
	return err
}

// readingHash adds to some parts the mapping's own text, as far as a change to that makes the source worth reading again.
// Work schemas hold this hash, so it must not change. Whatever else decides the rows goes in incrementInputs.
func (d *Source) readingHash(parts []string) (string, error) {
	m, inc := d.Mapping, d.increment
	written := func(sql mapping.SQL) string { return strings.Join(strings.Fields(sql.Expanded()), " ") }
	// Under another filter or slice, rows that were passed over may now belong.
	parts, pieces := joinSignature(append(parts, written(m.Target.Where)), m, mapping.Inner)
	pieces = append(pieces, m.Source.Query, m.Source.Where, m.Where)
	if !inc.remembers && !inc.files && d.Strategy.Grain != "key_time" {
		for _, name := range m.Key {
			parts = append(parts, name.Text)
		}
		for _, c := range m.Columns {
			if c.Value != nil {
				parts = append(parts, c.Name.Text, c.Value.Text)
			} else if c.Expr.Text != "" {
				parts = append(parts, c.Name.Text, written(c.Expr))
			}
		}
		for _, of := range []mapping.JoinType{mapping.Left, mapping.Lookup} {
			var more []mapping.SQL
			parts, more = joinSignature(parts, m, of)
			pieces = append(pieces, more...)
		}
	}
	return hashOf(d.Job, parts, pieces...)
}

// unreadColumn is 1 for a row of a reload that lies beyond all that earlier runs have read.
const unreadColumn = flow.HiddenPrefix + "unread"

// unread is the column behind unreadColumn, if the IKM or OnComputed has a use for that.
func (d *Source) unread() *flow.Field {
	handsOver := d.OnComputed != nil && d.following == nil
	if !handsOver && (!d.increment.reload || d.Strategy.Repeatable) || d.increment.highest == "" {
		return nil
	}
	return d.Flow.Inputs[0].Watermark
}

func (d *Source) flagUnread() {
	if field := d.unread(); field != nil {
		d.Flow.Flag(unreadColumn, field, "> "+scaleOf(field.Input).literal(d.Dialects[d.Staging], d.increment.highest))
	}
}

// describeWatermark forgets a watermark that is a number where its column is now a time, or the other way round.
func (d *Source) describeWatermark() {
	inc, source := &d.increment, d.Flow.Inputs[0]
	if source.Watermark == nil {
		return
	}
	if _, fits := scaleOf(source).position(inc.highest); !fits && inc.highest != "" && (inc.highest != "infinity" || !scaleOf(source).timed()) {
		inc.past, inc.highest, inc.reload = nil, "", !d.Stored.Empty
		inc.cause = "the watermark's column " + source.Watermark.Name + " is now of type " + source.Watermark.Type.String()
	}
	d.flagUnread()
}

// rereadForNewColumns reads everything again if only that can fill a new column for the rows that a watermark has passed.
func (d *Source) rereadForNewColumns() {
	hasNew := slices.ContainsFunc(d.Columns, func(c module.Column) bool { return c.New })
	if hasNew && d.Strategy.Repeatable && !d.increment.files && !d.increment.remembers {
		d.increment.past = nil
	}
}

// rereadNote says why an incremental source was read whole. For a file, that is known only once it is loaded.
type rereadNote struct{ *increment }

func (n rereadNote) Evaluate(tally *step.Tally) error {
	if n.cause != "" {
		tally.Notes = append(tally.Notes, n.cause+", so the whole source was read")
	}
	return nil
}

// incrementTraits are those that a watermark and a set of files share.
func (d *Source) incrementTraits() describe.SourceTraits {
	resumes := d.increment.past != nil
	return describe.SourceTraits{Continues: resumes, Resumes: resumes}
}

func (d *Source) showIncrement(c *job.IntegrateContext) {
	c.Reload = d.increment.reload
	if d.unread() != nil {
		c.Unread = unreadColumn
	}
}

// incrementReader plans what a watermark and a set of files share.
type incrementReader struct{ wholeReader }

// GuardRereading refuses to read the source again in full if only its rows' values could tell which of them the target has.
func (p incrementReader) GuardRereading() step.List {
	inc := p.increment
	switch {
	case !inc.reload || p.Reload || len(p.Flow.Key) > 0 || inc.verifies != nil:
		return nil
	case inc.cause != "":
		return check.RefuseIfLive(p.Draft, p.Refuse("%s, so the source has to be read from its start; the mapping has no key, so that could duplicate the rows of %s",
			inc.cause, p.Target).
			WithHint("run with --reload to add only the rows whose values the target lacks; if the target's rows are wrong, empty it first"))
	}
	return check.RefuseIfLive(p.Draft, p.Refuse("%s has rows, and no run has read this source with this filter; the mapping has no key, "+
		"so reading the whole source could duplicate them", p.Target).
		WithHint("run with --reload to add only the rows whose values the target lacks, or give the mapping a key"))
}

func (p incrementReader) Notes() step.List {
	return step.List{draft.Evaluate(rereadNote{&p.increment})}
}

func (p incrementReader) Changed() string {
	if p.increment.past == nil || p.increment.reload {
		return ""
	}
	return everyRow
}

// carriedOver is the progress that this run adds to.
func (inc *increment) carriedOver() store.Increment {
	next := store.Increment{Source: inc.source}
	if inc.past != nil && !inc.restarts {
		next = *inc.past
	}
	next.Inputs = inc.inputs
	return next
}
