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

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/module"
	"github.com/kmrun/kmrun/engine/trial"
)

// TestOptions steer Test.
type TestOptions struct {
	// Select holds selectors of mappings, as for Run.
	Select []string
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
	mappings, err := p.spec.Select(opts.Select)
	if err != nil {
		return nil, p.mask(err)
	}
	server, err := p.scratchServer(opts.Connection)
	if err != nil {
		return nil, p.mask(err)
	}
	library := module.NewLibrary(p.spec.Dir).Add(trial.KMs())
	var tests []pendingTest
	for _, m := range mappings {
		for _, test := range m.Tests {
			if strings.Contains(test.Name, opts.Match) {
				c := trial.Case{Planner: p.planner, Mapping: m, Test: test}
				tests = append(tests, pendingTest{TestResult{Subject: m.Name, Name: test.Name, Engine: server.engine, File: test.Pos.File, Line: test.Pos.Line},
					server.equip(c, library).Run})
			}
		}
	}
	if len(tests) == 0 && opts.Match != "" {
		return nil, diag.Invalidf(diag.Pos{}, "no test has %q in its name", opts.Match)
	}
	return p.runTests(ctx, tests, opts.Jobs)
}

type pendingTest struct {
	result TestResult
	run    func(context.Context) error
}

// skip is why a test does not apply.
type skip string

func (s skip) Error() string { return string(s) }

func (p *Project) runTests(ctx context.Context, tests []pendingTest, jobs int) ([]TestResult, error) {
	results := make([]TestResult, len(tests))
	var group errgroup.Group
	group.SetLimit(cmp.Or(max(jobs, 0), runtime.GOMAXPROCS(0)))
	for i, test := range tests {
		group.Go(func() error {
			started, r := time.Now(), test.result
			err := ctx.Err()
			if err == nil {
				err = test.run(ctx)
			}
			if why, skipped := errors.AsType[skip](err); skipped {
				r.Status, r.Error = Skipped, p.spec.Mask(string(why))
			} else if err != nil && ctx.Err() != nil {
				r.Status, r.Error = Skipped, "the tests were interrupted"
			} else if r.Status, r.Err = Succeeded, p.mask(err); err != nil {
				r.Status, r.Error = Failed, r.Err.Error()
			}
			r.DurationMS = time.Since(started).Milliseconds()
			results[i] = r
			return nil
		})
	}
	if _ = group.Wait(); ctx.Err() != nil { // failures are in the results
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
