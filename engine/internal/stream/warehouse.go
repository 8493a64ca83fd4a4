package stream

import (
	"context"
	"time"

	"github.com/kmrun/kmrun/engine/internal/mapping"
)

const (
	// A load is trusted for probeEvery, and a warehouse is quiet once none has been high for settleTime.
	probeEvery = 500 * time.Millisecond
	settleTime = 2 * time.Second
	// probeTime is how long a probe may take before that alone shows the warehouse to be busy.
	probeTime = 10 * time.Second
)

// warehouse is the regulator of one connection that is written to. It is probed only while work waits for its answer.
type warehouse struct {
	name string
	mapping.Regulation

	// The stream's mutex guards the rest.
	load             float64
	probedAt, busyAt time.Time
	probing, busy    bool
	problem          string
	// early counts the running batches that could have waited.
	early int
}

// allows is how long work of some freshness may wait.
func (w *warehouse) allows(freshness mapping.Freshness) time.Duration {
	if freshness.Idle {
		return w.MaxWait
	}
	return freshness.Within
}

// open reports whether the warehouse takes work that could wait. If a new probe might change that, it says so.
func (w *warehouse) open(now time.Time) (open, probe bool) {
	switch {
	case w.Window.Has(now):
		return true, false
	case w.BusyAt == 0:
		return false, false
	case now.Sub(w.probedAt) >= probeEvery:
		return false, !w.probing
	}
	return !w.busy, false
}

// observe takes in a probe's answer. A probe that fails counts as a high load, and deadlines are kept either way.
func (w *warehouse) observe(now time.Time, load float64, err error) {
	w.probing, w.probedAt, w.load = false, now, load
	if err != nil || load >= w.BusyAt {
		w.busyAt = now
	}
	w.busy = now.Sub(w.busyAt) < settleTime
}

func (s *Stream) probe(ctx context.Context, w *warehouse) {
	limited, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	load, err := s.Executor.Load(limited, w.name, w.Load)
	if ctx.Err() != nil {
		return
	}
	s.update(func() {
		wasBusy, problem := w.busy, s.describe(err)
		w.observe(time.Now(), load, err)
		switch {
		case problem != "" && w.problem == "":
			s.Logger.Warn("the warehouse's load cannot be measured, so work waits until its deadline", "connection", w.name, "error", problem)
		case w.busy && !wasBusy:
			s.Logger.Info("the warehouse is busy, so work that is not urgent is delayed", "connection", w.name, "load", load)
		case wasBusy && !w.busy:
			s.Logger.Info("the warehouse is quiet, so waiting work goes on", "connection", w.name)
		}
		w.problem = problem
	})
}
