package duckdb

import (
	"context"
	"errors"
	"sync"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// sealed is a database in memory whose SQL can reach no file outside one folder.
type sealed struct {
	driver.Database
	dir  string
	once sync.Once
	err  error
}

// OpenSealed makes an empty database in memory. Its SQL can neither read, write nor attach a file outside dir.
func OpenSealed(dir string) (driver.Database, error) {
	db, err := Open("duckdb:"+memoryPath, dir)
	return &sealed{Database: db, dir: dir}, err
}

func (d *sealed) Session(ctx context.Context) (driver.Session, error) {
	d.once.Do(func() { d.err = d.seal(ctx) })
	if d.err != nil {
		return nil, d.err
	}
	return d.Database.Session(ctx)
}

// seal cannot be undone while the database is open.
func (d *sealed) seal(ctx context.Context) error {
	s, err := d.Database.Session(ctx)
	if err != nil {
		return err
	}
	_, err = s.Exec(ctx, "SET GLOBAL allowed_directories = ["+dialect.DuckDB.Literal(d.dir)+"]; SET GLOBAL allow_persistent_secrets = false;"+
		"SET GLOBAL enable_external_access = false")
	return errors.Join(err, s.Close())
}
