package duckdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/driver"
	"github.com/kmrun/kmrun/engine/driver/wire"
)

// maxChunkBytes ends a chunk of wide rows early, and maxPendingBytes makes the appender write out the ones that it holds.
const maxChunkBytes, maxPendingBytes = 4 << 20, 32 << 20

func (s *session) Import(ctx context.Context, table dialect.TableName, columns []dialect.Column, r io.Reader) (int64, error) {
	if s.inTransaction {
		return s.appendAll(ctx, table, columns, r)
	}
	// The appender would otherwise commit as it goes.
	if err := s.Begin(ctx); err != nil {
		return 0, err
	}
	count, err := s.appendAll(ctx, table, columns, r)
	if err == nil {
		err = s.Commit(ctx)
	}
	if err != nil {
		return 0, cmp.Or(err, s.Rollback(ctx))
	}
	return count, nil
}

func (s *session) appendAll(ctx context.Context, table dialect.TableName, columns []dialect.Column, r io.Reader) (int64, error) {
	target, names := table.Quote(dialect.DuckDB), driver.QuoteNames(dialect.DuckDB, columns)
	stored, err := s.Describe(ctx, "SELECT "+names+" FROM "+target)
	if err != nil {
		return 0, err
	}
	l := &loader{columns: stored, rows: wire.NewReader(r, columns)}
	defer l.close()
	err = s.guarded(ctx, func() (err error) {
		if l.fitter, err = wire.NewFitter(columns, stored); err != nil {
			return err
		}
		if err := l.open(ctx, s.conn, "INSERT INTO "+target+" ("+names+")"); err != nil {
			return err
		}
		return l.load(ctx)
	})
	return l.count, err
}

// loader fills chunks from a stream and hands them to an appender.
type loader struct {
	columns []dialect.Column
	rows    *wire.Reader
	fitter  *wire.Fitter

	appender capi.Appender
	chunk    capi.DataChunk
	vectors  []*vector
	strings  arena
	count    int64
}

func (l *loader) open(ctx context.Context, conn capi.Connection, insert string) error {
	types := make([]capi.LogicalType, len(l.columns))
	names, values := make([]string, len(l.columns)), make([]string, len(l.columns))
	for i, column := range l.columns {
		types[i], names[i], values[i] = carrier(column.Type), column.Name, checkedCast(column)
		defer capi.DestroyLogicalType(&types[i])
		l.vectors = append(l.vectors, newVector(carrier(column.Type)))
	}
	sql := insert + " SELECT " + strings.Join(values, ", ") + " FROM kmrun_rows"
	if capi.AppenderCreateQuery(conn, sql, types, "kmrun_rows", names, &l.appender) == capi.StateError {
		return l.failure(ctx)
	}
	l.chunk = capi.CreateDataChunk(types)
	return nil
}

var carriers = map[dialect.Type]capi.Type{
	{Kind: dialect.Boolean}: capi.TypeBoolean,
	integer(16):             capi.TypeSmallInt, integer(32): capi.TypeInteger, integer(64): capi.TypeBigInt,
	{Kind: dialect.Float, Bits: 32}: capi.TypeFloat, {Kind: dialect.Float, Bits: 64}: capi.TypeDouble,
	{Kind: dialect.Binary}: capi.TypeBlob, {Kind: dialect.Date}: capi.TypeDate, {Kind: dialect.Time}: capi.TypeTime,
	{Kind: dialect.Timestamp}: capi.TypeTimestamp, {Kind: dialect.TimestampTZ}: capi.TypeTimestampTZ,
	{Kind: dialect.Interval}: capi.TypeInterval, {Kind: dialect.UUID}: capi.TypeUUID,
}

// carrier returns the type in which a column's values are appended. The integers that are wider than a decimal go as
// text, like every type that package wire does not know.
func carrier(t dialect.Type) capi.LogicalType {
	switch {
	case t.Kind == dialect.Array:
		elem := carrier(*t.Elem)
		defer capi.DestroyLogicalType(&elem)
		return capi.CreateListType(elem)
	case t.Kind == dialect.Decimal && t.Precision > 0 && t.Precision <= 38:
		return capi.CreateDecimalType(uint8(t.Precision), uint8(t.Scale))
	}
	return capi.CreateLogicalType(cmp.Or(carriers[dialect.Type{Kind: t.Kind, Bits: t.Bits}], capi.TypeVarchar))
}

// misfitMark starts the error that checkedCast raises. The column's name follows it.
const misfitMark = "kmrun misfit in "

// checkedCast converts a column from its carrier, because the cast that INSERT would add does not name the column when
// it fails.
func checkedCast(column dialect.Column) string {
	name, leaf := dialect.DuckDB.Ident(column.Name), wire.Leaf(column.Type)
	if column.Type.Spelling == "" && leaf.Spelling == "" && leaf.Kind != dialect.JSON {
		return name
	}
	spelling := dialect.DuckDB.TypeName(column.Type)
	message := fmt.Sprintf("%s || left(%s::VARCHAR, 60) || %s",
		dialect.DuckDB.Literal(misfitMark+column.Name+"\n\""), name, dialect.DuckDB.Literal(`" does not fit `+spelling))
	return fmt.Sprintf("CAST(CASE WHEN %[1]s IS NOT NULL AND TRY(CAST(%[1]s AS %[2]s)) IS NULL THEN error(%[3]s) ELSE %[1]s END AS %[2]s)",
		name, spelling, message)
}

func (l *loader) load(ctx context.Context) error {
	for pending := 0; ; {
		if err := ctx.Err(); err != nil {
			return err
		}
		size, err := l.fill()
		done := errors.Is(err, io.EOF)
		if err != nil && !done {
			return err
		}
		if capi.AppendDataChunk(l.appender, l.chunk) == capi.StateError {
			return l.failure(ctx)
		}
		if pending += size; done || pending > maxPendingBytes {
			if pending = 0; capi.AppenderFlush(l.appender) == capi.StateError {
				return l.failure(ctx)
			}
		}
		if done {
			return nil
		}
	}
}

// fill reads the next chunk of rows, and returns their size in the stream.
func (l *loader) fill() (size int, err error) {
	capi.DataChunkReset(l.chunk)
	l.strings.reset()
	for i, v := range l.vectors {
		v.bind(capi.DataChunkGetVector(l.chunk, capi.IdxT(i)))
		for ; v != nil; v = v.child {
			v.used = 0
		}
	}
	row := 0
	for capacity := int(capi.VectorSize()); row < capacity && size < maxChunkBytes; row++ {
		if err = l.addRow(row); err != nil {
			break
		}
		size += len(l.rows.Raw())
	}
	capi.DataChunkSetSize(l.chunk, capi.IdxT(row))
	l.count += int64(row)
	return size, err
}

func (l *loader) addRow(row int) error {
	fields, err := l.rows.Next()
	if err != nil {
		return err
	}
	if err := l.fitter.Fit(fields); err != nil {
		return err
	}
	for i, v := range l.vectors {
		if err := v.decode(row, fields[i], &l.columns[i].Type, &l.strings); err != nil {
			return driver.Refuse(l.columns[i].Name, err)
		}
	}
	return nil
}

func (l *loader) failure(ctx context.Context) error {
	data := capi.AppenderErrorData(l.appender)
	defer capi.DestroyErrorData(&data)
	message := capi.ErrorDataMessage(data)
	if _, misfit, found := strings.Cut(message, misfitMark); found {
		column, reason, _ := strings.Cut(misfit, "\n")
		return driver.Refuse(column, errors.New(reason))
	}
	// An appender's messages do not start with their class.
	class := map[capi.ErrorType]string{
		capi.ErrorTypeConstraint: "Constraint Error: ", capi.ErrorTypeConversion: "Conversion Error: ",
		capi.ErrorTypeTransaction: "Transaction Error: ",
	}[capi.ErrorDataErrorType(data)]
	return failure(ctx, class+message)
}

func (l *loader) close() {
	if l.appender.Ptr != nil {
		capi.AppenderClear(l.appender) // or it would write the rows of a failed load
		capi.AppenderDestroy(&l.appender)
	}
	capi.DestroyDataChunk(&l.chunk)
	l.strings.reset()
}
