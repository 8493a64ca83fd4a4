package wire

import (
	"encoding/binary"
	"io"
	"time"
)

// reportEvery is how often a meter reports.
const reportEvery = 100 * time.Millisecond

// meter follows a stream's framing just closely enough to count its rows.
type meter struct {
	to     io.Writer
	report func(rows, bytes int64)
	next   time.Time

	rows, bytes int64
	// skip is what is left of the current value, and fields the number of the row's values still to come.
	skip, fields int
	// prefix holds the start of a count or a length that a write cut in two.
	prefix []byte
}

// NewMeter passes a stream on to w, and now and then reports how much of it has gone by.
func NewMeter(w io.Writer, report func(rows, bytes int64)) io.Writer {
	return &meter{to: w, report: report, skip: len(Header), next: time.Now().Add(reportEvery)}
}

func (m *meter) Write(p []byte) (int, error) {
	m.bytes += int64(len(p))
	m.follow(p)
	if now := time.Now(); now.After(m.next) {
		m.next = now.Add(reportEvery)
		m.report(m.rows, m.bytes)
	}
	return m.to.Write(p)
}

func (m *meter) follow(p []byte) {
	for m.skip < len(p) {
		p, m.skip = p[m.skip:], 0
		width := 4
		if m.fields == 0 {
			width = 2
		}
		number, taken := p, min(width-len(m.prefix), len(p))
		if taken < width {
			m.prefix = append(m.prefix, p[:taken]...)
			if len(m.prefix) < width {
				return
			}
			number, m.prefix = m.prefix, m.prefix[:0]
		}
		m.skip = taken
		if width == 4 {
			m.fields--
			m.skip += max(int(int32(binary.BigEndian.Uint32(number))), 0)
		} else if m.fields = max(int(int16(binary.BigEndian.Uint16(number))), 0); m.fields > 0 {
			m.rows++
		}
	}
	m.skip -= len(p)
}
