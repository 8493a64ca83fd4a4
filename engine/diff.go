package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/internal/diff"
	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/project"
	"github.com/kmrun/kmrun/internal/diag"
	"golang.org/x/sync/errgroup"
)

// defaultExamples is how many rows of each kind a diff shows, unless it is told otherwise.
const defaultExamples = 5

// DiffOptions steer Diff.
type DiffOptions struct {
	// Select, ChangedSince and Jobs are as in RunOptions.
	Select       []string
	ChangedSince string
	Jobs         int
	// Now is the clock with which the mappings are computed. The default is that of each mapping's last run.
	Now time.Time
	// Against names a context whose targets take the place of the sources.
	Against string
	// AgainstTable names a table, as [CONNECTION:]TABLE, that takes the place of the sources of the one chosen mapping.
	AgainstTable string
	// Examples is how many rows of each kind to show. The default is 5, and a negative number shows none.
	Examples int
}

// DiffResult is the outcome of a diff.
type DiffResult struct {
	Status   Status        `json:"status"`
	Mappings []MappingDiff `json:"mappings"`
}

// MappingDiff is how one mapping's target compares. It has failed if there are differences, and is skipped if there
// is nothing to compare, as with a file.
type MappingDiff struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	DiffReport
	DurationMS int64 `json:"duration_ms"`
	// Error says why it failed or was skipped.
	Error string `json:"error,omitempty"`
}

// The parts of a MappingDiff.
type (
	// DiffReport holds the counts, the columns that differ and the examples.
	DiffReport = diff.Report
	// DiffColumn says how many keys differ in a column.
	DiffColumn = diff.ColumnCount
	// DiffExample is one key that is missing, extra or different.
	DiffExample = diff.Example
	// DiffCell is a column of such a key.
	DiffCell = diff.Cell
	// DiffMismatch is a value that differs.
	DiffMismatch = diff.Mismatch
)

// compareFunc compares one mapping's target.
type compareFunc func(*job.Job) (DiffReport, error)

// Diff compares the live rows of the chosen mappings' targets with the rows that their sources give, or with other tables.
// It changes no target, state or record. The result is never nil. If there are differences, the error's ExitCode is 3.
func (p *Project) Diff(ctx context.Context, opts DiffOptions) (*DiffResult, error) {
	result := &DiffResult{Status: Failed, Mappings: []MappingDiff{}}
	run := project.Request{Select: opts.Select, ChangedSince: opts.ChangedSince, Now: opts.Now}
	jobs, err := p.project.Jobs(run)
	if err != nil {
		return result, p.project.Mask(err)
	}
	differ := &diff.Differ{Executor: p.project.Executor, NewRun: func() *executor.Run { return project.NewRun(run) }, Examples: cmp.Or(opts.Examples, defaultExamples)}
	var compare compareFunc
	with, mask := "its sources", p.project.Mask
	switch {
	case opts.Against != "" && opts.AgainstTable != "":
		err = diag.Invalidf(diag.Pos{}, "compare with a context or with a table, but not with both")
	case opts.Against != "":
		var other *Project
		if other, err = Load(p.project.Spec.Dir, Options{Context: opts.Against, Vars: p.project.Options.Vars}); err != nil {
			break
		}
		other.project.Executor = other.project.Reader()
		defer other.Close()
		with, mask = "that of context "+opts.Against, func(err error) error { return other.project.Mask(p.project.Mask(err)) }
		compare = other.againstTargets(ctx, differ)
	case opts.AgainstTable != "":
		with = opts.AgainstTable
		compare, err = p.againstTable(ctx, differ, jobs, opts.AgainstTable)
	default:
		compare, err = p.againstSources(ctx, differ, jobs)
	}
	if err != nil {
		return result, p.project.Mask(err)
	}
	result.Mappings = make([]MappingDiff, len(jobs))
	errs := make([]error, len(jobs))
	var workers errgroup.Group
	workers.SetLimit(cmp.Or(max(opts.Jobs, 0), runtime.GOMAXPROCS(0)))
	for i, job := range jobs {
		workers.Go(func() error {
			result.Mappings[i], errs[i] = p.diffOne(job, compare, with, mask)
			return nil
		})
	}
	if err = errors.Join(workers.Wait(), errors.Join(errs...)); err == nil {
		result.Status = Succeeded
	}
	return result, mask(err)
}

func (p *Project) diffOne(job *job.Job, compare compareFunc, with string, mask func(error) error) (MappingDiff, error) {
	m := MappingDiff{Name: job.Mapping.Name, Status: Succeeded}
	started := time.Now()
	report, err := compare(job)
	if why, skipped := errors.AsType[diff.Skipped](err); skipped {
		m.Status, m.Error = Skipped, mask(why).Error()
		return m, nil
	}
	for i, note := range report.Notes {
		report.Notes[i] = p.project.Spec.Mask(note)
	}
	m.DiffReport, m.DurationMS = report, time.Since(started).Milliseconds()
	if err == nil && m.Differences() > 0 {
		err = diag.Errorf(diag.Refused, diag.Pos{}, "%s differs from %s: %d missing, %d extra, %d different", m.Target, with, m.Missing, m.Extra, m.Different)
	}
	if err == nil {
		return m, nil
	}
	m.Status, m.Error = Failed, mask(err).Error()
	return m, fmt.Errorf("mapping %s: %w", m.Name, err)
}

func (p *Project) againstSources(ctx context.Context, differ *diff.Differ, jobs []*job.Job) (compareFunc, error) {
	copied, err := mapping.Load(p.project.Spec.Dir, mapping.Options{Context: p.project.Options.Context, Vars: p.project.Options.Vars})
	if err != nil {
		return nil, err
	}
	whole, err := differ.Whole(ctx, copied, jobs)
	return func(job *job.Job) (DiffReport, error) { return differ.Sources(ctx, job, whole) }, err
}

// againstTargets compares the targets of another context with this one's.
func (p *Project) againstTargets(ctx context.Context, differ *diff.Differ) compareFunc {
	return func(job *job.Job) (DiffReport, error) {
		twins, err := p.project.Spec.Select([]string{job.Mapping.Name})
		if err != nil {
			return DiffReport{}, err
		}
		return differ.Against(ctx, job, diff.Other{Executor: p.project.Executor, Table: twins[0].Target.Table})
	}
}

func (p *Project) againstTable(ctx context.Context, differ *diff.Differ, jobs []*job.Job, written string) (compareFunc, error) {
	if len(jobs) != 1 {
		return nil, diag.Invalidf(diag.Pos{}, "--against-table compares the target of one mapping, but %d mappings are chosen", len(jobs)).
			WithHint("choose one mapping by its name")
	}
	target := jobs[0].Mapping.Target
	if target.Table == nil {
		return nil, diag.Invalidf(target.Pos, "this target is a file, and only tables are compared")
	}
	connection, name, named := strings.Cut(written, ":")
	if !named || strings.Contains(connection, `"`) {
		connection, name = target.Table.Connection, written
	}
	if _, err := p.project.Spec.URL(connection); err != nil {
		return nil, err
	}
	// The context must not move this name, or a target could not be compared with the table that it is going to replace.
	table, err := new(mapping.Project).Table(connection, mapping.Name{Text: name})
	return func(job *job.Job) (DiffReport, error) {
		return differ.Against(ctx, job, diff.Other{Executor: p.project.Executor, Table: table})
	}, err
}
