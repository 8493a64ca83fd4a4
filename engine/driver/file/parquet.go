package file

import (
	"context"
	"errors"
	"io"

	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/driver/file/internal/record"
)

type parquetTable struct{ file stored }

func (parquetTable) writtenByProgram() bool { return true }
func (parquetTable) columns(context.Context) ([]dialect.Column, error) {
	return nil, errors.ErrUnsupported
}

func (parquetTable) rows(context.Context, []dialect.Column) (record.Reader, error) {
	return nil, errors.ErrUnsupported
}

func (output) writeParquet(context.Context, string, io.Reader) (int64, error) {
	return 0, errors.ErrUnsupported
}
