package file

import (
	"context"
	"io"
	"slices"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file/fileformat"
	"github.com/kmrun/kmrun/internal/driver/file/internal/parquet"
	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
)

// parquetTable is a table whose file says what its columns are.
type parquetTable struct {
	file   stored
	reader *parquet.Reader
	schema *parquet.Schema
	names  []string
}

func (s stored) parquet() parquet.File { return parquet.File{Path: s.Path, Name: s.Name} }

// parquetReader prepares to read those of the source's files that are Parquet.
func (s *Source) parquetReader() *parquet.Reader {
	var files []parquet.File
	for _, entry := range s.Files {
		if file, err := s.identify(entry); err == nil && file.Format == fileformat.Parquet {
			files = append(files, file.parquet())
		}
	}
	if s.schemas == nil {
		s.schemas = parquet.Schemas{}
	}
	return parquet.NewReader(files, s.schemas)
}

func openParquet(ctx context.Context, file stored, reader *parquet.Reader) (*parquetTable, error) {
	schema, err := reader.Schema(ctx, file.parquet())
	if err != nil {
		return nil, err
	}
	names := newNames(file.at(0))
	for _, column := range schema.Columns() {
		if err := names.addNew(column.Name); err != nil {
			return nil, err
		}
	}
	return &parquetTable{file: file, reader: reader, schema: schema, names: names.list}, nil
}

func (*parquetTable) writtenByProgram() bool { return true }

func (p *parquetTable) has(name string) bool { return slices.Contains(p.names, record.Name(name)) }

func (p *parquetTable) columns(context.Context) ([]dialect.Column, error) {
	columns := p.schema.Columns()
	for i, name := range p.names {
		columns[i].Name = name
	}
	return columns, nil
}

func (p *parquetTable) positions(wanted []dialect.Column) ([]int, error) {
	positions := make([]int, len(wanted))
	for i, column := range wanted {
		positions[i] = slices.Index(p.names, record.Name(column.Name))
		if positions[i] < 0 {
			return nil, missingColumn(p.file.at(0), column.Name, p.names)
		}
	}
	return positions, nil
}

func (p *parquetTable) rows(ctx context.Context, wanted []dialect.Column) (record.Reader, error) {
	positions, err := p.positions(wanted)
	if err != nil {
		return nil, err
	}
	return p.reader.Rows(ctx, p.file.parquet(), positions, wanted)
}

func (o output) writeParquet(ctx context.Context, path string, r io.Reader) (int64, error) {
	var schema *parquet.Schema
	if o.keep {
		reader := parquet.NewReader(nil, parquet.Schemas{})
		defer reader.Close()
		old, err := openParquet(ctx, o.file, reader)
		if err != nil {
			return 0, err
		}
		if err := sameColumns(o.file, old.names, namesOf(o.columns)); err != nil {
			return 0, err
		}
		schema = old.schema
	}
	return o.file.parquet().Write(ctx, path, schema, o.columns, r)
}
