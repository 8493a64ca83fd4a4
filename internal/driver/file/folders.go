package file

import (
	"context"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
)

// hiveNull is the value in a folder's name by which Hive, Spark and DuckDB mean NULL.
const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// Folder is a part of a file's path that is spelled name=value. It gives each of the file's rows a column.
type Folder struct{ Name, Value string }

// Folders lists those of a path. Of two with one name, the deeper one counts.
func Folders(filePath string) []Folder {
	var folders []Folder
	for part := range strings.SplitSeq(path.Dir(filePath), "/") {
		name, value, found := strings.Cut(part, "=")
		name = record.Name(unescapePath(name))
		if found && name != "" {
			folders = slices.DeleteFunc(folders, func(f Folder) bool { return f.Name == name })
			folders = append(folders, Folder{Name: name, Value: unescapePath(value)})
		}
	}
	return folders
}

// unescapePath decodes %2F and the like. A percent sign that starts no such code is an ordinary character.
func unescapePath(text string) string {
	if plain, err := url.PathUnescape(text); err == nil && strings.ToValidUTF8(plain, "") == plain {
		return plain
	}
	return text
}

// inFolders is a table with the columns of its folders. A column of the file's own comes before a folder's.
type inFolders struct {
	table
	folders []Folder
	nulls   []string
}

func withFolders(t table, filePath string, f Format) table {
	folders := slices.DeleteFunc(Folders(filePath), func(folder Folder) bool { return adds(f, folder.Name) })
	if len(folders) == 0 {
		return t
	}
	return inFolders{table: t, folders: folders, nulls: append([]string{"", hiveNull}, f.Nulls...)}
}

// gridOf gives the grid behind a table, or nil.
func gridOf(t table) *grid {
	if wrapped, ok := t.(inFolders); ok {
		t = wrapped.table
	}
	g, _ := t.(*grid)
	return g
}

func (t inFolders) cell(name string) (cell record.Cell, found bool) {
	at := slices.IndexFunc(t.folders, func(f Folder) bool { return f.Name == record.Name(name) })
	if at >= 0 && !slices.Contains(t.nulls, t.folders[at].Value) {
		cell = record.Cell{Text: []byte(t.folders[at].Value), Form: record.Quoted}
	}
	return cell, at >= 0
}

func (t inFolders) has(name string) bool {
	_, found := t.cell(name)
	return found || t.table.has(name)
}

func (t inFolders) columns(ctx context.Context) ([]dialect.Column, error) {
	columns, err := t.table.columns(ctx)
	for _, folder := range t.folders {
		if !slices.ContainsFunc(columns, func(c dialect.Column) bool { return c.Name == folder.Name }) {
			columns = append(columns, dialect.Column{Name: folder.Name, Type: textType})
		}
	}
	return columns, err
}

func (t inFolders) rows(ctx context.Context, wanted []dialect.Column) (record.Reader, error) {
	_, sparse := t.table.(objects)
	r := &folderRows{fixed: make([]record.Cell, len(wanted)), cells: make([]record.Cell, len(wanted))}
	var own []dialect.Column
	for i, column := range wanted {
		cell, found := t.cell(column.Name)
		inFile := !found || t.table.has(column.Name)
		if inFile {
			own, r.places = append(own, column), append(r.places, i)
		}
		if !inFile || sparse {
			r.fixed[i] = cell
		}
	}
	var err error
	r.Reader, err = t.table.rows(ctx, own)
	return r, err
}

// folderRows lays the values of each of a file's rows over those of its folders.
type folderRows struct {
	record.Reader
	fixed, cells []record.Cell
	places       []int // of the file's cells among all
	row          record.Record
}

func (r *folderRows) Read() (*record.Record, error) {
	own, err := r.Reader.Read()
	if err != nil || own.Fault != "" {
		return own, err
	}
	copy(r.cells, r.fixed)
	for i, place := range r.places {
		if own.Cells[i].Form != record.Null {
			r.cells[place] = own.Cells[i]
		}
	}
	r.row = record.Record{Cells: r.cells, Line: own.Line, Raw: own.Raw}
	return &r.row, nil
}
