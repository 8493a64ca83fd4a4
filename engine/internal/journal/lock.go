package journal

import (
	"context"
	"fmt"
	"time"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
)

const (
	lockPoll = 50 * time.Millisecond
	// dyingTime is how long the session of a stream that was killed may keep its lock.
	dyingTime = 2 * time.Second
	// streamPatience is how long a run waits for a stream that makes no progress.
	streamPatience = 2 * time.Minute
)

func (j *Journal) lockName() string {
	return fmt.Sprint("kmrun journal ", j.names.Schema, " ", j.spec.Name, " ", j.Project.Context)
}

// Open takes a journal for this process alone. It waits for a run, and refuses one that a stream holds.
func (e Env) Open(ctx context.Context, spec *mapping.Journal) (*Journal, error) {
	since := time.Now()
	return e.open(ctx, spec, func(j *Journal) error {
		return j.await(ctx, func() (bool, error) {
			if j.state.Stream == "" {
				since = time.Now()
			} else if time.Since(since) > dyingTime {
				return false, j.refuseBesideStream("this command cannot share the journal with a stream")
			}
			return false, nil
		})
	})
}

// Join takes a journal for a run, calling waiting whenever it finds it taken. If a stream holds it, the run shares it,
// as soon as the stream has captured all that was committed before now.
func (e Env) Join(ctx context.Context, spec *mapping.Journal, waiting func(why string)) (*Journal, error) {
	var captures []time.Time
	var head int64
	var told string
	moved := time.Now()
	return e.open(ctx, spec, func(j *Journal) error {
		return j.await(ctx, func() (bool, error) {
			why := "a stream is capturing journal " + spec.Name
			if j.state.Stream == "" {
				why, captures, moved = "another run holds the lock on journal "+spec.Name, nil, time.Now()
			} else if len(captures) == 0 || !captures[len(captures)-1].Equal(j.state.CapturedAt) {
				captures, moved = append(captures, j.state.CapturedAt), time.Now()
			}
			if why != told {
				told = why
				waiting(why)
			}
			if head != j.state.Head {
				head, moved = j.state.Head, time.Now()
			}
			if time.Since(moved) > streamPatience {
				return false, diag.Errorf(diag.Failed, spec.Pos, "the stream that holds the journal (%s) is not capturing", j.state.Stream).
					WithHint("the stream's log says why; if you stop the stream, a run captures the changes itself")
			}
			// Of two captures that end after now, the second also began after now, whatever the machines' clocks say.
			return len(captures) > 2, nil
		})
	})
}

// await tries for the lock until it has it, or until enough, given the journal's latest state, ends the wait.
func (j *Journal) await(ctx context.Context, enough func() (bool, error)) error {
	for {
		try, giveUp := context.WithCancel(ctx)
		err := j.store.Lock(try, j.lockName(), giveUp)
		taken := try.Err() != nil && ctx.Err() == nil
		giveUp()
		j.held = err == nil
		if j.held || !taken {
			return err
		}
		if err := j.load(ctx); err != nil {
			return err
		}
		if done, err := enough(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

// sign records which stream holds the journal, or with "" that none does.
func (j *Journal) sign(ctx context.Context, stream string) error {
	return j.commit(ctx, func() error {
		j.state.Stream = stream
		return nil
	})
}

// Shared reports whether a stream has the journal, so that its subscribers may be applied by two processes.
func (j *Journal) Shared() bool { return j.state.Stream != "" }

func (j *Journal) refuseBesideStream(why string) error {
	return diag.Errorf(diag.Failed, j.spec.Pos, "a stream holds the journal (%s), and %s", j.state.Stream, why).
		WithHint("stop the stream and any standby first; when you start the stream again, it continues where it stopped")
}
