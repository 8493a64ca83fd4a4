package pgoutput

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/internal/driver"
)

// heartbeat keeps the server from giving up on a tail that is not being taken from.
const heartbeat = 5 * time.Second

var _ cdc.Follower = Reader{}

// tail receives the replication protocol's messages in a goroutine of its own.
type tail struct {
	log     driver.Replication
	ready   chan struct{}
	closing context.Context
	close   context.CancelFunc
	workers sync.WaitGroup
	// received and durable are what the server is told.
	received, durable atomic.Uint64

	// mu is held from a transaction's first message to its last, so that Take cuts between two.
	mu      sync.Mutex
	taken   *sync.Cond
	pending *batch
	limit   int64
	failure error

	// The batches share the rest, since the server describes a relation only once.
	memory
}

// Follow takes a command that starts logical replication with the plugin pgoutput.
func (Reader) Follow(ctx context.Context, source driver.Session, command string, limit int64) (cdc.Tail, error) {
	replicator, ok := source.(driver.Replicator)
	if !ok {
		return nil, errors.New("the connection cannot replicate")
	}
	log, err := replicator.Replicate(ctx, command)
	if err != nil {
		return nil, err
	}
	t := &tail{log: log, ready: make(chan struct{}, 1), limit: limit, memory: newMemory()}
	t.closing, t.close = context.WithCancel(context.Background())
	t.taken, t.pending = sync.NewCond(&t.mu), t.newBatch()
	t.workers.Go(t.receive)
	t.workers.Go(t.beat)
	return t, nil
}

func (t *tail) Ready() <-chan struct{} { return t.ready }

func (t *tail) signal() {
	select {
	case t.ready <- struct{}{}:
	default:
	}
}

func (t *tail) receive() {
	for {
		frame, err := t.log.Receive()
		if err == nil && t.closing.Err() != nil {
			continue // the server lets go of the slot before it hangs up
		}
		t.mu.Lock()
		if err == nil {
			err = t.accept(frame)
		}
		t.failure = err
		for err == nil && t.pending.changes >= t.limit && t.closing.Err() == nil {
			t.taken.Wait()
		}
		t.mu.Unlock()
		if err != nil {
			t.signal()
			return
		}
	}
}

// accept takes in a keepalive, or the transaction that a frame begins.
func (t *tail) accept(frame []byte) (err error) {
	open := false
	for err == nil {
		c := &cursor{rest: frame}
		if c.uint8() == pglogrepl.PrimaryKeepaliveMessageByteID {
			err = t.keepalive(c, open)
		} else {
			c.uint64() // where its record starts
			c.uint64() // and ends
			sent := int64(c.uint64())
			if open, err = t.pending.add(c.rest, sent, open); !open && err == nil {
				t.received.Store(uint64(t.pending.end))
				t.signal()
			}
		}
		if !open || err != nil {
			break
		}
		frame, err = t.log.Receive()
	}
	return err
}

// keepalive notes that the log has nothing for the journal up to a point.
func (t *tail) keepalive(c *cursor, inTransaction bool) error {
	end := c.uint64()
	c.uint64() // the time
	wantsReply := c.uint8() != 0
	if err := c.end(); err != nil {
		return err
	}
	if !inTransaction {
		t.pending.end = max(t.pending.end, pglogrepl.LSN(end))
		t.received.Store(end)
	}
	if !wantsReply {
		return nil
	}
	// A server that is shutting down waits until all that it has sent is acknowledged.
	t.pending.summary.Empty = false
	t.signal()
	return t.report()
}

func (t *tail) Take(limit int64) (cdc.Batch, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure != nil {
		return nil, t.failure
	}
	select {
	case <-t.ready:
	default:
	}
	taken := t.pending
	t.pending, t.limit = t.newBatch(), limit
	t.pending.end = taken.end
	t.taken.Signal()
	return taken, nil
}

func (t *tail) Acknowledge(position string) error {
	lsn, err := pglogrepl.ParseLSN(position)
	if err != nil {
		return err
	}
	t.durable.Store(uint64(lsn))
	return t.report()
}

// report sends a standby status update.
func (t *tail) report() error {
	durable := t.durable.Load()
	message := []byte{pglogrepl.StandbyStatusUpdateByteID}
	for _, field := range []uint64{max(t.received.Load(), durable), durable, durable, uint64(time.Since(epoch).Microseconds())} {
		message = binary.BigEndian.AppendUint64(message, field)
	}
	return t.log.Send(append(message, 0))
}

func (t *tail) beat() {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-t.closing.Done():
			return
		case <-ticker.C:
			if t.report() != nil {
				t.log.Close() // so that the receiver hears of it
			}
		}
	}
}

func (t *tail) Close() {
	t.close()
	t.log.Stop()
	t.mu.Lock()
	t.taken.Signal()
	t.mu.Unlock()
	t.workers.Wait()
	t.log.Close()
	t.pending.Close()
}
