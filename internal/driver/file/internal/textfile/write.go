package textfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/transform"

	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
)

// Speller appends a row's text, without a line end.
type Speller func(line []byte, cells []record.Cell) []byte

// Writer writes rows as lines, in a file's encoding and compression.
type Writer struct {
	file    File
	spell   Speller
	text    io.Writer
	layers  []func() error // to flush, from the last to the first
	newline string
	line    []byte
}

// Create starts a new version of the file in out. With keep, it starts with the file's present text.
func (f File) Create(ctx context.Context, out io.Writer, spell Speller, keep bool) (*Writer, error) {
	charset, err := Encoding(f.Encoding)
	if err != nil {
		return nil, err
	}
	w := &Writer{file: f, spell: spell, text: out, newline: "\n"}
	switch f.Compression {
	case Gzip:
		w.push(gzip.NewWriter(out))
	case Zstd:
		packer, err := zstd.NewWriter(out, zstd.WithEncoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		w.push(packer)
	}
	buffered := bufio.NewWriterSize(w.text, bufferSize)
	w.text, w.layers = buffered, append(w.layers, buffered.Flush)
	if charset != nil {
		w.push(transform.NewWriter(w.text, charset.NewEncoder()))
	}
	if strings.EqualFold(f.Encoding, "utf-16") {
		_, err = io.WriteString(w.text, byteOrderMark)
	}
	if err == nil && keep {
		err = w.copyOld(ctx)
	}
	return w, err
}

func (w *Writer) push(layer io.WriteCloser) {
	w.text, w.layers = layer, append(w.layers, layer.Close)
}

// copyOld copies the file's text, ends its last line if need be, and adopts its kind of line end.
func (w *Writer) copyOld(ctx context.Context) error {
	old, err := w.file.lines(ctx)
	if err != nil {
		return err
	}
	defer old.Close()
	ended := true
	if _, err := w.text.Write(old.buf[:old.next]); err != nil { // the byte-order mark, if any
		return err
	}
	for {
		if _, err := old.read(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		ending := old.buf[old.stop:old.next]
		ended = bytes.IndexByte(ending, old.newline) >= 0
		if ended && old.last == 1 {
			w.newline = string(ending)
		}
		if _, err := w.text.Write(old.buf[old.start:old.next]); err != nil {
			return err
		}
	}
	if !ended {
		_, err = io.WriteString(w.text, w.newline)
	}
	return err
}

func (w *Writer) Write(cells []record.Cell) error {
	w.line = append(w.spell(w.line[:0], cells), w.newline...)
	_, err := w.text.Write(w.line)
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[repertoireError](err); ok {
		return record.Unwritable{Column: -1, Reason: "it has a character that " + w.file.Encoding + " lacks"}
	}
	return err
}

// repertoireError is how x/text reports a character that an encoding lacks.
type repertoireError interface {
	error
	Replacement() byte
}

func (w *Writer) Finish() error {
	for i := len(w.layers) - 1; i >= 0; i-- {
		if err := w.layers[i](); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) Close() error { return nil }
