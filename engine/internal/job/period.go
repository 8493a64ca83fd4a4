package job

import (
	"context"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
)

// A run loads a mapping with a period in several commits, each of which has one batch of periods. All that it goes by is
// the state's list of loaded periods. To load some again, the first commit takes them off that list, so any later run
// finishes the job of one that was killed.

// PeriodRequest is what a run asks of the mappings that have a period.
type PeriodRequest struct {
	// ID is that of the run which first asked. A run that resumes it has the same.
	ID string
	// Range limits the run to the periods that it touches, and has them loaded again. Either end may be zero.
	Range store.Span
	// Now is the run's clock, which says which periods are complete.
	Now time.Time
}

// PeriodBatch is the periods that one commit loads. It is nil for a mapping that has no period.
type PeriodBatch struct {
	// Span has the periods. If none is due, it has the last one that was loaded, or else the first.
	store.Span
	// Count is how many are due in this batch, and More means that a further batch is due.
	Count int
	More  bool

	// latest means that no later period is complete.
	latest bool
	// loaded is the state that the batch adds itself to.
	loaded store.Periods
}

func (p *PeriodBatch) CatchingUp() bool { return p != nil && p.Count > 0 && !p.latest }

// IsIdle reports whether the mapping has a period, and none is due.
func (p *PeriodBatch) IsIdle() bool { return p != nil && p.Count == 0 }

// Sample has the batch planned even if no period is due, for a caller that is not going to load it.
func (p *PeriodBatch) Sample() {
	if p.IsIdle() {
		p.Count, p.latest = 1, true
	}
}

func (p *PeriodBatch) span() store.Span {
	if p == nil {
		return store.Span{}
	}
	return p.Span
}

// rendered gives the periods as a mapping's SQL reads them.
func (p *PeriodBatch) rendered(of *mapping.Period) flow.Periods {
	if p == nil {
		return flow.Periods{}
	}
	return flow.Periods{Of: of, From: p.From, To: p.To}
}

// Moment spells one end of a period as the command line takes it.
func Moment(t time.Time) string {
	t = t.UTC()
	if t.Equal(t.Truncate(day)) {
		return t.Format(time.DateOnly)
	}
	return t.Format(time.RFC3339)
}

// ReplacesPeriods reports whether loading a period a second time leaves its rows in the target once.
func (j *Job) ReplacesPeriods() bool {
	return j.Strategy.Repeatable || j.Strategy.Removes || j.Planner.Project.ReadsPeriod(j.Mapping.Before...)
}

const replaceHint = "give the mapping a key, or give its target a `where` on the period and use `ikm: {use: append, truncate: true}`"

// validatePeriod refuses the strategies under which one period's load would harm another's rows.
func (j *Job) validatePeriod() error {
	m := j.Mapping
	switch {
	case m.Period == nil:
	case j.Strategy.ValidFrom != "" && j.Strategy.Time == "":
		return diag.Invalidf(m.Period.Pos, "%s would date the changes of every period at the run's clock", j.IKM.Title()).
			WithHint("name the column that dates each row, with `effective` under ikm")
	case j.Strategy.Removes && !j.Planner.Project.ReadsPeriod(m.Target.Where):
		return diag.Invalidf(m.Target.Pos, "this mapping removes the rows that its source lacks, so each period would remove the others").
			WithHint("limit the target to the period's rows, as in target: {table: ..., where: \"day >= {{ period_start }} and day < {{ period_end }}\"}")
	case m.Period.Lookback > 0 && !j.ReplacesPeriods():
		return diag.Invalidf(m.Period.Pos, "lookback would add the rows of a period a second time").WithHint(replaceHint)
	}
	return nil
}

// NextPeriods chooses the batch to load, given the setting's state and the run's last batch, if any.
func (j *Job) NextPeriods(ctx context.Context, catalog Catalog, setting Setting, asked PeriodRequest, last *PeriodBatch) (*PeriodBatch, error) {
	period := j.Mapping.Period
	if period == nil {
		return nil, nil
	}
	stored, filled, err := j.storedPeriods(ctx, catalog, setting)
	if err != nil {
		return nil, err
	}
	complete := store.Span{From: period.Start(0), To: period.Start(period.At(asked.Now))}
	batch, wanted := &PeriodBatch{loaded: stored}, complete
	if from := asked.Range.From; !from.IsZero() {
		wanted.From = period.Start(period.At(from))
	}
	if to := asked.Range.To; !to.IsZero() {
		wanted = wanted.Within(store.Span{From: wanted.From, To: periodsUpTo(period, to)})
	}
	// lastLoaded is the number of the period that follows the last one which is loaded.
	lastLoaded := 0
	for _, span := range stored.Loaded {
		span = span.Within(complete)
		if !span.IsEmpty() {
			lastLoaded = period.At(span.To)
		}
	}
	batch.loaded.Request = asked.ID
	if last != nil {
		wanted.From = last.To
	} else if stored.Request != asked.ID {
		again := store.Span{From: period.Start(max(lastLoaded-period.Lookback, 0)), To: period.Start(lastLoaded)}
		if setting.Reload || asked.Range != (store.Span{}) {
			again = wanted
		}
		batch.loaded.Loaded = stored.Loaded.Without(again)
	}
	ready, err := j.followParents(ctx, catalog, &batch.loaded, wanted)
	if err != nil {
		return nil, err
	}
	due := duePeriods(period, batch.loaded.Loaded, ready)
	if len(due) == 0 || setting.CheckOnly {
		n := max(lastLoaded, 1)
		batch.Span = store.Span{From: period.Start(n - 1), To: period.Start(n)}
		return batch, nil
	}
	first := period.At(due[0].From)
	batch.Count = period.At(due[0].To) - first
	if !setting.Rebuild {
		batch.Count = min(batch.Count, period.Batch)
	} else if batch.Count > 1 && period.Batch == 1 {
		return nil, diag.Invalidf(period.Pos, "a rebuild is all or nothing, and this mapping commits each of its %d periods by itself", batch.Count).
			WithHint("give the period a `batch` above 1, which lets a rebuild load all periods at once; or drop %s and run again", setting.Target)
	}
	batch.Span = store.Span{From: due[0].From, To: period.Start(first + batch.Count)}
	batch.More, batch.latest = len(due.Without(batch.Span)) > 0, batch.To.Equal(complete.To)
	switch {
	case !filled || j.ReplacesPeriods():
	case stored.Unsure || slices.ContainsFunc(due, stored.Loaded.Overlap):
		return nil, diag.Invalidf(period.Pos, "some of these periods may be loaded already, and %s would add their rows a second time", j.IKM.Title()).
			WithHint("%s; or empty the target and run with --reload", replaceHint)
	case len(stored.Loaded) == 0 && j.Strategy.Defaulted && len(j.OtherWriters()) == 0:
		return nil, diag.Errorf(diag.Refused, period.Pos, "%s already has rows, and no run has recorded their periods, so loading them could duplicate rows",
			setting.Target).
			WithHint("%s; or write `ikm: append` to add them anyway", replaceHint)
	}
	return batch, nil
}

// storedPeriods gives what the state says of the target, unless that has lost its rows since.
func (j *Job) storedPeriods(ctx context.Context, catalog Catalog, setting Setting) (stored store.Periods, filled bool, err error) {
	tables, err := catalog.Tables(ctx, setting.TargetConn, setting.Target)
	if err != nil || tables[0] == nil {
		return stored, false, err
	}
	if filled, err = catalog.HasRows(ctx, setting.TargetConn, setting.Target); err != nil {
		return stored, false, err
	}
	state := setting.State
	if state == nil || state.Periods == nil {
		return stored, filled, nil
	}
	// A plain append may feed a table that its reader empties, so there an empty target is no reason to start again.
	if emptied := setting.Rebuild || !filled && state.Filled; !emptied || !j.ReplacesPeriods() {
		stored = *state.Periods
	}
	return stored, filled, nil
}

// duePeriods gives the whole periods of a span that are not wholly loaded.
func duePeriods(period *mapping.Period, loaded store.Spans, wanted store.Span) (due store.Spans) {
	for _, gap := range loaded.Gaps(wanted) {
		due = due.With(store.Span{From: period.Start(period.At(gap.From)), To: periodsUpTo(period, gap.To)})
	}
	return due
}

// periodsUpTo is the first boundary between periods that is not before a moment.
func periodsUpTo(period *mapping.Period, moment time.Time) time.Time {
	n := period.At(moment)
	if period.Start(n).Before(moment) {
		n++
	}
	return period.Start(n)
}

// Committed is what the state says once the batch has committed in a run, or if it is not sure whether it has.
func (p *PeriodBatch) Committed(runID string, sure bool) *store.Periods {
	if p == nil {
		return nil
	}
	if !sure {
		unsure := p.loaded
		unsure.Unsure = true
		return &unsure
	}
	return p.loaded.Add(p.Span, runID)
}

// Continues reports whether the mapping has a period, and has loaded some before this batch.
func (p *PeriodBatch) Continues() bool { return p != nil && len(p.loaded.Loaded) > 0 }

// Landed reports whether a state is the one that this batch of a run has committed.
func (p *PeriodBatch) Landed(state *store.State, runID string) bool {
	if state == nil {
		return false
	}
	last := state.Periods.Last()
	return last.RunID == runID && last.To.Equal(p.To)
}

// ForAllPeriods fits a mapping's slice and rules to a check of the whole target. Those that read the period say nothing
// about the rows of other periods. A slice stays if the target has other mappings' rows.
func (j *Job) ForAllPeriods(m *mapping.Mapping) *mapping.Mapping {
	if j.Mapping.Period == nil {
		return m
	}
	project := j.Planner.Project
	if project.ReadsPeriod(m.Target.Where) && len(j.OtherWriters()) == 0 {
		m.Target.Where = mapping.SQL{}
	}
	m.Checks = slices.DeleteFunc(slices.Clone(m.Checks), func(c mapping.Check) bool { return project.ReadsPeriod(c.Condition) })
	return m
}

const day = 24 * time.Hour
