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

	"github.com/kmrun/kmrun/engine/driver/file/internal/record"
)

// Dialect says how delimited text is split.
type Dialect struct {
	// Delimiter is empty for a file of one column.
	Delimiter string
	// Spaced means that one space after a delimiter belongs to the delimiter.
	Spaced bool
}

// delimited reads RFC 4180 text. Unlike encoding/csv, it tells "" from an empty field, keeps the line ends inside
// quotes and the empty lines, and carries on at the next line after a quote that is not closed.
type delimited struct {
	lines     *lines
	delimiter []byte
	spaced    bool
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
	return &delimited{lines: l, delimiter: []byte(d.Delimiter), spaced: d.Spaced}, nil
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
	if line = bytes.Trim(line, `"`); len(line) == len(prefix)+1 && strings.EqualFold(string(line[:len(prefix)]), prefix) {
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
	if len(d.delimiter) == 1 && !d.spaced && len(line) < record.MaxColumns && bytes.IndexByte(line, '"') < 0 {
		d.splitPlain(line)
		return &d.row, nil
	}
	if err := d.split(); err != nil {
		return nil, err
	}
	if d.row.Fault != "" {
		d.row.Raw, err = d.lines.shrink()
		return &d.row, err
	}
	d.cut()
	return &d.row, nil
}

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

// split finds the row's fields, taking in more lines while a quote is open.
func (d *delimited) split() error {
	d.fields = d.fields[:0]
	for at := 0; len(d.fields) < record.MaxColumns; {
		field := span{from: at}
		if at < len(d.row.Raw) && d.row.Raw[at] == '"' {
			var err error
			if field, err = d.quotedField(at + 1); err != nil || d.row.Fault != "" {
				return err
			}
			at = field.to + 1
		}
		rest := d.row.Raw[at:]
		length := bytes.Index(rest, d.delimiter)
		last := length < 0 || len(d.delimiter) == 0
		if last {
			length = len(rest)
		}
		if !field.quoted {
			field.to = at + length
		} else if length > 0 && len(bytes.TrimLeft(rest[:length], " ")) > 0 {
			d.row.Fault = fmt.Sprintf("the quote that opens field %d is not closed at the field's end", len(d.fields)+1)
			return nil
		}
		if d.fields = append(d.fields, field); last {
			return nil
		}
		if at += length + len(d.delimiter); d.spaced && at < len(d.row.Raw) && d.row.Raw[at] == ' ' {
			at++
		}
	}
	d.row.Fault = fmt.Sprintf("the row has more fields than the limit of %d", record.MaxColumns)
	return nil
}

// quotedField finds the quote that closes the field whose text starts at from.
func (d *delimited) quotedField(from int) (span, error) {
	field := span{from: from, to: from, quoted: true}
	for {
		length := bytes.IndexByte(d.row.Raw[field.to:], '"')
		if length < 0 {
			field.to = len(d.row.Raw)
			var err error
			if d.row.Raw, err = d.lines.extend(); errors.Is(err, io.EOF) {
				d.row.Fault = fmt.Sprintf("the quote that opens field %d is never closed", len(d.fields)+1)
				return field, nil
			} else if err != nil {
				return field, err
			}
			continue
		}
		if field.to += length; field.to+1 == len(d.row.Raw) || d.row.Raw[field.to+1] != '"' {
			return field, nil
		}
		field.to, field.escaped = field.to+2, true
	}
}

// cut turns the fields into cells.
func (d *delimited) cut() {
	d.unescaped = d.unescaped[:0]
	for _, field := range d.fields {
		cell := bare(d.row.Raw[field.from:field.to])
		if field.quoted {
			cell.Form = record.Quoted
		}
		if field.escaped {
			cell.Text = d.unescape(cell.Text)
		}
		d.row.Cells = append(d.row.Cells, cell)
	}
}

func (d *delimited) unescape(text []byte) []byte {
	start := len(d.unescaped)
	for quote := bytes.IndexByte(text, '"'); quote >= 0; quote = bytes.IndexByte(text, '"') {
		d.unescaped, text = append(d.unescaped, text[:quote+1]...), text[quote+2:]
	}
	d.unescaped = append(d.unescaped, text...)
	return d.unescaped[start:]
}
