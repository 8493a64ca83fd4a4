package source

import (
	"sync"
	"time"
	_ "time/tzdata" // a container may have no zone files

	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/dialect"
)

// A time with no zone is stamped by the clock of whichever session writes it, and a client chooses its own zone. So
// what follows holds for every zone.

// westernmost is the most that a local clock is behind UTC.
const westernmost = 12 * time.Hour

// changingZones has a zone for each rule by which clocks go back. All others that follow it do so within a few hours.
var changingZones = sync.OnceValue(func() (zones []*time.Location) {
	for _, name := range []string{
		"America/Chicago", "America/Santiago", "Europe/Berlin", "Antarctica/Troll", "Africa/Cairo", "Africa/Casablanca",
		"Asia/Jerusalem", "Asia/Gaza", "Australia/Sydney",
	} {
		if zone, err := time.LoadLocation(name); err == nil { // the embedded data has them all
			zones = append(zones, zone)
		}
	}
	return zones
})

// setBack is the most by which some clock goes back within half a day of a time.
func setBack(now time.Time) (most time.Duration) {
	for _, zone := range changingZones() {
		_, before := now.Add(-12 * time.Hour).In(zone).Zone()
		_, after := now.Add(12 * time.Hour).In(zone).Zone()
		most = max(most, time.Duration(before-after)*time.Second)
	}
	return most
}

func (s scale) local() bool { return s.timed() && s.of.Kind != dialect.TimestampTZ }

// behindLocalClocks lowers a mark so that no row which is yet to come is stamped below it. The mark is not ahead of the
// clock that stamped it. So a transaction that has been open for some seconds stamps at most that much below it, and a
// clock that goes back, at most by its step. A mark that every clock has passed stays as it is.
func (s scale) behindLocalClocks(mark string, now time.Time, openFor string) string {
	age, _ := time.ParseDuration(openFor + "s") // it is empty if no transaction is open
	margin := max(age, 0) + setBack(now)
	if !s.local() || margin == 0 {
		return mark
	}
	passed := now.UTC().Add(-westernmost - margin)
	layout := module.TimeLayout
	if s.of.Kind == dialect.Date {
		layout = time.DateOnly
	}
	return s.later(s.below(mark, passed.Format(layout)), s.before(mark, margin))
}
