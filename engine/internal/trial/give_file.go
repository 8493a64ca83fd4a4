package trial

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver/file"
)

var wildcard = regexp.MustCompile(`\*|\?|\[[^\]]+\]`)

func isGlob(path string) bool { return wildcard.MatchString(path) }

// giveFile writes one file. Rows for a whole glob take the place of all its files, under a new name.
func (t *trial) giveFile(ctx context.Context, in *input, g *given, run int) error {
	path := cmp.Or(g.path, in.files[0].Path)
	if isGlob(path) {
		old, err := file.Match(t.dir, path)
		for _, entry := range old {
			err = errors.Join(err, os.Remove(filepath.Join(t.dir, entry.Path)))
		}
		path = inside(wildcard.ReplaceAllStringFunc(path, func(pattern string) string {
			return cmp.Or(map[string]string{"*": fmt.Sprint("run", run+1), "?": fmt.Sprint((run + 1) % 10)}[pattern], pattern[min(1, len(pattern)-1):][:1])
		}))
		if err != nil || !in.covers(path) {
			return cmp.Or(err, error(diag.Invalidf(g.Pos, "kmrun cannot make up a file name that matches %s", in).WithHint("give the rows under a file's own path")))
		}
	}
	path = filepath.Join(t.dir, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	if !in.verbatim(g) {
		return t.writeRows(ctx, in, g, path)
	}
	for _, f := range in.files {
		if format, rewritten := t.formats[f]; rewritten {
			f.Format = format
		}
	}
	content := []byte(g.Text.Text)
	if fixture := g.File.Text; fixture != "" {
		entries, err := file.Match(t.Project.Dir, fixture)
		if err != nil || len(entries) != 1 {
			return mistake(g.File.Pos, cmp.Or(err, errors.New("the path has to name one file")))
		}
		fixture = entries[0].Path
		if !filepath.IsAbs(fixture) {
			fixture = filepath.Join(t.Project.Dir, fixture)
		}
		if content, err = os.ReadFile(fixture); err != nil {
			return mistake(g.File.Pos, err)
		}
	}
	return os.WriteFile(path, content, 0o600)
}

// writeRows writes a list of rows as a file. For a text format the values stay text, for the mapping to parse.
func (t *trial) writeRows(ctx context.Context, in *input, g *given, path string) error {
	db, err := t.database(ctx, mapping.DefaultConnection)
	if err == nil && in.columns == nil {
		err = t.shape(db, in)
	}
	if err != nil {
		return err
	}
	var format file.Format
	var typed bool
	for _, f := range in.files {
		if _, rewritten := t.formats[f]; !rewritten {
			t.formats[f] = f.Format
		}
		if format, typed, err = t.formats[f].Writable(path); err != nil {
			return mistake(g.Pos, err)
		}
		f.Format = format
		if !typed {
			f.Format.Decimal = spellNumbers(g.grid, format.Decimal)
		}
	}
	columns := slices.Clone(in.columns)
	for i := range columns {
		if !typed {
			columns[i].Type = flow.TextType
		}
	}
	query, err := db.typed(ctx, columns, g.grid.rows)
	if err != nil {
		return err
	}
	var stream bytes.Buffer
	if err := db.Export(ctx, query, columns, columns, &stream); err != nil {
		return err
	}
	// Without nulls, a value such as NA is written bare, as a real file would have it.
	format.FileColumn, format.LineColumn, format.Skip, format.Nulls = "", "", nil, nil
	_, err = file.Target{Path: path, Format: format}.Write(ctx, path, columns, &stream)
	return mistake(g.Pos, err)
}

// spellNumbers gives YAML's numbers a file's decimal mark, and returns the mark under which they cannot be misread.
func spellNumbers(g *grid, mark string) string {
	for _, cells := range g.rows {
		for name, cell := range cells {
			if cell.Kind == mapping.Number && strings.Contains(cell.Text, ".") {
				mark = cmp.Or(mark, ".")
				cell.Text = strings.Replace(cell.Text, ".", mark, 1)
				cells[name] = cell
			}
		}
	}
	return mark
}
