package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// read runs the JKM's read steps, and adds what they give to the store's transaction.
func (j *Journal) read(ctx context.Context, k *jkm) (got captured, err error) {
	got.rows = map[string]int64{}
	pipe := func(s statement) (err error) {
		if s.table == nil {
			return diag.Invalidf(s.Pos, "in a JKM with no reader, the steps that read changes need each=table")
		}
		if j.state.Tables[s.table.key].Discarding {
			return nil
		}
		n, err := j.pipeChanges(ctx, k, s)
		got.rows[s.table.key] += n
		return blame(s.table.key, err)
	}
	if k.reader != nil {
		k.context.Reader = k.reader.Settings(k.captured())
		pipe = func(s statement) (err error) {
			got, err = j.readLog(ctx, k, s.sql, k.reader.Read)
			return err
		}
	}
	unseen := func(s statement, result store.Result) {
		if s.Into == "unseen" && s.table != nil && len(result.Rows) > 0 {
			j.recopy(s.table.key, result.FirstValues()[0])
		}
	}
	if err := k.run(ctx, "read", handler{pipe: pipe, rows: unseen}); err != nil {
		return got, err
	}
	if k.reader == nil {
		b, err := k.bounds()
		got.Progress = cdc.Progress{Position: b.position, Head: j.state.Head + b.span}
		return got, err
	}
	if got.Position == "" {
		return got, diag.Invalidf(diag.Pos{File: k.Module.File}, "action read needs a step with pipe=journal")
	}
	return got, nil
}

// captured gives the tables with the columns whose values are wanted.
func (k *jkm) captured() []cdc.Table {
	tables := make([]cdc.Table, len(k.context.Tables))
	for i, t := range k.context.Tables {
		tables[i] = k.j.narrow(t)
	}
	return tables
}

// lowerLimit makes the next round smaller, if the JKM has said how large it is to be.
func (k *jkm) lowerLimit(limit int64) {
	for _, row := range k.context.Results["position"] {
		if own, err := strconv.ParseInt(row["limit"], 10, 64); err == nil && limit > 0 {
			row["limit"] = strconv.FormatInt(min(own, limit), 10)
		}
	}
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
	wanted := j.narrow(s.table)
	query := fmt.Sprintf("SELECT %s, %s, %s + (%d) AS %[3]s, %[5]s, %s, %s FROM %s c", dialect.QuoteNames(j.origin, wanted.Columns),
		cdc.OperationColumn, cdc.PositionColumn, j.state.Head+1-b.lowest, cdc.SequenceColumn, cdc.CommittedColumn, cdc.XIDColumn, driver.Subquery(s.sql))
	return j.transfer(ctx, query, s.table.key, j.changes(s.table.key), slices.Concat(wanted.Stored, cdc.ChangeColumns))
}

func (j *Journal) transfer(ctx context.Context, query, key string, into dialect.TableName, columns []dialect.Column) (int64, error) {
	described, err := j.source.Describe(ctx, query)
	if err != nil {
		return 0, err
	}
	if len(described) != len(columns) {
		return 0, fmt.Errorf("the step's query returns %d columns, but the journal expects %d", len(described), len(columns))
	}
	return driver.Pipe(ctx,
		func(ctx context.Context, w io.Writer) error {
			return j.source.Export(ctx, query, described, columns, w)
		},
		j.importer(ctx, key, into, columns))
}

// decode is the method Read of a reader, or of a batch that it has been pushed.
type decode func(context.Context, driver.Session, cdc.Request, []io.Writer) (cdc.Progress, error)

// readLog stores what the JKM's reader decodes.
func (j *Journal) readLog(ctx context.Context, k *jkm, query string, read decode) (got captured, err error) {
	row, err := k.result("position", "position")
	if err != nil {
		return got, err
	}
	tables, rows := k.captured(), map[string]int64{}
	importers := make([]func(io.Reader) (int64, error), len(tables))
	for i, t := range k.context.Tables {
		importers[i] = j.importer(ctx, t.key, j.changes(t.key), slices.Concat(tables[i].Stored, cdc.ChangeColumns))
		if j.state.Tables[t.key].Discarding {
			importers[i] = func(io.Reader) (int64, error) { return 0, nil }
		}
	}
	in, writers := newIntake(ctx, len(tables), func(table int, chunk io.Reader) error {
		n, err := importers[table](chunk)
		key := k.context.Tables[table].key
		rows[key] += n
		return blame(key, err)
	})
	request := cdc.Request{Tables: tables, Query: query, Bounds: row, Position: j.state.Position, LastCommit: j.state.LastCommit, Head: j.state.Head, JKM: k, Kept: &j.kept}
	k.skipped = map[string][]span{}
	progress, err := read(ctx, j.source, request, writers)
	if err = in.finish(err); err == nil {
		err = k.removeSkipped(ctx)
	}
	return captured{progress, rows}, err
}
