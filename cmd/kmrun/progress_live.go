package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/kmrun/kmrun/engine"
)

// liveProgress redraws a line for each running mapping above a total, and leaves nothing behind.
type liveProgress struct {
	bars          *mpb.Progress
	total         *mpb.Bar
	queued, ended atomic.Int64
	running       map[string]*runningMapping
	widestName    int
}

type runningMapping struct {
	bar   *mpb.Bar
	step  step
	doing atomic.Value // a string, which mpb reads from a goroutine of its own
}

func newLiveProgress(ctx context.Context, to screen) *liveProgress {
	p := &liveProgress{bars: mpb.New(mpb.WithOutput(to.Writer)), running: map[string]*runningMapping{}}
	began := time.Now()
	p.total = p.bars.New(0, mpb.NopStyle(), mpb.BarPriority(1<<30), mpb.PrependDecorators(decor.Any(func(decor.Statistics) string {
		if ctx.Err() != nil {
			return "rolling back; press Ctrl-C again to quit at once"
		}
		return fmt.Sprintf("%d of %d mappings done, %s", p.ended.Load(), p.queued.Load(), time.Since(began).Truncate(time.Second))
	})))
	return p
}

func (p *liveProgress) report(e engine.Event) {
	m := p.running[e.Mapping]
	switch {
	case e.Kind == engine.Queued:
		p.queued.Add(1)
		p.widestName = max(p.widestName, runewidth.StringWidth(printable(e.Mapping)))
	case e.Kind == engine.Started && m == nil:
		p.running[e.Mapping] = p.start(e.Mapping)
	case e.Kind == engine.Finished:
		p.ended.Add(1)
		if m != nil {
			m.bar.Abort(true)
			delete(p.running, e.Mapping)
		}
	case m == nil:
	case e.Kind == engine.Waiting:
		m.doing.Store(waiting(e))
	case e.Kind == engine.Stepped:
		m.step = step{name: e.Text, began: time.Now()}
		m.doing.Store(e.Text)
	case e.Kind == engine.Loaded:
		m.doing.Store(m.step.load(e, time.Now()))
	}
}

func (p *liveProgress) start(name string) *runningMapping {
	m := &runningMapping{step: step{name: "load", began: time.Now()}}
	m.doing.Store("starting")
	label := " " + runewidth.FillRight(printable(name), p.widestName) + "  "
	m.bar = p.bars.New(0, mpb.NopStyle(), mpb.PrependDecorators(
		decor.Spinner(nil),
		decor.Any(func(decor.Statistics) string { return label + printable(m.doing.Load().(string)) }),
	))
	return m
}

func (p *liveProgress) close() {
	for _, m := range p.running {
		m.bar.Abort(true)
	}
	p.total.Abort(true)
	p.bars.Wait()
}
