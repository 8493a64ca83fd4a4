package stream

import (
	"context"
	"log/slog"
	"time"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
)

const (
	// Each round costs the store a commit, so changes gather for between one and three times roundSpacing.
	roundSpacing = 25 * time.Millisecond
	// checkEvery is how often the source is verified, and tidyEvery how often applied changes are given up.
	checkEvery = 5 * time.Second
	tidyEvery  = time.Second
	// checkShare is the part of the time that checks may take, as its inverse.
	checkShare = 30
	// quickestIdlePoll is how often a quiet source that cannot push is polled for the most urgent of mappings.
	quickestIdlePoll = 500 * time.Millisecond
	// mostSourceBackOff bounds the wait before a journal is opened again.
	mostSourceBackOff = 15 * time.Second
)

// source is the regulator of one journal. Its goroutine captures, and needs no connection but the source and the store.
type source struct {
	*Stream
	spec   *mapping.Journal
	tables map[string]*table
	units  []*unit
	log    *slog.Logger
	// leader, if set, is a journal that must not be with another instance than this one.
	leader *source
	// requests brings it the units that need a copy, and trimmed wakes its sweeper.
	requests chan copyRequest
	trimmed  chan struct{}

	// The stream's mutex guards the rest.
	state   State
	problem string
	// offered means that the tables' windows and indexes hold, up to head. That outlasts a lost source.
	offered bool
	head    int64
	// holding is done when the journal is let go.
	holding            context.Context
	captured, retained int64
}

func (s *source) buffered() (changes int64) {
	for _, t := range s.tables {
		changes += t.index.size()
	}
	return changes
}

// crowded means that the buffer is so full that holding work back would soon stop the capture.
func (s *source) crowded() bool {
	return s.buffered() >= s.spec.Intake.MaxBuffer-s.spec.Intake.MaxBuffer/4
}

// run holds the journal until ctx ends, and opens it again after any failure. It gives up only on a mistake in the
// project that keeps it from ever starting.
func (s *source) run(ctx context.Context) error {
	for failures, everWorked := 1, false; ; failures++ {
		for s.yields() {
			if !sleep(ctx, tidyEvery/4) {
				return nil
			}
		}
		worked, err := s.hold(ctx)
		if ctx.Err() != nil {
			return nil
		} else if err == nil {
			continue
		}
		if worked {
			failures, everWorked = 1, true
		} else if !everWorked && diag.KindOf(err) == diag.Invalid {
			return err
		}
		wait := backOff(failures, mostSourceBackOff)
		s.log.Error("capture failed", "error", s.describe(err), "retry_in", wait)
		s.update(func() { s.state, s.problem = Failing, s.describe(err) })
		if !sleep(ctx, wait) {
			return nil
		}
	}
}

// yields reports whether the journal is left alone, since this instance does not have its leader.
func (s *source) yields() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leader == nil || s.leader.state != Starting && s.leader.state != Standby {
		return false
	}
	s.state, s.offered = s.leader.state, false
	return true
}

// hold takes the journal and captures until something fails, or it has to yield. It reports whether any round has worked.
func (s *source) hold(ctx context.Context) (worked bool, err error) {
	live, err := s.Executor.Journals().Stream(ctx, s.spec, s.name, func() {
		s.log.Info("standing by, since another process has the journal")
		s.update(func() { s.state, s.problem, s.offered = Standby, "", false })
	})
	if err != nil {
		return false, err
	}
	defer live.Close()
	holding, release := context.WithCancel(ctx)
	defer release()
	if err := s.readBacklog(holding, live); err != nil {
		return false, err
	}
	c := &capture{source: s, live: live, poll: roundSpacing}
	for err == nil && !s.yields() {
		if err = c.step(ctx); err == nil && !worked {
			worked = true
			s.log.Info("capturing")
		}
		// What is in the store can be applied even if the source is down.
		s.update(func() { s.offered = true })
		if err == nil {
			err = c.wait(ctx)
		}
	}
	release()
	checkpoint, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTime)
	defer cancel()
	if tidied := s.tidy(checkpoint, live); tidied != nil && ctx.Err() != nil {
		s.log.Warn("the applied changes are left for the next start to purge", "error", s.describe(tidied))
	}
	return worked, err
}

// sleep reports whether the time has passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
