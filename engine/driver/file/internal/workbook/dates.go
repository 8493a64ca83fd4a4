package workbook

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/driver/file/internal/record"
)

const (
	millisPerDay = 24 * 60 * 60 * 1000
	lastYear     = 9999
	dateLayout   = "2006-01-02"
	timeLayout   = "15:04:05.999"
)

// display is what a cell's number format shows of it. A workbook's dates are numbers, known only by their format.
type display struct {
	date, time bool
}

// epoch is how a workbook counts days.
type epoch struct {
	zero time.Time
	// first is the first day that all spreadsheets agree on: Excel believes in a 29 February 1900.
	first float64
}

var (
	epoch1900 = epoch{zero: time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC), first: 61}
	epoch1904 = epoch{zero: time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)}

	// literals are the parts of a number format that stand for no part of the value. [h] is a count of hours.
	literals = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^hms\]][^\]]*\]|\[magenta\]|general|e[+-]|am/pm`)
)

func (b *book) displayOf(styleID string) (display, error) {
	id, err := strconv.Atoi(cmp.Or(styleID, "0"))
	if shown, known := b.styles[id]; known || err != nil || id == 0 {
		return shown, err
	}
	style, err := b.GetStyle(id)
	if err != nil {
		return display{}, err
	}
	b.styles[id] = builtInDisplay(style.NumFmt)
	if style.CustomNumFmt != nil {
		b.styles[id] = customDisplay(*style.CustomNumFmt)
	}
	return b.styles[id], nil
}

// builtInDisplay knows the formats that ECMA-376 numbers, with the East Asian and Thai ones.
func builtInDisplay(id int) display {
	within := func(low, high int) bool { return low <= id && id <= high }
	return display{
		date: within(14, 17) || id == 22 || within(27, 31) || within(34, 36) || within(50, 58) || within(71, 74) || id == 77 || id == 81,
		time: within(18, 22) || within(32, 33) || within(45, 47) || within(75, 80),
	}
}

func customDisplay(format string) display {
	codes := literals.ReplaceAllString(strings.ToLower(format), "")
	clock := strings.ContainsAny(codes, "hs")
	return display{date: strings.ContainsAny(codes, "yd") || !clock && strings.Contains(codes, "m"), time: clock}
}

// cell reads a number as the date or time that it is shown as. A workbook keeps time to the millisecond.
func (e epoch) cell(serial float64, shown display) (record.Cell, bool) {
	if !shown.date && !shown.time {
		return record.Cell{}, false
	}
	if !shown.date && serial >= 0 && serial < 1 {
		return cell(e.time(serial).Format(timeLayout), record.Time), true
	}
	const lastSerial = 2_958_466
	if serial < e.first || serial >= lastSerial || !shown.date && serial < lastSerial/100 {
		// A number of hours stays a number of days, and so does a date that spreadsheets disagree on.
		return record.Cell{}, false
	}
	moment := e.time(serial)
	if !shown.time && serial == math.Trunc(serial) {
		return cell(moment.Format(dateLayout), record.Date), true
	}
	return cell(moment.Format(dateLayout+" "+timeLayout), record.Timestamp), true
}

func (e epoch) time(serial float64) time.Time {
	return time.UnixMilli(e.zero.UnixMilli() + int64(math.Round(serial*millisPerDay))).UTC()
}

// serial returns the number for a cell that holds a date or a time, if a workbook can hold it exactly.
func (e epoch) serial(c record.Cell) (float64, bool) {
	layout := dateLayout
	switch c.Form {
	case record.Time:
		layout = timeLayout
	case record.Timestamp:
		layout = dateLayout + " " + timeLayout
	}
	moment, err := time.Parse(layout, string(c.Text))
	if err != nil || moment.Nanosecond()%int(time.Millisecond) != 0 || moment.Year() > lastYear {
		return 0, false
	}
	if c.Form == record.Time {
		return float64(moment.Sub(moment.Truncate(24*time.Hour)).Milliseconds()) / millisPerDay, true
	}
	serial := float64(moment.UnixMilli()-e.zero.UnixMilli()) / millisPerDay
	const coarse = 1e6 // from the year 4637, fifteen digits no longer reach the millisecond
	return serial, serial >= e.first && (serial < coarse || serial == math.Trunc(serial))
}
