package logminer

import (
	"bytes"
	"fmt"
	"time"
	_ "time/tzdata" // for a machine that has none

	"github.com/kmrun/kmrun/engine/internal/cdc/logminer/sqlredo"
)

// disorder is how far a commit's time may lie before an earlier one's, as between the clocks of a cluster.
const disorder = 10 * time.Minute

// clock makes instants of the server's local times, which are all that the redo has.
type clock struct {
	zone *time.Location
	// now is when the round began, by the server.
	now time.Time
	// Many commits share a second, so the last text is kept with its instants.
	text        []byte
	early, late time.Time
}

// newClock refuses a zone that the server's clock is not in.
func newClock(bounds map[string]string) (c clock, err error) {
	name := bounds["time_zone"]
	if fixed, notOffset := time.Parse("-07:00", name); notOffset == nil {
		_, offset := fixed.Zone()
		c.zone = time.FixedZone(name, offset)
	} else if c.zone, err = time.LoadLocation(name); err != nil || name == "" || name == "Local" {
		return c, fmt.Errorf("the JKM's `time_zone` is %q; give the server's region, such as Europe/Oslo, or an offset, such as \"+02:00\"", name)
	}
	if c.now, err = sqlredo.ParseMoment([]byte(bounds["now"])); err != nil {
		return c, fmt.Errorf("the server's time: %w", err)
	}
	if offset := c.now.In(c.zone).Format("-07:00"); offset != bounds["offset"] {
		return c, fmt.Errorf("the server's clock is at %s, and the JKM's `time_zone` %s at %s; give it the server's region and run again, which loses nothing",
			bounds["offset"], name, offset)
	}
	return c, nil
}

// instants gives the first and the last at which the clock showed a time. They differ in the hour that autumn repeats.
func (c *clock) instants(text []byte) (early, late time.Time, err error) {
	if c.text != nil && bytes.Equal(text, c.text) {
		return c.early, c.late, nil
	}
	shown, err := sqlredo.ParseMoment(text)
	if err != nil {
		return early, late, err
	}
	before, after := c.offsetAt(shown.Add(-24*time.Hour)), c.offsetAt(shown.Add(24*time.Hour))
	early, late = shown.Add(-before), shown.Add(-after)
	if c.offsetAt(early) != before {
		early = late
	} else if c.offsetAt(late) != after {
		late = early
	}
	c.text, c.early, c.late = append(c.text[:0], text...), early, late
	return early, late, nil
}

// wentBackSince reports whether the clock was put back between then and now, or up to about a day before then.
func (c *clock) wentBackSince(then time.Time) bool {
	const longestRepeat, step = 2 * time.Hour, 24 * time.Hour
	for at := c.now; at.After(then.Add(-longestRepeat)); at = at.Add(-step) {
		if c.offsetAt(at) < c.offsetAt(at.Add(-step)) {
			return true
		}
	}
	return false
}

func (c *clock) offsetAt(at time.Time) time.Duration {
	_, seconds := at.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// date gives the time of a commit or of DDL. Time goes on with the SCNs, so of two instants it is the first that does
// not lie before the position's. That needs a commit now and then, and Oracle makes one of its own every five minutes.
func (r *round) date(end record) (time.Time, error) {
	at, late, err := r.clock.instants(end.body())
	if err != nil {
		return at, fmt.Errorf("the time of the commit at SCN %d: %w", end.scn(), err)
	}
	if at.Add(disorder).Unix() < r.position.time {
		at = late
	}
	r.position.time = max(r.position.time, at.Unix())
	return at, nil
}
