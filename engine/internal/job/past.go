package job

import (
	"maps"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// PastOf is what a mapping's state still says about its target table: nothing if that has since been dropped, or emptied
// where loading it again is sure to be right.
func (j *Job) PastOf(state *store.State, exists, empty bool) *store.State {
	if state == nil || j.Mapping.Target.Table == nil {
		return state
	}
	if !exists || empty && state.Filled && j.Strategy.Repeatable {
		return nil
	}
	return state
}

// Continues reports whether each run on the target table only adds to what the runs before it have read.
func (j *Job) Continues() bool {
	m := j.Mapping
	return m.Target.Table != nil && m.IsIncremental()
}

// Identify takes the result of the statement identify. If the target alone has been made again, as from a backup, the
// state no longer says which rows it has.
func (s *Setting) Identify(rows []module.Row) {
	s.Identity = IdentityIn(rows)
	if s.Replaced() {
		s.State.ForgetProgress()
	}
}

// IdentityIn reads the result of the statement identify.
func IdentityIn(rows []module.Row) store.Identity {
	for _, row := range rows {
		return store.Identity{Target: row["target"], State: row["state"]}
	}
	return store.Identity{}
}

func (s *Setting) Replaced() bool {
	return s.State != nil && s.State.Identity.State == s.Identity.State && s.State.Identity.Target != s.Identity.Target
}

// Inherit finds the mapping's state among those of its target. A mapping that has none takes that of the one which has
// left the project with the same source and slice, since that was its old name.
func (j *Job) Inherit(setting *Setting, states map[string]*store.State) {
	name := j.Mapping.Name
	if states[name] == nil {
		if same := slices.DeleteFunc(j.Departed(states), func(old string) bool { return states[old].Origin != j.Origin() }); len(same) == 1 {
			name, setting.Former = same[0], same[0]
		}
	}
	setting.State, setting.Others = states[name], maps.Clone(states)
	delete(setting.Others, name)
}

// Departed names those of some states' mappings that no longer write the target. The job's own is not among the states.
func (j *Job) Departed(states map[string]*store.State) []string {
	gone := maps.Clone(states)
	for _, m := range j.OtherWriters() {
		delete(gone, m.Name)
	}
	return slices.Collect(maps.Keys(gone))
}

// Origin is a hash of the source and the slice, by which the mapping is known again under another name.
func (j *Job) Origin() string {
	parts := []string{j.Mapping.Target.Where.Text}
	for _, source := range append([]mapping.Source{j.Mapping.Source}, j.Mapping.Source.Union...) {
		parts = append(parts, source.Connection, source.Query.Text, SourceName(source))
	}
	return store.Hash(parts...)
}

// SourceName is what a source reads, unless that is a query or a union.
func SourceName(source mapping.Source) string {
	switch {
	case source.Journal != nil:
		return source.Journal.Journal.Name + ":" + source.Journal.Table.Name.String()
	case source.Table != nil:
		return source.Table.Name.String()
	case source.File != nil:
		return source.File.Path
	case source.Mapping != nil:
		return source.Mapping.Name
	}
	return ""
}
