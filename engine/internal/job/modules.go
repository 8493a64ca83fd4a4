package job

import (
	"cmp"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
)

// Modules lists the KMs that write and check a mapping, and those that load its sources.
func (p *Planner) Modules(m *mapping.Mapping) ([]*module.Module, error) {
	job, err := p.Job(m)
	if err != nil {
		return nil, err
	}
	modules := []*module.Module{job.IKM.Module, job.CKM.Module}
	var errs diag.List
	m.Walk(func(s *mapping.Source) bool {
		targetConn := mapping.DefaultConnection
		if m.Target.Table != nil {
			targetConn = m.Target.Table.Connection
		}
		if s.File != nil || s.LKM.Name.Text != "" || s.Connection != "" && s.Connection != cmp.Or(m.Staging.Text, targetConn) {
			loader, err := p.Loader(s)
			errs.Add(err)
			modules = append(modules, loader.Module)
		}
		return true
	})
	for _, journal := range m.Journals() {
		jkm, err := p.Library.Get(module.Journalize, journal.JKM.Name)
		errs.Add(err)
		modules = append(modules, jkm)
	}
	return modules, errs.Err()
}
