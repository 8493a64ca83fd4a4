package local

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

// maxRead bounds a file that becomes a result.
const maxRead = 64 << 20

// Folder is where some steps work. Only its owner can read what they write.
type Folder struct {
	Dir string
	// Project is what a program's path is relative to.
	Project string
	// Mask hides the project's passwords in a text.
	Mask func(string) string
}

// Do runs a step that has no pipe, given its text and its input, and gives its result.
func (f Folder) Do(ctx context.Context, step module.Local, text, input string) ([]module.Row, error) {
	switch {
	case step.Run:
		return f.run(ctx, step, text, input)
	case step.Read != "":
		return f.read(step.Read)
	}
	text = strings.TrimSpace(text)
	if text != "" {
		text += "\n"
	}
	return nil, os.WriteFile(filepath.Join(f.Dir, step.Write), []byte(text), 0o600)
}

// read takes a file that is not there for an empty one, as a program leaves when it has nothing to report.
func (f Folder) read(name string) ([]module.Row, error) {
	file, err := os.Open(filepath.Join(f.Dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxRead+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxRead {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxRead>>20)
	}
	var rows []module.Row
	text, start, quoted := strings.ToValidUTF8(string(content), "\uFFFD"), 0, false
	for i := range len(text) {
		quoted = quoted != (text[i] == '"')
		if text[i] == '\n' && !quoted || i == len(text)-1 {
			rows, start = append(rows, module.Row{"text": strings.TrimRight(text[start:i+1], "\r\n")}), i+1
		}
	}
	return rows, nil
}

// WriteRows writes a stream of package wire as CSV in which nothing is in doubt: NULL is an empty field, and every
// value is quoted. Its result counts the rows, and those of them in which every value is NULL or empty.
func (f Folder) WriteRows(name string, columns []dialect.Column, from io.Reader) (written int64, result []module.Row, err error) {
	file, err := os.OpenFile(filepath.Join(f.Dir, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return 0, nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	out, rows := bufio.NewWriterSize(file, 64<<10), wire.NewReader(from, columns)
	// The program that reads the file might round what does not fit.
	fitter, err := wire.NewFitter(columns, columns)
	var blank int64
	var line, value []byte
	for ; err == nil; written++ {
		var fields [][]byte
		if fields, err = rows.Next(); errors.Is(err, io.EOF) {
			return written, []module.Row{{"rows": strconv.FormatInt(written, 10), "blank": strconv.FormatInt(blank, 10)}}, out.Flush()
		} else if err == nil {
			err = fitter.Fit(fields)
		}
		line = line[:0]
		filled := false
		for i := 0; i < len(fields) && err == nil; i++ {
			if fields[i] != nil {
				value, err = wire.AppendText(value[:0], fields[i], columns[i].Type)
				line, filled = appendQuoted(line, value), filled || len(value) > 0
			}
			line = append(line, ',')
		}
		if err == nil {
			line[len(line)-1] = '\n'
			if !filled {
				blank++
			}
			_, err = out.Write(line)
		}
	}
	return 0, nil, err
}

func appendQuoted(to, value []byte) []byte {
	to = append(to, '"')
	for {
		before, after, found := bytes.Cut(value, []byte{'"'})
		to, value = append(append(to, before...), '"'), after
		if !found {
			return to
		}
		to = append(to, '"')
	}
}
