package project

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

// Choose gives the mappings that the selectors pick. With a Git ref, it keeps those that have changed since, and their
// dependants.
func (p *Project) Choose(selectors []string, since string, withTests bool) ([]*mapping.Mapping, error) {
	picked, err := p.Spec.Select(selectors)
	if err != nil || since == "" {
		return picked, err
	}
	changed, err := p.changedSince(since, withTests)
	if len(changed) == 0 || err != nil {
		return nil, err
	}
	affected, err := p.Spec.Select(changed)
	keep := map[*mapping.Mapping]bool{}
	for _, m := range affected {
		keep[m] = true
	}
	return slices.DeleteFunc(picked, func(m *mapping.Mapping) bool { return !keep[m] }), err
}

// changedSince gives selectors. Both versions are read under the same context and command-line variables.
func (p *Project) changedSince(ref string, withTests bool) ([]string, error) {
	commit, err := revision.Find(p.Spec.Dir, ref)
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
	options := p.Options
	options.Locate = func(folder string) string {
		found, err := commit.Folder(folder, dir)
		failures.Add(err)
		return found
	}
	old, _ := mapping.Load(dir, options)
	if err := failures.Err(); err != nil {
		return nil, err
	}
	then, now := version{NewPlanner(old, module.LibraryOf(old.KMFolders())), map[*module.Module]string{}}, version{p.Planner, map[*module.Module]string{}}
	before := map[string]*mapping.Mapping{}
	for _, m := range old.Mappings {
		before[m.Name] = m
	}
	var changed []string
	for _, m := range p.Spec.Mappings {
		switch was := before[m.Name]; {
		case m.Target == nil:
		case was == nil || was.Target == nil || !slices.Equal(then.describe(was), now.describe(m)):
			changed = append(changed, m.Name+"+")
		case withTests && (old.Definition(was, true) != p.Spec.Definition(m, true) || slices.ContainsFunc(m.TestFiles(), func(name string) bool { return edited[filepath.Clean(name)] })):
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

// Deferring calls do with the project, or with a copy in which the chosen mappings read their other parents in the
// context that opts names.
func (p *Project) Deferring(opts Request, do func(*Project) error) error {
	if opts.Defer == "" {
		return do(p)
	}
	other, err := mapping.Load(p.Spec.Dir, mapping.Options{Context: opts.Defer, Vars: p.Options.Vars})
	if err != nil {
		return p.Mask(err)
	}
	deferred, err := Load(p.Spec.Dir, p.Options, false)
	if err != nil {
		return err
	}
	chosen, err := deferred.Choose(opts.Select, opts.ChangedSince, false)
	if err == nil {
		err = deferred.Spec.Defer(other, chosen)
	}
	var errs diag.List
	errs.Add(deferred.Mask(err))
	if err == nil {
		errs.Add(do(deferred))
	}
	errs.Add(deferred.Close())
	return errs.Err()
}
