package engine

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/revision"
	"github.com/kmrun/kmrun/internal/diag"
)

// choose gives the mappings that the selectors pick. With a Git ref, it keeps those that have changed since, and their
// dependants.
func (p *Project) choose(selectors []string, since string, withTests bool) ([]*mapping.Mapping, error) {
	picked, err := p.spec.Select(selectors)
	if err != nil || since == "" {
		return picked, err
	}
	changed, err := p.changedSince(since, withTests)
	if len(changed) == 0 || err != nil {
		return nil, err
	}
	affected, err := p.spec.Select(changed)
	keep := map[*mapping.Mapping]bool{}
	for _, m := range affected {
		keep[m] = true
	}
	return slices.DeleteFunc(picked, func(m *mapping.Mapping) bool { return !keep[m] }), err
}

// changedSince gives selectors. Both versions are read under the same context and command-line variables.
func (p *Project) changedSince(ref string, withTests bool) ([]string, error) {
	commit, err := revision.Find(p.spec.Dir, ref)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "kmrun-commit-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := commit.Extract(dir, "kmrun.yaml", "kmrun.yml", "mappings", "models", "macros", "km"); err != nil {
		return nil, err
	}
	var edited map[string]bool
	if withTests {
		if edited, err = commit.Edited(); err != nil {
			return nil, err
		}
	}
	// What could not be read then differs from what is there now.
	var failures diag.List
	options := p.options.forMappings()
	options.Locate = func(folder string) string {
		found, err := commit.Folder(folder, dir)
		failures.Add(err)
		return found
	}
	old, _ := mapping.Load(dir, options)
	if err := failures.Err(); err != nil {
		return nil, err
	}
	then, now := version{newPlanner(old, module.LibraryOf(old.KMFolders())), map[*module.Module]string{}}, version{p.planner, map[*module.Module]string{}}
	before := map[string]*mapping.Mapping{}
	for _, m := range old.Mappings {
		before[m.Name] = m
	}
	var changed []string
	for _, m := range p.spec.Mappings {
		switch was := before[m.Name]; {
		case m.Target == nil:
		case was == nil || was.Target == nil || !slices.Equal(then.describe(was), now.describe(m)):
			changed = append(changed, m.Name+"+")
		case withTests && (old.Definition(was, true) != p.spec.Definition(m, true) || slices.ContainsFunc(m.TestFiles(), func(name string) bool { return edited[filepath.Clean(name)] })):
			changed = append(changed, m.Name)
		}
	}
	return changed, nil
}

// version is a project at one time.
type version struct {
	planner    *job.Planner
	behaviours map[*module.Module]string
}

// describe spells out what a run of a mapping does: its definition, its target's design, and the behaviour of its KMs.
func (v version) describe(m *mapping.Mapping) []string {
	parts := []string{v.planner.Project.Definition(m, false), m.Target.Design.Canonical()}
	modules, err := v.planner.Modules(m)
	if err != nil {
		return parts
	}
	for _, km := range modules {
		if v.behaviours[km] == "" {
			v.behaviours[km] = km.Behaviour()
		}
		parts = append(parts, v.behaviours[km])
	}
	return parts
}

// deferring calls do with the project, or with a copy in which the chosen mappings read their other parents in the
// context that opts names.
func (p *Project) deferring(opts RunOptions, do func(*Project, RunOptions) error) error {
	if opts.Defer == "" {
		return do(p, opts)
	}
	other, err := mapping.Load(p.spec.Dir, mapping.Options{Context: opts.Defer, Vars: p.options.Vars})
	if err != nil {
		return p.mask(err)
	}
	deferred, err := Load(p.spec.Dir, p.options)
	if err != nil {
		return err
	}
	chosen, err := deferred.choose(opts.Select, opts.ChangedSince, false)
	if err == nil {
		err = deferred.spec.Defer(other, chosen)
	}
	var errs diag.List
	if errs.Add(deferred.mask(err)); err == nil {
		errs.Add(do(deferred, opts))
	}
	errs.Add(deferred.Close())
	return errs.Err()
}
