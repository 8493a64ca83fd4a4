package file

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file/fileformat"
	"github.com/kmrun/kmrun/internal/driver/file/internal/parquet"
	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
)

// Source is a set of files that hold the same columns, in any order.
type Source struct {
	Dir    string
	Files  []Entry
	Format Format
	// Expected are the names that the mapping mentions. They are a hint for finding the header and the delimiter.
	Expected []string
	// Known are the columns that earlier files had, or that a model lists. A type may be Unknown.
	Known []dialect.Column

	// Seen is set by Columns if the files' columns and types come from their values. It is what to know next time.
	Seen []dialect.Column
	// Sparse is set by Columns if all the files are JSON, and Absent to the Known keys that no object has.
	Sparse bool
	Absent []string

	// What Columns has read, so that the next pass need not read it again.
	schemas parquet.Schemas
	sheets  map[string]table
}

// table is one file, whatever its format.
type table interface {
	// columns has the type Unknown for a column without values.
	columns(ctx context.Context) ([]dialect.Column, error)
	// has reports whether rows can be asked for a column.
	has(name string) bool
	// rows starts a new pass over the file. A record that has no fault has one cell for each wanted column.
	rows(ctx context.Context, wanted []dialect.Column) (record.Reader, error)
	// writtenByProgram reports whether the format makes a point the decimal mark where nothing speaks against it.
	writtenByProgram() bool
}

func (s *Source) identify(entry Entry) (stored, error) {
	kind, err := s.Format.Identify(locate(s.Dir, entry.Path), entry.Path)
	file := stored{Kind: kind}
	file.loaded, file.order = entry.Loaded, entry.Order
	return file, err
}

// OrderColumn says which file's row is the newer. A source has it if its entries differ in their Order.
const OrderColumn = "km__order"

// Ordered reports whether the source has OrderColumn.
func (s *Source) Ordered() bool {
	return slices.ContainsFunc(s.Files, func(e Entry) bool { return e.Order != s.Files[0].Order })
}

func (s *Source) open(ctx context.Context, file stored, reader *parquet.Reader) (table, error) {
	switch {
	case file.isJSON():
		return objects{file: file, skip: s.Format.Skipped()}, nil
	case file.Format == fileformat.Parquet:
		return openParquet(ctx, file, reader)
	case s.sheets[file.Path] != nil:
		defer delete(s.sheets, file.Path)
		return s.sheets[file.Path], nil
	}
	return openGrid(ctx, file, s.Format, s.Expected)
}

// each visits the files in turn.
func (s *Source) each(ctx context.Context, visit func(stored, table) error) error {
	reader := s.parquetReader()
	defer reader.Close()
	for _, entry := range s.Files {
		file, err := s.identify(entry)
		if err != nil {
			return err
		}
		t, err := s.open(ctx, file, reader)
		if err == nil {
			err = visit(file, withFolders(t, entry.Path, s.Format))
		}
		if err != nil {
			return failed(entry.Path, err)
		}
	}
	return nil
}

// maxKeptCells bounds the workbooks that wait in memory between two passes. A lone one is kept whatever its size.
const maxKeptCells = 5_000_000

// Columns returns every column that any of the files has, followed by FileColumn and LineColumn. Names are trimmed and
// in lower case, with single spaces inside. Of text files only the top is read, and their columns are text. JSON and
// workbooks are read whole for their types. JSON without any object has the Known and the Expected columns.
func (s *Source) Columns(ctx context.Context) ([]dialect.Column, error) {
	var all columnSet
	sparse, measured := true, true
	sheets, cells := map[string]table{}, 0
	err := s.each(ctx, func(file stored, t table) error {
		columns, err := t.columns(ctx)
		for _, column := range columns {
			if adds(s.Format, column.Name) {
				return diag.Invalidf(file.at(0), "the file has a column %q of its own", column.Name).
					WithHint("give `file_column` or `line_column` another name")
			}
			all.add(column)
		}
		if g := gridOf(t); g != nil && g.sheet != nil {
			cells += g.sheet.Cells()
			if cells <= maxKeptCells || len(s.Files) == 1 {
				sheets[file.Path] = g
			}
		}
		sparse, measured = sparse && file.isJSON(), measured && (file.isJSON() || file.Format == fileformat.Workbook)
		return err
	})
	if err != nil {
		return nil, err
	}
	blank := !slices.ContainsFunc(all.list, func(c dialect.Column) bool { return !s.isFolder(c.Name) })
	s.Seen, s.Sparse, s.Absent, s.sheets = nil, sparse, nil, sheets
	if measured {
		s.addKnown(&all)
		s.Seen = append([]dialect.Column{}, all.list...)
	}
	for _, name := range s.Expected {
		if blank && sparse && !adds(s.Format, name) {
			all.add(dialect.Column{Name: name})
		}
	}
	if len(all.list) == 0 {
		return nil, s.noColumns()
	}
	for i, column := range all.list {
		if column.Type.Kind == dialect.Unknown {
			all.list[i].Type, all.list[i].Untyped = textType, true
		}
	}
	if s.Format.FileColumn != "" {
		all.add(dialect.Column{Name: s.Format.FileColumn, Type: textType})
	}
	if s.Format.LineColumn != "" {
		all.add(dialect.Column{Name: s.Format.LineColumn, Type: bigintType})
	}
	if s.Ordered() {
		all.add(dialect.Column{Name: OrderColumn, Type: bigintType})
	}
	return all.list, nil
}

func (s *Source) noColumns() error {
	if len(s.Files) == 0 {
		return diag.Errorf(diag.Failed, diag.Pos{}, "there is no file to take the columns from")
	}
	return diag.Errorf(diag.Refused, diag.Pos{File: s.Files[0].Path}, "the file has no rows to take the columns from").
		WithHint("list them under `columns`")
}

// adds reports whether name is FileColumn or LineColumn.
func adds(f Format, name string) bool {
	return slices.ContainsFunc(f.AddedNames(), func(added string) bool { return record.Name(added) == record.Name(name) })
}

// eachRecord visits the remaining rows, and closes the reader.
func eachRecord(rows record.Reader, visit func(*record.Record) error) error {
	defer rows.Close()
	for {
		next, err := rows.Read()
		if err == nil {
			err = visit(next)
		} else if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
