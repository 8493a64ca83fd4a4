package engine

import (
	"context"

	"github.com/kmrun/kmrun/engine/internal/reverse"
	"github.com/kmrun/kmrun/internal/driver/duckdb"
)

// Types for Reverse.
type (
	// ReverseOptions say which tables and files to describe.
	ReverseOptions = reverse.Options
	// Reversed is what became of one model, or of one scaffolded mapping.
	Reversed = reverse.Outcome
)

// Reverse writes the models of tables and files, and changes no database. A check that finds a model out of date
// gives the outcomes beside its error. Load the project again to use what was written.
func (p *Project) Reverse(ctx context.Context, opts ReverseOptions) ([]Reversed, error) {
	scratch, err := duckdb.Open("duckdb::memory:", p.project.Spec.Dir)
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	reader := p.project.Reader()
	defer reader.Close()
	outcomes, err := reverse.Env{Project: p.project.Spec, Library: p.project.Planner.Library, Connections: reader, Scratch: scratch}.Run(ctx, opts)
	for _, outcome := range outcomes {
		for i, note := range outcome.Notes {
			outcome.Notes[i] = p.project.Spec.Mask(note)
		}
	}
	return outcomes, p.project.Mask(err)
}
