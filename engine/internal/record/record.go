package record

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// Recorder plans storing the mapping's state and the run's record.
type Recorder struct {
	*draft.Draft
	reader Source
	parts  []Rememberer
}

// Rememberer is a part of the planner that has fields of its own in the mapping's state.
type Rememberer interface {
	// Remember fills them in, from what the run has found.
	Remember(next *store.State)
}

// Source is what the recorder asks of the source's reader.
type Source interface {
	// Rememberer adds how far the source has been read, and Record stores what does not fit in the state.
	Rememberer
	Record() step.List
	// Notes tell the user why the source was read as it was.
	Notes() step.List
}

// New gives the part of a draft that stores what the reader and the other parts have to remember.
func New(p *draft.Draft, reader Source, parts ...Rememberer) *Recorder {
	return &Recorder{p, reader, append(parts, reader)}
}

// RememberRun stores what the mapping's next run has to know.
func (p *Recorder) RememberRun() step.List {
	return slices.Concat(p.absentKeyNotes(), p.SaveState(true), p.reader.Record(), p.forgetOthers())
}

// forgetsFirst reports whether the state of a dropped target has to go before the target is made again. Where making it
// commits, a run that then fails would leave a table that the old state seems to describe.
func (p *Recorder) forgetsFirst() bool {
	return p.Mapping.Target.Table != nil && !p.Stored.Exists && !p.TargetDialect().Features().TransactionalDDL && (p.State != nil || len(p.Others) > 0)
}

func (p *Recorder) ForgetFirst() step.List {
	if !p.forgetsFirst() {
		return nil
	}
	return slices.Concat(p.forgetOthers(), p.Bookkeeping(p.OnState().DeleteState()))
}

// forgetOthers resets the other mappings of a target that was dropped or emptied, since they will find it filled again.
func (p *Recorder) forgetOthers() step.List {
	if p.Mapping.Target.Table == nil || p.Stored.Exists && (p.State == nil || p.Past() != nil) {
		return nil
	}
	return p.Bookkeeping(p.OnState().ForgetOthers())
}

func (p *Recorder) SaveState(withProgress bool) step.List { return p.Later(nextState{p, withProgress}) }

// nextState stores the state that the run leaves. Without progress, the next run reads its sources from their start.
type nextState struct {
	*Recorder
	withProgress bool
}

func (p nextState) Steps() step.List {
	state := store.State{RunID: p.RunID, Clock: p.Now, Origin: p.Origin(), Label: p.Label(), Identity: p.Identity, Key: p.KeyNames(), Time: p.Strategy.Time,
		Settings: p.SettingsHash(), Columns: map[string]store.Column{}, Multiplied: p.Flow.Multiplied(), History: p.Strategy.ValidFrom != "",
		HadViolations: p.Tally.Violations() > 0, Left: p.Left(), FilledSlice: p.FilledSlice(p.Tally), Purged: p.Now}
	for _, part := range p.parts {
		part.Remember(&state)
	}
	for i, c := range p.Flow.Columns {
		// The type is recorded as the catalog will give it back.
		stored, err := p.TargetDialect().ParseType(p.TargetDialect().TypeName(c.Type))
		p.Errs.Add(err)
		state.Columns[c.Name] = store.Column{Type: stored.String(), OnChange: p.Columns[i].OnChange, Follows: c.Origin != flow.Chosen, Inferred: c.Origin == flow.Inferred,
			Expr: describe.ExpressionHash(c), From: p.FoundIn(c), Unsteady: p.Columns[i].Unsteady}
	}
	state.FileColumns = nextFileColumns(p.Description)
	if p.State != nil && !p.purgeIsDue() {
		state.Purged = p.State.Purged
	}
	if !p.withProgress {
		state.ForgetProgress()
		state.Waiting = nil
	}
	state.Commits, state.Periods = p.Commits, p.Periods.Committed(p.RunID, p.withProgress)
	state.Pending = p.PendingName(p.RunID)
	kept := !p.Stored.Empty && p.Tally.Counts[step.Deleted] == 0 && (p.Mapping.Target.File == nil || !p.Strategy.Removes)
	state.Filled = kept || p.Tally.Counts[step.Inserted]+p.Tally.Counts[step.Updated] > 0
	text, err := json.Marshal(state)
	p.Errs.Add(err)
	return append(p.takeOverState(), p.Bookkeeping(p.OnState().SaveState(string(text), p.State == nil || p.forgetsFirst()))...)
}

func (p *Recorder) purgeIsDue() bool {
	return p.State != nil && p.Now.Sub(p.State.Purged).Abs() >= 24*time.Hour
}

// Purge removes old rejects and run records, at most once for each day on the run's clock.
func (p *Recorder) Purge() step.List {
	if !p.purgeIsDue() {
		return nil
	}
	before, err := store.DaysBefore(p.RunID, int(min(max(p.CKM.Values.Int("keep_days"), 0), 100*365)))
	p.Errs.Add(err)
	var steps step.List
	if !p.Strategy.View {
		steps = p.Bookkeeping(p.StatementsOn(p.TargetConn).PurgeErrors(before, p.WaitingName()))
	}
	return append(steps, p.Bookkeeping(p.OnState().PurgeRuns(before)...)...).Optional()
}
