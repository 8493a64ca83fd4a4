package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kmrun/kmrun/engine"
)

// progress shows a run's events on standard error.
type progress interface {
	report(engine.Event)
	close()
}

func newProgress(ctx context.Context, to screen) progress {
	if to.terminal {
		return newLiveProgress(ctx, to)
	}
	p := &plainProgress{out: to, now: time.Now, steps: map[string]*step{}, closed: make(chan struct{})}
	go p.watch()
	return p
}

// step is what a mapping is doing.
type step struct {
	name         string
	began, shown time.Time
}

// load describes how far the step's load has come.
func (s *step) load(e engine.Event, now time.Time) string {
	text := s.name + ": " + rowCount(e.Rows)
	if e.Bytes > 0 {
		text += ", " + size(e.Bytes)
	}
	if seconds := now.Sub(s.began).Seconds(); seconds > 0 {
		text += ", " + rowCount(int64(float64(e.Rows)/seconds)) + "/s"
	}
	return text
}

const (
	// plainInterval keeps a long load from filling a log.
	plainInterval = 10 * time.Second
	// quietTime is how long a mapping may go without a line, so that a log shows where one is held up.
	quietTime = time.Minute
)

// plainProgress writes whole lines, for a log.
type plainProgress struct {
	out    io.Writer
	now    func() time.Time
	closed chan struct{}

	mu    sync.Mutex
	steps map[string]*step
}

func (p *plainProgress) watch() {
	for ticks := time.Tick(plainInterval); ; {
		select {
		case <-p.closed:
			return
		case <-ticks:
			p.remind()
		}
	}
}

// remind names the steps that have been quiet for long.
func (p *plainProgress) remind() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, mapping := range slices.Sorted(maps.Keys(p.steps)) {
		if s, now := p.steps[mapping], p.now(); now.Sub(s.shown) >= quietTime {
			s.shown = now
			fmt.Fprintln(p.out, printable(fmt.Sprintf("%s: %s: still running after %s", mapping, s.name, now.Sub(s.began).Truncate(time.Second))))
		}
	}
}

func (p *plainProgress) report(e engine.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	say := func(text string) { fmt.Fprintln(p.out, printable(e.Mapping+": "+text)) }
	now := p.now()
	switch e.Kind {
	case engine.Started:
		p.steps[e.Mapping] = &step{name: "load", began: now, shown: now}
		say("started")
	case engine.Waiting:
		say(waiting(e))
	case engine.Stepped:
		p.steps[e.Mapping] = &step{name: e.Text, began: now, shown: now}
	case engine.Loaded:
		if s := p.steps[e.Mapping]; s != nil && now.Sub(s.shown) >= plainInterval {
			s.shown = now
			say(s.load(e, now))
		}
	case engine.Finished:
		delete(p.steps, e.Mapping)
		say(string(e.Result.Status))
	}
}

func (p *plainProgress) close() { close(p.closed) }

func waiting(e engine.Event) string { return "waiting: " + e.Text }
