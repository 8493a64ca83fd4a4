package engine

// Listed is a mapping, as a scheduler or a person choosing among them sees it.
type Listed struct {
	Name string `json:"name"`
	// File is where the mapping is written, as a path in the project.
	File string `json:"file"`
	// Target is CONNECTION:TABLE, or a file's path.
	Target string `json:"target"`
	IKM    string `json:"ikm"`
	// Needs names the mappings that run before it.
	Needs []string `json:"needs"`
	Tags  []string `json:"tags"`
}

// List gives the mappings that a run would choose, in an order in which they can run. It opens no connection.
func (p *Project) List(opts RunOptions) ([]Listed, error) {
	mappings, err := p.project.Choose(opts.Select, opts.ChangedSince, false)
	if err != nil {
		return nil, p.project.Mask(err)
	}
	listed := make([]Listed, len(mappings))
	for i, m := range mappings {
		job, err := p.project.Planner.Job(m)
		if err != nil {
			return nil, p.project.Mask(err)
		}
		l := Listed{Name: m.Name, File: m.Pos.File, IKM: job.IKM.Name, Needs: []string{}, Tags: append([]string{}, m.Tags...)}
		if table := m.Target.Table; table != nil {
			l.Target = table.Connection + ":" + table.Name.String()
		} else {
			l.Target = m.Target.File.Path
		}
		for _, parent := range p.project.Spec.Parents(m) {
			l.Needs = append(l.Needs, parent.Name)
		}
		listed[i] = l
	}
	return listed, nil
}
