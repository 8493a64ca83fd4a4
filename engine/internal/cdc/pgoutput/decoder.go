package pgoutput

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/jackc/pglogrepl"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

// decoder follows one round's messages.
type decoder struct {
	window window
	jkm    cdc.JKM
	// lastCommit is the request's, until a transaction has been read.
	lastCommit  string
	tables      []*table
	relations   map[uint32]*relation // nil for one that is not captured
	described   map[uint32]*pglogrepl.RelationMessage
	baseTypes   baseTypes
	encoder     *encoder
	transaction transaction
	lastEnd     pglogrepl.LSN
	messages    int64
	// justDescribed are the relations that have been described since the last change.
	justDescribed []uint32
}

// transaction is the one that is being read or, between two, the last one.
type transaction struct {
	open, replayed bool
	commit         pglogrepl.LSN // where its commit record starts
	committedAt    wire.Timestamp
	xid            int64
	// position stays that of the transaction before until this one has a change, which sequence counts.
	position, sequence int64
}

// count gives the next change its place.
func (t *transaction) count() {
	t.sequence++
	if t.sequence == 1 {
		t.position++
	}
}

func newDecoder(request cdc.Request, w window, identities []identity, to []io.Writer) (*decoder, error) {
	if len(to) != len(request.Tables) {
		return nil, fmt.Errorf("%d tables cannot be written to %d streams", len(request.Tables), len(to))
	}
	d := &decoder{
		window: w, jkm: request.JKM, lastCommit: cmp.Or(request.LastCommit, w.from.String()), relations: map[uint32]*relation{}, baseTypes: baseTypes{}, encoder: newEncoder(),
		described: map[uint32]*pglogrepl.RelationMessage{}, transaction: transaction{position: request.Head},
	}
	for i, captured := range request.Tables {
		if d.tableOf(identities[i].oid) != nil {
			return nil, fmt.Errorf("%s is captured twice", captured.Name)
		}
		t, err := newTable(captured, identities[i], to[i])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", captured.Name, err)
		}
		t.index, d.tables = i, append(d.tables, t)
	}
	return d, nil
}

func (d *decoder) decode(message []byte) error {
	d.messages++
	c := &cursor{rest: message}
	switch kind := pglogrepl.MessageType(c.uint8()); kind {
	case pglogrepl.MessageTypeBegin:
		return d.begin(c)
	case pglogrepl.MessageTypeCommit:
		return d.commit(c)
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete, pglogrepl.MessageTypeTruncate:
		d.notePartition(kind)
		return d.change(kind, c)
	case pglogrepl.MessageTypeRelation: // counts in a replayed transaction too, since it is not sent again
		described := c.relation()
		if err := c.end(); err != nil {
			return err
		}
		d.described[described.RelationID], d.relations[described.RelationID] = described, d.relate(described)
		d.justDescribed = append(d.justDescribed, described.RelationID)
		return nil
	case pglogrepl.MessageTypeType:
		return d.baseTypes.learn(c.rest)
	case pglogrepl.MessageTypeOrigin, pglogrepl.MessageTypeMessage: // neither changes a table
		return nil
	default:
		return fmt.Errorf("%w: protocol version 1 has none of type %q", errMalformed, byte(kind))
	}
}

func (d *decoder) begin(c *cursor) error {
	if d.transaction.open {
		return fmt.Errorf("%w: a transaction begins inside another", errMalformed)
	}
	commit := pglogrepl.LSN(c.uint64())
	d.transaction = transaction{
		open: true, replayed: commit < d.window.from, commit: commit,
		committedAt: wire.Timestamp(c.uint64()), xid: d.window.widen(c.uint32()), position: d.transaction.position,
	}
	return c.end()
}

func (d *decoder) commit(c *cursor) error {
	c.uint8() // flags
	start, end := pglogrepl.LSN(c.uint64()), pglogrepl.LSN(c.uint64())
	c.uint64() // the time, which came with the beginning too
	if !d.transaction.open || start != d.transaction.commit {
		return fmt.Errorf("%w: the commit at %s has no beginning", errMalformed, start)
	}
	d.transaction.open, d.lastEnd = false, end
	return c.end()
}

func (d *decoder) change(kind pglogrepl.MessageType, c *cursor) error {
	switch {
	case !d.transaction.open:
		return fmt.Errorf("%w: a change is outside any transaction", errMalformed)
	case d.transaction.replayed:
		return nil
	case kind == pglogrepl.MessageTypeTruncate:
		return d.truncate(c)
	}
	r, err := d.nextRelation(c)
	if r == nil {
		return err
	}
	return r.passOver(r.change(kind, c, &d.transaction), &d.transaction, d.jkm)
}

func (d *decoder) truncate(c *cursor) error {
	count := c.uint32()
	c.uint8() // CASCADE and RESTART IDENTITY; the tables that a cascade reached are listed
	for range count {
		r, err := d.nextRelation(c)
		if r != nil {
			err = r.passOver(r.truncate(&d.transaction), &d.transaction, d.jkm)
		}
		if err != nil {
			return err
		}
	}
	return c.end()
}

// nextRelation reads a relation's number. It returns nil and no error for one that is not captured.
func (d *decoder) nextRelation(c *cursor) (*relation, error) {
	r, described := d.relations[c.uint32()]
	if !described || c.failed {
		return nil, fmt.Errorf("%w: a change is to a relation that was not described", errMalformed)
	}
	return r, nil
}

// close completes the tables' streams.
func (d *decoder) close() error {
	if d.transaction.open {
		return errors.New("the log's messages end inside a transaction")
	}
	for _, t := range d.tables {
		if err := t.close(); err != nil {
			return err
		}
	}
	return nil
}

// finish ends a round that a query has given.
func (d *decoder) finish() (cdc.Progress, error) {
	if err := d.close(); err != nil {
		return cdc.Progress{}, err
	}
	// A round that the limit ends among replayed transactions must not go back, or the next would take them for new.
	position, more := max(d.lastEnd, d.window.from), d.messages >= d.window.limit
	if !more {
		position = max(position, d.window.upTo)
	}
	return d.progress(position, more), nil
}

// progress gives the last commit as its LSN and its time in microseconds. An LSN alone means none from there on.
func (d *decoder) progress(position pglogrepl.LSN, more bool) cdc.Progress {
	last := d.lastCommit
	// A round that ends among replayed transactions has not seen the last one.
	if in := d.transaction; in.commit != 0 && !in.replayed {
		last = fmt.Sprintf("%s %d", in.commit, int64(in.committedAt))
	}
	return cdc.Progress{Position: position.String(), LastCommit: last, Head: d.transaction.position, More: more}
}
