// Package parquet reads and writes Parquet files through a private DuckDB database in memory.
package parquet

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/driver"
	"github.com/kmrun/kmrun/engine/driver/duckdb"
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

// withSession runs work on a database of its own.
func withSession(ctx context.Context, work func(driver.Session) error) error {
	db, err := duckdb.Open("duckdb::memory:", "")
	if err != nil {
		return err
	}
	defer db.Close()
	s, err := db.Session(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	// DuckDB would otherwise keep what it has read of the file in memory.
	if _, err := s.Exec(ctx, "SET enable_external_file_cache = false"); err != nil {
		return err
	}
	return work(s)
}

// literal names the file to DuckDB's readers, which take any path for a glob, and a relative one perhaps for a URL.
func (f File) literal() string {
	path, err := filepath.Abs(f.Path)
	if err != nil {
		path = f.Path
	}
	return duck.Literal(wildcards.ReplaceAllString(path, "[$0]"))
}

// relation can follow FROM. A folder named like a=1 adds no column.
func (f File) relation() string {
	return "read_parquet(" + f.literal() + ", hive_partitioning = false)"
}

// stored is a column as DuckDB reads it.
type stored struct {
	dialect.Column
	// heading is the column's name in the file. DuckDB changes one that differs from another only in case.
	heading string
	// inexact marks a decimal that is too wide for DuckDB, which would read it as a double.
	inexact bool
}

func (f File) describe(ctx context.Context, s driver.Session) ([]stored, error) {
	described, err := s.Describe(ctx, "SELECT * FROM "+f.relation())
	if err != nil {
		return nil, err
	}
	schema, err := driver.Fetch(ctx, s, fmt.Sprintf(
		"SELECT name, coalesce(num_children, 0), coalesce(precision, 0) > %d FROM parquet_schema(%s)", maxPrecision, f.literal()))
	if err != nil {
		return nil, err
	}
	// The schema is a tree, listed depth first from its root.
	var columns []stored
	for unvisited, at := 0, 1; at < len(schema); at++ {
		if unvisited == 0 {
			if len(columns) == len(described) {
				return nil, errors.New("the file's schema does not match its columns")
			}
			unvisited, columns = 1, append(columns, stored{Column: described[len(columns)], heading: schema[at][0].Text})
		}
		var children int
		if _, err := fmt.Sscan(schema[at][1].Text, &children); err != nil {
			return nil, err
		}
		unvisited += children - 1
		if schema[at][2].Text == "true" {
			columns[len(columns)-1].inexact = true
		}
	}
	return columns, nil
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
		if t.Elem = &elem; elem.Kind == dialect.JSON || elem.Kind == dialect.Array {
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
