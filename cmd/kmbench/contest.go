package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/kmrun/kmrun/internal/testdb"
)

// The schemas of the two sides' targets.
const kmrunSchema, baselineSchema = "dw", "base"

// contest is a case that is ready to be timed.
type contest struct {
	url   string
	verb  verb
	clock string
	// standIn, if set, is timed in place of kmrun, and handles so many rows.
	standIn commandLine
	rows    int64
	// baseline is nil if there is none.
	baseline commandLine
	// reset takes both sides back to where a turn begins.
	reset func(ctx context.Context) error
	// warm comes just before a side is timed, with the schema of its target.
	warm func(ctx context.Context, schema string) error
	// agree judges the results once both sides have run, given what kmrun printed.
	agree func(ctx context.Context, output string) error
}

func (c *contest) command(p *project) commandLine {
	if c.standIn != nil {
		return c.standIn
	}
	return c.verb.command(p, c.clock)
}

// outcome is what a case measured.
type outcome struct {
	benchCase
	rows                 int64
	kmrun, baseline, api []sample
	steps                stepTimes
	figures              []figure
	err                  error
}

func (o outcome) skipped() bool { return errors.Is(o.err, testdb.ErrMissing) }
func (o outcome) failed() bool  { return o.err != nil && !o.skipped() }

func (l *lab) measure(ctx context.Context, c benchCase) outcome {
	start, o := time.Now(), outcome{benchCase: c}
	if o.err = l.hold(ctx, &o); o.err != nil {
		l.logf("%s: %v", c.name, o.err)
	} else {
		l.logf("%s: kmrun %s, baseline %s; the case took %s", c.name, seconds(o.kmrun), seconds(o.baseline), time.Since(start).Round(time.Second))
	}
	return o
}

func (l *lab) hold(ctx context.Context, o *outcome) (err error) {
	p, err := l.newProject(o.name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.remove()) }()
	if o.watch != nil {
		o.figures, err = o.watch.run(ctx, l, p)
		return err
	}
	c, err := o.work.stage(ctx, l, p)
	if err != nil {
		return err
	}
	for turn := 0; turn < l.turns && err == nil; turn++ {
		if err = l.timeProcesses(ctx, c, p, turn, o); err == nil && l.api && c.standIn == nil {
			err = timeAPI(ctx, c, p, o)
		}
	}
	if l.keep {
		// What a failure left is the evidence. Otherwise the start of a turn is the useful state.
		if err == nil {
			err = c.reset(ctx)
		}
		l.pause(ctx, c, p)
	}
	return err
}

func (l *lab) timeProcesses(ctx context.Context, c *contest, p *project, turn int, o *outcome) (err error) {
	type side struct {
		schema  string
		command commandLine
		samples *[]sample
	}
	sides := []side{{kmrunSchema, c.command(p), &o.kmrun}}
	if c.baseline != nil {
		sides = append(sides, side{baselineSchema, c.baseline, &o.baseline})
	}
	if turn%2 == 1 {
		slices.Reverse(sides) // in case going first matters
	}
	if err := c.reset(ctx); err != nil {
		return err
	}
	for _, side := range sides {
		if err := c.warm(ctx, side.schema); err != nil {
			return err
		}
		s, err := l.stopwatch.time(ctx, side.command)
		if err != nil {
			return err
		}
		*side.samples = append(*side.samples, s)
	}
	// Every turn has the same input, and a comparison costs more than a turn.
	if turn > 0 {
		return nil
	}
	output := o.kmrun[0].output
	o.rows = c.rows
	if o.rows == 0 {
		if o.rows, err = c.verb.rowsRead(output); err != nil {
			return fmt.Errorf("reading kmrun's report: %w", err)
		}
	}
	return c.agree(ctx, output)
}

func (l *lab) pause(ctx context.Context, c *contest, p *project) {
	l.logf("url:      %s\nproject:  %s\nkmrun:    %s", c.url, p.dir, c.command(p))
	if c.baseline != nil {
		l.logf("baseline: %s", c.baseline)
	}
	l.logf("Enter goes on, and Ctrl-C ends it all.")
	entered := make(chan struct{})
	go func() {
		// With no input, as in the background, only a signal ends the wait.
		if n, _ := os.Stdin.Read(make([]byte, 1024)); n > 0 {
			close(entered)
		}
	}()
	select {
	case <-entered:
	case <-ctx.Done():
	}
}
