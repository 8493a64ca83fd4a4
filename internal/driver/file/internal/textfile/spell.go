package textfile

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
	"github.com/kmrun/kmrun/internal/driver/file/internal/value"
)

// CSV says how to write delimited text.
type CSV struct {
	Delimiter string
	// Nulls are the texts that must be quoted to be text. The first is written for NULL.
	Nulls []string
	// SpreadsheetSafe puts an apostrophe before text that a spreadsheet would take for a formula.
	SpreadsheetSafe bool
}

// Speller spells rows so that Delimited reads the same cells back.
func (c CSV) Speller() Speller {
	// Any of the usual delimiters is quoted, so that none but the real one splits the file into a table.
	// A number's decimal comma is the exception.
	var special [256]bool
	for _, b := range []byte("\"\r\n;|\t" + c.Delimiter) {
		special[b] = true
	}
	null := ""
	if len(c.Nulls) > 0 {
		null = c.Nulls[0]
	}
	return func(line []byte, cells []record.Cell) []byte {
		for i, cell := range cells {
			if i > 0 {
				line = append(line, c.Delimiter...)
			}
			if cell.Form == record.Null {
				line = append(line, null...)
				continue
			}
			defuse := c.SpreadsheetSafe && cell.Form != record.Number && cell.Form != record.Float && isFormula(cell.Text)
			if defuse || c.needsQuotes(cell, &special) {
				line = appendQuoted(line, cell.Text, defuse)
			} else {
				line = append(line, cell.Text...)
			}
		}
		return line
	}
}

func (c CSV) needsQuotes(cell record.Cell, special *[256]bool) bool {
	text := cell.Text
	for _, b := range text {
		if special[b] || b == ',' && cell.Form != record.Number && cell.Form != record.Float {
			return true
		}
	}
	// PostgreSQL takes a line of \. for the end of the data.
	return len(text) == 0 || len(bytes.TrimSpace(text)) < len(text) || bytes.HasPrefix(text, []byte(byteOrderMark)) ||
		string(text) == `\.` || slices.ContainsFunc(c.Nulls, func(null string) bool { return null == string(text) })
}

func isFormula(text []byte) bool {
	start := bytes.TrimSpace(text)
	return len(text) > 0 && (text[0] == '\t' || text[0] == '\r') || len(start) > 0 && strings.IndexByte("=+-@", start[0]) >= 0
}

func appendQuoted(line, text []byte, defuse bool) []byte {
	line = append(line, '"')
	if defuse {
		line = append(line, '\'')
	}
	for quote := bytes.IndexByte(text, '"'); quote >= 0; quote = bytes.IndexByte(text, '"') {
		line, text = append(append(line, text[:quote+1]...), '"'), text[quote+1:]
	}
	return append(append(line, text...), '"')
}

// Objects spells rows as JSON objects with the given keys.
func Objects(keys []string) Speller {
	prefixes := make([][]byte, len(keys))
	for i, key := range keys {
		prefixes[i] = append(value.AppendJSON([]byte(","), record.Cell{Text: []byte(key), Form: record.Quoted}), ':')
	}
	prefixes[0][0] = '{'
	return func(line []byte, cells []record.Cell) []byte {
		for i, cell := range cells {
			line = append(line, prefixes[i]...)
			start := len(line)
			line = value.AppendJSON(line, cell)
			// A line end in valid JSON is white space between its tokens.
			for at := start; cell.Form == record.JSON && at < len(line); at++ {
				if line[at] == '\n' || line[at] == '\r' {
					line[at] = ' '
				}
			}
		}
		return append(line, '}')
	}
}
