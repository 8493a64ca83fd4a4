package file

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file/fileformat"
	"github.com/kmrun/kmrun/internal/driver/file/internal/header"
	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
	"github.com/kmrun/kmrun/internal/driver/file/internal/textfile"
	"github.com/kmrun/kmrun/internal/driver/file/internal/workbook"
)

var delimiters = []string{",", ";", "\t", "|"}

// grid is a table whose columns are known by their position: delimited text, fixed-width text or a sheet.
type grid struct {
	file stored
	header.Table
	// open reads the rows from the top, the header among them.
	open      func() (record.Reader, error)
	delimiter string
	sheet     *workbook.Sheet
	nulls     []string
	totals    string
	known     map[string]bool // the columns' names, once they have been asked for
}

func openGrid(ctx context.Context, file stored, f Format, expected []string) (*grid, error) {
	g := &grid{file: file, nulls: f.Nulls, totals: f.Totals}
	options := header.Options{
		File: file.Name, Absent: !hasHeader(f), Promised: f.Header != nil, Placed: f.Skip != nil, Names: f.Names, Expected: expected,
	}
	var err error
	switch file.Format {
	case fileformat.Workbook:
		g.sheet, err = workbook.File{Path: file.Path, Name: file.Name, Sheet: f.Sheet}.Load(ctx)
		g.open = func() (record.Reader, error) { return g.sheet.Rows(f.Skipped()), nil }
	case fileformat.Fixed:
		g.open = func() (record.Reader, error) { return file.Fixed(ctx, f.Widths, f.Skipped()) }
	default:
		err = g.settleDelimiter(ctx, f, options)
	}
	if err == nil {
		g.Table, err = g.find(options)
	}
	if g.sheet != nil && len(g.sheet.Others) > 0 && !g.plausible(options) {
		return nil, diag.Errorf(diag.Refused, file.at(0), "the first sheet does not seem to hold the table").
			WithHint("set `sheet` to %s or to one of the others: %s", g.sheet.Name, strings.Join(g.sheet.Others, ", "))
	}
	if err != nil {
		return nil, err
	}
	return g, g.Doubt
}

// plausible reports whether the grid holds a table like the mapping's, and not a cover or some notes.
func (g *grid) plausible(options header.Options) bool {
	if len(options.Expected) > 0 && len(options.Names) == 0 && !options.Absent {
		return g.Mentions > 0
	}
	return len(slices.DeleteFunc(slices.Clone(g.Headings), func(heading string) bool { return heading == "" })) > 1
}

func (g *grid) find(options header.Options) (header.Table, error) {
	rows, err := g.open()
	if err != nil {
		return header.Table{}, err
	}
	defer rows.Close()
	return header.Find(rows, options)
}

// settleDelimiter leaves the grid reading with the delimiter that is set, or declared, or gives the best table.
func (g *grid) settleDelimiter(ctx context.Context, f Format, options header.Options) error {
	declared, err := g.file.DeclaredDelimiter(ctx)
	if err != nil {
		return err
	}
	skip := f.Skipped()
	use := func(delimiter string, spaced bool) {
		g.delimiter, g.open = delimiter, func() (record.Reader, error) {
			d := quoting(f)
			d.Delimiter, d.Spaced = delimiter, spaced
			d.Shape = textfile.Shape{HeaderLine: g.Line, MinFields: len(g.Headings), MaxFields: g.MaxFields}
			return g.file.Delimited(ctx, d, skip)
		}
	}
	if declared != "" {
		skip = max(skip, 1)
		use(declared, false)
	}
	if f.Delimiter != "" {
		use(f.Separator(), false)
	}
	if g.open != nil {
		return nil
	}
	tables := map[string]header.Table{}
	for _, delimiter := range delimiters {
		use(delimiter, false)
		if tables[delimiter], err = g.find(options); err != nil {
			return err
		}
	}
	best, err := header.Best(tables, options)
	if g.file.tabbed() && len(tables["\t"].Headings) > 1 {
		best, err = "\t", nil
	}
	for _, delimiter := range delimiters {
		if line := tables[delimiter].TooWide; line > 0 && best == "" {
			return tooManyColumns(g.file.at(line))
		}
	}
	names := tables[best].Raw
	use(best, best != "" && names != "" && strings.Count(names, best) == strings.Count(names, best+" "))
	return err
}

// writtenByProgram holds for commas: where people write a decimal comma, they separate with something else.
func (g *grid) writtenByProgram() bool { return g.delimiter == "," }

func (g *grid) names() ([]string, error) {
	names := newNames(g.file.at(g.Line))
	for _, heading := range g.Headings {
		if heading == "" {
			continue
		}
		if err := names.addNew(heading); err != nil {
			return nil, err
		}
	}
	return names.list, nil
}

func (g *grid) has(name string) bool {
	if g.known == nil {
		g.known = map[string]bool{}
		for _, heading := range g.Headings {
			g.known[record.Name(heading)] = true
		}
	}
	return g.known[record.Name(name)]
}

func (g *grid) columns(ctx context.Context) ([]dialect.Column, error) {
	names, err := g.names()
	if err != nil {
		return nil, err
	}
	types := make([]census, len(names))
	if g.sheet == nil {
		return typed(names, types), nil
	}
	rows, err := g.rows(ctx, typed(names, types))
	if err != nil {
		return nil, err
	}
	err = eachRecord(rows, func(r *record.Record) error {
		for i, cell := range r.Cells {
			types[i].add(cell)
		}
		return nil
	})
	return typed(names, types), err
}

func (g *grid) rows(_ context.Context, wanted []dialect.Column) (record.Reader, error) {
	names, err := g.names()
	if err != nil {
		return nil, err
	}
	r := &gridRows{grid: g, cells: make([]record.Cell, len(wanted)), inOrder: true}
	fields := map[string]int{}
	for i, heading := range g.Headings {
		fields[record.Name(heading)] = i
		if heading == "" {
			r.margins = append(r.margins, i)
		}
	}
	for _, column := range wanted {
		field, ok := fields[record.Name(column.Name)]
		if !ok {
			return nil, missingColumn(g.file.at(g.Line), column.Name, names)
		}
		r.fields, r.inOrder = append(r.fields, field), r.inOrder && field == len(r.fields)
	}
	if r.Reader, err = g.open(); g.totals != fileformat.KeepTotals && len(g.Headings) > 1 {
		r.Reader = &withoutTotals{Reader: r.Reader, grid: g}
	}
	return r, err
}

func missingColumn(pos diag.Pos, name string, names []string) error {
	return diag.Errorf(diag.Refused, pos, "the file has no column %q", name).WithHint("%s", diag.Suggest(name, names))
}

// gridRows yields the wanted cells of the rows below the header.
type gridRows struct {
	record.Reader
	grid            *grid
	fields, margins []int
	inOrder         bool // the wanted fields are the first ones, so that no cell need move
	cells           []record.Cell
	row             record.Record
}

func (r *gridRows) Read() (*record.Record, error) {
	g := r.grid
	// In delimited text of one column, an empty line is the only way to write NULL.
	keepBlank := len(g.Headings) == 1 && g.file.Format == fileformat.CSV
	whole, err := r.Reader.Read()
	for err == nil && (whole.Line <= g.Line || !keepBlank && whole.Blank()) {
		whole, err = r.Reader.Read()
	}
	if err != nil {
		return nil, err
	}
	r.row = record.Record{Line: whole.Line, Raw: whole.Raw, Fault: whole.Fault}
	if whole.Fault == "" && (len(whole.Cells) != len(g.Headings) || len(r.margins) > 0) {
		r.row.Fault = r.ragged(whole.Cells)
	}
	if r.row.Fault != "" {
		r.row.Raw = rawOf(whole, nil)
		return &r.row, nil
	}
	if r.inOrder {
		r.row.Cells = whole.Cells[:len(r.fields)]
	} else {
		for i, field := range r.fields {
			r.cells[i] = whole.Cells[field]
		}
		r.row.Cells = r.cells
	}
	if len(g.nulls) > 0 {
		markNulls(r.row.Cells, g.nulls)
	}
	return &r.row, nil
}

func (r *gridRows) ragged(cells []record.Cell) string {
	columns := len(r.grid.Headings)
	if len(cells) < columns || len(cells) > r.grid.MaxFields {
		return fmt.Sprintf("expected %d fields but found %d", columns, len(cells))
	}
	for i, cell := range cells {
		if (i >= columns || slices.Contains(r.margins, i)) && !cell.Blank() && len(cell.Text) > 0 {
			return fmt.Sprintf("field %d holds a value, but has no name in the header", i+1)
		}
	}
	return ""
}

func markNulls(cells []record.Cell, nulls []string) {
	for i, cell := range cells {
		for _, null := range nulls {
			if (cell.Form == record.Bare || cell.Form == record.Broken) && string(cell.Text) == null {
				cells[i] = record.Cell{}
			}
		}
	}
}
