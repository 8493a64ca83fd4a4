package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/kmrun/kmrun/engine/cdc"
	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/driver"
	"github.com/kmrun/kmrun/engine/store"
)

// Capture stores all that the source had committed when it was called. With mend set, a journal that has lost changes
// starts anew rather than fail.
func (j *Journal) Capture(ctx context.Context, mend bool) error {
	err := j.ready()
	if err == nil {
		err = j.capture(ctx)
	}
	if refusal := unreadable(err); mend && refusal != nil {
		if err = j.markBroken(ctx, refusal.Error()); err == nil {
			err = j.ready()
		}
	}
	if mend && isGap(err) {
		if err = j.Start(ctx); err == nil {
			err = j.capture(ctx)
		}
	}
	return j.explain(err)
}

// unreadable gives the cause of a failure on a change that does not fit its table. It is no gap, since it may be mended
// at the source, but a reload has to be able to get past it.
func unreadable(err error) error {
	if refusal, ok := errors.AsType[*driver.Error](err); ok && (refusal.Cause == driver.BadValue || refusal.Cause == driver.Violation) {
		return fmt.Errorf("a change cannot be read: %w", refusal)
	}
	return nil
}

func (j *Journal) ready() error {
	start := func(format string, args ...any) error {
		return diag.Invalidf(j.spec.Pos, format, args...).WithHint("run `kmrun journal start %s`", j.spec.Name)
	}
	switch j.state.Status {
	case store.Running:
	case store.Broken:
		return &cdc.Gap{Reason: j.state.Problem}
	default:
		return start("it is not running")
	}
	if name := j.spec.JKM.Name.Text; name != "" && name != j.state.JKM {
		return start("it was started with JKM %s, and the project now names %s", j.state.JKM, name)
	}
	for i := range j.spec.Tables {
		if table := &j.spec.Tables[i]; j.state.Tables[Key(table)] == nil {
			return start("it does not capture %s yet", table.Name)
		}
	}
	return nil
}

// capture reads rounds until the journal has caught up. A gap, once seen, is remembered, since its sign may not last.
func (j *Journal) capture(ctx context.Context) error {
	k, err := j.installed()
	if err != nil {
		return err
	}
	if err := j.connect(ctx); err != nil {
		return err
	}
	err = k.run(ctx, "verify", handler{})
	for more := true; more && err == nil; {
		if more, err = j.round(ctx, k); err == nil {
			j.acknowledge(ctx, k)
		}
		if more && err == nil {
			err = <-j.acknowledged
			j.acknowledged = nil
		}
	}
	if gap, ok := errors.AsType[*cdc.Gap](err); ok {
		return errors.Join(gap, j.markBroken(ctx, gap.Reason))
	}
	return err
}

// acknowledge tells the source what is durable. That can take as long as reading it did, so it goes on in the background.
func (j *Journal) acknowledge(ctx context.Context, k *jkm) {
	// The copy keeps the position as it is now, and notes of its own.
	background := *j
	background.Notes, k.j = nil, &background
	j.acknowledged = make(chan error, 1)
	go func(done chan<- error) {
		err := k.run(ctx, "acknowledge", handler{})
		k.j = j
		done <- err
	}(j.acknowledged)
}

func (j *Journal) awaitAcknowledgement() {
	if j.acknowledged == nil {
		return
	}
	if err := <-j.acknowledged; err != nil {
		j.Notes = append(j.Notes, fmt.Sprintf("the source keeps its log until the next capture, since it could not be acknowledged: %v", err))
	}
	j.acknowledged = nil
}

// inSnapshot runs do in a transaction of the source.
func (j *Journal) inSnapshot(ctx context.Context, do func() error) error {
	if err := j.source.Begin(ctx); err != nil {
		return err
	}
	err := do()
	// Rolling back undoes any write of the JKM's, which would not be atomic with the store's commit.
	if ended := j.source.Rollback(context.WithoutCancel(ctx)); err == nil {
		err = ended
	}
	return err
}

// round moves one batch of whole transactions into the store. The read steps with phase=prepare come before the
// snapshot, and those with phase=publish between its end and the store's commit.
func (j *Journal) round(ctx context.Context, k *jkm) (more bool, err error) {
	if err := k.run(ctx, "read", handler{prepare: true}); err != nil {
		return false, err
	}
	var progress cdc.Progress
	var captured int64
	err = j.commit(ctx, func() error {
		err := j.inSnapshot(ctx, func() error {
			missing, err := k.describe(ctx, k.names())
			if err != nil {
				return err
			}
			if len(missing) > 0 {
				return &cdc.Gap{Reason: fmt.Sprintf("the table %s is gone", missing[0])}
			}
			for _, t := range k.context.Tables {
				if err := j.follow(ctx, t); err != nil {
					return err
				}
			}
			if progress, captured, err = j.read(ctx, k); err != nil {
				return err
			}
			if j.state.Position, j.state.Head = progress.Position, progress.Head; !progress.More {
				j.state.CapturedAt = time.Now().UTC()
			}
			return nil
		})
		if err != nil {
			return err
		}
		return k.run(ctx, "read", handler{publish: true})
	})
	if err == nil {
		j.Captured += captured
	}
	return progress.More, err
}

// read runs the JKM's read steps, and adds what they give to the store's transaction.
func (j *Journal) read(ctx context.Context, k *jkm) (progress cdc.Progress, captured int64, err error) {
	rows := map[*table]int64{}
	pipe := func(s statement) (err error) {
		if s.table == nil {
			return diag.Invalidf(s.Pos, "a JKM with no reader reads with each=table")
		}
		n, err := j.pipeChanges(ctx, k, s)
		rows[s.table] += n
		return err
	}
	if k.reader != nil {
		k.context.Reader = k.reader.Settings(k.captured())
		pipe = func(s statement) (err error) {
			progress, err = j.readLog(ctx, k, s, rows)
			return err
		}
	}
	if err := k.run(ctx, "read", handler{pipe: pipe}); err != nil {
		return progress, 0, err
	}
	if k.reader == nil {
		b, err := k.bounds()
		if err != nil {
			return progress, 0, err
		}
		progress = cdc.Progress{Position: b.position, Head: j.state.Head + b.span}
	} else if progress.Position == "" {
		return progress, 0, diag.Invalidf(diag.Pos{File: k.Module.File}, "action read needs a step with pipe=journal")
	}
	for t, n := range rows {
		if captured += n; n > 0 {
			j.state.Tables[t.key].Last = progress.Head
		}
	}
	return progress, captured, nil
}

func (k *jkm) captured() []cdc.Table {
	tables := make([]cdc.Table, len(k.context.Tables))
	for i, t := range k.context.Tables {
		tables[i] = t.captured
	}
	return tables
}

// bounds are what a JKM with no reader is about to read: up to a position, with span transaction numbers from lowest on.
type bounds struct {
	position     string
	lowest, span int64
}

func (k *jkm) bounds() (bounds, error) {
	row, err := k.result("position", "position", "lowest", "highest")
	if err != nil || row["lowest"] == "" {
		return bounds{position: row["position"]}, err
	}
	lowest, lowErr := strconv.ParseInt(row["lowest"], 10, 64)
	highest, highErr := strconv.ParseInt(row["highest"], 10, 64)
	return bounds{position: row["position"], lowest: lowest, span: highest - lowest + 1}, errors.Join(lowErr, highErr)
}

// pipeChanges stores the result of a read step, with the source's transaction numbers moved to follow the journal's.
func (j *Journal) pipeChanges(ctx context.Context, k *jkm, s statement) (int64, error) {
	b, err := k.bounds()
	if err != nil || b.span == 0 {
		return 0, err
	}
	query := fmt.Sprintf("SELECT %s, %s, %s + (%d) AS %[3]s, %[5]s, %s, %s FROM %s c", dialect.QuoteNames(j.origin, s.table.captured.Columns),
		cdc.OperationColumn, cdc.PositionColumn, j.state.Head+1-b.lowest, cdc.SequenceColumn, cdc.CommittedColumn, cdc.XIDColumn, driver.Subquery(s.sql))
	return j.transfer(ctx, query, j.changes(s.table.key), slices.Concat(s.table.captured.Stored, cdc.ChangeColumns))
}

func (j *Journal) transfer(ctx context.Context, query string, table dialect.TableName, columns []dialect.Column) (int64, error) {
	described, err := j.source.Describe(ctx, query)
	if err != nil {
		return 0, err
	}
	if len(described) != len(columns) {
		return 0, fmt.Errorf("the query has %d columns, and the journal takes %d", len(described), len(columns))
	}
	return driver.Pipe(ctx,
		func(ctx context.Context, w io.Writer) error {
			return j.source.Export(ctx, query, described, columns, w)
		},
		func(r io.Reader) (int64, error) { return j.store.Import(ctx, table, columns, r) })
}

// readLog has the JKM's reader decode a read step's result. A log mixes its tables, while the store takes one at a
// time, so each table's changes wait in a spool.
func (j *Journal) readLog(ctx context.Context, k *jkm, s statement, rows map[*table]int64) (cdc.Progress, error) {
	row, err := k.result("position", "position")
	if err != nil {
		return cdc.Progress{}, err
	}
	tables := k.context.Tables
	spools, writers := make([]*driver.Spool, len(tables)), make([]io.Writer, len(tables))
	for i := range tables {
		spools[i] = driver.NewSpool(spoolMemory / len(tables))
		writers[i] = spools[i]
		defer spools[i].Close()
	}
	request := cdc.Request{Tables: k.captured(), Query: s.sql, Bounds: row, Position: j.state.Position, Head: j.state.Head}
	progress, err := k.reader.Read(ctx, j.source, request, writers)
	for i := 0; i < len(tables) && err == nil && progress.Head > j.state.Head; i++ {
		t := tables[i]
		rows[t], err = j.store.Import(ctx, j.changes(t.key), slices.Concat(t.captured.Stored, cdc.ChangeColumns), spools[i].Reader())
	}
	return progress, err
}

// spoolMemory is how many bytes of changes wait in memory before the rest goes to temporary files.
const spoolMemory = 16 << 20
