package journal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

const (
	// pushedBatch is the most changes that wait for the store while the source pushes its log.
	pushedBatch = 100_000
	// farBehind is when large rounds take over from a pushed log, which is several times slower to get through a backlog.
	farBehind = 10 * time.Second
	// askAgain is how long a source that would not push its log is polled.
	askAgain = 30 * time.Second
	// signingOff bounds the last write of a stream that is stopping.
	signingOff = 5 * time.Second
)

// Live is a journal that a stream holds. It is not safe for concurrent use.
type Live struct {
	*Journal
	k *jkm
	// follower is nil if the source has to be polled, and tail is set while it pushes its log.
	follower cdc.Follower
	tail     cdc.Tail
	// refusedAt is when it last would not.
	refusedAt time.Time
	// catching means that the tail has yet to reach the bounds that the last check set.
	catching bool
	// copyless means that the store is known to have no copies.
	copyless bool
	growth   map[string]growth
}

// Round is what a stream has captured in one go.
type Round struct {
	Changes int64
	// More means that the next round is not to wait for the source.
	More bool
	// Slices has an entry for each table with changes.
	Slices map[string][]Slice
}

// Stream takes a journal for the stream of a name, and calls waiting if another process has it.
func (e Env) Stream(ctx context.Context, spec *mapping.Journal, name string, waiting func()) (_ *Live, err error) {
	l := &Live{growth: map[string]growth{}}
	l.Journal, err = e.open(ctx, spec, func(j *Journal) error {
		j.held = true
		return j.store.Lock(ctx, j.lockName(), waiting)
	})
	if err != nil {
		return nil, err
	}
	if err := l.begin(ctx, name); err != nil {
		l.Close()
		return nil, l.explain(err)
	}
	return l, nil
}

func (l *Live) begin(ctx context.Context, name string) (err error) {
	if err := l.ready(); err != nil {
		return err
	}
	if l.k, err = l.installed(); err != nil {
		return err
	}
	l.follower, _ = l.k.reader.(cdc.Follower)
	for _, key := range l.keys() {
		if err := l.onStore().index(ctx, l.changes(key)); err != nil {
			return err
		}
	}
	return l.sign(ctx, name)
}

// Close lets go of the journal.
func (l *Live) Close() {
	l.Pause()
	if l.Shared() {
		ctx, cancel := context.WithTimeout(context.Background(), signingOff)
		defer cancel()
		_ = l.sign(ctx, "") // the next holder does it otherwise
	}
	l.Journal.Close()
}

// Pause stops the source from pushing its log, until a later round.
func (l *Live) Pause() {
	if l.tail != nil {
		l.tail.Close()
	}
	l.tail, l.catching = nil, false
}

// Pushed gets a value when the source has pushed something. It is nil while the source has to be polled.
func (l *Live) Pushed() <-chan struct{} {
	if l.tail == nil {
		return nil
	}
	return l.tail.Ready()
}

// Round captures whole transactions, of about limit changes at most. With check set, it first has the JKM verify the
// source, and the rounds go on to all that was committed before it.
func (l *Live) Round(ctx context.Context, limit int64, check bool) (round Round, err error) {
	if err = l.connect(ctx); err == nil && check {
		err = l.verify(ctx, l.k)
	}
	switch {
	case err != nil:
	case l.tail != nil:
		round, err = l.take(ctx, limit, check)
	default:
		round, err = l.poll(ctx, limit)
	}
	return round, l.explain(l.noteGap(ctx, err))
}

func (l *Live) poll(ctx context.Context, limit int64) (Round, error) {
	after := l.state.Head
	got, err := l.round(ctx, l.k, limit)
	if err != nil {
		return Round{}, err
	}
	l.acknowledge(ctx, l.k)
	round, err := l.summarize(ctx, got, after, time.Time{})
	// Small rounds would each decode the log from far back.
	l.awaitAcknowledgement()
	canTail := err == nil && l.follower != nil && time.Since(l.refusedAt) > askAgain && len(l.unsettled()) == 0
	if canTail && (!got.More || limit < pushedBatch) {
		err = l.startTail(ctx, limit)
	}
	return round, err
}

// startTail has the source push its log. One that will not is polled.
func (l *Live) startTail(ctx context.Context, limit int64) error {
	if !l.k.choose(isRunning) {
		return nil
	}
	err := l.k.run(ctx, "follow", handler{pipe: func(s statement) (err error) {
		l.tail, err = l.follower.Follow(ctx, l.source, s.sql, min(limit, pushedBatch))
		return err
	}})
	if err != nil && (diag.KindOf(err) == diag.Invalid || ctx.Err() != nil) {
		return err
	}
	if err != nil && l.refusedAt.IsZero() {
		l.Notes = append(l.Notes, fmt.Sprintf("kmrun could not stream the source's log, so it polls the source, which costs the source more: %v", err))
	}
	if l.tail == nil {
		l.refusedAt = time.Now()
	}
	return nil
}

// take stores what the source has pushed.
func (l *Live) take(ctx context.Context, limit int64, check bool) (Round, error) {
	if !l.k.choose(isRunning) {
		l.Pause()
		return Round{More: true}, nil
	}
	if check && !l.catching {
		if err := l.k.run(ctx, "read", handler{prepare: true}); err != nil {
			return Round{}, err
		}
		l.catching = true
	}
	batch, err := l.tail.Take(min(limit, pushedBatch))
	if err != nil {
		return Round{}, err
	}
	defer batch.Close()
	summary, after := batch.Summary(), l.state.Head
	if summary.Empty && !l.catching {
		return Round{}, nil
	}
	var got captured
	var again bool
	err = l.commit(ctx, func() (err error) {
		if check || len(summary.Reshaped) > 0 {
			if err := l.inSnapshot(ctx, func() error { return l.reshapeSome(ctx, summary.Reshaped, check) }); err != nil {
				return err
			}
			// Only polled rounds settle a table, and a new column may need the log in another form.
			again = !l.k.choose(isRunning) || len(l.unsettled()) > 0 || !maps.Equal(l.k.context.Reader, l.k.reader.Settings(l.k.captured()))
			if again {
				return nil
			}
		}
		if got, err = l.readLog(ctx, l.k, "", batch.Read); err != nil {
			return err
		}
		l.advance(got)
		if l.catching && !got.More {
			l.state.CapturedAt, l.catching = time.Now().UTC(), false
		}
		return nil
	})
	// A polled round can read the same changes twice, and so make room for them or go on without one table's.
	if _, oneTable := errors.AsType[*tableError](err); oneTable && unreadable(err) != nil {
		err, again = nil, true
	}
	if err != nil || again {
		l.Pause()
		return Round{More: true}, err
	}
	l.Captured += got.total()
	if err := l.tail.Acknowledge(got.Position); err != nil {
		return Round{}, err
	}
	if summary.Behind > farBehind && limit >= pushedBatch {
		l.Pause()
		got.More = true
	}
	return l.summarize(ctx, got, after, summary.Oldest)
}

// reshapeSome looks at some tables, or at all of them, since a journal may have hundreds.
func (l *Live) reshapeSome(ctx context.Context, names []dialect.TableName, all bool) error {
	l.k.choose(func(key string, known *store.JournalTable) bool {
		return l.k.isVerified(key, known) && (all || slices.Contains(names, l.k.latest[key].captured.Name))
	})
	return l.reshape(ctx, l.k)
}

// Copy takes copies of some tables, which last until a Trim that does not keep them. It captures too.
func (l *Live) Copy(ctx context.Context, tables []*mapping.Table) (map[string]*store.Copy, error) {
	l.Pause()
	l.copyless = false
	failures := map[string]error{}
	copies, err := l.copy(ctx, tables, failures)
	l.awaitAcknowledgement()
	if err == nil {
		err = errors.Join(slices.Collect(maps.Values(failures))...)
	}
	return copies, err
}

// RetainedBytes asks the source how much it keeps for the journal. It gives -1 if the JKM cannot tell.
func (l *Live) RetainedBytes(ctx context.Context) (int64, error) {
	if err := l.connect(ctx); err != nil {
		return -1, err
	}
	bytes, err := l.k.retained(ctx)
	if bytes == nil {
		return -1, err
	}
	return *bytes, err
}
