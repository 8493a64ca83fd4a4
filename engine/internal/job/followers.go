package job

import (
	"maps"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/mapping"
)

// Followers says which of a project's targets follow a journal, directly or through other mappings.
//
// Two such targets commit one after the other, so between the commits they show the source at different times. A
// mapping that reads both would then see a state that the source never had.
type Followers struct {
	project  *mapping.Project
	journals map[*mapping.Mapping][]*mapping.Journal
	combines map[*mapping.Mapping]bool
	feeds    map[*mapping.Mapping]bool
}

// Followers traces the journals through the mappings of the planner's project, as it has been arranged.
func (p *Planner) Followers(project *mapping.Project) *Followers {
	f := &Followers{project: project, journals: map[*mapping.Mapping][]*mapping.Journal{},
		combines: map[*mapping.Mapping]bool{}, feeds: map[*mapping.Mapping]bool{}}
	for _, m := range project.Mappings {
		if m.Target == nil || len(project.Journals) == 0 {
			continue
		}
		through := map[*mapping.Journal]*mapping.Mapping{}
		for _, parent := range f.Parents(m) {
			for _, j := range f.journals[parent] {
				if first := through[j]; first == nil {
					through[j] = parent
				} else if !f.commitTogether(first, parent) {
					f.combines[m] = true
				}
			}
		}
		if f.combines[m] {
			f.addAncestors(m, f.feeds)
		}
		if own := m.Journals(); len(own) > 0 {
			f.journals[m] = own
		} else if len(through) > 0 {
			// A mapping that adds its rows again in each run is a record of past runs, and not a picture of the source.
			if job, err := p.Job(m); err == nil && job.Rerunnable() {
				f.journals[m] = slices.Collect(maps.Keys(through))
			}
		}
	}
	return f
}

func (f *Followers) commitTogether(a, b *mapping.Mapping) bool {
	return slices.Contains(f.project.Group(a), b)
}

// Mappings are all the project's, each after its parents.
func (f *Followers) Mappings() []*mapping.Mapping { return f.project.Mappings }

// Journals are those that m's target follows, in no order.
func (f *Followers) Journals(m *mapping.Mapping) []*mapping.Journal { return f.journals[m] }

// Parents are those of m's parents that follow a journal, and that do not commit together with m.
func (f *Followers) Parents(m *mapping.Mapping) []*mapping.Mapping {
	return slices.DeleteFunc(slices.Clone(f.project.Parents(m)), func(parent *mapping.Mapping) bool {
		return f.journals[parent] == nil || f.commitTogether(m, parent)
	})
}

// Combines reports whether m reads several targets that follow one journal and that commit separately.
func (f *Followers) Combines(m *mapping.Mapping) bool { return f.combines[m] }

// Feeds reports whether m is among the Ancestors of a mapping that Combines.
func (f *Followers) Feeds(m *mapping.Mapping) bool { return f.feeds[m] }

// Ancestors are the mappings through which a journal's changes reach m, and those that commit together with them.
func (f *Followers) Ancestors(m *mapping.Mapping) map[*mapping.Mapping]bool {
	found := map[*mapping.Mapping]bool{}
	f.addAncestors(m, found)
	return found
}

func (f *Followers) addAncestors(m *mapping.Mapping, found map[*mapping.Mapping]bool) {
	for _, parent := range f.Parents(m) {
		for _, ancestor := range append([]*mapping.Mapping{parent}, f.project.Group(parent)...) {
			if !found[ancestor] {
				found[ancestor] = true
				f.addAncestors(ancestor, found)
			}
		}
	}
}

// FollowsTargets reports whether the mapping reads a journal, and also has to run when a target that it joins has changed.
func (j *Job) FollowsTargets() bool {
	m := j.Mapping
	return slices.ContainsFunc(m.Joins, func(join mapping.Join) bool {
		return join.Source.Journal == nil && (join.Type != mapping.Lookup || join.Follow || len(m.GroupBy) > 0)
	}) || slices.ContainsFunc(m.Source.Union, func(member mapping.Source) bool { return member.Journal == nil })
}
