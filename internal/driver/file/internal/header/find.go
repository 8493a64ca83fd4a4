package header

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
)

// maxPreamble is how many rows that are not empty may stand above a header that has to be found.
const maxPreamble = 30

// Options are what the mapping says about a file's top.
type Options struct {
	File string // for messages
	// Absent means that the file has no header, and Promised that it has one however it looks.
	Absent, Promised bool
	// Placed means that the first row that is not empty is the header.
	Placed bool
	// Names, if any, stand in for the header's.
	Names []string
	// Expected are names that the header may hold.
	Expected []string
}

// Table is the shape of a file's table.
type Table struct {
	// Headings has one entry for each field up to the last column. It is empty for a field that is only a margin.
	Headings []string
	// Line is where the header starts, and Raw is its text. Both are zero if there is none.
	Line int
	Raw  string
	// MaxFields is how many fields a row may have, with the empty ones at its end.
	MaxFields int
	// Doubt is the reason not to load the table, if there is one.
	Doubt error

	// Mentions counts the expected names in the header.
	Mentions int
	// TooWide is the first line near the top that has more fields than a table may, or 0.
	TooWide int

	score int
}

// Find reads the top of a grid.
func Find(r record.Reader, o Options) (Table, error) {
	rows, err := readSample(r)
	if err != nil {
		return Table{}, err
	}
	table, err := tableOf(rows, o)
	if at := slices.IndexFunc(rows, func(r row) bool { return r.fault == record.TooWide }); at >= 0 {
		table.TooWide = rows[at].line
	}
	return table, err
}

func tableOf(rows []row, o Options) (Table, error) {
	switch {
	case len(rows) == 0 && o.Absent && len(o.Names) > 0:
		return Table{Headings: o.Names, MaxFields: len(o.Names)}, nil
	case len(rows) == 0:
		return Table{}, diag.Errorf(diag.Refused, o.at(0), "the file is empty").WithHint("even a file with no rows needs its header")
	case o.Absent:
		return withoutHeader(rows, o), nil
	}
	expected := map[string]bool{}
	for _, name := range o.Expected {
		expected[record.Name(name)] = name != ""
	}
	at, doubt := locate(rows, expected, o)
	head, below := rows[at], rows[at+1:]
	table := shape(head, below)
	table.Line, table.Raw, table.Mentions = head.line, head.raw, head.mentions(expected)
	table.Headings = headings(head, below)
	switch {
	case head.fault != "":
		doubt = diag.Errorf(diag.Refused, o.at(head.line), "cannot read the header: %s", head.fault)
	case len(o.Names) > 0 && len(o.Names) != head.extent:
		doubt = diag.Errorf(diag.Refused, o.at(head.line), "the header has %d columns, but `names` has %d", head.extent, len(o.Names))
	case len(o.Names) > 0:
		table.Headings = o.Names
	case doubt == nil && !o.Placed && !o.Promised && table.Mentions == 0 && !head.allWords() && !head.headsFigures(below):
		doubt = diag.Errorf(diag.Refused, o.at(head.line), "the first row could be data or the header").
			WithHint("say which with `header: false` or `header: true`")
	}
	table.Doubt = doubt
	return table, nil
}

// locate picks the header. A row takes the place of an earlier one only on evidence, because a header above a
// ragged row looks much like a title above a header.
func locate(rows []row, expected map[string]bool, o Options) (at int, doubt error) {
	for i := 1; i < min(len(rows), maxPreamble+1) && !o.Placed; i++ {
		current, rival, below := rows[at], rows[i], rows[i+1:]
		wider := rival.filled > current.filled
		lead := rival.countHeld(below) - current.countHeld(below)
		if rival.afterBlank && wider && current.filled == 1 {
			lead++
		}
		mentioned, rivalMentioned := current.mentions(expected), rival.mentions(expected)
		switch {
		case rivalMentioned > mentioned && (wider || rival.afterBlank || rivalMentioned > 1) && lead >= 0:
			at, doubt = i, nil
		case rivalMentioned < mentioned, lead < 0, rival.fault != "":
		case !wider:
			if rival.afterBlank && mentioned == 0 && !current.allWords() && rival.allWords() && rival.headsFigures(below) {
				at, doubt = i, nil
			}
		case rival.allWords() && (rival.afterBlank && lead > 0 || current.filled == 1 && rival.headsFigures(below)):
			at, doubt = i, nil
		case doubt == nil && (rival.headsFigures(below) && rival.allWords() || lead > 0 && (rival.allWords() || current.filled == 1 && !isFigure(rival.cells[0]))):
			at, doubt = i, diag.Errorf(diag.Refused, o.at(rival.line), "the header could be this line or line %d", current.line).
				WithHint("say how many lines are above it: `skip: %d` or `skip: %d`", rival.line-1, current.line-1)
		}
	}
	return at, doubt
}

func withoutHeader(rows []row, o Options) Table {
	names := o.Names
	if len(names) == 0 {
		for i := range rows[0].cells {
			names = append(names, unnamed(i))
		}
	}
	table := shape(row{cells: names, extent: len(names)}, rows)
	table.Headings = names
	return table
}

// shape scores a header by the rows below it. An empty field at a row's end is allowed only where the header or every
// row has one: in a single row it is the mark of an unquoted delimiter, which has shifted the values.
func shape(head row, below []row) Table {
	table := Table{MaxFields: len(head.cells), score: 2*head.countHeld(below) - len(below)}
	if head.strayQuote {
		table.score--
	}
	if head.countHeld(below)*2 > len(below) {
		narrowest := slices.MinFunc(below, func(a, b row) int { return len(a.cells) - len(b.cells) })
		table.MaxFields = max(table.MaxFields, len(narrowest.cells))
	}
	return table
}

func headings(head row, below []row) []string {
	names := slices.Clone(head.cells[:head.extent])
	for i, name := range names {
		if name == "" && slices.ContainsFunc(below, func(r row) bool { return r.cell(i) != "" }) {
			names[i] = unnamed(i)
		}
	}
	return names
}

func unnamed(i int) string { return fmt.Sprintf("column%d", i+1) }

func (o Options) at(line int) diag.Pos { return diag.Pos{File: o.File, Line: line} }

// Best picks the delimiter that gives the best table, from tables that Find returned for each. It is empty if the
// file has one column.
func Best(tables map[string]Table, o Options) (string, error) {
	var best []string
	for delimiter, table := range tables {
		if len(table.Headings) < 2 {
			continue
		}
		lead := 1
		if len(best) > 0 {
			lead = table.Mentions - tables[best[0]].Mentions
			if lead == 0 {
				lead = table.score - tables[best[0]].score
			}
		}
		if lead > 0 {
			best = best[:0]
		}
		if lead >= 0 {
			best = append(best, delimiter)
		}
	}
	slices.Sort(best)
	if len(best) > 1 && (!o.Absent || tables[best[0]].score > 0) {
		return "", diag.Errorf(diag.Refused, o.at(max(1, tables[best[0]].Line)), "the delimiter could be %q or %q", best[0], best[1]).
			WithHint("say which with `delimiter: %q`", best[1])
	}
	return strings.Join(best[:min(1, len(best))], ""), nil
}
