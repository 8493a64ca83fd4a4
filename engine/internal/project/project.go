package project

import (
	"errors"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/service"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/duckdb"
)

// Project is a project's mappings, bound to their KMs, with an executor for its connections.
type Project struct {
	Spec     *mapping.Project
	Planner  *job.Planner
	Executor *executor.Executor
	// Options are those that it was read with.
	Options mapping.Options
}

// Load reads the project in a folder. Its error lists every mistake that can be found without a connection.
// With ignoreBroken, a mistake in a mapping only leaves out the mappings.
func Load(dir string, opts mapping.Options, ignoreBroken bool) (*Project, error) {
	spec, err := mapping.Load(dir, opts)
	p := &Project{Spec: spec, Options: opts, Planner: NewPlanner(spec, module.LibraryOf(spec.KMFolders()))}
	p.Executor = p.newExecutor(duckdb.Open)
	var errs diag.List
	errs.Add(err)
	if err == nil {
		errs.Add(spec.CheckVars())
	}
	errs.Add(p.Planner.Library.Validate())
	for _, m := range spec.Mappings {
		if len(m.Todo) > 0 { // it is judged when it is chosen, so that the others can run meanwhile
			continue
		}
		if m.Target != nil {
			_, err := p.Planner.Job(m)
			errs.Add(spec.NameMisfits(m.Pos.File, err))
		} else if len(m.Checks) > 0 {
			errs.Add(diag.Invalidf(m.Checks[0].Pos, "a mapping with no target is never checked").WithHint("move the checks to the mappings that reuse it"))
		}
	}
	if ignoreBroken && len(errs) > 0 {
		spec.Mappings = nil
		errs = slices.DeleteFunc(errs, func(err error) bool {
			mistake, ok := errors.AsType[*diag.Error](err)
			return ok && strings.Contains(mistake.Pos.File, "/")
		})
	}
	for _, journal := range spec.Journals {
		// A journal's changes are state too.
		if d, err := p.Executor.Dialect(journal.Store); err == nil && job.IsLake(d) && spec.State.Text != "" {
			journal.Store = spec.State.Text
		}
		errs.Add(p.Executor.Journals().Validate(journal))
	}
	for _, published := range spec.Services {
		errs.Add(service.Validate(p.Planner.Library, published))
	}
	if len(errs) > 0 {
		return nil, p.Mask(errs.Err())
	}
	return p, nil
}

// NewPlanner binds a project that has just been read to its KMs. Only they can say which mappings are views, whose rows
// no run loads and which so get no load ID from the defaults.
func NewPlanner(spec *mapping.Project, library *module.Library) *job.Planner {
	planner := &job.Planner{Project: spec, Library: library}
	for _, m := range spec.Mappings {
		if m.Target == nil {
			continue
		}
		if job, err := planner.Job(m); err == nil && job.Strategy.View {
			m.DropExtraStamps()
		}
	}
	return planner
}

// Scratch opens a sealed database in memory in place of any DuckDB connection.
func Scratch(spec *mapping.Project, library *module.Library, openSealed func(dir string) (driver.Database, error)) *Project {
	p := &Project{Spec: spec, Planner: &job.Planner{Project: spec, Library: library}}
	p.Executor = p.newExecutor(func(_, dir string) (driver.Database, error) { return openSealed(dir) })
	return p
}

// Close closes its connections.
func (p *Project) Close() error { return p.Mask(p.Executor.Close()) }
