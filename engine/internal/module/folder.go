package module

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
)

const (
	// MaxFileSize is the largest KM file, in bytes.
	MaxFileSize    = 1 << 20
	maxParts       = 32
	fragmentFolder = "fragments"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// kmFolder is a folder of KMs: the project's or the built-in one.
type kmFolder struct {
	files   fs.FS
	prefix  string // how messages spell the folder
	builtIn bool
}

// file is a text from a kmFolder, with Unix line ends.
type file struct {
	path, text string
	builtIn    bool
}

func names(kind Kind, folders []kmFolder) []string {
	var found []string
	for _, f := range folders {
		files, _ := fs.Glob(f.files, string(kind)+"/[^.]*.sql") // the pattern is well formed
		for _, file := range files {
			found = append(found, strings.TrimSuffix(path.Base(file), ".sql"))
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func (f kmFolder) has(name string) bool {
	_, err := fs.Stat(f.files, name)
	return !errors.Is(err, fs.ErrNotExist)
}

func (f kmFolder) open(name string) (file, error) {
	pos := diag.Pos{File: f.prefix + name}
	switch info, err := fs.Stat(f.files, name); {
	case err != nil:
	case !info.Mode().IsRegular(): // opening a pipe would wait for ever
		return file{}, diag.Invalidf(pos, "this is not a regular file")
	case info.Size() > MaxFileSize:
		return file{}, diag.Invalidf(pos, "the file is larger than %d bytes, the limit for a KM", MaxFileSize).
			WithHint("move parts of it into fragments")
	}
	source, err := fs.ReadFile(f.files, name)
	switch {
	case err != nil:
		return file{}, diag.Invalidf(pos, "%w", err)
	case !utf8.Valid(source):
		return file{}, diag.Invalidf(pos, "the file is not UTF-8").WithHint("save it as UTF-8")
	}
	return file{pos.File, lineEnds.Replace(strings.TrimPrefix(string(source), "\ufeff")), f.builtIn}, nil
}

// read parses a KM. Each part that it imports comes from the first of some folders that has it.
func (f kmFolder) read(kind Kind, name string, folders []kmFolder) (*Module, error) {
	own, err := f.open(path.Join(string(kind), name+".sql"))
	if err != nil {
		return nil, err
	}
	return parseFile(kind, name, own, func(part mapping.Name) (file, error) {
		for _, f := range folders {
			if name := path.Join(string(kind), part.Text+".sql"); f.has(name) {
				return f.open(name)
			}
		}
		folder := path.Dir(part.Text)
		known := names(Kind(path.Join(string(kind), folder)), folders)
		for i, name := range known {
			known[i] = path.Join(folder, name)
		}
		return file{}, diag.Unknown(part.Pos, "part", part.Text, known)
	})
}

// fragments reads the fragments that every KM can include, as if they were in one file.
func (f kmFolder) fragments() (*Module, error) {
	all := &Module{templates: map[string]*lazyTemplate{}, written: map[string]Written{}}
	var errs diag.List
	for _, name := range names(fragmentFolder, []kmFolder{f}) {
		m, err := f.read(fragmentFolder, name, []kmFolder{f})
		errs.Add(err)
		if err != nil {
			continue
		}
		if len(m.Steps) > 0 {
			errs.Add(diag.Invalidf(m.Steps[0].Pos, "a file of fragments cannot hold a step"))
		}
		for _, name := range keys(m.written) {
			if other, taken := all.written[name]; taken {
				errs.Add(diag.Invalidf(m.written[name].Pos, "fragment %s is already defined in %s", name, other.Pos.File))
			}
		}
		maps.Copy(all.templates, m.templates)
		maps.Copy(all.written, m.written)
	}
	return all, errs.Err()
}
