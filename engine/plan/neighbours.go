package plan

import "github.com/kmrun/kmrun/engine/mapping"

// mappingView is one of the project's mappings, as it is written.
type mappingView struct {
	// IKM is empty if the mapping names none.
	Name, IKM string
	Key       []string
}

// neighbours lets an IKM hold its mapping against the others.
type neighbours struct{ project *mapping.Project }

// Mappings describes all of the project's mappings.
func (n neighbours) Mappings() []mappingView {
	views := make([]mappingView, len(n.project.Mappings))
	for i, m := range n.project.Mappings {
		views[i] = mappingView{Name: m.Name, IKM: m.IKM.Name.Text}
		for _, name := range m.Key {
			views[i].Key = append(views[i].Key, name.Text)
		}
	}
	return views
}
