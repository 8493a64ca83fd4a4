package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/project"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// Project is a loaded project. It is safe for concurrent use, and opens each connection when it is first needed.
type Project struct {
	project *project.Project
}

// Load reads the project in a folder. Its error lists every mistake that can be found without a connection.
func Load(dir string, opts Options) (*Project, error) {
	loaded, err := project.Load(dir, mapping.Options{Context: opts.Context, Vars: opts.Vars}, opts.IgnoreBrokenMappings)
	if err != nil {
		return nil, err
	}
	return &Project{loaded}, nil
}

// Close closes the project's connections.
func (p *Project) Close() error { return p.project.Close() }

// Mappings names the mappings that have a target, in the order in which they can run.
func (p *Project) Mappings() []string {
	var names []string
	for _, m := range p.project.Spec.Mappings {
		if m.Target != nil {
			names = append(names, m.Name)
		}
	}
	return names
}

// UnreadFiles lists the files in mappings/ and macros/ that kmrun does not read, such as a mapping with a misspelt extension.
func (p *Project) UnreadFiles() []string { return slices.Clone(p.project.Spec.Unread) }

// Validate checks the selectors, and that the chosen mappings have the variables that they use. It opens no connection.
func (p *Project) Validate(opts RunOptions) error {
	_, err := p.project.Jobs(opts.request())
	return p.project.Mask(err)
}

// Query runs statements on a connection, or on the default one if its name is empty, and hands each result to a receiver.
func (p *Project) Query(ctx context.Context, connection, script string, to Receiver) error {
	if connection == "" {
		connection = mapping.DefaultConnection
	}
	s, err := p.project.Executor.Session(ctx, connection)
	if err != nil {
		return p.project.Mask(err)
	}
	defer s.Close()
	statements := sqltext.Statements(script)
	for i, statement := range statements {
		if err := s.Query(ctx, statement, to); err != nil && len(statements) > 1 {
			return p.project.Mask(fmt.Errorf("statement %d: %w", i+1, err))
		} else if err != nil {
			return p.project.Mask(err)
		}
	}
	return nil
}

// ErrorsOptions choose among a mapping's rejects.
type ErrorsOptions = executor.RejectsQuery

// Errors hands a mapping's rejected rows to a receiver.
func (p *Project) Errors(ctx context.Context, name string, opts ErrorsOptions, to Receiver) error {
	if opts.RunID == lastRun {
		opts.RunID = ""
	}
	for _, m := range p.project.Spec.Mappings {
		if m.Name != name || m.Target == nil {
			continue
		}
		job, err := p.project.Planner.Job(m)
		if err == nil {
			reader := p.project.Reader()
			defer reader.Close()
			err = reader.Rejects(ctx, job, opts, to)
		}
		return p.project.Mask(err)
	}
	return diag.Unknown(diag.Pos{}, "mapping", name, p.Mappings())
}

// ExitCode is the command's exit status for an error: 0 for none, 1 for a failed step, 2 for a mistake in the project
// and 3 for refused data.
func ExitCode(err error) int {
	if err == nil {
		return 0
	}
	return int(diag.KindOf(err))
}
