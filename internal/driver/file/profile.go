package file

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file/fileformat"
	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
	"github.com/kmrun/kmrun/internal/driver/file/internal/value"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

// Profile is what all the rows of a source say about one of its columns.
type Profile struct {
	// Column has the type that the files themselves give it, which is Unknown where they are plain text.
	dialect.Column
	// Traits are known for a column of text.
	value.Traits
}

// Profile reads every row, and describes the columns that Columns returns.
func (s *Source) Profile(ctx context.Context) ([]Profile, error) {
	columns, err := s.Columns(ctx)
	if err != nil {
		return nil, err
	}
	spelling, err := spellingOf(s.Format)
	if err != nil {
		return nil, err
	}
	profiles, byName := make([]Profile, len(columns)), map[string]*Profile{}
	for i, column := range columns {
		profiles[i].Column = column
		if column.Type.Kind == dialect.Text && !adds(s.Format, column.Name) {
			byName[column.Name] = &profiles[i]
		}
	}
	err = s.each(ctx, func(file stored, t table) error {
		if file.Format == fileformat.Parquet {
			return nil // whose text is meant to be text
		}
		wanted := slices.DeleteFunc(slices.Clone(columns), func(c dialect.Column) bool { return byName[c.Name] == nil || !t.has(c.Name) })
		if len(wanted) == 0 {
			return nil
		}
		traits, err := survey(ctx, file, t, wanted, spelling)
		for i, found := range traits {
			p := byName[wanted[i].Name]
			p.Traits = p.Join(found)
			if file.Format == fileformat.CSV || file.Format == fileformat.Fixed {
				p.Type = dialect.Type{}
			}
		}
		return err
	})
	return profiles, err
}

func survey(ctx context.Context, file stored, t table, wanted []dialect.Column, spelling value.Spelling) ([]value.Traits, error) {
	rows, err := t.rows(ctx, wanted)
	if err != nil {
		return nil, err
	}
	surveys := make([]*value.Survey, len(wanted))
	for i, column := range wanted {
		surveys[i] = value.NewSurvey(file.Name, column.Name, spelling)
	}
	err = eachRecord(rows, func(row *record.Record) error {
		for i := 0; i < len(surveys) && row.Fault == ""; i++ {
			surveys[i].Add(row.Cells[i], row.Line)
		}
		return nil
	})
	assumePoint := t.writtenByProgram() && !slices.ContainsFunc(surveys, (*value.Survey).UsesDecimalComma)
	traits := make([]value.Traits, len(wanted))
	for i, s := range surveys {
		traits[i] = s.Traits(assumePoint)
	}
	return traits, err
}

// Faults counts the rows that have something wrong with them, and describes the first.
type Faults struct {
	Rows  int64
	First error
}

func (f *Faults) add(pos diag.Pos, describe func() string) {
	f.Rows++
	if f.First == nil {
		f.First = diag.Errorf(diag.Refused, pos, "%s", describe())
	}
}

// Try reads every row as Export would. It gives the rows that cannot be split into cells, and for each column those
// whose value does not fit it.
func (s *Source) Try(ctx context.Context, r Request) (unreadable Faults, misfits []Faults, err error) {
	misfits = make([]Faults, len(r.Columns))
	sink := wire.NewWriter(io.Discard)
	err = s.eachRow(ctx, r, func(e *exporter, row *record.Record) error {
		if row.Fault != "" {
			unreadable.add(e.file.at(row.Line), func() string { return row.Fault })
			return nil
		}
		_ = sink.Row(0) // writing to nowhere cannot fail
		for i, f := range e.fields {
			if f.cell < 0 {
				continue
			}
			cell := row.Cells[f.cell]
			err := f.Write(sink, cell, row.Line)
			if errors.Is(err, value.ErrUnsettled) {
				err = e.settleAndWrite(ctx, sink, f, cell, row.Line)
			}
			if misfit, ok := errors.AsType[value.Misfit](err); ok {
				misfits[i].add(e.file.at(row.Line), func() string { return f.Explain(cell, misfit) })
			} else if err != nil {
				return err
			}
		}
		return nil
	})
	return unreadable, misfits, err
}
