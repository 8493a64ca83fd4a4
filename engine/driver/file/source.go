// Package file reads and writes files of rows.
package file

import (
	"context"
	"errors"
	"io"

	"github.com/kmrun/kmrun/engine/dialect"
)

// ErrFault is wrapped by the error that ends an Export at its first faulty row.
var ErrFault = errors.New("unreadable row")

// Source is a set of files that hold the same columns.
type Source struct {
	Dir      string
	Files    []Entry
	Format   Format
	Expected []string
}

// Request says what to export.
type Request struct {
	Columns []dialect.Column
	Faults  bool
}

// Columns returns the files' columns.
func (s Source) Columns(context.Context) ([]dialect.Column, error) { return nil, errors.ErrUnsupported }

// Export writes the files' rows to w.
func (s Source) Export(context.Context, Request, io.Writer) error { return errors.ErrUnsupported }

// Target is a file to write.
type Target struct {
	Path   string
	Format Format
	Append bool
}

// Write writes the whole new file to tempPath.
func (t Target) Write(context.Context, string, []dialect.Column, io.Reader) (int64, error) {
	return 0, errors.ErrUnsupported
}
