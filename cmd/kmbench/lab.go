package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/kmrun/kmrun/internal/testdb"
)

// lab holds what the cases share: the servers, the program, and the data made so far.
type lab struct {
	options
	log       io.Writer
	dir       string
	postgres  *postgresServer
	mariadb   *testdb.Server // started by the first case that needs it
	stopwatch stopwatch
	sources   map[sourceKey]source
	cleanup
}

func openLab(ctx context.Context, opts options, log io.Writer) (*lab, error) {
	l := &lab{options: opts, log: log, sources: map[sourceKey]source{}}
	if err := l.open(ctx); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

func (l *lab) open(ctx context.Context) (err error) {
	if l.dir, err = os.MkdirTemp("", "kmbench-"); err != nil {
		return err
	}
	l.atClose(func() error { return os.RemoveAll(l.dir) })
	if l.postgres, err = startPostgres(ctx, &l.cleanup); err != nil {
		return err
	}
	l.stopwatch = newStopwatch(ctx, l.dir)
	if l.stopwatch.launcher == nil {
		l.logf("GNU time is not installed, so memory is not measured")
	}
	if l.kmrun == "" {
		l.logf("building kmrun")
		l.kmrun = filepath.Join(l.dir, "kmrun")
		_, err = commandLine{"go", "build", "-o", l.kmrun, "github.com/kmrun/kmrun/cmd/kmrun"}.run(ctx, "")
	}
	return err
}

// cleanup is what is left to undo, last first.
type cleanup []func() error

func (c *cleanup) atClose(do func() error) { *c = append(*c, do) }

func (c *cleanup) close() error {
	var errs []error
	for _, do := range slices.Backward(*c) {
		errs = append(errs, do())
	}
	return errors.Join(errs...)
}

func (l *lab) logf(format string, values ...any) { _, _ = fmt.Fprintf(l.log, format+"\n", values...) }
