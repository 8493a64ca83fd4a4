package textfile

import (
	"bytes"
	"fmt"

	"github.com/kmrun/kmrun/internal/diag"
)

// Shape is what a file's header says about the rows below it.
type Shape struct {
	HeaderLine           int
	MinFields, MaxFields int
}

func (s Shape) fits(fields int) bool { return s.MinFields <= fields && fields <= s.MaxFields }

// checkSpan looks at a row of several lines. Two stray quotes make such a row too, out of all the rows between them.
// The sign of that is that the lines have the table's number of fields when they are read one by one.
func (d *delimited) checkSpan() error {
	if d.Shape.MaxFields == 0 {
		return nil
	}
	lines, rows, laterRows := 0, 0, 0
	for line := range bytes.SplitSeq(d.row.Raw, []byte{d.lines.newline}) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		lines++
		if d.isRow(line) {
			rows++
			laterRows += min(lines-1, 1)
		}
	}
	switch {
	case laterRows == 0:
	case !d.Shape.fits(len(d.fields)):
		if d.lines.first > d.Shape.HeaderLine {
			d.row.Fault = fmt.Sprintf("the row continues to line %d, and then has %d fields in place of %d", d.lines.last, len(d.fields), d.Shape.MinFields)
		}
	case !d.Trusted && 2*rows > lines && !d.spansText():
		return diag.Errorf(diag.Refused, d.lines.at(d.lines.first),
			"a quote opens here and closes on line %d, but the lines look like separate rows", d.lines.last).
			WithHint("set `quote: none` if quotes are ordinary characters in this file, or `quote: '\"'` if this is one value with line ends in it")
	}
	return nil
}

// isRow reports whether a line would be a row of the table if no quote in it meant anything, or if those that pair up did.
func (d *delimited) isRow(line []byte) bool {
	if len(d.delimiter) == 0 {
		return true
	}
	fields, hidden := 0, 0
	opened := 0 // the number of the field that began with a quote
	for field := range bytes.SplitSeq(bytes.TrimRight(line, "\r"), d.delimiter) {
		fields++
		if len(field) > 0 && field[0] == d.Quote {
			opened = fields
		}
		if opened > 0 && len(field) > 0 && field[len(field)-1] == d.Quote {
			hidden, opened = hidden+fields-opened, 0
		}
	}
	return d.Shape.fits(fields) || d.Shape.fits(fields-hidden)
}

// spansText reports whether each field of several lines shows that it was quoted on purpose.
func (d *delimited) spansText() bool {
	for _, field := range d.fields {
		text := d.row.Raw[field.from:field.to]
		if field.quoted && bytes.IndexByte(text, d.lines.newline) >= 0 && !d.hasEscapedQuote(text) && !d.isProse(text) {
			return false
		}
	}
	return true
}

// hasEscapedQuote ignores a pair of quotes between delimiters, which may be an empty field of another row.
func (d *delimited) hasEscapedQuote(text []byte) bool {
	isMark := func(r rune) bool { return r == '\r' || r == '\n' || bytes.ContainsRune(d.delimiter, r) }
	for word := range bytes.FieldsFuncSeq(text, isMark) {
		if len(word) > 2 && bytes.IndexByte(word, d.Quote) >= 0 {
			return true
		}
	}
	return false
}

// isProse reports whether the delimiters in text are punctuation: a space follows some, and a line end all the others.
func (d *delimited) isProse(text []byte) bool {
	if d.Spaced || d.Delimiter != "," && d.Delimiter != ";" {
		return false
	}
	followedBy := func(next string) int { return bytes.Count(text, []byte(d.Delimiter+next)) }
	return followedBy(" ") > 0 && followedBy(" ")+followedBy("\r")+followedBy("\n") == followedBy("")
}
