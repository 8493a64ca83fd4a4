package journal

import (
	"context"
	"time"

	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

const (
	// A backlog is cut into about this many slices, and a round of up to smallRound changes to a table not at all.
	backlogSlices = 1000
	smallRound    = 20_000
	// notableGrowth is how many changes could make a bad plan costly.
	notableGrowth = 2000
	// reclaimEvery is the least time between two cleanings of a table, and sweptEnough how many sweeps call for one.
	reclaimEvery = 10 * time.Second
	sweptEnough  = 5
)

// Slice is a run of one table's changes. It ends on a commit.
type Slice struct {
	UpTo, Changes int64
	Oldest        time.Time
}

// summarize sums up a round that followed a position. Oldest is the time of its first commit, if that is known.
func (l *Live) summarize(ctx context.Context, got captured, after int64, oldest time.Time) (_ Round, err error) {
	round := Round{Changes: got.total(), More: got.More, Slices: map[string][]Slice{}}
	for key, n := range got.rows {
		if err := l.noteGrowth(ctx, key, n); err != nil {
			return Round{}, err
		}
		if n > smallRound || n > 0 && oldest.IsZero() {
			if round.Slices[key], err = l.slices(ctx, key, after, 1+n/smallRound*4); err != nil {
				return Round{}, err
			}
		} else if n > 0 {
			round.Slices[key] = []Slice{{UpTo: got.Head, Changes: n, Oldest: oldest}}
		}
	}
	return round, nil
}

// noteGrowth has the store look at a table that has grown. A planner that last saw it empty would take a burst for one
// row, and scan a lookup's table once for each change.
func (l *Live) noteGrowth(ctx context.Context, key string, changes int64) error {
	g := l.growth[key]
	var err error
	g.changes += changes
	if g.changes >= notableGrowth && time.Since(g.since) >= time.Second {
		g, err = growth{since: time.Now()}, l.onStore().analyze(ctx, l.changes(key))
	}
	l.growth[key] = g
	return err
}

// growth is what a table has got since the store last looked at it.
type growth struct {
	changes int64
	since   time.Time
}

// Backlog gives each table's changes after a position, or all that it keeps.
func (l *Live) Backlog(ctx context.Context, after int64) (_ map[string][]Slice, err error) {
	backlog := map[string][]Slice{}
	for key, table := range l.state.Tables {
		if from := max(after, table.Purged); table.Last > from {
			if backlog[key], err = l.slices(ctx, key, from, backlogSlices); err != nil {
				return nil, err
			}
		}
	}
	return backlog, nil
}

// slices cuts a table's changes after a position into about n.
func (l *Live) slices(ctx context.Context, key string, after, n int64) ([]Slice, error) {
	return l.onStore().slices(ctx, l.changes(key), after, (l.state.Head-after)/n+1)
}

// Head is the number of the last transaction in the store.
func (l *Live) Head() int64 { return l.state.Head }

// Subscribers are as the last Trim found them, with those that other processes have moved.
func (l *Live) Subscribers() []store.Subscriber { return l.subscribers }

// Trim gives up the changes that every subscriber has applied, for a Sweeper to remove. It reports whether there were any.
func (l *Live) Trim(ctx context.Context) (bool, error) {
	if err := l.loadSubscribers(ctx); err != nil {
		return false, err
	}
	spent, err := l.spent(ctx)
	if err != nil || len(spent) == 0 {
		return false, err
	}
	return true, l.commit(ctx, func() error {
		for key, position := range spent {
			l.state.Tables[key].Purged = position
		}
		return nil
	})
}

// DropCopies removes all copies but those to keep.
func (l *Live) DropCopies(ctx context.Context, keep map[dialect.TableName]bool) error {
	if l.copyless {
		return nil
	}
	err := l.dropCopies(ctx, keep)
	l.copyless = err == nil && len(keep) == 0
	return err
}

// Sweeper deletes the changes that a stream has given up. It has a session of its own, so that no capture waits for it.
// It never truncates, which would wait for every reader of a real-time view.
type Sweeper struct {
	swept map[dialect.TableName]int64
	// sweeps counts those of each table since the space was last reclaimed.
	sweeps    map[dialect.TableName]int
	reclaimed time.Time
}

// Sweep takes a journal from Look.
func (s *Sweeper) Sweep(ctx context.Context, j *Journal) error {
	if s.swept == nil {
		s.swept, s.sweeps, s.reclaimed = map[dialect.TableName]int64{}, map[dialect.TableName]int{}, time.Now()
	}
	for key, table := range j.state.Tables {
		if s.swept[j.changes(key)] == table.Purged {
			continue
		}
		if err := j.onStore().purge(ctx, j.changes(key), table.Purged); err != nil {
			return err
		}
		s.swept[j.changes(key)] = table.Purged
		s.sweeps[j.changes(key)]++
	}
	if time.Since(s.reclaimed) < reclaimEvery {
		return nil
	}
	s.reclaimed = time.Now()
	s.sweeps[j.names.Table("journals")]++
	for table, sweeps := range s.sweeps {
		if sweeps >= sweptEnough {
			delete(s.sweeps, table)
			if err := j.onStore().reclaim(ctx, table); err != nil {
				return err
			}
		}
	}
	return nil
}
