package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// duckDBFile is a project's DuckDB warehouse. Its client is kmrun sql, so both sides use the same build of DuckDB.
type duckDBFile struct {
	sql  commandLine
	path string
}

func newDuckDBFile(p *project, seedFile string) (*duckDBFile, error) {
	d := &duckDBFile{sql: p.command("sql", "--output", "csv", "-"), path: filepath.Join(p.dir, "warehouse.duckdb")}
	if seedFile == "" {
		return d, nil
	}
	return d, copyFile(d.path, seedFile)
}

func (d *duckDBFile) url() string { return "duckdb:" + d.path }

func (d *duckDBFile) client(scriptFile string) commandLine { return d.sql.reading(scriptFile) }

func (d *duckDBFile) query(ctx context.Context, script string) (string, error) {
	return lastLine(d.sql.run(ctx, script))
}

// lastLine leaves out the header of a result of one row.
func lastLine(output string, err error) (string, error) {
	output = strings.TrimSpace(output)
	return output[strings.LastIndex(output, "\n")+1:], err
}

func (d *duckDBFile) digest(ctx context.Context, query string) (string, error) {
	digest, err := d.query(ctx, "SELECT count(*) || ' rows, hash ' || coalesce(sum(hash(r)), 0) FROM ("+query+") r")
	return strings.Trim(digest, `"`), err
}

func (d *duckDBFile) save(ctx context.Context) error {
	if err := execute(ctx, d, "CHECKPOINT"); err != nil {
		return err
	}
	return copyFile(d.path+".saved", d.path)
}

func (d *duckDBFile) restore(context.Context) error {
	return errors.Join(os.RemoveAll(d.path+".wal"), copyFile(d.path, d.path+".saved"))
}

// warm has nothing to do: the file was just copied, and each process starts with empty buffers.
func (d *duckDBFile) warm(context.Context, ...string) error { return nil }

// copyFile syncs the copy, or a timed run's own sync would pay for it.
func copyFile(path, original string) error {
	from, err := os.Open(original)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Sync(), to.Close())
}
