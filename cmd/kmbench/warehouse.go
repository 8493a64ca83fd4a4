package main

import (
	"context"
	"errors"
	"fmt"
)

// warehouse is a database that holds the targets, and can go back to an earlier state.
type warehouse interface {
	url() string
	// client is the command that runs a file of SQL.
	client(scriptFile string) commandLine
	query(ctx context.Context, script string) (string, error)
	// digest sums up a query's rows, whatever their order.
	digest(ctx context.Context, query string) (string, error)
	save(ctx context.Context) error
	restore(ctx context.Context) error
	// warm readies the schemas that one side is about to use.
	warm(ctx context.Context, schemas ...string) error
}

// newWarehouse makes a case's warehouse, as a copy of seed unless that is the zero source.
func (l *lab) newWarehouse(ctx context.Context, p *project, onDuckDB bool, seed source) (warehouse, error) {
	if onDuckDB {
		return newDuckDBFile(p, seed.file)
	}
	original := emptyDatabase
	if seed.database != nil {
		original = seed.database.name
	}
	return l.postgres.clone(ctx, "warehouse", original)
}

func execute(ctx context.Context, w warehouse, script string) error {
	_, err := w.query(ctx, script)
	return err
}

var errDisagree = errors.New("the results differ")

// sameRows returns errDisagree unless two queries give the same rows.
func sameRows(ctx context.Context, w warehouse, got, want string) error {
	gotDigest, gotErr := w.digest(ctx, got)
	wantDigest, wantErr := w.digest(ctx, want)
	if err := errors.Join(gotErr, wantErr); err != nil || gotDigest == wantDigest {
		return err
	}
	return fmt.Errorf("%w: kmrun left %s; expected %s", errDisagree, gotDigest, wantDigest)
}
