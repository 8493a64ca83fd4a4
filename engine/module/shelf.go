package module

import "io/fs"

// Add gives a new library more KMs, as KIND/NAME.sql. They come after the project's and the built-in ones.
func (l *Library) Add(files fs.FS) *Library {
	l.shelves = append(l.shelves, shelf{files: files, prefix: "test:", builtIn: true})
	return l
}
