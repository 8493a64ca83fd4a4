package logminer

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"reflect"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

// Reader is a cdc.Reader whose request's query describes the tables. km/jkm/logminer.sql shows that, the Bounds and the
// steps that it calls.
type Reader struct{}

var _ cdc.Reader = Reader{}

// Settings gives none, since each step that the reader calls gets values of its own.
func (Reader) Settings([]cdc.Table) map[string]string { return nil }

// miner is what lasts from round to round.
type miner struct {
	captured []cdc.Table
	position position
	// mined is the SCN up to which the buffer has seen all redo. It is behind the position's while that is mined again.
	mined int64
	// span is how many SCNs the next window takes.
	span int64
	// reach is how far past a window's end LogMiner looks for a later row.
	reach int64
	// sighting is a horizon that was given at the time sighted, and trusted one that has had time to settle.
	sighting, trusted int64
	sighted           time.Time

	buffer  buffer
	session session
}

func (m *miner) Close() error {
	m.buffer.close()
	m.session.close()
	return nil
}

// settings are the JKM's options and what it has found for one round.
type settings struct {
	// target is the SCN to read up to, unless limit changes come first.
	target, limit       int64
	windowRows, overlap int64
	memory              int
	wait, settle        time.Duration
	incarnation         string

	dictionaryInRedo, copyWithoutUndo bool
}

func readSettings(bounds map[string]string) (settings, error) {
	var n integers
	least := func(column string, least int64) int64 { return min(max(n.of(bounds, column), least), 1<<30) }
	s := settings{
		target: n.of(bounds, "position"), limit: least("limit", 1), windowRows: least("window", 1), overlap: least("overlap", 1),
		memory: int(least("memory", 0) << 20), wait: time.Duration(least("wait", 0)) * time.Second, settle: time.Duration(least("settle", 0)) * time.Second,
		incarnation: bounds["incarnation"], dictionaryInRedo: bounds["dictionary"] == "redo", copyWithoutUndo: bounds["without_undo"] == "copy",
	}
	return s, n.err
}

// round is one call of Read.
type round struct {
	*miner
	settings
	request cdc.Request
	source  driver.Session
	tables  []*table
	clock   clock

	listing *listing
	window  window

	commit          commit
	head, delivered int64
	encoder         encoder
}

// Read implements cdc.Reader.
func (Reader) Read(ctx context.Context, source driver.Session, request cdc.Request, to []io.Writer) (_ cdc.Progress, err error) {
	r := &round{request: request, source: source, head: request.Head}
	defer func() {
		r.window.close()
		if err != nil {
			request.Kept.Close()
		}
	}()
	if r.settings, err = readSettings(request.Bounds); err != nil {
		return cdc.Progress{}, err
	}
	if r.clock, err = newClock(request.Bounds); err != nil {
		return cdc.Progress{}, err
	}
	if err := r.resume(ctx, to); err != nil {
		return cdc.Progress{}, err
	}
	if err := r.describe(ctx); err != nil {
		return cdc.Progress{}, err
	}
	if err := r.mine(ctx); err != nil {
		return cdc.Progress{}, explain(err)
	}
	for _, t := range r.tables {
		r.settleUndo(t)
		if err := t.out.Close(); err != nil {
			return cdc.Progress{}, err
		}
	}
	r.position.read, r.position.restart = max(r.position.read, r.mined), r.buffer.restart(r.mined)
	if r.mined >= r.target {
		r.position.time = max(r.position.time, r.clock.now.Unix())
	}
	return cdc.Progress{Position: r.position.String(), Head: r.head, More: r.mined < r.target}, nil
}

// resume takes up the last round's miner if the journal stands where that left it, and else starts one at the restart SCN.
func (r *round) resume(ctx context.Context, to []io.Writer) error {
	at, err := parsePosition(r.request.Position)
	if err != nil {
		return err
	}
	if at.incarnation != r.incarnation || at.read > r.target {
		return &cdc.Gap{Reason: fmt.Sprintf("the source is another database, or has been restored: the journal is at SCN %d of %s, and the source at SCN %d of %s",
			at.read, at.incarnation, r.target, r.incarnation)}
	}
	restart := at.restart
	for i, captured := range r.request.Tables {
		t, err := newTable(i, captured)
		if err != nil {
			return err
		}
		since, err := parsePosition(captured.Since)
		if err != nil {
			return err
		}
		// A table that has just joined brings the transactions that were open then.
		t.since, t.out = since.read, wire.NewWriter(to[i])
		if since.read >= at.read {
			restart = min(restart, since.restart)
		}
		r.tables = append(r.tables, t)
	}
	if r.miner, _ = r.request.Kept.State.(*miner); r.miner == nil || r.position != at || !reflect.DeepEqual(r.captured, r.request.Tables) {
		r.request.Kept.Close()
		r.miner = &miner{captured: r.request.Tables, position: at, mined: restart, span: r.windowRows, buffer: buffer{open: map[uint32]*transaction{}}}
		r.request.Kept.State = r.miner
		if slices.ContainsFunc(r.request.Tables, func(t cdc.Table) bool { return t.Discarding }) {
			err = r.includeOpenTransactions(ctx)
		}
	}
	r.buffer.budget = r.memory
	return err
}

// includeOpenTransactions moves the start back for a table that was stopped, whose changes the position does not account for.
func (r *round) includeOpenTransactions(ctx context.Context) error {
	return r.request.JKM.Call("oldest_open", numbers(map[string]int64{"after": r.mined}), func(sql string) error {
		result, err := store.Fetch(ctx, r.source, sql, false)
		var n integers
		for _, row := range result.Rows {
			r.mined = min(r.mined, n.of(row, "scn"))
		}
		return cmp.Or(err, n.err)
	})
}

// describe runs the request's query, which has a row for each table, each of its partitions and each other fact about it.
func (r *round) describe(ctx context.Context) error {
	r.window = window{tables: r.tables, byName: map[catalogName]*table{}, byObject: map[int64]*table{}, limit: r.memory / 4}
	for _, t := range r.tables {
		r.window.byName[t.catalog] = t
	}
	result, err := store.Fetch(ctx, r.source, r.request.Query, false)
	var n integers
	for _, row := range result.Rows {
		t := r.window.byName[catalogName{row["owner"], row["name"]}]
		if t == nil {
			continue
		}
		if row["object"] == "" {
			t.learn(row["kind"], row["item"])
			continue
		}
		r.window.byObject[n.of(row, "object")] = t
		if row["altered"] != "" && err == nil {
			t.hasLOBs, t.capturesLOBs, t.cascades = n.of(row, "lobs") > 0, n.of(row, "captured_lobs") > 0, n.of(row, "cascades") > 0
			t.altered, _, err = r.clock.instants([]byte(row["altered"]))
		}
	}
	if err != nil {
		return err
	}
	return n.err
}
