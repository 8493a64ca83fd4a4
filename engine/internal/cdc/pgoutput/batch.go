package pgoutput

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// batchMemory is how many bytes of a batch wait in memory before the rest goes to a temporary file.
const batchMemory = 16 << 20

// epoch is where the protocol's times count from, in microseconds.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// memory is what a connection's earlier messages have said, and what the catalog last did.
type memory struct {
	// announced belongs to the goroutine that receives, and the rest to the one that reads the batches.
	announced map[uint32]string

	described  map[uint32]*pglogrepl.RelationMessage
	baseTypes  baseTypes
	identified []cdc.Table
	identities []identity
}

func newMemory() memory {
	return memory{announced: map[uint32]string{}, described: map[uint32]*pglogrepl.RelationMessage{}, baseTypes: baseTypes{}}
}

// batch holds whole transactions' messages, each after its length.
type batch struct {
	*memory
	spool   *driver.Spool
	writer  *bufio.Writer
	summary cdc.Summary
	changes int64
	// justDescribed is the relation that the last message has described, if any.
	justDescribed *dialect.TableName
	// end is how far the log has been sent.
	end pglogrepl.LSN
}

func (t *tail) newBatch() *batch {
	spool := driver.NewSpool(batchMemory)
	return &batch{memory: &t.memory, spool: spool, writer: bufio.NewWriterSize(spool, 16<<10), summary: cdc.Summary{Empty: true}}
}

// add keeps a message that was sent at a time, and reports whether a transaction is open after it.
func (b *batch) add(message []byte, sent int64, open bool) (bool, error) {
	c := &cursor{rest: message}
	switch pglogrepl.MessageType(c.uint8()) {
	case pglogrepl.MessageTypeBegin:
		open = true
	case pglogrepl.MessageTypeCommit:
		c.uint8()  // flags
		c.uint64() // where its record starts
		open, b.end = false, max(b.end, pglogrepl.LSN(c.uint64()))
		committed := int64(c.uint64())
		b.summary.Behind = time.Duration(sent-committed) * time.Microsecond
		if b.summary.Oldest.IsZero() {
			b.summary.Oldest = epoch.Add(time.Duration(committed) * time.Microsecond)
		}
	case pglogrepl.MessageTypeRelation:
		b.describe(c.relation(), message)
	case pglogrepl.MessageTypeType:
	default:
		b.changes, b.justDescribed = b.changes+1, nil
	}
	b.summary.Empty = false
	if c.failed {
		return open, errMalformed
	}
	_, _ = b.writer.Write(binary.BigEndian.AppendUint32(b.writer.AvailableBuffer(), uint32(len(message)))) // the next write repeats its error
	_, err := b.writer.Write(message)
	return open, err
}

// describe notes the tables to look at. The server describes a relation again after any change to its statistics, and
// a partition after its root.
func (b *batch) describe(r *pglogrepl.RelationMessage, message []byte) {
	name := dialect.TableName{Schema: r.Namespace, Name: r.RelationName}
	if b.justDescribed != nil {
		b.summary.Reshaped = append(b.summary.Reshaped, *b.justDescribed)
	}
	b.justDescribed = &name
	if b.announced[r.RelationID] != string(message) {
		b.announced[r.RelationID] = string(message)
		b.summary.Reshaped = append(b.summary.Reshaped, name)
	}
}

func (b *batch) Summary() cdc.Summary { return b.summary }

func (b *batch) Close() { b.spool.Close() }

func (b *batch) Read(ctx context.Context, source driver.Session, request cdc.Request, to []io.Writer) (cdc.Progress, error) {
	window, err := parseWindow(request)
	if err != nil {
		return cdc.Progress{}, err
	}
	if len(b.summary.Reshaped) > 0 || !reflect.DeepEqual(b.identified, request.Tables) {
		if b.identities, err = identify(ctx, source, request.Tables); err != nil {
			return cdc.Progress{}, err
		}
		b.identified = request.Tables
	}
	d, err := newDecoder(request, window, b.identities, to)
	if err != nil {
		return cdc.Progress{}, err
	}
	d.recall(b.memory)
	if err = b.each(d.decode); err == nil {
		err = cmp.Or(d.close(), d.checkPartitions(ctx, source))
	}
	if err != nil {
		return cdc.Progress{}, err
	}
	position := max(b.end, window.from)
	return d.progress(position, position < window.upTo), nil
}

func (b *batch) each(do func(message []byte) error) error {
	if err := b.writer.Flush(); err != nil {
		return err
	}
	reader := bufio.NewReaderSize(b.spool.Reader(), 16<<10)
	for message := make([]byte, lengthWidth); ; {
		if _, err := io.ReadFull(reader, message[:lengthWidth]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		length := int(binary.BigEndian.Uint32(message[:lengthWidth]))
		message = slices.Grow(message[:0], length)[:length]
		if _, err := io.ReadFull(reader, message); err != nil {
			return err
		}
		if err := do(message); err != nil {
			return err
		}
	}
}

// recall makes the decoder go on from a connection's earlier messages.
func (d *decoder) recall(m *memory) {
	d.described, d.baseTypes = m.described, m.baseTypes
	for oid, described := range m.described {
		d.relations[oid] = d.relate(described)
	}
}
