package logminer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/oracle"
)

const (
	shortestPause, longestPause = 5 * time.Millisecond, time.Second
	// growth is how much wider a window gets after one that was nearly empty, up to widest.
	growth, widest = 4, 1 << 40
	// fewestRows keeps a small round from making windows that cost more to start than to read.
	fewestRows = 1000
)

var (
	// fileErrors come from a log that was switched, overwritten or moved after it had been listed.
	fileErrors = []int{308, 310, 334, 1284, 1291, 1368}
	// sessionErrors are those that a new session may not have.
	sessionErrors = []int{600, 604, 1001, 1089, 1327, 1333, 1343, 1371, 4030, 4036}

	errOverwritten  = errors.New("an online log was overwritten while it was being read")
	errNoDictionary = errors.New("no archived log has a whole dictionary")
)

// mine reads windows until it has all the commits up to the round's target, or the round has enough changes.
func (r *round) mine(ctx context.Context) error {
	var stalled time.Time
	for pause := shortestPause; r.mined < r.target && r.delivered < r.limit; {
		safe, err := r.fetch(ctx)
		if err != nil {
			r.session.close()
			r.listing = nil
			if !passes(err) || ctx.Err() != nil {
				return err
			}
		}
		if safe > r.mined {
			if err := r.advance(ctx, safe); err != nil {
				return err
			}
			pause = shortestPause
			continue
		}
		if pause == shortestPause { // a long query that fails has not used up the waiting
			stalled = time.Now()
		} else if time.Since(stalled) > r.wait {
			return r.giveUp(err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
			pause, r.listing = min(2*pause, longestPause), nil
		}
	}
	return nil
}

// passes reports whether trying again may get past an error.
func passes(err error) bool {
	if missing, is := errors.AsType[*missingLog](err); is {
		return !missing.deleted
	}
	failure, is := errors.AsType[*driver.Error](err)
	disconnected := is && failure.Cause == driver.Disconnected
	logMoved := errors.Is(err, errOverwritten) || errors.Is(err, errCutShort) || errors.Is(err, errNoDictionary)
	return disconnected || logMoved || slices.Contains(slices.Concat(fileErrors, sessionErrors), oracle.Code(err))
}

func (r *round) giveUp(err error) error {
	if err != nil {
		return err
	}
	return fmt.Errorf("for %s, the redo on disk has not got past SCN %d on the way to %d; see that every open instance is running, or raise the JKM's `wait`", r.wait, r.mined, r.target)
}

// explain gives a log that cannot be had its way back.
func explain(err error) error {
	const restore = "; restore it from a backup and run again"
	if missing, is := errors.AsType[*missingLog](err); is {
		return fixable(missing.Error() + restore)
	}
	if failure, is := errors.AsType[*driver.Error](err); is && slices.Contains(fileErrors, oracle.Code(err)) {
		return fixable("LogMiner cannot read a log: " + failure.Error() + restore)
	}
	return err
}

// fixable is an error that leaves the journal running, since the user may fix its cause. A reload gets past it too.
func fixable(reason string) error { return &driver.Error{Cause: driver.BadValue, Message: reason} }

// fetch fills the next window, and returns the SCN up to which that is sure to be complete.
func (r *round) fetch(ctx context.Context) (safe int64, err error) {
	if err = r.connect(ctx); err == nil && r.listing == nil {
		r.listing, err = r.list(ctx, r.mined-r.overlap)
	}
	if err != nil {
		return 0, err
	}
	before := r.listing
	r.age(before.horizon())
	through := min(r.mined+r.span, r.target, before.horizon())
	if through <= r.mined {
		return 0, nil
	}
	r.reach = max(r.reach, r.overlap)
	end := min(through+r.reach, before.now)
	files, start, err := r.choose(before, end, r.mined-r.overlap, r.mined) // it does without the overlap if it must
	if err != nil {
		return 0, err
	}
	err = r.query(ctx, files, start, through, end)
	// LogMiner also calls a change unsupported if it started among that row's pieces, or within that transaction.
	if err == nil && r.window.unsupported {
		if files, err = r.reachBack(ctx, files, end); err == nil && beginning(files) < start {
			err = r.query(ctx, files, beginning(files), through, end)
		}
	}
	if err != nil {
		return 0, err
	}
	if slices.ContainsFunc(files, func(file logFile) bool { return file.online }) {
		if r.listing, err = r.list(ctx, r.mined-r.overlap); err != nil {
			return 0, err
		}
		if slices.ContainsFunc(files, r.listing.overwrote) {
			return 0, errOverwritten
		}
	}
	r.resize(through - r.mined)
	safe = r.settled(before)
	if safe < through {
		r.reach = min(r.reach*growth, widest)
		return safe, nil
	}
	r.reach /= growth
	return through, nil
}

// choose picks the logs for a window, and the SCN at which LogMiner starts. That follows the first of the candidates
// from which the logs are complete.
func (r *round) choose(l *listing, end int64, candidates ...int64) (files []logFile, start int64, err error) {
	if r.dictionaryInRedo && l.dictionaryFirst == 0 {
		return nil, 0, errNoDictionary
	}
	for _, after := range candidates {
		after = max(after, 0)
		start = after + 1
		if r.dictionaryInRedo {
			after, end = min(after, l.dictionaryFirst-1), max(end, l.dictionaryLast)
		}
		if files, err = l.cover(after, end); err == nil {
			break
		}
	}
	return files, start, err
}

// reachBack extends a window's logs to the one before them, and to the first change of the oldest open transaction, as
// far as those logs still exist.
func (r *round) reachBack(ctx context.Context, files []logFile, end int64) ([]logFile, error) {
	oldest := r.buffer.restart(r.mined)
	earliest := min(oldest, beginning(files)-1) - r.overlap
	l, err := r.list(ctx, earliest)
	if err != nil {
		return nil, err
	}
	_, _, err = r.choose(l, end, earliest)
	if missing, is := errors.AsType[*missingLog](err); is && !missing.deleted && missing.sequence != 0 {
		return nil, err // an archive that is only late is worth waiting for
	}
	files, _, err = r.choose(l, end, earliest, oldest, r.mined)
	return files, err
}

// age keeps in trusted a horizon that the source gave at least the settling time ago.
func (r *round) age(horizon int64) {
	if r.sighted.IsZero() {
		r.sighting, r.sighted = horizon, time.Now()
	}
	if time.Since(r.sighted) >= r.settle {
		r.trusted, r.sighted = r.sighting, time.Time{}
	}
}

// settled is the SCN up to which the window cannot have missed redo that was still on its way to disk. An instance may
// call redo written a little before LogMiner can read it. So each has to have shown a later row or a later log, or
// else to have had time.
func (r *round) settled(l *listing) int64 {
	settled := l.now
	for _, t := range l.threads {
		if !t.open {
			continue
		}
		seen := r.window.seen[t.number]
		// LogMiner gives the commit of an empty transaction, such as the JKM's own, as thread 0.
		if !slices.ContainsFunc(l.threads, func(other *thread) bool { return other != t && (other.open || other.written > r.mined) }) {
			seen = max(seen, r.window.seen[0])
		}
		settled = min(settled, max(seen-1, t.finished(), r.trusted))
	}
	return settled
}

// resize steers the next window towards the wanted number of rows, given how many SCNs the last one had.
func (r *round) resize(span int64) {
	switch wanted, rows := min(r.windowRows, max(r.limit, fewestRows)), r.window.rows; {
	case rows > wanted:
		r.span = max(int64(float64(span)*float64(wanted)/float64(rows)), 1)
	case rows*growth < wanted && span == r.span:
		r.span = min(r.span*growth, widest)
	}
}

// advance applies the window's records up to an SCN. The rest will be mined again.
func (r *round) advance(ctx context.Context, safe int64) error {
	err := r.window.each(func(mined record) error {
		if mined.scn() > safe {
			return nil
		}
		return r.apply(ctx, mined)
	})
	r.mined = safe
	return err
}
