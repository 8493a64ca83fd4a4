package parquet

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/duckdb"
)

const (
	maxPrecision = 38
	microseconds = 6
)

var (
	duck      = dialect.DuckDB
	textType  = dialect.Type{Kind: dialect.Text}
	wildcards = regexp.MustCompile(`[*?\[]`)
)

// File is a Parquet file.
type File struct {
	Path string
	Name string // for messages
}

// NoCache is the statement that keeps DuckDB from holding in memory what it has read of a file.
const NoCache = "SET enable_external_file_cache = false"

// database is a private one, which is opened at its first use.
type database struct {
	once sync.Once
	db   driver.Database
	err  error
}

func (d *database) withSession(ctx context.Context, work func(driver.Session) error) error {
	d.once.Do(func() { d.db, d.err = duckdb.Open("duckdb::memory:", "") })
	if d.err != nil {
		return d.err
	}
	s, err := d.db.Session(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	if _, err := s.Exec(ctx, NoCache); err != nil {
		return err
	}
	return work(s)
}

func (d *database) close() {
	if d.db != nil {
		_ = d.db.Close() // it is in memory, so nothing can be lost
	}
}

func (f File) absolute() string {
	if path, err := filepath.Abs(f.Path); err == nil {
		return path
	}
	return f.Path
}

// literal lists files for DuckDB's readers, which take any path for a glob, and a relative one perhaps for a URL.
func literal(files ...File) string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = duck.Literal(wildcards.ReplaceAllString(f.absolute(), "[$0]"))
	}
	return "[" + strings.Join(paths, ", ") + "]"
}

// relation can follow FROM. The columns of folders such as a=1 are added elsewhere, for every format.
func relation(files ...File) string {
	return "read_parquet(" + literal(files...) + ", hive_partitioning = false)"
}

func (f File) checkExact(column stored) error {
	if column.inexact {
		return f.refuse("column %q has decimals of more than %d digits, which cannot be read exactly", column.heading, maxPrecision)
	}
	return nil
}

func (f File) refuse(format string, args ...any) *diag.Error {
	return diag.Errorf(diag.Refused, diag.Pos{File: f.Name}, format, args...)
}

// portable is the type under which a column of DuckDB's leaves it. Nested values other than plain lists leave as JSON.
func portable(t dialect.Type) dialect.Type {
	t = plain(t)
	switch t.Kind {
	case dialect.Array:
		elem := portable(*t.Elem)
		t.Elem = &elem
		if elem.Kind == dialect.JSON || elem.Kind == dialect.Array {
			return dialect.Type{Kind: dialect.JSON}
		}
	case dialect.Native:
		return dialect.Type{Kind: dialect.JSON}
	case dialect.Enum, dialect.Unknown:
		return textType
	case dialect.Time, dialect.Timestamp, dialect.TimestampTZ:
		t.Scale = microseconds
	}
	return t
}
