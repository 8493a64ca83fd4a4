package stream

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"golang.org/x/sync/errgroup"
)

// stopTime is how long a stream that is stopping gives its batches to commit, and then its journals to be checkpointed.
const stopTime = 5 * time.Second

// Config is what a stream is made of.
type Config struct {
	Executor *executor.Executor
	// Jobs are the mappings to choose from, in dependency order. Journals are captured even if none of them reads one.
	Jobs     []*job.Job
	Journals []*mapping.Journal
	// Arrange gives the project and its Jobs again, with the dependencies that only the databases know, such as views.
	Arrange func(context.Context) (*mapping.Project, []*job.Job, error)
	// NewRun starts the run of one batch.
	NewRun func() *executor.Run
	Logger *slog.Logger
	// Slots is how many batches run at once, or 0 for one per processor and at least two.
	Slots int
	// Unregulated applies everything at once, whatever its freshness, priority and size.
	Unregulated bool
}

// Stream is a project's continuous mode. It can be run once.
type Stream struct {
	Config
	project *mapping.Project
	// name tells other processes who holds a journal.
	name       string
	warehouses map[string]*warehouse
	// changed wakes the scheduler.
	changed chan struct{}

	mu sync.Mutex
	scheduler
}

// New prepares a stream. It opens no connection.
func New(config Config) (*Stream, error) {
	host, _ := os.Hostname() // it is only for messages
	s := &Stream{Config: config, name: fmt.Sprintf("process %d on %s", os.Getpid(), host), changed: make(chan struct{}, 1)}
	s.slots, s.unregulated = cmp.Or(config.Slots, max(runtime.GOMAXPROCS(0), 2)), config.Unregulated
	if err := s.build(config.Executor.Planner.Project, config.Jobs); err != nil {
		return nil, err
	}
	return s, nil
}

// build makes the sources and the units, in place of any that the stream has.
func (s *Stream) build(project *mapping.Project, jobs []*job.Job) error {
	s.project, s.units, s.sources, s.warehouses = project, nil, nil, map[string]*warehouse{}
	for _, spec := range s.Journals {
		s.sourceOf(spec)
	}
	if err := s.link(jobs); err != nil {
		return err
	}
	if len(s.sources) == 0 && len(s.units) == 0 {
		return diag.Invalidf(diag.Pos{}, "there is nothing to stream").WithHint("give a mapping a journal as its source, or a freshness")
	}
	for _, u := range s.units {
		if u.view == nil {
			u.series = s.Executor.NewSeries(s.work(u))
		}
		// The last stream may have ended before it got to them.
		if u.source == nil {
			u.markStale(time.Now())
		}
	}
	return nil
}

// arrange builds the stream anew, in the order that the databases show. Until they answer, the journals are only captured.
func (s *Stream) arrange(ctx context.Context) error {
	capturing, stop := context.WithCancel(ctx)
	defer stop()
	sources, capturing := errgroup.WithContext(capturing)
	project, jobs, err := s.Arrange(ctx)
	for failures := 1; err != nil && diag.KindOf(err) != diag.Invalid; failures++ {
		for _, u := range s.units {
			s.settle(ctx, u, err)
		}
		if failures == 1 {
			for _, src := range s.sources {
				sources.Go(func() error { return src.serve(capturing) })
			}
		}
		if !sleep(capturing, backOff(failures, mostOutageBackOff)) {
			return sources.Wait()
		}
		project, jobs, err = s.Arrange(ctx)
	}
	stop()
	if err = cmp.Or(sources.Wait(), err); err == nil {
		s.update(func() { err = s.build(project, jobs) })
	}
	return err
}

// Run streams until ctx ends, which is no failure. It fails only if a journal cannot start because of a mistake in the project.
func (s *Stream) Run(ctx context.Context) error {
	if err := s.arrange(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	// The journals are held until the last batch has ended, so that their checkpoints have it.
	holding, letGo := context.WithCancel(context.WithoutCancel(ctx))
	defer letGo()
	running, stop := context.WithCancel(ctx)
	defer stop()
	var sources errgroup.Group
	for _, src := range s.sources {
		sources.Go(func() error {
			defer stop()
			return src.serve(holding)
		})
	}
	if len(s.sources) == 0 {
		s.update(func() { s.claiming = Starting })
		sources.Go(func() error {
			s.claim(holding)
			return nil
		})
	}
	s.schedule(running)
	letGo()
	tidy, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTime)
	defer cancel()
	for _, u := range s.units {
		if u.series != nil {
			u.series.Close(tidy)
		}
		for _, m := range u.members {
			s.report(m, time.Now())
		}
	}
	err := sources.Wait()
	if err == nil {
		s.Logger.Info("stopped")
	}
	return err
}

// serve captures the journal and sweeps its store until ctx ends.
func (s *source) serve(ctx context.Context) error {
	var sweeper journal.Sweeper
	var sweeping sync.WaitGroup
	sweepCtx, stop := context.WithCancel(ctx)
	sweeping.Go(func() { s.keepSweeping(sweepCtx, &sweeper) })
	err := s.run(ctx)
	stop()
	sweeping.Wait()
	if err != nil {
		return fmt.Errorf("journal %s: %w", s.spec.Name, err)
	}
	if s.state == Capturing || s.state == Paused { // only this goroutine writes it
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTime)
		defer cancel()
		s.sweep(last, &sweeper)
	}
	return nil
}

// schedule starts batches until ctx ends, and then waits for them. One that does not end in time is rolled back.
func (s *Stream) schedule(ctx context.Context) {
	working, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	var workers sync.WaitGroup
	alarm := time.NewTimer(0)
	for ctx.Err() == nil {
		s.mu.Lock()
		a := s.next(time.Now())
		s.mu.Unlock()
		for _, b := range a.batches {
			workers.Go(func() { s.perform(working, b) })
		}
		for _, w := range a.probes {
			workers.Go(func() { s.probe(ctx, w) })
		}
		alarm.Stop()
		if !a.wake.IsZero() {
			alarm.Reset(time.Until(a.wake))
		}
		select {
		case <-ctx.Done():
		case <-s.changed:
		case <-alarm.C:
		}
	}
	defer time.AfterFunc(stopTime, abort).Stop()
	workers.Wait()
}

// update changes what the scheduler goes by, and wakes it.
func (s *Stream) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	signal(s.changed)
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// describe gives an error's text without any password, or "" for none.
func (s *Stream) describe(err error) string {
	if err == nil {
		return ""
	}
	return s.mask(err.Error())
}

func (s *Stream) mask(text string) string { return s.Executor.Planner.Project.Mask(text) }
