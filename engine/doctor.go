package engine

import (
	"context"

	"github.com/kmrun/kmrun/engine/internal/doctor"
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
	problems, err := doctor.Examine(ctx, p.project)
	findings := make([]Finding, len(problems))
	for i, problem := range problems {
		findings[i] = Finding(problem)
	}
	return findings, err
}
