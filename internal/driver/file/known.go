package file

import (
	"slices"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
)

// columnSet holds the columns of several files, each with a type for all its values.
type columnSet struct {
	list      []dialect.Column
	positions map[string]int
}

func (c *columnSet) has(name string) bool {
	_, found := c.positions[record.Name(name)]
	return found
}

func (c *columnSet) add(column dialect.Column) {
	column.Name = record.Name(column.Name)
	if c.positions == nil {
		c.positions = map[string]int{}
	}
	if at, found := c.positions[column.Name]; found {
		c.list[at].Type = commonType(c.list[at].Type, column.Type)
	} else {
		c.positions[column.Name], c.list = len(c.list), append(c.list, column)
	}
}

// addKnown gives a column without values the type that it is known to have. If the files are sparse, as JSON is, it
// also adds the known keys that no object has. Objects that have none of them are some other document, such as an
// error message, and are not rows of NULLs.
func (s *Source) addKnown(all *columnSet) {
	isKey := func(c dialect.Column) bool { return all.has(c.Name) && !s.isFolder(c.Name) }
	sparse := s.Sparse && (!slices.ContainsFunc(all.list, isKey) || slices.ContainsFunc(s.Known, isKey))
	for _, known := range s.Known {
		name := record.Name(known.Name)
		if at, found := all.positions[name]; found && all.list[at].Type.Kind == dialect.Unknown {
			all.list[at].Type, all.list[at].Untyped = known.Type, true
		} else if !found && sparse && !adds(s.Format, name) {
			all.add(dialect.Column{Name: name, Type: known.Type, Untyped: true})
			s.Absent = append(s.Absent, name)
		}
	}
}

// isFolder reports whether the first file has a column of this name from a folder.
func (s *Source) isFolder(name string) bool {
	return len(s.Files) > 0 && slices.ContainsFunc(Folders(s.Files[0].Path), func(f Folder) bool { return f.Name == record.Name(name) })
}
