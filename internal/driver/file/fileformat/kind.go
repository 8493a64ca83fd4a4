package fileformat

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver/file/internal/textfile"
	"github.com/kmrun/kmrun/internal/driver/file/internal/workbook"
)

// The values of Format.Format.
const (
	CSV       = "csv"
	Fixed     = "fixed"
	JSONLines = "jsonl"
	JSON      = "json"
	Parquet   = "parquet"
	Workbook  = "xlsx"
)

var (
	formats      = []string{CSV, Fixed, JSONLines, JSON, Parquet, Workbook}
	compressions = map[string]textfile.Compression{".gz": textfile.Gzip, ".gzip": textfile.Gzip, ".zst": textfile.Zstd, ".zstd": textfile.Zstd}
	extensions   = map[string]string{
		".jsonl": JSONLines, ".ndjson": JSONLines, ".json": JSON,
		".parquet": Parquet, ".pq": Parquet, ".xlsx": Workbook, ".xlsm": Workbook,
	}
	// foreign are extensions that would otherwise be taken for delimited text.
	foreign = map[string]bool{".xls": true, ".xlsb": true, ".ods": true, ".zip": true, ".bz2": true, ".xz": true, ".xml": true}
)

// Kind is one file, with what its name and the settings say about it.
type Kind struct {
	textfile.File
	Format string
	// Extension is in lower case, and is not that of the compression.
	Extension string
}

// Identify checks the settings, and settles the format of the file at a path, which messages call by a name.
func (f Format) Identify(path, name string) (Kind, error) {
	pos := diag.Pos{File: name}
	if err := f.Validate(); err != nil {
		return Kind{}, diag.Invalidf(pos, "%w", err)
	}
	s := Kind{File: textfile.File{Path: path, Name: name, Encoding: f.Encoding}, Format: f.Format}
	base := strings.ToLower(filepath.Base(path))
	s.Compression = compressions[filepath.Ext(base)]
	if s.Compression != textfile.Plain {
		base = strings.TrimSuffix(base, filepath.Ext(base))
	}
	s.Extension = filepath.Ext(base)
	switch {
	case s.Format != "":
	case len(f.Widths) > 0:
		s.Format = Fixed
	case foreign[s.Extension]:
		return s, diag.Invalidf(pos, "%s files are not supported", s.Extension).
			WithHint("use one of %s, and gzip or zstd to compress a text file", strings.Join(formats, ", "))
	case extensions[s.Extension] != "":
		s.Format = extensions[s.Extension]
	default:
		s.Format = CSV
	}
	if s.Compression != textfile.Plain && (s.Format == Parquet || s.Format == Workbook) {
		return s, diag.Invalidf(pos, "a %s file cannot be compressed with gzip or zstd, since the format has its own compression", s.Format)
	}
	return s, nil
}

var writable = []string{CSV, JSONLines, Parquet, Workbook}

// IdentifyTarget is Identify for a file that is to be written.
func (f Format) IdentifyTarget(path string) (Kind, error) {
	file, err := f.Identify(path, filepath.Base(path))
	switch {
	case err != nil:
		return file, err
	case !slices.Contains(writable, file.Format) || file.Extension == ".xlsm":
		return file, diag.Invalidf(diag.Pos{File: file.Name}, "this kind of file can be read but not written").
			WithHint("name the file, or set `format`, for one of %s", strings.Join(writable, ", "))
	case len(f.Names) > 0 || len(f.AddedNames()) > 0:
		return file, diag.Invalidf(diag.Pos{File: file.Name}, "`names`, `file_column` and `line_column` are for sources").
			WithHint("a target's columns are the mapping's")
	case f.Escape != "" || f.Quote != "" && f.Quote != `"`:
		return file, diag.Invalidf(diag.Pos{File: file.Name}, "`quote` and `escape` are for sources").
			WithHint("a target puts double quotes around the values that need them, and doubles a quote inside")
	case f.Sheet != "":
		if err := workbook.CheckSheetName(f.Sheet); err != nil {
			return file, diag.Invalidf(diag.Pos{File: file.Name}, "sheet %q: %w", f.Sheet, err)
		}
	}
	return file, nil
}

// ValidateTarget reports what is wrong with a target's name and settings, without looking at the file.
func (f Format) ValidateTarget(path string) error {
	_, err := f.IdentifyTarget(path)
	return err
}
