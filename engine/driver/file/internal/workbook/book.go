// Package workbook reads and writes one sheet of an xlsx file.
package workbook

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/xuri/excelize/v2"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/driver/file/internal/record"
)

// Limits on a workbook's unpacked XML. A sheet that is read takes about as much memory again, and one that is changed
// nearly twenty times as much.
const (
	maxRead     = 1 << 30
	maxExtended = 128 << 20
)

// File names a sheet of a workbook.
type File struct {
	Path  string
	Name  string // for messages
	Sheet string // empty for the first that is not hidden
}

// book is an open workbook and its chosen sheet.
type book struct {
	*excelize.File
	sheet   string
	visible []string
	epoch   epoch
	styles  map[int]display
}

func (f File) open(limit int64) (*book, error) {
	pos := diag.Pos{File: f.Name}
	opened, err := excelize.OpenFile(f.Path, excelize.Options{UnzipSizeLimit: limit})
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, err
	} else if err != nil {
		return nil, diag.Errorf(diag.Refused, pos, "cannot open the workbook: %w", err).
			WithHint("it must be an xlsx file with no password that unpacks to at most %d MiB; use CSV for a larger one", limit>>20)
	}
	b := &book{File: opened, epoch: epoch1900, styles: map[int]display{}}
	properties, err := b.GetWorkbookProps()
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	if properties.Date1904 != nil && *properties.Date1904 {
		b.epoch = epoch1904
	}
	sheets := b.GetSheetList()
	for _, name := range sheets {
		if visible, err := b.GetSheetVisible(name); visible && err == nil {
			b.visible, f.Sheet = append(b.visible, name), cmp.Or(f.Sheet, name)
		}
	}
	if f.Sheet == "" {
		return nil, errors.Join(diag.Errorf(diag.Refused, pos, "the workbook has no visible sheet"), b.Close())
	}
	at := slices.Index(sheets, f.Sheet)
	if at < 0 {
		at = slices.IndexFunc(sheets, func(name string) bool { return record.Name(name) == record.Name(f.Sheet) })
	}
	if at < 0 {
		return nil, errors.Join(diag.Unknown(pos, "sheet", f.Sheet, sheets), b.Close())
	}
	b.sheet = sheets[at]
	return b, nil
}
