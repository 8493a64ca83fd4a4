package job

import (
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
)

// mappingView is one of the project's mappings, as it is written.
type mappingView struct {
	// IKM is empty if the mapping names none. IKMs has that name, and those of the KMs that it extends.
	Name, IKM string
	IKMs      []string
	Key       []string
	// References has a map for each such check, from the names of its columns to the parent's, all in lower case.
	References []map[string]string
}

// neighbours lets an IKM compare its mapping with the others.
type neighbours struct{ planner *Planner }

// Mappings describes all of the project's mappings.
func (n neighbours) Mappings() []mappingView {
	views := make([]mappingView, len(n.planner.Project.Mappings))
	lineages := map[string][]string{"": nil}
	for i, m := range n.planner.Project.Mappings {
		ikm := m.IKM.Name
		if _, known := lineages[ikm.Text]; !known {
			if km, err := n.planner.Library.Get(module.Integrate, ikm); err == nil { // its own mapping reports a mistake
				lineages[ikm.Text] = km.Lineage
			}
		}
		views[i] = mappingView{Name: m.Name, IKM: ikm.Text, IKMs: lineages[ikm.Text]}
		for _, name := range m.Key {
			views[i].Key = append(views[i].Key, name.Text)
		}
		for _, check := range m.Checks {
			if check.Kind == mapping.References {
				pairs := map[string]string{}
				for j, column := range check.Columns {
					pairs[strings.ToLower(column.Text)] = strings.ToLower(check.To[j].Text)
				}
				views[i].References = append(views[i].References, pairs)
			}
		}
	}
	return views
}

// ProjectViews names the views that the project's mappings define, in lower case. A name has no schema if its mapping gives none.
func (n neighbours) ProjectViews() []string {
	var names []string
	add := func(table *mapping.Table) {
		names = append(names, strings.ToLower(strings.TrimPrefix(table.Name.Schema+"."+table.Name.Name, ".")))
	}
	for _, m := range n.planner.Project.Mappings {
		if m.Target == nil || m.Target.Table == nil {
			continue
		}
		if job, err := n.planner.Job(m); err == nil && job.Strategy.View {
			add(m.Target.Table)
		}
	}
	return names
}
