package engine

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/conformance"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/project"
	"github.com/kmrun/kmrun/engine/internal/starter"
	"github.com/kmrun/kmrun/engine/internal/trial"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver/duckdb"
)

// KMTestOptions steer TestKMs.
type KMTestOptions struct {
	// Select holds KIND/NAME or KIND. With none, the project's own KMs are tested, or the built-in ones if it has none.
	Select []string
	// Context names one of the project's contexts.
	Context string
	// Connections name the servers to test on besides embedded DuckDB. The default is the warehouse, if it is one.
	Connections []string
	// Jobs is how many KMs or engines are tested at once. The default is the number of processors.
	Jobs int
}

// TestKMs runs KMs through the scenarios of their kinds, in scratch databases. The folder need not hold a project.
// Beside results, the error only sums them up.
func TestKMs(ctx context.Context, dir string, opts KMTestOptions) ([]TestResult, error) {
	p, err := connectionsOf(dir, opts.Context)
	if err != nil {
		return nil, err
	}
	servers, err := p.enginesAtHand(opts.Connections)
	if err != nil {
		return nil, p.project.Mask(err)
	}
	kms, err := chooseKMs(module.NewLibrary(dir), opts.Select)
	if err != nil {
		return nil, err
	}
	library := module.NewLibrary(dir)
	var sandboxes duckdb.Sandboxes
	defer sandboxes.Close()
	var groups []testGroup
	for _, km := range kms {
		for _, options := range km.TestOptions() {
			for _, server := range servers {
				subject := TestResult{Subject: string(km.Kind) + "/" + km.Name + spellOptions(options), Engine: server.Engine, File: km.File}
				groups = append(groups, testGroup{subject, func(ctx context.Context, try tryFunc) error {
					equip := func(c trial.Case) trial.Case { return server.Equip(c, library, &sandboxes) }
					return conformance.Suite{KM: km, Options: options, Library: library, Equip: equip, Try: try}.Run(ctx)
				}})
			}
		}
	}
	results, err := p.runTests(ctx, groups, opts.Jobs)
	if err == nil && !slices.ContainsFunc(results, func(r TestResult) bool { return r.Status == Succeeded }) {
		err = diag.Invalidf(diag.Pos{}, "no scenario could run on the available databases").WithHint("--connection adds a PostgreSQL server")
	}
	return results, err
}

// connectionsOf reads a folder's kmrun.yaml, if it has one. Its mappings may well be broken by the KM under test.
func connectionsOf(dir, context string) (*Project, error) {
	spec, err := mapping.Load(dir, mapping.Options{Context: context})
	var errs diag.List
	errs.Add(err)
	errs = slices.DeleteFunc(errs, func(err error) bool {
		mistake, ok := errors.AsType[*diag.Error](err)
		return ok && (filepath.Dir(mistake.Pos.File) != "." || mistake.Pos.File == "" && context == "")
	})
	p := &Project{&project.Project{Spec: spec}}
	return p, p.project.Mask(errs.Err())
}

func (p *Project) enginesAtHand(connections []string) ([]trial.Server, error) {
	servers := []trial.Server{trial.Embedded}
	names := connections
	if len(names) == 0 {
		names = []string{mapping.DefaultConnection}
	}
	for _, name := range names {
		server, err := trial.ServerOf(p.project, name)
		if server.OneSchema {
			err = diag.Invalidf(diag.Pos{}, "the scenarios for KMs do not run on Oracle").WithHint("test the KM with a mapping's test: kmrun test --connection %s", name)
		}
		if err != nil && len(connections) > 0 {
			return nil, err
		}
		if err == nil && server.Engine != trial.Embedded.Engine {
			servers = append(servers, server)
		}
	}
	return servers, nil
}

func chooseKMs(library *module.Library, selectors []string) ([]*module.Module, error) {
	var chosen []*module.Module
	for _, selector := range selectors {
		if slices.Contains(module.Kinds, module.Kind(selector)) {
			all, err := library.All()
			if err != nil {
				return nil, err
			}
			chosen = append(chosen, slices.DeleteFunc(all, func(km *module.Module) bool { return km.Kind != module.Kind(selector) })...)
			continue
		}
		kind, name, err := starter.SplitName(selector)
		if err != nil {
			return nil, err
		}
		km, err := library.Get(kind, mapping.Name{Text: name})
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, km)
	}
	if len(selectors) > 0 {
		return chosen, nil
	}
	all, err := library.All()
	if own := slices.DeleteFunc(slices.Clone(all), func(km *module.Module) bool { return km.BuiltIn }); len(own) > 0 {
		return own, err
	}
	return all, err
}

// spellOptions tells a KM's sets of options apart.
func spellOptions(options []mapping.Field) string {
	var parts []string
	for _, option := range options {
		parts = append(parts, option.Name.Text+"="+cmp.Or(option.Value.Text, "..."))
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
