package stream

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// members visits the mappings that read the journal.
func (s *source) members(yield func(*unit, *member) bool) {
	for _, u := range s.units {
		for _, m := range u.members {
			if !yield(u, m) {
				return
			}
		}
	}
}

func (m *member) subscribers(position int64) []store.Subscriber {
	var subscribers []store.Subscriber
	for _, feed := range m.job.Mapping.Feeds() {
		name, target := m.job.Subscriber(feed)
		subscribers = append(subscribers, store.Subscriber{Mapping: name, Target: target, Table: journal.Key(feed.Table), Position: position})
	}
	return subscribers
}

// among finds the store's note of the member: the earliest of its tables', if each has one.
func (m *member) among(subscribers []store.Subscriber) (position int64, known bool) {
	position = everything
	for _, own := range m.subscribers(0) {
		at := slices.IndexFunc(subscribers, func(s store.Subscriber) bool {
			return s.Mapping == own.Mapping && s.Target == own.Target && s.Table == own.Table
		})
		if at < 0 {
			return 0, false
		}
		position = min(position, subscribers[at].Position)
	}
	return position, true
}

// readBacklog reads what the store holds, since another process may have had the journal. A mapping that is new to it
// is subscribed at once, so that nothing is purged before its own position is known.
func (s *source) readBacklog(holding context.Context, live *journal.Live) error {
	s.mu.Lock()
	current := s.offered && s.head == live.Head()
	s.offered, s.holding = current, holding
	var unknown []store.Subscriber
	for u, m := range s.members {
		var known bool
		if m.noted, known = m.among(live.Subscribers()); !known {
			unknown = append(unknown, m.subscribers(0)...)
		}
		m.copies = nil
		if !current || m.needsCopy {
			u.positioned, m.applied = false, m.noted
		}
	}
	s.mu.Unlock()
	if err := errors.Join(live.Subscribe(holding, unknown), live.DropCopies(holding, nil)); err != nil {
		return err
	}
	if current {
		return s.offer(holding, live, nil)
	}
	backlog, err := live.Backlog(holding, 0)
	if err != nil {
		return err
	}
	s.update(func() {
		for _, t := range s.tables {
			t.index = changeIndex{}
		}
	})
	return s.offer(holding, live, backlog)
}

// offer tells the scheduler how the journal stands, and of its new changes.
func (s *source) offer(ctx context.Context, live *journal.Live, fresh map[string][]journal.Slice) error {
	windows := map[*table]*store.Window{}
	for _, t := range s.tables {
		var err error
		if windows[t], err = live.Window(ctx, t.spec); err != nil {
			return err
		}
	}
	for _, note := range live.Notes {
		s.log.Warn(s.mask(note))
	}
	s.update(func() {
		for u, m := range s.members {
			if slices.ContainsFunc(m.tables, func(t *table) bool { return reshaped(&t.window, windows[t]) }) {
				u.positioned, m.copies = false, nil
			}
		}
		for t, window := range windows {
			t.window = *window
			t.index.add(fresh[t.key])
			t.index.trim(window.Purged)
		}
		s.head, s.captured = live.Head(), s.captured+live.Captured
	})
	live.Notes, live.Captured = nil, 0
	return nil
}

func reshaped(was, is *store.Window) bool {
	return was.Epoch != is.Epoch || was.Changes != is.Changes || !reflect.DeepEqual(was.Columns, is.Columns) || len(was.Overflows) != len(is.Overflows)
}

// tidy tells the store how far the mappings have come, and gives up the changes and the copies that nobody needs.
func (s *source) tidy(ctx context.Context, live *journal.Live) error {
	var moved []store.Subscriber
	told, copies := map[*member]int64{}, map[dialect.TableName]bool{}
	s.mu.Lock()
	for _, m := range s.members {
		told[m] = m.applied
		if m.applied != m.noted {
			moved = append(moved, m.subscribers(m.applied)...)
		}
		for _, taken := range m.copies {
			copies[taken.Table] = true
		}
	}
	s.mu.Unlock()
	if err := errors.Join(live.Subscribe(ctx, moved), live.DropCopies(ctx, copies)); err != nil {
		return err
	}
	trimmed, err := live.Trim(ctx)
	if err != nil {
		return err
	}
	if trimmed {
		signal(s.trimmed)
	}
	s.update(func() {
		for u, m := range s.members {
			// A run beside the stream may have applied the mapping, or noted a position that is out of date.
			if m.noted, _ = m.among(live.Subscribers()); m.noted > told[m] {
				u.positioned, m.applied = false, max(m.applied, m.noted)
			}
		}
	})
	// A round that failed after its commit has left the indexes short. The next count of the backlog sees that by the head.
	if live.Head() != s.head {
		return nil
	}
	return s.offer(ctx, live, nil)
}

// sweep deletes the changes that have been given up.
func (s *source) sweep(ctx context.Context, sweeper *journal.Sweeper) {
	j, err := s.Executor.Journals().Look(ctx, s.spec)
	if err == nil {
		err = sweeper.Sweep(ctx, j)
		j.Close()
	}
	if err != nil && ctx.Err() == nil {
		s.log.Warn("the applied changes are left for a later purge", "error", s.describe(err))
	}
}

func (s *source) keepSweeping(ctx context.Context, sweeper *journal.Sweeper) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.trimmed:
			s.sweep(ctx, sweeper)
		}
	}
}
