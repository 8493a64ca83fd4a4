package job

import (
	"context"
	"maps"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// followParents keeps a mapping in step with the mappings that have a period and whose rows reach it. What they have
// loaded since it last looked is taken off its own list. A mapping that cannot load a period twice waits for them
// instead, so the result is the part of wanted that it may load.
func (j *Job) followParents(ctx context.Context, catalog Catalog, own *store.Periods, wanted store.Span) (store.Span, error) {
	seen := own.Parents
	own.Parents = map[string]store.LoadMark{}
	maps.Copy(own.Parents, seen)
	ancestors := j.nearAncestors(j.Mapping)
	for _, parent := range ancestors {
		if parent.Period == nil {
			continue
		}
		state, err := stateOfMapping(ctx, catalog, parent)
		if err != nil {
			return wanted, err
		}
		if state == nil || state.Periods == nil {
			continue
		}
		arrived, err := j.passedOn(ctx, catalog, parent, state.RunID, ancestors)
		switch period := j.Mapping.Period; {
		case err != nil:
			return wanted, err
		case j.ReplacesPeriods() && arrived:
			for _, span := range state.Periods.LoadedAfter(seen[parent.Name]) {
				own.Loaded = own.Loaded.Without(span)
			}
			own.Parents[parent.Name] = state.Periods.Last().LoadMark
		case j.ReplacesPeriods():
		case !arrived:
			wanted.To = wanted.From
		default:
			lacking := state.Periods.Loaded.Gaps(wanted.Within(store.Span{From: parent.Period.Since, To: wanted.To}))
			for _, due := range own.Loaded.Gaps(wanted) {
				for _, gap := range lacking {
					if both := gap.Within(due); !both.IsEmpty() {
						wanted = wanted.Within(store.Span{From: wanted.From, To: period.Start(period.At(both.From))})
					}
				}
			}
		}
	}
	return wanted, nil
}

// nearAncestors are a mapping's parents, and the near ancestors of those that have no period.
func (j *Job) nearAncestors(m *mapping.Mapping) []*mapping.Mapping {
	found, known := []*mapping.Mapping{m}, map[*mapping.Mapping]bool{m: true}
	for i := 0; i < len(found); i++ {
		if i > 0 && found[i].Period != nil {
			continue
		}
		for _, parent := range j.Planner.Project.Parents(found[i]) {
			if !known[parent] {
				found, known[parent] = append(found, parent), true
			}
		}
	}
	return found[1:]
}

// passedOn reports whether every table between a parent and the mapping has been loaded since a run of that parent.
func (j *Job) passedOn(ctx context.Context, catalog Catalog, parent *mapping.Mapping, runID string, ancestors []*mapping.Mapping) (bool, error) {
	for _, between := range ancestors {
		if between.Period != nil || !slices.Contains(j.nearAncestors(between), parent) {
			continue
		}
		if job, err := j.Planner.Job(between); err == nil && job.Strategy.View && !job.Strategy.Materialized {
			continue
		}
		// The IDs of runs sort by time.
		if state, err := stateOfMapping(ctx, catalog, between); err != nil || state != nil && state.RunID < runID {
			return false, err
		}
	}
	return true, nil
}

// stateOfMapping is what another mapping's last run has left. It is nil if that is nothing, or cannot be known.
func stateOfMapping(ctx context.Context, catalog Catalog, m *mapping.Mapping) (*store.State, error) {
	reader, can := catalog.(StateReader)
	target := m.Target.Table
	if !can || target == nil {
		return nil, nil
	}
	tables, err := catalog.Tables(ctx, target.Connection, target.Name)
	if err != nil || tables[0] == nil {
		return nil, err
	}
	return reader.StateOf(ctx, target.Connection, tables[0].Name, m.Name)
}
