package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
)

// Finding is a problem that would stop a run.
type Finding struct {
	// Subject is what has the problem, such as "connection crm" or "journal plant".
	Subject string `json:"subject"`
	Problem string `json:"problem"`
	// Fix is the statement that fixes it, or else what to do.
	Fix string `json:"fix,omitempty"`
}

// Doctor checks each connection that the project uses, the privileges that it needs there, and the prerequisites of
// its journals. It changes nothing. What it cannot reach or ask is a finding too, so it fails only when ctx ends.
func (p *Project) Doctor(ctx context.Context) ([]Finding, error) {
	d := &doctor{project: p, findings: []Finding{}}
	demands, unreachable := p.demands(), map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(demands)) {
		subject := "connection " + name
		e, err := d.connect(ctx, name, subject)
		if unreachable[name] = err != nil; err != nil {
			d.reportError(subject, err, "check that the database is up, and its URL under connections in kmrun.yaml")
			continue
		}
		e.examine(ctx, demands[name])
		d.reportError(subject, e.close(), "")
	}
	for _, j := range p.spec.Journals {
		if unreachable[j.Connection] || unreachable[j.Store] {
			continue
		}
		problems, err := p.checkJournal(ctx, j.Name)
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
	project  *Project
	findings []Finding
}

func (d *doctor) report(subject, problem, fix string) {
	mask := d.project.spec.Mask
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
