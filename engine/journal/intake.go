package journal

import (
	"bytes"
	"context"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/kmrun/kmrun/engine/driver/wire"
)

// A table's changes go to the store when it has chunkBytes of them, or when all tables together have gatheredBytes.
const chunkBytes, gatheredBytes = 2 << 20, 16 << 20

// intake stores a log's changes while the rest is being read. A log mixes its tables and the store takes one at a time,
// so each table's rows gather into chunks.
type intake struct {
	gatherers []*gatherer
	gathered  int
	chunks    chan chunk
	// spare has the memory of the chunks that are stored.
	spare   chan []byte
	storing *errgroup.Group
	failed  <-chan struct{}
}

// chunk is a whole stream of package wire.
type chunk struct {
	table int
	rows  []byte
}

// gatherer takes one table's stream, in writes that each end on a row.
type gatherer struct {
	*intake
	chunk
}

// newIntake gives a writer for each table. Store is called for one chunk at a time, until finish returns.
func newIntake(ctx context.Context, tables int, store func(table int, rows io.Reader) error) (*intake, []io.Writer) {
	const waiting = 2
	in := &intake{chunks: make(chan chunk, waiting), spare: make(chan []byte, waiting+2)}
	in.storing, ctx = errgroup.WithContext(ctx)
	in.failed = ctx.Done()
	in.storing.Go(func() error {
		for c := range in.chunks {
			if err := store(c.table, bytes.NewReader(c.rows)); err != nil {
				return err
			}
			select {
			case in.spare <- c.rows[:0]:
			default:
			}
		}
		return nil
	})
	writers := make([]io.Writer, tables)
	for i := range writers {
		g := &gatherer{intake: in, chunk: chunk{table: i}}
		in.gatherers, writers[i] = append(in.gatherers, g), g
	}
	return in, writers
}

// Write passes on what came before it, since only another write shows that the stream has not ended.
func (g *gatherer) Write(p []byte) (int, error) {
	if len(g.rows) >= chunkBytes || len(g.rows) > 0 && g.gathered >= gatheredBytes {
		g.gathered -= len(g.rows)
		if g.rows = append(g.rows, wire.Trailer...); !g.send() {
			return 0, io.ErrClosedPipe
		}
		select {
		case g.rows = <-g.spare:
		default:
			g.rows = make([]byte, 0, cap(g.rows))
		}
		g.rows = append(g.rows, wire.Header...)
		g.gathered += len(g.rows)
	}
	g.rows, g.gathered = append(g.rows, p...), g.gathered+len(p)
	return len(p), nil
}

func (g *gatherer) send() bool {
	select {
	case g.chunks <- g.chunk:
		return true
	case <-g.failed:
		return false
	}
}

// finish stores what is left, unless reading has failed. A failure of the store's is the cause of the reader's.
func (in *intake) finish(reading error) error {
	for _, g := range in.gatherers {
		if reading == nil && len(g.rows) > len(wire.Header)+len(wire.Trailer) && !g.send() {
			reading = context.Canceled
		}
	}
	close(in.chunks)
	if err := in.storing.Wait(); err != nil {
		return err
	}
	return reading
}
