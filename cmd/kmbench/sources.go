package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/kmrun/kmrun/internal/testdb"
)

// medium is what rows are kept in. A file's is also its extension.
type medium string

const (
	postgres medium = "postgres"
	duckdb   medium = "duckdb"
	mariadb  medium = "mariadb"
	csv      medium = "csv"
	jsonl    medium = "jsonl"
	parquet  medium = "parquet"
	xlsx     medium = "xlsx"
)

func (m medium) isFile() bool { return m != postgres && m != duckdb && m != mariadb }

type sourceKey struct {
	data   dataset
	medium medium
}

// source is a dataset in a medium. PostgreSQL and DuckDB hold both days, and the others only the first.
type source struct {
	sourceKey
	url      string            // of a database
	file     string            // DuckDB's too
	database *postgresDatabase // if in PostgreSQL
}

// fields are those by which a mapping reads one day.
func (s source) fields(day string) string {
	switch {
	case s.medium.isFile():
		return fmt.Sprintf("file: %q", s.file)
	case s.medium == mariadb:
		return "connection: origin, table: " + day
	}
	return "connection: origin, table: src." + day
}

// types declares the columns where the medium does not keep their types, so that every source gives the same target.
func (s source) types() string {
	if s.medium.isFile() || s.medium == mariadb {
		return render("types", s.data)
	}
	return ""
}

// source makes a dataset in a medium, once. The original is PostgreSQL's, and the others are copies of it.
func (l *lab) source(ctx context.Context, data dataset, in medium) (s source, err error) {
	key := sourceKey{data, in}
	if made, ok := l.sources[key]; ok {
		return made, nil
	}
	if in == postgres {
		s, err = l.generate(ctx, data)
	} else {
		s, err = l.convert(ctx, data, in)
	}
	s.sourceKey = key
	if err == nil {
		l.sources[key] = s
	}
	return s, err
}

func (l *lab) generate(ctx context.Context, data dataset) (source, error) {
	database, err := l.postgres.clone(ctx, fmt.Sprintf("data%d", len(l.sources)), emptyDatabase)
	if err != nil {
		return source{}, err
	}
	if err := execute(ctx, database, render("schema", data)); err != nil {
		return source{}, err
	}
	var days errgroup.Group
	for _, day := range data.extracts() {
		days.Go(func() error { return execute(ctx, database, render("extract", day)) })
	}
	return source{url: database.url(), database: database}, days.Wait()
}

func (l *lab) convert(ctx context.Context, data dataset, to medium) (source, error) {
	original, err := l.source(ctx, data, postgres)
	if err != nil {
		return source{}, err
	}
	s := source{file: fmt.Sprintf("%s/data%d.%s", l.dir, len(l.sources), to)}
	view := scene{dataset: data, Source: "src." + day1, Table: day1, File: s.file}
	switch to {
	case csv:
		err = execute(ctx, original.database, render("write csv", view))
	case mariadb:
		s.url, err = l.fillMariaDB(ctx, original, view)
	case duckdb:
		s.url = "duckdb:" + s.file
		err = errors.Join(l.move(ctx, original, day1, s.url, "table: src."+day1), l.move(ctx, original, day2, s.url, "table: src."+day2))
	default:
		err = l.move(ctx, original, day1, "duckdb:scratch.duckdb", fmt.Sprintf("file: %q", s.file))
	}
	return s, err
}

func (l *lab) fillMariaDB(ctx context.Context, original source, view scene) (url string, err error) {
	if l.mariadb == nil {
		if l.mariadb, err = testdb.StartMariaDB("innodb_buffer_pool_size=1G", "innodb_log_file_size=256M"); err != nil {
			return "", err
		}
		l.atClose(l.mariadb.Stop)
	}
	if url, err = l.mariadb.NewDatabase(); err != nil {
		return "", err
	}
	if err := execute(ctx, original.database, render("write for mariadb", view)); err != nil {
		return "", err
	}
	mysql.RegisterLocalFile(view.File)
	return url, errors.Join(testdb.ExecMariaDB(ctx, url, render("load mariadb", view)), os.Remove(view.File))
}

// warm readies a source that is in PostgreSQL. Files stay in the system's cache.
func (s source) warm(ctx context.Context) error {
	if s.database == nil {
		return nil
	}
	return s.database.warm(ctx, "src")
}
