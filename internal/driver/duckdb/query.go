package duckdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/wire"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// receiverError marks a failure of the caller's Receiver, which does the transaction no harm.
type receiverError struct{ error }

func (s *session) Query(ctx context.Context, sql string, to driver.Receiver) error {
	err := s.eachStatement(ctx, sql, func(sql string, prepared capi.PreparedStatement) error {
		return s.read(ctx, sql, prepared, nil, func(r *result) error { return r.deliver(ctx, to) })
	})
	if stopped, ok := errors.AsType[receiverError](err); ok {
		return stopped.error
	}
	return err
}

func (s *session) Export(ctx context.Context, query string, _, to []dialect.Column, w io.Writer) error {
	return s.eachStatement(ctx, query, func(sql string, prepared capi.PreparedStatement) error {
		return s.read(ctx, sql, prepared, to, func(r *result) error {
			for i := range min(len(to), len(r.columns)) {
				r.columns[i].Name = to[i].Name
			}
			return wire.Convert(w, r.columns, to, func(w io.Writer) error { return r.stream(ctx, w) })
		})
	})
}

// result is a statement that is being run.
type result struct {
	handle  capi.Result
	columns []dialect.Column
	vectors []*vector
}

// read starts a statement and hands over its result. A column that has no exact form in package wire is cast to text,
// unless wanted asks for something else.
func (s *session) read(ctx context.Context, sql string, prepared capi.PreparedStatement, wanted []dialect.Column, use func(*result) error) error {
	var names, values []string
	casts := false
	for i := range int(capi.PreparedStatementColumnCount(prepared)) {
		if capi.PreparedStatementColumnType(prepared, capi.IdxT(i)) == capi.TypeInvalid {
			break // a PIVOT's columns are known only once it runs
		}
		logical := capi.PreparedStatementColumnLogicalType(prepared, capi.IdxT(i))
		value := fmt.Sprintf("#%d", i+1)
		if v := newVector(logical); v == nil || v.isPartial() && (i >= len(wanted) || wire.IsText(wanted[i].Type)) {
			value, casts = value+"::VARCHAR", true
		}
		names, values = append(names, capi.PreparedStatementColumnName(prepared, capi.IdxT(i))), append(values, value)
	}
	if casts {
		// DuckDB defines CALL f() as FROM f(). Any other statement that is no query is refused.
		if first := sqltext.Tokens(sql)[0]; first.Is("call") {
			sql = "FROM " + sql[first.End:]
		} else if capi.PreparedStatementType(prepared) != capi.StatementTypeSelect {
			return &driver.Error{Message: "the statement returns a type that has to be cast to VARCHAR"}
		}
		var err error
		if prepared, err = s.prepare(ctx, "SELECT "+strings.Join(values, ", ")+" FROM "+driver.Subquery(sql)); err != nil {
			return err
		}
		defer capi.DestroyPrepare(&prepared)
	}

	// Only a query may be left unfinished.
	start := capi.ExecutePrepared
	if capi.PreparedStatementType(prepared) == capi.StatementTypeSelect {
		start = capi.ExecutePreparedStreaming
	}
	var r result
	defer capi.DestroyResult(&r.handle)
	if start(prepared, &r.handle) == capi.StateError {
		return failure(ctx, capi.ResultError(&r.handle))
	}
	if capi.ResultReturnType(r.handle) != capi.ResultTypeQueryResult {
		return nil
	}
	for i := range capi.ColumnCount(&r.handle) {
		name, v := capi.ColumnName(&r.handle, i), newVector(capi.ColumnLogicalType(&r.handle, i))
		if casts {
			name = names[i]
		}
		if v == nil {
			return driver.Refuse(name, errors.New("its type has to be cast to VARCHAR"))
		}
		r.columns, r.vectors = append(r.columns, dialect.Column{Name: name, Type: v.wireType}), append(r.vectors, v)
	}
	return use(&r)
}

// stream writes all rows to w.
func (r *result) stream(ctx context.Context, w io.Writer) error {
	out := wire.NewWriter(w)
	for ctx.Err() == nil {
		chunk := capi.FetchChunk(r.handle)
		if chunk.Ptr == nil {
			if message := capi.ResultError(&r.handle); message != "" {
				return failure(ctx, message)
			}
			return out.Close()
		}
		err := r.encode(chunk, out)
		capi.DestroyDataChunk(&chunk)
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *result) encode(chunk capi.DataChunk, out *wire.Writer) error {
	for i, v := range r.vectors {
		v.bind(capi.DataChunkGetVector(chunk, capi.IdxT(i)))
	}
	for row := range int(capi.DataChunkGetSize(chunk)) {
		if err := out.Row(len(r.vectors)); err != nil {
			return err
		}
		for i, v := range r.vectors {
			if err := v.encode(out, row); err != nil {
				return driver.Refuse(r.columns[i].Name, err)
			}
		}
	}
	return nil
}

func (r *result) deliver(ctx context.Context, to driver.Receiver) error {
	if err := to.Columns(r.columns); err != nil {
		return receiverError{err}
	}
	values := make([]driver.Value, len(r.columns))
	var text []byte
	return wire.EachRow(r.columns, func(w io.Writer) error { return r.stream(ctx, w) }, func(fields [][]byte) (err error) {
		for i, field := range fields {
			text = text[:0]
			if field != nil && err == nil {
				text, err = wire.AppendText(text, field, r.columns[i].Type)
			}
			values[i] = driver.Value{Text: string(text), Null: field == nil}
		}
		if err = cmp.Or(err, to.Row(values)); err != nil {
			return receiverError{err}
		}
		return nil
	})
}
