package textfile

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"strings"

	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
)

// Dialect says how delimited text is split.
type Dialect struct {
	// Delimiter is empty for a file of one column.
	Delimiter string
	// Spaced means that one space after a delimiter belongs to the delimiter.
	Spaced bool
	// Quote encloses a field, and Escape takes the meaning from the mark after it. Each is 0 if there is none.
	Quote, Escape byte
	// Trusted means that the user has named the quote, so that a pair of them is never doubted.
	Trusted bool
	// Shape is zero while the header is being looked for.
	Shape Shape
}

// delimited reads RFC 4180 text. Unlike encoding/csv, it tells "" from an empty field, keeps the line ends inside
// quotes and the empty lines, and carries on at the next line after a quote that is not closed.
type delimited struct {
	Dialect
	lines     *lines
	delimiter []byte
	row       record.Record
	fields    []span
	unescaped []byte
}

// span is a field's place in its row, which unlike a slice survives the row's growing.
type span struct {
	from, to        int
	quoted, escaped bool
}

// Delimited opens the file as delimited text, below its first skip lines.
func (f File) Delimited(ctx context.Context, d Dialect, skip int) (record.Reader, error) {
	l, err := f.linesBelow(ctx, skip)
	if err != nil {
		return nil, err
	}
	return &delimited{Dialect: d, lines: l, delimiter: []byte(d.Delimiter)}, nil
}

// DeclaredDelimiter returns the delimiter that a first line such as sep=; gives to spreadsheets, if there is one.
func (f File) DeclaredDelimiter(ctx context.Context) (string, error) {
	l, err := f.lines(ctx)
	if err != nil {
		return "", err
	}
	defer l.Close()
	line, err := l.read()
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	const prefix = "sep="
	line = bytes.Trim(line, `"`)
	if len(line) == len(prefix)+1 && strings.EqualFold(string(line[:len(prefix)]), prefix) {
		return string(line[len(prefix):]), nil
	}
	return "", nil
}

func (f File) linesBelow(ctx context.Context, skip int) (*lines, error) {
	l, err := f.lines(ctx)
	if err != nil {
		return nil, err
	}
	if err := l.skipTo(skip); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (d *delimited) Close() error { return d.lines.Close() }

func (d *delimited) Read() (*record.Record, error) {
	line, err := d.lines.read()
	if err != nil {
		return nil, err
	}
	d.row = record.Record{Cells: d.row.Cells[:0], Line: d.lines.first, Raw: line}
	if len(d.delimiter) == 1 && !d.Spaced && len(line) < record.MaxColumns && !holds(line, d.Quote) && !holds(line, d.Escape) {
		d.splitPlain(line)
		return &d.row, nil
	}
	if err = d.split(); err == nil && d.row.Fault == "" && d.lines.last > d.lines.first {
		err = d.checkSpan()
	}
	if err != nil {
		return nil, err
	}
	if d.row.Fault != "" {
		d.row.Raw, err = d.lines.shrink()
		return &d.row, err
	}
	d.cut()
	return &d.row, nil
}

func holds(text []byte, mark byte) bool { return mark != 0 && bytes.IndexByte(text, mark) >= 0 }

// splitPlain is the short way through the usual line, which has no quotes. It looks at eight bytes at a time, since
// fields are too short to repay a call of bytes.IndexByte each.
func (d *delimited) splitPlain(line []byte) {
	const word, ones, lowBits = 8, 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	cells, delimiter := d.row.Cells, d.delimiter[0]
	start, at := 0, 0
	for ; at+word <= len(line); at += word {
		diff := binary.LittleEndian.Uint64(line[at:]) ^ ones*uint64(delimiter)
		// Found has the top bit set in just those bytes of diff that are zero.
		for found := ^(diff&lowBits + lowBits | diff | lowBits); found != 0; found &= found - 1 {
			end := at + bits.TrailingZeros64(found)/8
			cells, start = append(cells, bare(line[start:end])), end+1
		}
	}
	for ; at < len(line); at++ {
		if line[at] == delimiter {
			cells, start = append(cells, bare(line[start:at])), at+1
		}
	}
	cells = append(cells, bare(line[start:]))
	d.row.Cells = cells
}

func bare(text []byte) record.Cell {
	form := record.Bare
	if len(text) == 0 {
		form = record.Null
	}
	return record.Cell{Text: text, Form: form}
}

// split finds the row's fields, taking in more lines while a quote is open or a line end is escaped.
func (d *delimited) split() (err error) {
	d.fields = d.fields[:0]
	for at := 0; len(d.fields) < record.MaxColumns; {
		field := span{from: at}
		if d.Quote != 0 && at < len(d.row.Raw) && d.row.Raw[at] == d.Quote {
			if field, err = d.quotedField(at + 1); err != nil || d.row.Fault != "" {
				return err
			}
			at = field.to + 1
		}
		end, err := d.fieldEnd(at)
		if err != nil {
			return err
		}
		if !field.quoted {
			field.to = end
		} else if end > at && len(bytes.TrimLeft(d.row.Raw[at:end], " ")) > 0 {
			d.row.Fault = fmt.Sprintf("the quote that opens field %d is not closed at the field's end", len(d.fields)+1)
			if d.Escape == 0 && d.row.Raw[field.to-1] == '\\' {
				d.row.Fault += " (if a backslash escapes quotes in this file, set `escape: '\\'`)"
			}
			return nil
		}
		field.escaped = field.escaped || holds(d.row.Raw[field.from:field.to], d.Escape)
		d.fields = append(d.fields, field)
		if end == len(d.row.Raw) {
			return nil
		}
		at = end + len(d.delimiter)
		if d.Spaced && at < len(d.row.Raw) && d.row.Raw[at] == ' ' {
			at++
		}
	}
	d.row.Fault = record.TooWide
	return nil
}

// find gives the place of the next mark that is not escaped. If there is none it gives the row's length, or one more if
// the row's last character escapes the line end.
func (d *delimited) find(mark []byte, at int) int {
	raw := d.row.Raw
	if d.Escape == 0 {
		if length := bytes.Index(raw[at:], mark); length >= 0 && len(mark) > 0 {
			return at + length
		}
		return len(raw)
	}
	for ; at < len(raw) && (len(mark) == 0 || !bytes.HasPrefix(raw[at:], mark)); at++ {
		if raw[at] == d.Escape {
			at++
		}
	}
	return at
}

// extend adds the next line to the row, and reports whether there was one.
func (d *delimited) extend() (bool, error) {
	raw, err := d.lines.extend()
	if errors.Is(err, io.EOF) {
		d.row.Raw = d.lines.row()
		return false, nil
	}
	d.row.Raw = raw
	return err == nil, err
}

// fieldEnd finds the next delimiter, or the row's end.
func (d *delimited) fieldEnd(at int) (int, error) {
	for {
		if end := d.find(d.delimiter, at); end <= len(d.row.Raw) {
			return end, nil
		}
		at = len(d.row.Raw)
		if more, err := d.extend(); !more {
			return at, err
		}
	}
}

// quotedField finds the quote that closes the field whose text starts at from.
func (d *delimited) quotedField(from int) (span, error) {
	field, quote := span{from: from, to: from, quoted: true}, []byte{d.Quote}
	for {
		field.to = min(d.find(quote, field.to), len(d.row.Raw))
		switch {
		case field.to == len(d.row.Raw):
			if more, err := d.extend(); !more {
				d.row.Fault = fmt.Sprintf("the quote that opens field %d is never closed", len(d.fields)+1)
				return field, err
			}
		case field.to+1 < len(d.row.Raw) && d.row.Raw[field.to+1] == d.Quote:
			field.to, field.escaped = field.to+2, true
		default:
			return field, nil
		}
	}
}

// cut turns the fields into cells.
func (d *delimited) cut() {
	d.unescaped = d.unescaped[:0]
	for _, field := range d.fields {
		cell := bare(d.row.Raw[field.from:field.to])
		if field.escaped {
			cell.Text = d.unescape(cell.Text, field.quoted)
		}
		// Text that had to be escaped is no spelling of NULL: \\N is text where \N is NULL.
		if field.quoted || len(cell.Text) < field.to-field.from {
			cell.Form = record.Quoted
		}
		d.row.Cells = append(d.row.Cells, cell)
	}
}

// controls are the characters that the text dumps of PostgreSQL and MySQL spell as a backslash and a letter.
var controls = [256]byte{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v'}

// unescape keeps an escape that stands before an ordinary character, as in C:\data or \N.
func (d *delimited) unescape(text []byte, quoted bool) []byte {
	start := len(d.unescaped)
	for i := 0; i < len(text); i++ {
		c := text[i]
		if escapes := c == d.Escape && c != 0; i+1 < len(text) && (escapes || quoted && c == d.Quote) {
			switch next := text[i+1]; {
			case next == c, next == d.Quote, next == '\r', next == '\n', holds(d.delimiter, next):
				c, i = next, i+1
			case c == '\\' && d.Quote == 0 && controls[next] != 0:
				c, i = controls[next], i+1
			}
		}
		d.unescaped = append(d.unescaped, c)
	}
	return d.unescaped[start:]
}
