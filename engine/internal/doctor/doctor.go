package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/project"
	"github.com/kmrun/kmrun/internal/diag"
)

// Finding is something that would stop a run, as in engine.Finding.
type Finding struct{ Subject, Problem, Fix string }

// Examine looks at each connection and each journal of a project.
func Examine(ctx context.Context, p *project.Project) ([]Finding, error) {
	d := &doctor{Project: p}
	demands, unreachable := d.demands(), map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(demands)) {
		subject := "connection " + name
		e, err := d.connect(ctx, name, subject)
		unreachable[name] = err != nil
		if err != nil {
			d.reportError(subject, err, "check that the database is up, and its URL under connections in kmrun.yaml")
			continue
		}
		e.examine(ctx, demands[name])
		d.reportError(subject, e.close(), "")
	}
	for _, j := range p.Spec.Journals {
		if unreachable[j.Connection] || unreachable[j.Store] {
			continue
		}
		problems, err := d.checkJournal(ctx, j.Name)
		for _, problem := range problems {
			d.report("journal "+j.Name, problem.Text, problem.Fix)
		}
		d.reportError("journal "+j.Name, err, "")
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("interrupted: %w", context.Cause(ctx))
	}
	return d.findings, nil
}

// doctor gathers the findings of one call.
type doctor struct {
	*project.Project
	findings []Finding
}

func (d *doctor) report(subject, problem, fix string) {
	mask := d.Spec.Mask
	if finding := (Finding{subject, mask(problem), mask(fix)}); !slices.Contains(d.findings, finding) {
		d.findings = append(d.findings, finding)
	}
}

// reportError makes a finding of an error, if there is one. The error's own hint comes before fix.
func (d *doctor) reportError(subject string, err error, fix string) {
	if hinted, ok := errors.AsType[*diag.Error](err); ok && hinted.Hint != "" {
		err, fix = hinted.Err, hinted.Hint
	}
	if err != nil {
		d.report(subject, strings.TrimPrefix(err.Error(), subject+": "), fix)
	}
}

func (d *doctor) checkJournal(ctx context.Context, name string) ([]journal.Problem, error) {
	var problems []journal.Problem
	err := d.InspectJournal(ctx, name, func(j *journal.Journal, _ *mapping.Journal) (err error) {
		problems, err = j.Check(ctx)
		return err
	})
	return problems, err
}
