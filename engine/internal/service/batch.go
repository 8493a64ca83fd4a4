package service

import (
	"context"
	"errors"
	"runtime"
	"sync"

	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/driver"
)

const maxBatch = 32

var errAlone = errors.New("the gets have to run one by one")

// batcher lets gets that are ready at the same moment share a round trip, which costs far more than an index lookup.
// Nobody waits for a batch to fill, so one forms only when the server is busy.
type batcher struct {
	mu   sync.Mutex
	open *batch
}

// batch holds gets of one service by key alone. The first one's request runs them all.
type batch struct {
	ops  []*operation
	rows [][]byte
	// err sends each request on alone, so that none fails for another's sake.
	err  error
	done chan struct{}
}

// together gets a row along with others. With an error, the caller has to get it alone.
func (r *resource) together(ctx context.Context, op *operation) ([]byte, error) {
	r.batcher.mu.Lock()
	b := r.batcher.open
	leads := b == nil || len(b.ops) == maxBatch
	if leads {
		b = &batch{err: errAlone, done: make(chan struct{})}
		r.batcher.open = b
	}
	place := len(b.ops)
	b.ops = append(b.ops, op)
	r.batcher.mu.Unlock()

	if leads {
		r.lead(ctx, b)
	}
	// The leader's timeout began before any other's.
	<-b.done
	if b.err != nil {
		return nil, b.err
	}
	return b.rows[place], nil
}

func (r *resource) lead(ctx context.Context, b *batch) {
	defer close(b.done)
	runtime.Gosched()
	r.batcher.mu.Lock()
	if r.batcher.open == b {
		r.batcher.open = nil
	}
	r.batcher.mu.Unlock()
	if len(b.ops) > 1 && r.pool.enter(ctx) == nil {
		defer r.pool.leave()
		b.err = r.pool.read(ctx, func(s session) error { return r.fetchAll(ctx, s, b) })
	}
}

func (r *resource) fetchAll(ctx context.Context, s session, b *batch) error {
	shape, _ := b.ops[0].shape()
	steps, err := r.statements.of(shape, b.ops[0], s)
	if err != nil {
		return err
	}
	get := steps[0].(step.Statement)
	b.rows = make([][]byte, len(b.ops))
	calls := make([]driver.Call, len(b.ops))
	for i, op := range b.ops {
		_, args := op.shape()
		calls[i] = driver.Call{Args: bind(get, args), To: r.oneRow(&b.rows[i])}
	}
	return s.(driver.Batcher).BoundBatch(ctx, get.SQL, calls)
}

// allowBatches makes sure that a get is one query, and that an index keeps it too quick to hold up another.
func (r *resource) allowBatches(s session) error {
	op := operation{action: "get"}
	for _, c := range r.key {
		op.key = append(op.key, assignment{column: c})
	}
	shape, _ := op.shape()
	steps, err := r.statements.of(shape, &op, s)
	if _, can := s.(driver.Batcher); can && r.indexed && len(steps) == 1 && !steps[0].(step.Statement).Assert {
		r.batcher = &batcher{}
	}
	return err
}
