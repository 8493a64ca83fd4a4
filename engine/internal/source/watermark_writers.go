package source

import (
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
)

// A transaction that is still open may yet commit a value below those that a run reads. So a run first finds the
// highest value that is there, its ceiling, then asks who is writing, and only then takes its snapshot. Whoever drew a
// value below the ceiling has by then either committed, and is in the snapshot, or is known, and is waited for.

// highestValue is the highest value of a watermark's column.
type highestValue struct {
	Highest string `column:"highest"`
}

// These slots keep what those queries find.
var (
	ceilingResult step.Slot[highestValue]
	horizonResult step.Slot[struct {
		Horizon string `column:"horizon"`
		OpenFor string `column:"open_for"`
	}]
	writersResult step.Slot[struct {
		Writer string `column:"writer"`
	}]
	// The pause is kept too, since a source that is only read takes nothing but queries.
	pauseResult step.Probe
)

const (
	// unknownWriter stands for those that a database's list may lack, since it is out of date.
	unknownWriter = "?"
	// maxAskings bounds how often a run asks for a better list.
	maxAskings = 4
)

const (
	setLookback = "set the `lookback` under incremental to the longest that a row can take to commit, or to 0 if rows commit in order"
	seeWriters  = "a watermark waits for the source's open transactions, so let this user read the views that the step names, or " + setLookback
)

// watchWriters plans finding out whom a watermark has to wait for. Where nothing can tell, the user's lookback has to.
func (p watermarkReader) watchWriters(in *flow.Input) step.List {
	connection, spec := in.Spec.Connection, in.Spec.Incremental
	// The project's own writers of a table take turns.
	if own := in.Spec.Table != nil && len(p.Planner.Project.Writers(in.Spec.Table)) > 0; job.IsLake(in.Dialect()) && !spec.HasLookback && !own {
		p.Errs.Add(diag.Invalidf(spec.Pos, "connection %s cannot list the source's open transactions, so a watermark could skip a row that commits late",
			connection).
			WithHint(setLookback))
	}
	sql, table := p.On(connection), ""
	if in.Table != nil && in.Table.Stored {
		table = in.Table.Name.Quote(in.Dialect())
	}
	ask := func(query step.List, result step.Sink) step.List {
		return query.Into(result).Edit(func(s *step.Statement) { s.Hint, s.Optional = seeWriters, spec.HasLookback })
	}
	writers := ask(sql.Writers(table, p.WorkOwner(p.Mapping.Name)+store.Hash(p.Mapping.Name)), &writersResult)
	if len(writers) == 0 {
		return nil
	}
	// The horizon is found after the ceiling, so that it knows every transaction that began before.
	var horizon step.List
	if scale := scaleOf(in); scale.local() {
		horizon = ask(sql.LocalHorizon(), &horizonResult)
	} else if scale.timed() {
		horizon = ask(sql.Horizon(), &horizonResult)
	}
	column := []*flow.Field{in.Watermark}
	steps := slices.Concat(p.On(connection).Ceiling(in.Extract(column, p.FromWatermark()), module.Columns(in.Dialect(), flow.AtOrigin(column))).Into(&ceilingResult), horizon, writers)
	if pause := sql.Pause().Into(&pauseResult); len(pause) > 0 {
		for range maxAskings - 1 {
			steps = append(steps, step.When("if the list was out of date", unsureOfWriters{}, slices.Concat(pause, writers))...)
		}
	}
	if !spec.HasLookback {
		steps = append(steps, sql.UnseenWriters().At(spec.Pos, setLookback)...)
	}
	return append(steps, step.When("", unsureOfWriters{}, step.List{step.Notef("the source's list of open transactions was out of date, so the watermark stays where it is")})...)
}

func openWriters(tally *step.Tally) []string {
	var writers []string
	for _, row := range writersResult.Rows(tally) {
		writers = append(writers, row.Writer)
	}
	return writers
}

// unsureOfWriters holds if the source's list of its open transactions was out of date.
type unsureOfWriters struct{}

func (unsureOfWriters) Holds(tally *step.Tally) bool {
	return slices.Contains(openWriters(tally), unknownWriter)
}

// advance moves a watermark towards the highest value that this run has read, as far as the source's writers allow.
func (p watermarkReader) advance(next *store.Increment, scale scale, read string) {
	if (unsureOfWriters{}).Holds(p.Tally) {
		return
	}
	for _, row := range ceilingResult.Rows(p.Tally) {
		read = scale.below(read, row.Highest)
	}
	for _, row := range horizonResult.Rows(p.Tally) {
		read = scale.behindLocalClocks(read, p.Tally.Started, row.OpenFor)
	}
	writers := openWriters(p.Tally)
	// Once the writers that a mark waited for have ended, this run has read what they wrote.
	if !slices.ContainsFunc(next.Writers, func(writer string) bool { return slices.Contains(writers, writer) }) {
		next.Mark, next.Held, next.Writers = scale.later(next.Mark, next.Held), "", nil
	}
	if len(writers) == 0 {
		next.Mark = scale.later(next.Mark, read)
	} else if next.Writers == nil {
		next.Held, next.Writers = read, writers
	}
}

// horizon is the latest time that a watermark may reach: a row dated later must not hide the rows that are yet to come.
func (p watermarkReader) horizon() string {
	for _, row := range horizonResult.Rows(p.Tally) {
		return row.Horizon
	}
	return p.Tally.Started.UTC().Format(time.DateTime)
}
