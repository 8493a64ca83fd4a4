package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine"
)

// timeAPI takes a turn through package engine, which leaves out the start of a process.
func timeAPI(ctx context.Context, c *contest, p *project, o *outcome) error {
	now, err := time.Parse(time.RFC3339, c.clock)
	if err := errors.Join(err, c.reset(ctx), c.warm(ctx, kmrunSchema)); err != nil {
		return err
	}
	start := time.Now()
	loaded, err := engine.Load(p.dir, engine.Options{})
	if err != nil {
		return err
	}
	o.steps.add("(load the project)", time.Since(start))
	opts := engine.RunOptions{Now: now, Progress: o.steps.listener()}
	switch c.verb {
	case runVerb:
		_, err = loaded.Run(ctx, opts)
	case checkVerb:
		_, err = loaded.Check(ctx, opts)
	case planVerb:
		_, err = loaded.Plan(ctx, opts)
	}
	closing := time.Now()
	err = errors.Join(err, loaded.Close())
	o.steps.add("(close)", time.Since(closing))
	o.api = append(o.api, sample{elapsed: time.Since(start)})
	return err
}

// stepTime is the time of all steps of one name, over every mapping and turn.
type stepTime struct {
	name  string
	count int
	total time.Duration
}

// stepTimes are in the order in which the steps first ended.
type stepTimes []stepTime

func (t *stepTimes) add(name string, elapsed time.Duration) {
	i := slices.IndexFunc(*t, func(s stepTime) bool { return s.name == name })
	if i < 0 {
		i, *t = len(*t), append(*t, stepTime{name: name})
	}
	(*t)[i].count++
	(*t)[i].total += elapsed
}

// listener charges a step with all the time until its mapping's next step, since no event marks a step's end.
func (t *stepTimes) listener() func(engine.Event) {
	type step struct {
		name  string
		start time.Time
	}
	running := map[string]step{}
	return func(e engine.Event) {
		if e.Kind != engine.Started && e.Kind != engine.Stepped && e.Kind != engine.Finished {
			return
		}
		if previous, ok := running[e.Mapping]; ok {
			t.add(previous.name, time.Since(previous.start))
		}
		if e.Kind == engine.Started {
			e.Text = "(before the first step)"
		}
		running[e.Mapping] = step{e.Text, time.Now()}
	}
}
