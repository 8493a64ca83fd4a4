package trial

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file"
	"github.com/kmrun/kmrun/internal/driver/file/fileformat"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

// maxRows bounds one table of a test, which is held in memory.
const maxRows = 100_000

// grid holds rows as a test spells them.
type grid struct {
	pos   diag.Pos
	names []mapping.Name
	// types holds those that a file has of its own, by folded name.
	types map[string]dialect.Type
	rows  []row
}

// row has its cells by folded name. One that it lacks is NULL.
type row map[string]mapping.Value

func fold(name string) string { return strings.ToLower(name) }

func (t *trial) readRows(ctx context.Context, rows mapping.Rows) (*grid, error) {
	switch {
	case rows.File.Text != "":
		g, err := readFile(ctx, t.Project.Dir, rows.File.Text, file.Format{}, rows.File.Pos)
		return g, mistake(rows.File.Pos, err)
	case rows.Text.Text != "":
		const name = "the rows"
		if err := os.WriteFile(filepath.Join(t.dir, name), []byte(rows.Text.Text), 0o600); err != nil {
			return nil, err
		}
		defer os.Remove(filepath.Join(t.dir, name))
		format := file.Format{Header: new(true), Skip: new(0)}
		// The reader drops the space after each comma only where it has found the delimiter itself.
		if header, _, _ := strings.Cut(rows.Text.Text, "\n"); !strings.Contains(header, ", ") {
			format.Delimiter = ","
		}
		g, err := readFile(ctx, t.dir, name, format, rows.Text.Pos)
		return g, mistake(rows.Text.Pos, err)
	}
	g, seen := &grid{pos: rows.Pos}, map[string]bool{}
	for _, item := range rows.List {
		cells := row{}
		for _, field := range item.Fields {
			name := fold(field.Name.Text)
			cells[name] = field.Value
			if !seen[name] {
				g.names, seen[name] = append(g.names, field.Name), true
			}
		}
		g.rows = append(g.rows, cells)
	}
	return g, nil
}

// mistake makes an error a mistake at a place in the test.
func mistake(pos diag.Pos, err error) error {
	if err == nil {
		return nil
	}
	return diag.Invalidf(pos, "%w", err)
}

func readFile(ctx context.Context, dir, path string, format file.Format, pos diag.Pos) (*grid, error) {
	entries, err := file.Match(dir, path)
	if err != nil {
		return nil, err
	}
	format.Totals = fileformat.KeepTotals // every row of a test is meant
	source := file.Source{Dir: dir, Files: entries, Format: format}
	columns, err := source.Columns(ctx)
	if err != nil {
		return nil, err
	}
	_, typed, err := format.Writable(entries[0].Path)
	if err != nil {
		return nil, err
	}
	g := &grid{pos: pos, types: map[string]dialect.Type{}}
	for _, c := range columns {
		g.names = append(g.names, mapping.Name{Text: c.Name, Pos: pos})
		if c.Type.Kind != dialect.Text {
			g.types[fold(c.Name)] = c.Type
		}
	}
	export := func(w io.Writer) error { return source.Export(ctx, file.Request{Columns: columns}, w) }
	return g, wire.EachRow(columns, export, func(fields [][]byte) error {
		if len(g.rows) == maxRows {
			return diag.Invalidf(diag.Pos{File: path}, "it has more than %d rows, the most that a test can hold", maxRows)
		}
		cells := row{}
		for i, field := range fields {
			if field == nil {
				continue
			}
			text, err := wire.AppendText(nil, field, columns[i].Type)
			if err != nil {
				return err
			}
			cell := mapping.Value{Kind: mapping.String, Text: string(text), Pos: pos}
			if !typed {
				cell.Kind = kindOf(cell.Text)
			}
			cells[fold(columns[i].Name)] = cell
		}
		g.rows = append(g.rows, cells)
		return nil
	})
}

var (
	plainNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)
	isoTime     = regexp.MustCompile(`^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(Z|[+-]\d\d(?::?\d\d)?)?)?$`)
)

// kindOf reads a field of CSV as YAML would.
func kindOf(text string) mapping.ValueKind {
	switch {
	case plainNumber.MatchString(text):
		return mapping.Number
	case text == "true" || text == "false":
		return mapping.Bool
	}
	return mapping.String
}

// spell gives a cell's text, which for a list or a map is JSON.
func spell(v mapping.Value) string {
	var parts []string
	for _, item := range v.Items {
		parts = append(parts, asJSON(item))
	}
	for _, field := range v.Fields {
		parts = append(parts, asJSON(mapping.Value{Kind: mapping.String, Text: field.Name.Text})+":"+asJSON(field.Value))
	}
	switch v.Kind {
	case mapping.List:
		return "[" + strings.Join(parts, ",") + "]"
	case mapping.Map:
		return "{" + strings.Join(parts, ",") + "}"
	}
	return v.Text
}

func asJSON(v mapping.Value) string {
	switch v.Kind {
	case mapping.Null:
		return "null"
	case mapping.String:
		text, _ := json.Marshal(v.Text) // text always can be
		return string(text)
	}
	return spell(v)
}

// typeOfValues is the type that all of a column's values look like, or text.
func typeOfValues(name string, grids []*grid) dialect.Type {
	var common dialect.Type
	for _, g := range grids {
		for _, cells := range g.rows {
			own := cmp.Or(g.types[name], typeOfValue(cells[name]))
			var ok bool
			if common.Kind == dialect.TimestampTZ && (own.Kind == dialect.Date || own.Kind == dialect.Timestamp) {
				continue
			} else if own.Kind == dialect.TimestampTZ && (common.Kind == dialect.Date || common.Kind == dialect.Timestamp) {
				common = own
			} else if common, ok = dialect.Common(common, own); !ok {
				return flow.TextType
			}
		}
	}
	return cmp.Or(common, flow.TextType)
}

func typeOfValue(v mapping.Value) dialect.Type {
	switch v.Kind {
	case mapping.Null:
		return dialect.Type{}
	case mapping.Bool:
		return dialect.Type{Kind: dialect.Boolean}
	case mapping.List, mapping.Map:
		return dialect.Type{Kind: dialect.JSON}
	case mapping.Number:
		return typeOfNumber(v.Text)
	}
	switch match := isoTime.FindStringSubmatch(v.Text); {
	case match == nil:
		return flow.TextType
	case match[1] == "":
		return dialect.Type{Kind: dialect.Date}
	case match[2] == "":
		return dialect.Type{Kind: dialect.Timestamp, Scale: flow.InstantType.Scale}
	}
	return flow.InstantType
}

func typeOfNumber(text string) dialect.Type {
	// wholeDigits leaves room for sums and products.
	const wholeDigits = 12
	if _, err := strconv.ParseInt(text, 10, 32); err == nil {
		return flow.IntegerType
	}
	if _, err := strconv.ParseInt(text, 10, 64); err == nil {
		return flow.BigintType
	}
	if strings.ContainsAny(text, "eE") {
		return dialect.Type{Kind: dialect.Float, Bits: 64}
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return dialect.Type{Kind: dialect.Decimal, Precision: max(len(whole), wholeDigits) + len(fraction), Scale: len(fraction)}
}
