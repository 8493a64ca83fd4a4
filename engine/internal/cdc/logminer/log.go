package logminer

import (
	"encoding/binary"
	"fmt"
	"os"
)

// blockSize is how much of a log's file is read at a time.
const blockSize = 128 << 10

// log is a sequence of records whose older part may be in a temporary file. Records leave only from its end.
type log struct {
	file *os.File
	// spilled is the length of the file's part, and tail the rest.
	spilled int64
	tail    []byte
	// block is a copy of the file from blockAt on.
	block   []byte
	blockAt int64
}

func (l *log) size() int64 { return l.spilled + int64(len(l.tail)) }

// memory is how many bytes it holds on to.
func (l *log) memory() int { return cap(l.tail) + cap(l.block) }

// add appends a record, and spills once the tail has reached limit.
func (l *log) add(r record, limit int) error {
	l.tail = append(l.tail, r...)
	if len(l.tail) < limit {
		return nil
	}
	return l.spill()
}

func (l *log) spill() (err error) {
	if l.file == nil {
		if l.file, err = os.CreateTemp("", "kmrun-redo-"); err != nil {
			return diskError(err)
		}
		// Where an open file can be removed, not even a killed process leaves it behind.
		_ = os.Remove(l.file.Name())
	}
	if _, err := l.file.WriteAt(l.tail, l.spilled); err != nil {
		return diskError(err)
	}
	l.spilled, l.tail, l.block = l.size(), l.tail[:0], nil
	return nil
}

func diskError(err error) error {
	return fmt.Errorf("open transactions cannot be kept on disk; make room, or set TMPDIR to another folder: %w", err)
}

// bytes returns a range that lies within one record. It is valid until the next call. When it has to read the file, it
// reads on in the direction of travel.
func (l *log) bytes(from, to int64, backward bool) ([]byte, error) {
	if from >= l.spilled {
		return l.tail[from-l.spilled : to-l.spilled], nil
	}
	if from < l.blockAt || to > l.blockAt+int64(len(l.block)) {
		start, end := from, min(max(to, from+blockSize), l.spilled)
		if backward {
			start, end = max(min(from, to-blockSize), 0), to
		}
		if int64(cap(l.block)) < end-start {
			l.block = make([]byte, end-start)
		}
		l.block, l.blockAt = l.block[:end-start], start
		if _, err := l.file.ReadAt(l.block, start); err != nil {
			return nil, diskError(err)
		}
	}
	return l.block[from-l.blockAt : to-l.blockAt], nil
}

// each visits the records that are not undone, in order.
func (l *log) each(visit func(record) error) error {
	for at := int64(0); at < l.size(); {
		length, err := l.bytes(at, at+lengthSize, false)
		if err != nil {
			return err
		}
		next := at + int64(binary.LittleEndian.Uint32(length))
		r, err := l.bytes(at, next, false)
		if err == nil && !record(r).is(undone) {
			err = visit(r)
		}
		at = next
		if err != nil {
			return err
		}
	}
	return nil
}

// before returns the record that ends at an offset, which is above 0.
func (l *log) before(end int64) (record, error) {
	length, err := l.bytes(end-lengthSize, end, true)
	if err != nil {
		return nil, err
	}
	return l.bytes(end-int64(binary.LittleEndian.Uint32(length)), end, true)
}

// cancel marks the record that before has just returned as undone, and drops the undone ones at the log's end.
func (l *log) cancel(r record, end int64) (err error) {
	r.mark(undone)
	if end < l.size() {
		if start := end - int64(len(r)); start < l.spilled {
			if _, err := l.file.WriteAt(r[:atBody], start); err != nil {
				return diskError(err)
			}
		}
		return nil
	}
	for err == nil && r.is(undone) {
		l.cut(l.size() - int64(len(r)))
		if l.size() == 0 {
			return nil
		}
		r, err = l.before(l.size())
	}
	return err
}

// cut drops the records from an offset on.
func (l *log) cut(size int64) {
	l.spilled = min(l.spilled, size)
	l.tail = l.tail[:size-l.spilled]
}

func (l *log) close() {
	if l.file != nil {
		_ = l.file.Close()
		_ = os.Remove(l.file.Name())
	}
	*l = log{}
}
