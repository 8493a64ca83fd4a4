package stream

import (
	"context"
	"log/slog"
	"time"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/journal"
	"github.com/kmrun/kmrun/engine/mapping"
)

const (
	// Each round costs the store a commit, so changes gather for between one and three times roundSpacing.
	roundSpacing = 25 * time.Millisecond
	// checkEvery is how often the source is verified, and tidyEvery how often applied changes are given up.
	checkEvery = 5 * time.Second
	tidyEvery  = time.Second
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
	// requests brings it the units that need a copy, and trimmed wakes its sweeper.
	requests chan copyRequest
	trimmed  chan struct{}

	// The stream's mutex guards the rest.
	state   State
	problem string
	// offered means that the tables' windows and ledgers hold, up to head. That outlasts a lost source.
	offered bool
	head    int64
	// holding is done when the journal is let go.
	holding            context.Context
	captured, retained int64
}

func (s *source) buffered() (changes int64) {
	for _, t := range s.tables {
		changes += t.ledger.size()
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
		worked, err := s.hold(ctx)
		if ctx.Err() != nil {
			return nil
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

// hold takes the journal and captures until something fails. It reports whether any round has worked.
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
	if err := s.takeStock(holding, live); err != nil {
		return false, err
	}
	c := &capture{source: s, live: live, poll: roundSpacing}
	for err == nil {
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

// capture is one spell of holding a journal.
type capture struct {
	*source
	live *journal.Live
	// notBefore keeps the rounds to their spacing and their rate. From pollAt on, one is due without any push.
	notBefore, pollAt, checkAt, tidyAt time.Time
	poll                               time.Duration
	pushed, paused                     bool
}

// step does whatever is due.
func (c *capture) step(ctx context.Context) error {
	now := time.Now()
	if !now.Before(c.tidyAt) {
		if err := c.tidy(ctx, c.live); err != nil {
			return err
		}
		c.tidyAt = now.Add(tidyEvery)
	}
	limit := c.allowance()
	if limit == 0 || now.Before(c.nextRound()) {
		return nil
	}
	check := !now.Before(c.checkAt)
	round, err := c.live.Round(ctx, limit, check)
	if err != nil {
		return err
	}
	c.pace(round, now)
	if err := c.offer(ctx, c.live, round.Slices); err != nil || !check {
		return err
	}
	c.checkAt = time.Now().Add(checkEvery)
	retained, err := c.live.RetainedBytes(ctx)
	c.update(func() { c.retained = retained })
	return err
}

// allowance is how many changes the next round may take. It is 0 from when the buffer is full until a tenth is free.
func (c *capture) allowance() int64 {
	intake := c.spec.Intake
	c.mu.Lock()
	room := intake.MaxBuffer - c.buffered()
	was := c.paused
	if c.paused, c.state, c.problem = room <= 0 || was && room <= intake.MaxBuffer/10, Capturing, ""; c.paused {
		c.state, c.problem = Paused, "its buffer is full; `kmrun journal status` shows which subscriber is behind"
	}
	c.mu.Unlock()
	switch {
	case c.paused && !was:
		c.log.Warn("capture is paused, since the buffer is full; the source keeps its log meanwhile", "max_buffer", intake.MaxBuffer)
		c.live.Pause()
	case was && !c.paused:
		c.log.Info("capture goes on, since the buffer has room")
		c.pollAt = time.Time{}
	}
	switch {
	case c.paused:
		return 0
	case intake.MaxRate > 0:
		return min(room, intake.MaxRate/4+1)
	}
	return room
}

// pace sets the time of the round after one that began at a time.
func (c *capture) pace(round journal.Round, began time.Time) {
	spacing := min(max(roundSpacing, dutyShare*time.Since(began)), 3*roundSpacing)
	if rate := c.spec.Intake.MaxRate; rate > 0 {
		spacing = max(spacing, time.Duration(float64(round.Changes)/float64(rate)*float64(time.Second)))
	}
	if c.poll = min(2*c.poll, c.idlePoll()); round.Changes > 0 {
		// Polling costs the source more than a push does, so it gets at most half of the time.
		c.poll = min(max(2*roundSpacing, 2*time.Since(began)), c.idlePoll())
	}
	c.notBefore, c.pollAt, c.pushed = began.Add(spacing), began.Add(c.poll), round.More
}

// idlePoll is the longest wait between two polls.
func (c *capture) idlePoll() time.Duration {
	wait := checkEvery
	for _, u := range c.units {
		wait = min(wait, u.within/4)
	}
	return max(wait, quickestIdlePoll)
}

func (c *capture) nextRound() time.Time {
	switch {
	case c.pushed:
		return c.notBefore
	case c.live.Pushed() == nil && c.pollAt.Before(c.checkAt):
		return latest(c.notBefore, c.pollAt)
	}
	return latest(c.notBefore, c.checkAt)
}

// wait returns when there may be something to do. It takes the copies that are asked for meanwhile.
func (c *capture) wait(ctx context.Context) error {
	wake, pushed := c.nextRound(), c.live.Pushed()
	c.mu.Lock()
	if c.paused || c.buffered() > 0 && c.tidyAt.Before(wake) {
		wake = c.tidyAt
	}
	c.mu.Unlock()
	if c.pushed {
		pushed = nil
	}
	timer := time.NewTimer(time.Until(wake))
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
	case <-pushed:
		c.pushed = true
	case request := <-c.requests:
		err := c.copy(ctx, c.live, request.units)
		request.done <- err
		c.pollAt = time.Time{}
		return err
	}
	return nil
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
