package file

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/file/internal/parquet"
)

// Direct is a way for a DuckDB database to read a source's files itself, where no value needs converting.
type Direct struct {
	source  *Source
	request Request
	query   parquet.Direct
}

// Direct gives that way, or nil if there is none. It needs Parquet files of one schema, which Columns has read.
func (s *Source) Direct(ctx context.Context, r Request) *Direct {
	if len(s.Files) == 0 || len(s.schemas) == 0 {
		return nil
	}
	var files []parquet.File
	for _, entry := range s.Files {
		file, err := s.identify(entry)
		files = append(files, file.parquet())
		if err != nil || s.schemas[file.Path] == nil || s.schemas[file.Path] != s.schemas[files[0].Path] {
			return nil
		}
	}
	reader := s.parquetReader()
	defer reader.Close()
	first, _ := s.identify(s.Files[0]) // it has just been identified
	t, err := openParquet(ctx, first, reader)
	if err != nil {
		return nil
	}
	positions, err := t.positions(r.Columns)
	if err != nil { // a column comes from elsewhere, such as a folder
		return nil
	}
	query, ok := t.schema.Direct(files, positions, r.Columns)
	if !ok {
		return nil
	}
	return &Direct{source: s, request: r, query: query}
}

// Insert adds rows to some columns of a table, as a session's Import would add those of an Export. Rest is the request
// for the rows that are still to be exported and imported, or nil if there are none.
func (d *Direct) Insert(ctx context.Context, s driver.Session, table dialect.TableName, columns []dialect.Column) (rows int64, rest *Request, err error) {
	target, names := table.Quote(dialect.DuckDB), dialect.QuoteNames(dialect.DuckDB, columns[:len(d.request.Columns)])
	stored, err := s.Describe(ctx, "SELECT "+names+" FROM "+target)
	if err != nil || !slices.EqualFunc(stored, d.request.Columns, func(a, b dialect.Column) bool { return a.Type.Equal(b.Type) }) {
		return 0, &d.request, err
	}
	if _, err := s.Exec(ctx, parquet.NoCache); err != nil {
		return 0, nil, err
	}
	if rows, err = s.Exec(ctx, "INSERT INTO "+target+" ("+names+") "+d.query.Good); err != nil {
		if failure, ok := errors.AsType[*driver.Error](err); ok && failure.Cause != driver.Violation {
			// If a file is damaged, reading it the usual way says which.
			request := d.request
			request.Faults = true
			err = cmp.Or(d.source.Export(ctx, request, io.Discard), err)
		}
		return 0, nil, err
	}
	if d.query.Count == "" {
		return rows, nil, nil
	}
	all, err := driver.Fetch(ctx, s, d.query.Count)
	if err != nil || all[0][0].Text == strconv.FormatInt(rows, 10) {
		return rows, nil, err
	}
	faulty := d.request
	faulty.onlyFaults = true
	return rows, &faulty, nil
}
