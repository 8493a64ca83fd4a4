package source

import (
	"fmt"
	"math"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// Resumption is where a mapping takes up its journal.
type Resumption struct {
	// After is the position that it has applied, if Continues is set.
	After     int64
	Continues bool
	// Copy means that it needs a copy of the table, after any changes that wait for it.
	Copy bool
	// Missed means that changes were purged before it could apply them.
	Missed bool
}

// From is the position after which the mapping reads a window.
func (r Resumption) From(window *store.Window) int64 {
	switch {
	case !r.Copy || window.Copy == nil:
		return r.After
	case r.Continues:
		return min(r.After, window.Copy.Position)
	}
	return window.Copy.Position
}

// Resume compares what a mapping has applied with what its journal offers. Past is nil if the target is new.
func Resume(j *job.Job, past *store.State, feed *mapping.Feed, window *store.Window, reload bool) (Resumption, error) {
	if window.Problem != "" {
		return Resumption{}, diag.Errorf(diag.Failed, j.Mapping.Source.Pos, "journal %s has stopped capturing %s, since %s", feed.Journal.Name, feed.Table.Name, window.Problem).
			WithHint("%s", store.RestartHint)
	}
	s, definition, err := subscription(j, past, feed, window)
	if s == nil || s.Changes != window.Changes.Name {
		return Resumption{Copy: true}, err
	}
	if s.Position < window.Purged {
		return Resumption{Copy: true, Missed: true}, err
	}
	r := Resumption{After: s.Position, Continues: true, Copy: !window.Trial && (reload || s.Epoch != window.Epoch || s.Definition != definition)}
	if r.Copy || !window.Partial {
		r.After = min(r.After, window.Head)
	}
	return r, err
}

// subscription finds the mapping's place in a table's changes, or nil, and gives the definition under which that still holds.
func subscription(j *job.Job, past *store.State, feed *mapping.Feed, window *store.Window) (*store.Subscription, string, error) {
	if past == nil {
		return nil, "", nil
	}
	if past.Following != nil {
		definition, err := followDefinition(j)
		if s, subscribes := past.Following.Subscriptions[feed.Key()]; subscribes {
			return &s, mirrorDefinition(definition, window), err
		}
		return nil, "", err
	}
	definition, inputs, err := definitionAndInputs(j, window)
	if past.Subscription != nil && changedInput(past.Subscription.Inputs, inputs) != "" {
		definition = "changed"
	}
	// A mapping that has come to follow its inputs needs a copy to make its mirror of.
	if mustFollow(j) || past.Subscription != nil && !past.Subscription.Direct && mayOutgrow(j, window) {
		definition = "follows"
	}
	return past.Subscription, definition, err
}

// ResumeAll is Resume for a mapping's tables together, when nobody has asked for a reload.
func ResumeAll(j *job.Job, past *store.State, windows job.Windows) (Resumption, error) {
	all := Resumption{After: math.MaxInt64, Continues: true}
	for _, feed := range j.Mapping.Feeds() {
		r, err := Resume(j, past, feed, windows[feed.Table], false)
		if err != nil {
			return r, err
		}
		all = Resumption{After: min(all.After, r.After), Continues: all.Continues && r.Continues, Copy: all.Copy || r.Copy, Missed: all.Missed || r.Missed}
	}
	return all, nil
}

// Position is how far a state says that the mapping has applied a journal.
func Position(j *job.Job, state *store.State, journal *mapping.Journal) (position int64, known bool) {
	for _, feed := range j.Mapping.Feeds() {
		switch {
		case feed.Journal != journal:
		case state.Following != nil:
			s, subscribes := state.Following.Subscriptions[feed.Key()]
			return s.Position, subscribes
		case state.Subscription != nil:
			return state.Subscription.Position, true
		}
	}
	return 0, false
}

// definitionAndInputs adds what the definition leaves out, such as the mappings that it reuses.
func definitionAndInputs(j *job.Job, window *store.Window) (string, store.Inputs, error) {
	definition, err := journalDefinition(j, window)
	if err != nil || definition == "" {
		return definition, nil, err
	}
	inputs, err := hashAll(j, signatures(j, true))
	return definition, inputs, err
}

// journalDefinition is a hash of how the mapping makes rows of a table's. A log's old rows are never brought up to date.
func journalDefinition(j *job.Job, window *store.Window) (string, error) {
	m := j.Mapping
	if !j.Strategy.Repeatable {
		return "", nil
	}
	parts, pieces := joinSignature([]string{fmt.Sprint(j.Strategy.Removes)}, m, mapping.Lookup)
	pieces = append(pieces, m.Source.Where, m.Where, m.Target.Where)
	for _, key := range m.Key {
		parts = append(parts, key.Text)
	}
	for _, c := range m.Columns {
		parts, pieces = append(parts, c.Name.Text, c.Type.Text, c.OnChange.Text), append(pieces, c.Expr)
		if c.Value != nil {
			parts = append(parts, c.Value.Text)
		}
	}
	for _, c := range window.Columns {
		if m.Automap {
			parts = append(parts, c.Name)
		}
	}
	return hashOf(j, parts, pieces...)
}

// joinSignature adds to parts what a mapping's joins of one type read, and gives their SQL.
func joinSignature(parts []string, m *mapping.Mapping, of mapping.JoinType) (_ []string, pieces []mapping.SQL) {
	for _, join := range m.Joins {
		if join.Type != of {
			continue
		}
		source := join.Source
		parts, pieces = append(parts, source.Connection, job.SourceName(source), fmt.Sprint(join.Required)), append(pieces, join.On, join.AsOf, source.Where, source.Query)
	}
	return parts, pieces
}

// hashOf sums up some names and pieces of SQL. The clock is left out of them, or no two runs would agree.
func hashOf(j *job.Job, parts []string, pieces ...mapping.SQL) (string, error) {
	for _, sql := range pieces {
		text, err := j.Planner.Project.Render(sql, mapping.Env{Literal: dialect.DuckDB.Literal, Table: dialect.TableName.String})
		if err != nil {
			return "", err
		}
		// Spacing and comments change nothing.
		for token := range sqltext.All(text) {
			parts = append(parts, text[token.Start:token.End])
		}
		parts = append(parts, "")
	}
	return store.Hash(parts...), nil
}
