package module

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/km"
)

// maxAncestors bounds a chain of extends.
const maxAncestors = 16

// Library finds KMs by name, the project's before the built-in ones. It parses each once, and is safe for
// concurrent use.
type Library struct {
	folders []kmFolder
	// own is how many of them come before the built-in one.
	own int

	mu     sync.Mutex
	loaded map[string]loaded // by file
	// found holds the answers of Get, by kind and name, which spares a look in each folder.
	found map[[2]string]*Module
	// The engine's own statements never see the project's fragments.
	fragments, coreFragments func() (*Module, error)
}

type loaded struct {
	module *Module
	err    error
}

// NewLibrary reads KMs from the km folder of a project, which need not have one, and from the folders of its km_path.
func NewLibrary(projectDir string) *Library { return LibraryOf(mapping.KMFolders(projectDir)) }

// LibraryOf reads KMs from the first of some folders that has them.
func LibraryOf(folders []mapping.Folder) *Library {
	l := &Library{loaded: map[string]loaded{}, found: map[[2]string]*Module{}, own: len(folders)}
	for _, folder := range folders {
		l.folders = append(l.folders, kmFolder{files: os.DirFS(folder.Dir), prefix: folder.Shown + "/"})
	}
	l.folders = append(l.folders, kmFolder{files: km.Files, prefix: "builtin:", builtIn: true})
	l.coreFragments = sync.OnceValues(func() (*Module, error) { return l.folders[l.own].fragments() })
	l.fragments = sync.OnceValues(func() (*Module, error) {
		all, err := l.coreFragments()
		for _, f := range slices.Backward(l.folders[:l.own]) {
			own, ownErr := f.fragments()
			templates, written := own.over(all)
			all, err = &Module{templates: templates, written: written}, errors.Join(err, ownErr)
		}
		return all, err
	})
	return l
}

// Add gives a new library more KMs, as KIND/NAME.sql. They come after the project's and the built-in ones.
func (l *Library) Add(files fs.FS) *Library {
	l.folders = append(l.folders, kmFolder{files: files, prefix: "test:", builtIn: true})
	return l
}

// Get returns a KM. The name's place is where an unknown one is reported.
func (l *Library) Get(kind Kind, name mapping.Name) (*Module, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := [2]string{string(kind), name.Text}
	if m := l.found[key]; m != nil {
		return m, nil
	}
	folders := l.folders
	if kind == Core {
		folders = folders[l.own:]
	}
	m, err := l.find(kind, name, folders, nil)
	if err == nil {
		l.found[key] = m
	}
	return m, err
}

// All returns every KM that a mapping can name, and the mistakes in those that cannot be read.
func (l *Library) All() ([]*Module, error) {
	var modules []*Module
	var errs diag.List
	for _, kind := range Kinds {
		for _, name := range names(kind, l.folders) {
			m, err := l.Get(kind, mapping.Name{Text: name})
			errs.Add(err)
			if err == nil {
				modules = append(modules, m)
			}
		}
	}
	return modules, errs.Err()
}

// Validate reads the project's own KMs and fragments, used or not, and reports their mistakes.
func (l *Library) Validate() error {
	var errs diag.List
	_, err := l.fragments()
	errs.Add(err)
	for _, kind := range Kinds {
		for _, name := range names(kind, l.folders[:l.own]) {
			_, err := l.Get(kind, mapping.Name{Text: name})
			errs.Add(err)
		}
	}
	return errs.Err()
}

// find loads the first KM of that name in the folders. heirs are the files that wait for it.
func (l *Library) find(kind Kind, name mapping.Name, folders []kmFolder, heirs []string) (*Module, error) {
	for i, f := range folders {
		file := path.Join(string(kind), name.Text+".sql")
		if known, ok := l.loaded[f.prefix+file]; ok {
			return known.module, known.err
		}
		if strings.ContainsAny(name.Text, `/\`) || !f.has(file) {
			continue
		}
		if slices.Contains(heirs, f.prefix+file) || len(heirs) > maxAncestors {
			return nil, diag.Invalidf(name.Pos, "`extends` forms a cycle, or is more than %d levels deep: %s -> %s",
				maxAncestors, strings.Join(heirs, " -> "), f.prefix+file)
		}
		// A built-in KM never imports the project's files.
		m, err := f.read(kind, name.Text, folders[i:])
		if err == nil {
			err = l.resolve(m, folders[i:], append(heirs, m.File))
		}
		l.loaded[f.prefix+file] = loaded{m, err}
		return m, err
	}
	return nil, diag.Unknown(name.Pos, kind.Title(), name.Text, names(kind, folders))
}

// resolve gives a KM what it inherits. From starts with the folder in which it was found.
func (l *Library) resolve(m *Module, from []kmFolder, heirs []string) error {
	if m.Extends.Text == "" {
		load := l.fragments
		if m.Kind == Core {
			load = l.coreFragments
		}
		fragments, err := load()
		if err != nil {
			return err
		}
		return m.inherit(&Module{Options: kindOptions[m.Kind], templates: fragments.templates, written: fragments.written})
	}
	// A KM can extend the one whose name it overrides. A parent is never looked for in an earlier folder.
	folders := from
	if from[0].builtIn {
		folders = l.folders[l.own:]
	} else if m.Extends.Text == m.Name {
		folders = from[1:]
	}
	parent, err := l.find(m.Kind, m.Extends, folders, heirs)
	if err != nil {
		return err
	}
	return m.inherit(parent)
}
