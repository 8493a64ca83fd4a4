package stream

import (
	"context"
	"time"

	"github.com/kmrun/kmrun/engine/internal/journal"
)

// capture is one spell of holding a journal.
type capture struct {
	*source
	live *journal.Live
	// notBefore keeps the rounds to their spacing and their rate. From pollAt on, one is due without any push.
	notBefore, pollAt, checkAt, tidyAt time.Time
	poll, quickestCheck                time.Duration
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
	c.checkAt = time.Now().Add(c.checkSpacing(time.Since(now)))
	retained, err := c.live.RetainedBytes(ctx)
	c.update(func() { c.retained = retained })
	return err
}

// checkSpacing keeps the checks of a journal with many tables to their share of the time.
func (c *capture) checkSpacing(took time.Duration) time.Duration {
	if c.quickestCheck == 0 || took < c.quickestCheck {
		c.quickestCheck = took
	}
	return min(max(checkEvery, checkShare*c.quickestCheck), time.Minute)
}

// allowance is how many changes the next round may take. It is 0 from when the buffer is full until a tenth is free.
func (c *capture) allowance() int64 {
	intake := c.spec.Intake
	c.mu.Lock()
	room := intake.MaxBuffer - c.buffered()
	was := c.paused
	c.paused, c.state, c.problem = room <= 0 || was && room <= intake.MaxBuffer/10, Capturing, ""
	if c.paused {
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
	c.poll = min(2*c.poll, c.idlePoll())
	if round.Changes > 0 {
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
