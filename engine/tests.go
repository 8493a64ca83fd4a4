package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kmrun/kmrun/engine/internal/conformance"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/trial"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver/duckdb"
)

// TestOptions steer Test.
type TestOptions struct {
	// Select holds selectors of mappings, as for Run.
	Select []string
	// ChangedSince is as for Run, and also keeps the mappings whose tests have changed.
	ChangedSince string
	// Match keeps the tests whose name holds this text.
	Match string
	// Connection names the server on which the scratch databases are made. The default is embedded DuckDB.
	Connection string
	// Jobs is how many tests run at once. The default is the number of processors.
	Jobs int
}

// TestResult is the outcome of one test.
type TestResult struct {
	// Subject is the mapping or the KM that was tested.
	Subject string `json:"subject"`
	Name    string `json:"name"`
	// Engine is the kind of database that it ran on.
	Engine     string `json:"engine"`
	File       string `json:"file"`
	Line       int    `json:"line,omitempty"`
	Status     Status `json:"status"`
	DurationMS int64  `json:"duration_ms"`
	// Error says why it failed, with the rows that differ, or why it was skipped. Err is the failure itself.
	Error string `json:"error,omitempty"`
	Err   error  `json:"-"`
}

// Test runs the tests of the chosen mappings, each in scratch databases and a scratch folder of its own. It never
// opens a connection but the one that opts names. Beside results, the error only sums them up.
func (p *Project) Test(ctx context.Context, opts TestOptions) ([]TestResult, error) {
	mappings, err := p.project.Choose(opts.Select, opts.ChangedSince, true)
	if err != nil {
		return nil, p.project.Mask(err)
	}
	server, err := trial.ServerOf(p.project, opts.Connection)
	if err != nil {
		return nil, p.project.Mask(err)
	}
	planner, err := server.Planner(p.project)
	if err != nil {
		return nil, p.project.Mask(err)
	}
	library := module.NewLibrary(p.project.Spec.Dir).Add(trial.KMs())
	dialects := p.project.Dialects()
	var sandboxes duckdb.Sandboxes
	defer sandboxes.Close()
	var groups []testGroup
	for _, m := range planner.Project.Mappings {
		if !slices.ContainsFunc(mappings, func(chosen *mapping.Mapping) bool { return chosen.Name == m.Name }) {
			continue
		}
		for _, test := range m.Tests {
			if !strings.Contains(test.Name, opts.Match) {
				continue
			}
			c := server.Equip(trial.Case{Planner: planner, Mapping: m, Test: test, Dialects: dialects}, library, &sandboxes)
			subject := TestResult{Subject: m.Name, Engine: server.Engine, File: test.Pos.File, Line: test.Pos.Line}
			groups = append(groups, testGroup{subject, func(ctx context.Context, try tryFunc) error {
				try(func() (string, error) { return test.Name, c.Run(ctx) })
				return nil
			}})
		}
	}
	if len(groups) == 0 && opts.Match != "" {
		return nil, diag.Invalidf(diag.Pos{}, "no test has %q in its name", opts.Match)
	}
	return p.runTests(ctx, groups, opts.Jobs)
}

// testGroup is some tests of one subject, which run one after another.
type testGroup struct {
	subject TestResult
	run     func(context.Context, tryFunc) error
}

// tryFunc runs a test, records its result, and reports whether it passed.
type tryFunc = func(test func() (name string, err error)) bool

func (p *Project) runTests(ctx context.Context, groups []testGroup, jobs int) ([]TestResult, error) {
	byGroup := make([][]TestResult, len(groups))
	var workers errgroup.Group
	workers.SetLimit(cmp.Or(max(jobs, 0), runtime.GOMAXPROCS(0)))
	for i, group := range groups {
		try := func(test func() (string, error)) bool {
			if ctx.Err() != nil {
				return false
			}
			r := p.tryTest(group.subject, test)
			if ctx.Err() == nil {
				byGroup[i] = append(byGroup[i], r)
			}
			return r.Status == Succeeded
		}
		workers.Go(func() error {
			if err := group.run(ctx, try); err != nil {
				try(func() (string, error) { return "setting up", err })
			}
			return nil
		})
	}
	_ = workers.Wait() // failures are in the results
	results := slices.Concat(byGroup...)
	if ctx.Err() != nil {
		return results, fmt.Errorf("the tests were interrupted: %w", context.Cause(ctx))
	}
	var kinds []diag.Kind
	for _, r := range results {
		if r.Err != nil {
			kinds = append(kinds, diag.KindOf(r.Err))
		}
	}
	if kinds == nil {
		return results, nil
	}
	return results, diag.Errorf(slices.Min(kinds), diag.Pos{}, "%d of %d tests failed", len(kinds), len(results))
}

func (p *Project) tryTest(r TestResult, test func() (string, error)) TestResult {
	started := time.Now()
	name, err := test()
	r.Name, r.Status, r.DurationMS = name, Succeeded, time.Since(started).Milliseconds()
	if why, skipped := errors.AsType[conformance.Inapplicable](err); skipped {
		r.Status, r.Error = Skipped, p.project.Spec.Mask(why.Error())
	} else if err != nil {
		r.Status, r.Err = Failed, p.project.Mask(err)
		r.Error = r.Err.Error()
	}
	return r
}
