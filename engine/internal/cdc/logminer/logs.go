package logminer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// thread is one instance's stream of redo.
type thread struct {
	number, sequence int64
	open             bool
	// written is the SCN of its last redo on disk. It had none between disabled and enabled.
	written, disabled, enabled int64
	// logs are in order of sequence, one for each.
	logs []logFile
}

// logFile holds one thread's redo from the SCN first to just before next.
type logFile struct {
	thread, sequence, first, next int64
	// name is empty for a log that has been deleted.
	name   string
	online bool
}

// endless is the next SCN of a log that is being written.
const endless = math.MaxInt64

// listing is the source's redo at one moment.
type listing struct {
	// now was the current SCN before the logs were listed.
	now     int64
	threads []*thread
	online  []logFile
	// A dictionary in the redo takes the logs from dictionaryFirst through dictionaryLast. They are 0 without one.
	dictionaryFirst, dictionaryLast int64
}

// take files a listed log. An archive is better than an online log, which may be overwritten.
func (l *listing) take(file logFile) {
	if file.online {
		l.online = append(l.online, file)
	}
	at := slices.IndexFunc(l.threads, func(t *thread) bool { return t.number == file.thread })
	if at < 0 {
		return // the thread began after now
	}
	t := l.threads[at]
	i, found := slices.BinarySearchFunc(t.logs, file.sequence, func(f logFile, sequence int64) int { return cmp.Compare(f.sequence, sequence) })
	switch {
	case !found:
		t.logs = slices.Insert(t.logs, i, file)
	case file.name != "" && (t.logs[i].name == "" || t.logs[i].online && !file.online):
		t.logs[i] = file
	}
}

// horizon is the SCN up to which every running instance says that it has written all its redo. One SCN may be half written.
func (l *listing) horizon() int64 {
	horizon := l.now
	for _, t := range l.threads {
		if t.open {
			horizon = min(horizon, max(t.written-1, t.finished()))
		}
	}
	return horizon
}

// finished is the last SCN of the logs that the thread has done with.
func (t *thread) finished() (scn int64) {
	for _, file := range t.logs {
		scn = max(scn, file.first-1)
		if file.next != endless {
			scn = max(scn, file.next-1)
		}
	}
	return scn
}

// missingLog is a hole in the logs. LogMiner itself would pass over one without a word.
type missingLog struct {
	thread, sequence, scn int64
	// deleted is false for a log that may only be on its way to the archive.
	deleted bool
}

func (m *missingLog) Error() string {
	if m.sequence == 0 {
		return fmt.Sprintf("no log of thread %d has the redo from SCN %d on", m.thread, m.scn)
	}
	return fmt.Sprintf("log %d of thread %d, with the redo from SCN %d on, is gone", m.sequence, m.thread, m.scn)
}

// cover returns the logs that have all the redo after one SCN and through another.
func (l *listing) cover(after, through int64) (files []logFile, err error) {
	for _, t := range l.threads {
		last := through
		if !t.open {
			last = min(last, t.written)
		}
		if last > after {
			if files, err = t.cover(files, after, last); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

// cover goes by sequences, since the SCNs of neighbouring logs need not meet.
func (t *thread) cover(files []logFile, after, through int64) ([]logFile, error) {
	// wanted is the sequence that has to come next, or 0 while that is not known.
	wanted, reached := int64(0), after+1
	for _, file := range t.logs {
		if file.next <= after+1 {
			wanted = file.sequence + 1
			continue
		}
		isFirst := file.sequence == 1 || t.disabled <= after+1 && after < t.enabled && file.first <= t.enabled
		switch {
		case file.sequence != wanted && (reached > after+1 || file.first > reached && !isFirst):
			return nil, &missingLog{thread: t.number, sequence: wanted, scn: reached}
		case file.first > through:
			return files, nil
		case file.name == "":
			return nil, &missingLog{thread: t.number, sequence: file.sequence, scn: max(reached, file.first), deleted: true}
		}
		files, wanted, reached = append(files, file), file.sequence+1, file.next
		if reached > through {
			return files, nil
		}
	}
	if !t.open && wanted > t.sequence {
		return files, nil
	}
	return nil, &missingLog{thread: t.number, sequence: wanted, scn: reached}
}

// overwrote reports whether an online log's file has been given to a later sequence.
func (l *listing) overwrote(file logFile) bool {
	return file.online && !slices.ContainsFunc(l.online, func(f logFile) bool { return f.thread == file.thread && f.sequence == file.sequence })
}

// beginning is the first SCN from which some logs, each thread's in order, have every thread's redo.
func beginning(files []logFile) (scn int64) {
	for i, file := range files {
		if i == 0 || file.thread != files[i-1].thread {
			scn = max(scn, file.first)
		}
	}
	return scn
}
