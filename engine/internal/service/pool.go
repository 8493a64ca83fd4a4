package service

import (
	"context"
	"sync"
	"time"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/internal/driver"
)

// idleTime is how long a pool keeps its sessions once no request has come.
const idleTime = time.Second

// session is one that can bind values.
type session interface {
	driver.Session
	driver.Binder
}

// pool keeps one connection's sessions open between requests, with the statements that they have prepared.
type pool struct {
	executor   *executor.Executor
	connection string
	// turns holds a token for each request that is using the connection.
	turns chan struct{}

	mu   sync.Mutex
	idle []session
	used bool
}

// enter waits for a turn, which leave ends.
func (p *pool) enter(ctx context.Context) error { return acquire(ctx, p.turns) }

func (p *pool) leave() { <-p.turns }

func acquire(ctx context.Context, turns chan<- struct{}) error {
	select {
	case turns <- struct{}{}:
		return nil
	default: // only a request that has to wait pays for watching its context
	}
	select {
	case turns <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// open gives a session that the caller closes.
func (p *pool) open(ctx context.Context) (session, error) {
	s, err := p.executor.Session(ctx, p.connection)
	if err != nil {
		return nil, err
	}
	return s.(session), nil // describing the service has made sure
}

// read lends a session during a turn. One that the server has dropped while it was idle costs a second try.
func (p *pool) read(ctx context.Context, do func(session) error) error {
	p.mu.Lock()
	var s session
	if last := len(p.idle) - 1; last >= 0 {
		s, p.idle = p.idle[last], p.idle[:last]
	}
	p.mu.Unlock()
	if s != nil {
		if err := p.keep(s, do(s)); causeOf(err) != driver.Disconnected {
			return err
		}
	}
	s, err := p.open(ctx)
	if err != nil {
		return err
	}
	return p.keep(s, do(s))
}

// keep takes a session back, unless its work has failed.
func (p *pool) keep(s session, err error) error {
	if err != nil {
		_ = s.Close() // a session that cannot be reset is thrown away
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle, p.used = append(p.idle, s), true
	return nil
}

// rest closes the idle sessions unless one was used since the last call, and reports whether it did.
func (p *pool) rest() bool {
	p.mu.Lock()
	idle, used := p.idle, p.used
	p.used = false
	if !used {
		p.idle = nil
	}
	p.mu.Unlock()
	if used {
		return false
	}
	for _, s := range idle {
		_ = s.Close()
	}
	return true
}

// pools are those of all connections. When they rest, other processes can open a DuckDB file.
type pools struct {
	all        map[string]*pool
	stop, done chan struct{}
}

func startPools(e *executor.Executor, resources []*resource, size int) *pools {
	ps := &pools{all: map[string]*pool{}, stop: make(chan struct{}), done: make(chan struct{})}
	for _, r := range resources {
		if ps.all[r.connection] == nil {
			ps.all[r.connection] = &pool{executor: e, connection: r.connection, turns: make(chan struct{}, size)}
		}
		r.pool = ps.all[r.connection]
	}
	go ps.watch(e)
	return ps
}

func (ps *pools) watch(e *executor.Executor) {
	defer close(ps.done)
	ticker := time.NewTicker(idleTime)
	defer ticker.Stop()
	for {
		select {
		case <-ps.stop:
			return
		case <-ticker.C:
		}
		for _, p := range ps.all {
			if p.rest() {
				e.Yield() // which leaves alone a database that still has a session
			}
		}
	}
}

func (ps *pools) close() {
	close(ps.stop)
	<-ps.done
	for _, p := range ps.all {
		p.used = false
		p.rest()
	}
}
