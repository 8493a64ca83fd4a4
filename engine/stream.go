package engine

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/project"
	"github.com/kmrun/kmrun/engine/internal/stream"
)

// StreamOptions steer a Stream.
type StreamOptions struct {
	// Select holds selectors, as for a run. With none, every journal is captured and every mapping is chosen.
	Select []string
	// Jobs is how many batches run at once. The default is the number of processors, and at least two.
	Jobs int
	// Unregulated applies every change at once, whatever its mapping's freshness and the warehouse's load.
	Unregulated bool
	// Logger hears what the stream does. The default is slog's.
	Logger *slog.Logger
}

// Stream keeps the mappings that read a journal up to date, with those that follow from them and those that have a freshness.
type Stream struct {
	project *project.Project
	stream  *stream.Stream
}

// StreamStatus is where a stream's journals, mappings and warehouses stand.
type StreamStatus = stream.Status

// MappingStatus is where one mapping of a stream stands.
type MappingStatus = stream.MappingStatus

// NewStream prepares a stream, which can be run once. It opens no connection.
func (p *Project) NewStream(opts StreamOptions) (*Stream, error) {
	config := stream.Config{Executor: p.project.Executor, Slots: max(opts.Jobs, 0), Unregulated: opts.Unregulated, Logger: cmp.Or(opts.Logger, slog.Default()),
		NewRun: func() *executor.Run { return project.NewRun(project.Request{}) }}
	chosen := project.Request{Select: opts.Select}
	config.Arrange = func(ctx context.Context) (*mapping.Project, []*job.Job, error) {
		var failure error
		arranged := p.project.Arranged(chosen, func(connection string, functions bool) (mapping.Layout, error) {
			layout, err := p.project.Executor.Layout(ctx, connection, functions)
			if slices.ContainsFunc(config.Jobs, func(job *job.Job) bool {
				table := job.Mapping.Target.Table
				return table != nil && table.Connection == connection
			}) {
				failure = cmp.Or(failure, err)
			}
			return layout, err
		})
		jobs, err := arranged.Jobs(chosen)
		return arranged.Spec, jobs, cmp.Or(failure, err)
	}
	if len(opts.Select) == 0 {
		config.Journals = p.project.Spec.Journals
	}
	var err error
	if config.Jobs, err = p.project.Jobs(chosen); err != nil {
		return nil, p.project.Mask(err)
	}
	s, err := stream.New(config)
	if err != nil {
		return nil, p.project.Mask(err)
	}
	return &Stream{project: p.project, stream: s}, nil
}

// Run streams until ctx ends, and then checkpoints and returns nil. Failures are logged and tried again, except for a
// mistake that keeps a journal from starting. While another process streams a journal, this one stands by.
func (s *Stream) Run(ctx context.Context) error { return s.project.Mask(s.stream.Run(ctx)) }

// Status asks no database, and can be called at any time.
func (s *Stream) Status() StreamStatus { return s.stream.Status() }

// Handler serves /metrics for Prometheus, and the health checks /healthz and /livez.
func (s *Stream) Handler() http.Handler { return s.stream.Handler() }
