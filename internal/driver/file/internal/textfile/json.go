package textfile

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
)

// JSONLines opens the file as one JSON object to a line. Each record's cells are its keys and values in turn.
func (f File) JSONLines(ctx context.Context, skip int) (record.Reader, error) {
	l, err := f.linesBelow(ctx, skip)
	if err != nil {
		return nil, err
	}
	return &jsonLines{lines: l}, nil
}

type jsonLines struct {
	lines  *lines
	object object
}

func (j *jsonLines) Close() error { return j.lines.Close() }

func (j *jsonLines) Read() (*record.Record, error) {
	for {
		line, err := j.lines.read()
		if err != nil {
			return nil, err
		}
		line = bytes.TrimSpace(line)
		if len(line) == 0 {
			continue
		}
		return j.object.split(line, j.lines.first), nil
	}
}

// JSON opens the file as an array of objects, or as objects that follow one another. Its records are those of JSONLines.
func (f File) JSON(ctx context.Context) (record.Reader, error) {
	s, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	j := &jsonDocument{stream: s, text: bufio.NewReaderSize(s, bufferSize)}
	j.decoder = json.NewDecoder(readerFunc(j.feed))
	if mark, _ := j.text.Peek(len(byteOrderMark)); string(mark) == byteOrderMark { // an error comes again with the next read
		_, err = j.text.Discard(len(mark))
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return j, nil
}

type jsonDocument struct {
	stream   *stream
	text     *bufio.Reader
	decoder  *json.Decoder
	inArray  bool
	newlines int // handed to the decoder so far
	pending  int // bytes handed to the decoder since the last element
	ahead    bytes.Buffer
	element  json.RawMessage
	object   object
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// feed hands text to the decoder in small pieces, since finding a line's number costs as much as it has read ahead.
func (j *jsonDocument) feed(p []byte) (int, error) {
	const piece = 1024
	if j.pending > record.MaxBytes {
		return 0, j.stream.tooLong(j.line())
	}
	if j.pending < piece*piece/16 {
		p = p[:min(len(p), piece)]
	}
	n, err := j.text.Read(p)
	j.newlines += bytes.Count(p[:n], []byte("\n"))
	j.pending += n
	return n, err
}

// line is the number of the line at which the decoder stands.
func (j *jsonDocument) line() int {
	j.ahead.Reset()
	_, _ = j.ahead.ReadFrom(j.decoder.Buffered()) // both ends are memory
	return 1 + j.newlines - bytes.Count(j.ahead.Bytes(), []byte("\n"))
}

func (j *jsonDocument) Close() error { return j.stream.Close() }

func (j *jsonDocument) Read() (*record.Record, error) {
	if err := j.passBrackets(); err != nil {
		return nil, j.explain(err)
	}
	if err := j.decoder.Decode(&j.element); err != nil {
		return nil, j.explain(err)
	}
	j.pending = 0
	line := j.line() - bytes.Count(j.element, []byte("\n"))
	if err := j.stream.check(j.element, line); err != nil {
		return nil, err
	}
	return j.object.split(j.element, line), nil
}

// passBrackets moves the decoder into and out of top-level arrays, up to the next row.
func (j *jsonDocument) passBrackets() error {
	for {
		if more := j.decoder.More(); more && (j.inArray || !j.atBracket()) {
			return nil
		}
		if _, err := j.decoder.Token(); err != nil {
			return err
		}
		j.inArray = !j.inArray
	}
}

func (j *jsonDocument) atBracket() bool {
	var next [1]byte
	n, _ := j.decoder.Buffered().Read(next[:]) // More has just buffered it
	return n == 1 && next[0] == '['
}

// explain places a syntax error. Unlike in JSON Lines, no later row can be found after one.
func (j *jsonDocument) explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) && j.inArray {
		return diag.Errorf(diag.Refused, j.stream.at(j.newlines+1), "the JSON is cut short")
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); !ok {
		return err
	}
	line := j.line()
	rest := bytes.TrimLeft(j.ahead.Bytes(), ", \t\r\n")
	line += bytes.Count(j.ahead.Bytes()[:j.ahead.Len()-len(rest)], []byte("\n"))
	if first, _, _ := bytes.Cut(rest, []byte("\n")); len(first) > 0 && first[0] >= 0xfe {
		return j.stream.check(first, line)
	}
	return diag.Errorf(diag.Refused, j.stream.at(line), "the row that starts here is not JSON: %w", err)
}
