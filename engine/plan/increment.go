package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/driver/file"
	"github.com/kmrun/kmrun/engine/flow"
	"github.com/kmrun/kmrun/engine/mapping"
	"github.com/kmrun/kmrun/engine/store"
)

// filesPerStatement keeps the statements that record loaded files small.
const filesPerStatement = 500

// increment is where an incremental source stands.
type increment struct {
	// source is a hash of what is read, and past the progress made through it. Past is nil if all of it is read.
	source string
	past   *store.Increment
	// reload means that the target may have some of the rows already.
	reload bool
	// remembers means that the rows at the watermark are kept, because the IKM would write them again.
	remembers bool

	// column identifies the watermark's column, and highest is the most that any run has read of it.
	column, highest string

	files bool
	// idle means that there is no file at all, and exhausted that none is new.
	idle, exhausted bool
	// seen are the files to record as loaded.
	seen []store.File
}

func (d *Description) describeIncrement(env *flow.Env, catalog Catalog) error {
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
	inc.column = store.Hash(append(slices.Clone(parts), source.Query.Text)...)
	if past := d.past(); past != nil && past.Increment != nil && past.Increment.Column == inc.column {
		inc.highest = past.Increment.Highest
	}
	// Under another filter, rows that were passed over may now belong.
	var err error
	parts, pieces := joinSignature(parts, d.Mapping, mapping.Inner)
	if inc.source, err = d.hash(parts, append(pieces, source.Query, source.Where, d.Mapping.Where)...); err != nil {
		return err
	}
	if past := d.past(); past != nil && past.Increment != nil && past.Increment.Source == inc.source && !d.Reload {
		inc.past = past.Increment
	}
	// Rows that another mapping may have written are no sign of earlier runs of this one.
	// But a writer that has left the project may be this one under its old name.
	renamed := slices.ContainsFunc(d.EarlierWriters, func(name string) bool {
		return !slices.ContainsFunc(d.otherWriters(), func(m *mapping.Mapping) bool { return m.Name == name })
	})
	shared := len(d.otherWriters()) > 0 && !renamed && d.Mapping.Target.Where.Text == "" && d.past() == nil && !d.Reload
	inc.reload = inc.past == nil && !d.target.Empty && !shared
	if !inc.files {
		return nil
	}
	pending, err := d.pendingFiles(catalog)
	env.Catalog = narrowed{Catalog: catalog, spec: source.File, files: pending}
	return err
}

// unreadColumn is 1 for a row of a reload that lies beyond all that earlier runs have read.
const unreadColumn = flow.HiddenPrefix + "unread"

// unread gives the condition behind unreadColumn, if the IKM has a use for it.
func (d *Description) unread() []flow.Condition {
	inc, source := d.increment, d.Mapping.Source
	if !inc.reload || d.Strategy.Repeatable || inc.highest == "" {
		return nil
	}
	at := d.dialects[d.Staging]
	text := at.Ident(source.As) + "." + at.Ident(source.Incremental.Column.Text) + " > " + markLiteral(at, inc.highest)
	return []flow.Condition{{Name: unreadColumn, SQL: mapping.SQL{Text: text, Pos: source.Incremental.Pos}}}
}

// markLiteral spells a watermark for comparing with its column, whose type is not yet known.
func markLiteral(d dialect.Dialect, mark string) string {
	if _, err := decimal.NewFromString(mark); err == nil {
		return "(" + mark + ")"
	}
	if strings.HasSuffix(mark, "+00") {
		return d.Typed(mark, flow.InstantType)
	}
	return d.Typed(mark, dialect.Type{Kind: dialect.Timestamp, Scale: flow.InstantType.Scale})
}

// narrowed is a catalog in which one file source holds only the files that are still to be loaded.
type narrowed struct {
	flow.Catalog
	spec  *mapping.File
	files []file.Entry
}

func (n narrowed) Files(ctx context.Context, spec *mapping.File, only []file.Entry, expected []string) (file.Source, []dialect.Column, error) {
	if spec == n.spec {
		only = n.files
	}
	return n.Catalog.Files(ctx, spec, only, expected)
}

// pendingFiles finds the files that no run has loaded. If there is none, it gives one to tell the columns by.
func (d *Description) pendingFiles(catalog Catalog) ([]file.Entry, error) {
	inc, spec := &d.increment, d.Mapping.Source.File
	found, err := catalog.Match(spec.Path)
	if inc.idle = len(found) == 0; err != nil || inc.idle {
		return nil, err
	}
	loaded, moved := map[string]store.File{}, map[store.File]bool{}
	if inc.past != nil {
		present := map[string]bool{}
		for _, entry := range found {
			present[entry.Path] = true
		}
		for _, known := range d.Loaded {
			if loaded[known.Path] = known; !present[known.Path] {
				known.Path = ""
				moved[known] = true
			}
		}
	}
	var pending []file.Entry
	for _, entry := range found {
		now := store.File{Size: entry.Size, Modified: entry.Modified.UnixNano()}
		before, known := loaded[entry.Path]
		if known && before.Size == now.Size && before.Modified == now.Modified {
			continue
		}
		if now.Digest, err = catalog.Digest(entry); err != nil {
			return nil, err
		}
		renamed := moved[now]
		now.Path = entry.Path
		inc.seen = append(inc.seen, now)
		switch {
		case renamed || known && before.Digest == now.Digest:
		case known && !d.Strategy.Repeatable:
			return nil, diag.Errorf(diag.Refused, spec.Pos, "%s has changed since it was loaded, and appending it again could double its rows", entry.Path).
				WithHint("give new data a new file name, or run with --reload to add only the rows that the target lacks")
		default:
			pending = append(pending, entry)
		}
	}
	if inc.exhausted = len(pending) == 0; inc.exhausted {
		return []file.Entry{slices.MaxFunc(found, func(a, b file.Entry) int { return a.Modified.Compare(b.Modified) })}, nil
	}
	return pending, nil
}

func (b *builder) recordFiles() []Step {
	if !b.increment.files {
		return nil
	}
	var steps []Step
	if b.increment.past == nil && len(b.Loaded) > 0 {
		steps = b.bookkeeping("forget_files", b.operands())
	}
	for files := range slices.Chunk(b.increment.seen, filesPerStatement) {
		with := b.operands()
		with.Files = files
		steps = slices.Concat(steps, b.bookkeeping("forget_files", with), b.bookkeeping("record_files", with))
	}
	return steps
}

// nextIncrement is the progress to commit with the data.
func (b *builder) nextIncrement() *store.Increment {
	inc := b.increment
	if inc.source == "" {
		return nil
	}
	next := store.Increment{Source: inc.source}
	if inc.past != nil {
		next = *inc.past
	}
	if inc.files {
		return &next
	}
	next.Column, next.Highest = inc.column, inc.highest
	source := b.Flow.Inputs[0]
	scale := scaleOf(source)
	var writers []string
	for _, row := range b.tally.Results[writersResult] {
		writers = append(writers, row["writer"])
	}
	// Once the writers that a mark waited for have ended, this run has read what they wrote.
	if !slices.ContainsFunc(next.Writers, func(writer string) bool { return slices.Contains(writers, writer) }) {
		next.Mark, next.Held, next.Writers = scale.later(next.Mark, next.Held), "", nil
	}
	for _, row := range b.tally.Results[markResult] {
		if len(writers) == 0 {
			next.Mark = scale.later(next.Mark, row["mark"])
		} else if next.Writers == nil {
			next.Held, next.Writers = row["mark"], writers
		}
		if next.Highest = scale.later(next.Highest, row["highest"]); row["highest"] == "infinity" {
			next.Highest = "infinity"
		}
	}
	if inc.remembers {
		// The floor never sinks, since the rows below it are forgotten.
		next.Floor, next.Remembered = scale.later(next.Floor, scale.lookBack(next.Mark)), nil
		for _, field := range source.Used() {
			next.Remembered = append(next.Remembered, field.Name)
		}
	}
	return &next
}

// horizon is the latest time that a watermark may reach: a row dated later must not hide the rows that are yet to come.
func (b *builder) horizon() string {
	for _, row := range b.tally.Results[horizonResult] {
		return row["horizon"]
	}
	return b.tally.Started.UTC().Format(time.DateTime)
}
