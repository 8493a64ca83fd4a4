package mapping

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kmrun/kmrun/engine/diag"
)

func (l *loader) lacks(name string) bool {
	_, err := os.Stat(filepath.Join(l.Dir, name))
	return err != nil && !errors.Is(err, fs.ErrPermission)
}

// yamlFiles lists a folder's YAML files at any depth, but for hidden ones such as an editor leaves.
func (l *loader) yamlFiles(folder string) []string {
	if l.lacks(folder) {
		return nil
	}
	var files []string
	// The function reports every error itself and returns none.
	_ = fs.WalkDir(os.DirFS(l.Dir), folder, func(name string, entry fs.DirEntry, err error) error {
		switch ext := strings.ToLower(path.Ext(name)); {
		case err != nil:
			l.fail(unreadable(name, err))
		case strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.Type() == fs.ModeSymlink && isFolder(filepath.Join(l.Dir, name)):
			l.failf(diag.Pos{File: name}, "links to folders are not followed").hint("link the files in it, or move it here")
		case !entry.IsDir() && (ext == ".yaml" || ext == ".yml"):
			files = append(files, name)
		}
		return nil
	})
	return files
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

func unreadable(file string, err error) *diag.Error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return diag.Invalidf(diag.Pos{File: file}, "cannot be read: %w", err)
}

// parsed is a file's YAML.
type parsed struct {
	path  string
	value Value
	err   error
}

// parse reads files side by side, since that is most of what loading a project takes.
func (l *loader) parse(paths ...string) []parsed {
	files := make([]parsed, len(paths))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range paths {
		group.Go(func() error {
			files[i].path = name
			if text, err := readBounded(filepath.Join(l.Dir, name)); err != nil {
				files[i].err = unreadable(name, err)
			} else {
				files[i].value, files[i].err = ParseValue(text, diag.Pos{File: name})
			}
			return nil
		})
	}
	_ = group.Wait() // each file holds its own error
	return files
}

// document gives a file as a field whose name says what the file is.
func (l *loader) document(file parsed, what string) (doc Field, ok bool) {
	value, err := file.value, file.err
	var errs diag.List
	errs.Add(err)
	l.errs = append(l.errs, errs...)
	doc = Field{Name: Name{Text: what, Pos: diag.Pos{File: file.path, Line: 1, Col: 1}}, Value: value}
	if !value.isEmpty() && value.Kind != Map {
		l.failf(value.Pos, "%s must be a map of names and values", what)
		return doc, false
	}
	return doc, err == nil || value.Kind == Map
}

func readBounded(name string) ([]byte, error) {
	// Opening a pipe would wait for ever.
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFileBytes+1))
}
