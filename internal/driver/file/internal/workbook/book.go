package workbook

import (
	"archive/zip"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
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

// book is an open workbook. Each of its parts is found through the relationships, since only they give its name.
type book struct {
	*zip.ReadCloser
	links  relationships
	sheets []sheetEntry
	epoch  epoch
}

type sheetEntry struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	Link  string `xml:"id,attr"`
}

func (s sheetEntry) visible() bool { return s.State == "" || s.State == "visible" }

// cannotOpen explains why a file is no workbook that can be opened within a limit.
func (f File) cannotOpen(err error, limit int64) error {
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return err
	}
	return diag.Errorf(diag.Refused, diag.Pos{File: f.Name}, "cannot open the workbook: %w", err).
		WithHint("it must be an xlsx file with no password that unpacks to at most %d MiB; use CSV for a larger one", limit>>20)
}

func (f File) open() (*book, error) {
	if info, err := os.Stat(f.Path); err == nil && info.Size() == 0 {
		return nil, diag.Errorf(diag.Refused, diag.Pos{File: f.Name}, "the file is empty")
	}
	archive, err := zip.OpenReader(f.Path)
	if err != nil {
		return nil, f.cannotOpen(err, maxRead)
	}
	b := &book{ReadCloser: archive, epoch: epoch1900}
	if err := b.readContents(); err != nil {
		return nil, errors.Join(f.cannotOpen(err, maxRead), b.Close())
	}
	return b, nil
}

func (b *book) readContents() error {
	// Package zip reads no more of a part than its declared size.
	var size uint64
	for _, part := range b.File {
		size += min(part.UncompressedSize64, maxRead+1)
		if size > maxRead {
			return errors.New("it is too large")
		}
	}
	top, err := b.relationships("")
	if err != nil {
		return err
	}
	root := top.ofType("officeDocument")
	var contents struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []sheetEntry `xml:"sheets>sheet"`
	}
	if err := b.decode(root, &contents); err != nil {
		return err
	}
	b.sheets = contents.Sheets
	if contents.Properties.Date1904 {
		b.epoch = epoch1904
	}
	b.links, err = b.relationships(root)
	return err
}

// choose finds the sheet that the user means.
func (b *book) choose(f File) (sheetEntry, error) {
	pos := diag.Pos{File: f.Name}
	var names []string
	for _, sheet := range b.sheets {
		names = append(names, sheet.Name)
		if sheet.visible() {
			f.Sheet = cmp.Or(f.Sheet, sheet.Name)
		}
	}
	if f.Sheet == "" {
		return sheetEntry{}, diag.Errorf(diag.Refused, pos, "the workbook has no visible sheet")
	}
	at := slices.Index(names, f.Sheet)
	if at < 0 {
		at = slices.IndexFunc(names, func(name string) bool { return record.Name(name) == record.Name(f.Sheet) })
	}
	if at < 0 {
		return sheetEntry{}, diag.Unknown(pos, "sheet", f.Sheet, names)
	}
	return b.sheets[at], nil
}

// hasValues reports whether a sheet holds anything. One that cannot be read may.
func (b *book) hasValues(sheet sheetEntry) bool {
	link := b.links.byID(sheet.Link)
	if link.is("chartsheet") {
		return false
	}
	return b.eachEntry(link.Target, "sheetData", "c", func(e *entry) error {
		if len(e.value) > 0 || len(e.text) > 0 || e.hasFormula {
			return errors.New("found one")
		}
		return nil
	}) != nil
}
