package job

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Planner binds a project's mappings to its KMs. It is safe for concurrent use.
type Planner struct {
	Project *mapping.Project
	Library *module.Library

	jobs, bound sync.Map // *mapping.Mapping to func() (*Job, error)

	once  sync.Once
	files map[string]*mapping.Mapping
}

// fileWriters holds the first mapping that writes each file.
func (p *Planner) fileWriters() map[string]*mapping.Mapping {
	p.once.Do(func() {
		p.files = map[string]*mapping.Mapping{}
		for _, m := range slices.Backward(p.Project.Mappings) {
			if m.Target != nil && m.Target.File != nil {
				p.files[fileKey(m.Target.File)] = m
			}
		}
	})
	return p.files
}

func fileKey(f *mapping.File) string { return "file:" + filepath.ToSlash(filepath.Clean(f.Path)) }

// Job is a mapping with its KMs. Making one needs no connection.
type Job struct {
	Mapping  *mapping.Mapping
	IKM, CKM Bound
	Strategy Strategy

	Planner *Planner
}

// Bound is a KM with a mapping's options.
type Bound struct {
	*module.Module
	Values module.Options
}

// Job checks a mapping against its KMs.
func (p *Planner) Job(m *mapping.Mapping) (*Job, error) {
	once, _ := p.jobs.LoadOrStore(m, sync.OnceValues(func() (*Job, error) { return p.newJob(m) }))
	return once.(func() (*Job, error))()
}

func (p *Planner) newJob(m *mapping.Mapping) (*Job, error) {
	j, err := p.boundJob(m)
	if err != nil {
		return j, err
	}
	return j, j.validate()
}

// boundJob is a mapping's Job before it is checked, which another's check can ask for without waiting for itself.
func (p *Planner) boundJob(m *mapping.Mapping) (*Job, error) {
	once, _ := p.bound.LoadOrStore(m, sync.OnceValues(func() (*Job, error) { return p.bindKMs(m) }))
	return once.(func() (*Job, error))()
}

func (p *Planner) bindKMs(m *mapping.Mapping) (*Job, error) {
	j := &Job{Mapping: m, Planner: p}
	var errs diag.List
	var err error
	errs.Add(p.checkLoaders(m))
	j.CKM, err = p.bind(module.Check, m.CKM, "sql")
	errs.Add(err)
	ikm := "append"
	switch {
	case m.Target.File != nil:
		ikm = "file"
	case len(m.Key) > 0:
		ikm = "merge"
	}
	if j.IKM, err = p.bind(module.Integrate, m.IKM, ikm); err == nil && m.MainJournal() != nil {
		j.IKM.Values, err = j.IKM.Bind(j.IKM.ForJournal(m.IKM))
	}
	if err == nil {
		err = j.ReadStrategy()
	}
	errs.Add(err)
	return j, errs.Err()
}

func (p *Planner) bind(kind module.Kind, use mapping.Use, fallback string) (Bound, error) {
	if use.Name.Text == "" {
		use.Name.Text = fallback
	}
	m, err := p.Library.Get(kind, use.Name)
	if err != nil {
		return Bound{}, err
	}
	options, err := m.Bind(use)
	return Bound{m, options}, err
}

func (p *Planner) Loader(source *mapping.Source) (Bound, error) {
	if source.File != nil {
		return p.bind(module.Load, source.LKM, "file")
	}
	return p.bind(module.Load, source.LKM, "sql")
}

func (p *Planner) checkLoaders(m *mapping.Mapping) error {
	var errs diag.List
	var check func(source *mapping.Source)
	check = func(source *mapping.Source) {
		if source.LKM.Name.Text != "" || len(source.LKM.Options) > 0 {
			_, err := p.Loader(source)
			errs.Add(err)
		}
		for i := range source.Union {
			check(&source.Union[i])
		}
		if source.Mapping != nil {
			errs.Add(p.checkLoaders(source.Mapping))
		}
	}
	check(&m.Source)
	for i := range m.Joins {
		check(&m.Joins[i].Source)
	}
	return errs.Err()
}

// targetConn is the connection on which the flow is checked and written.
func (j *Job) targetConn(dialectOf func(connection string) (dialect.Dialect, error)) string {
	m := j.Mapping
	switch source := m.Source.Connection; {
	case m.Target.Table != nil:
		return m.Target.Table.Connection
	case m.Staging.Text != "":
		return m.Staging.Text
	case source != "":
		if d, err := dialectOf(source); err == nil && d.Features().Writable && !IsLake(d) {
			return source
		}
	}
	return mapping.DefaultConnection
}

// Connections says where the sources are joined, and where the flow is checked and written.
func (j *Job) Connections(dialectOf func(connection string) (dialect.Dialect, error)) (staging, targetConn string, err error) {
	m := j.Mapping
	targetConn = j.targetConn(dialectOf)
	staging = cmp.Or(m.Staging.Text, targetConn)
	for _, connection := range []string{targetConn, staging} {
		d, err := dialectOf(connection)
		if err != nil {
			return "", "", err
		}
		if !d.Features().Writable {
			return "", "", diag.Invalidf(m.Target.Pos, "connection %s is %s, which can only be a source", connection, strings.ToUpper(d.Name()[:1])+d.Name()[1:])
		}
	}
	return staging, targetConn, j.ValidateLake(dialectOf)
}
