package oracle

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/kmrun/kmrun/internal/driver/wire"
)

var (
	clockText = regexp.MustCompile(`^(\d\d):([0-5]\d):([0-5]\d)(?:\.(\d{0,9}))?$`)
	// yearsText is godror's spelling, in which both parts have the sign, and daysText the server's.
	yearsText = regexp.MustCompile(`^(-?\d{1,9})-(-?\d\d?)$`)
	daysText  = regexp.MustCompile(`^([+-])(\d{1,9}) (\S+)$`)
)

func digitsOf(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64) // a pattern has vouched for them
	return n
}

// parseClock gives microseconds, and the nanoseconds that are left over.
func parseClock(text string) (micros, nanoseconds int64, ok bool) {
	m := clockText.FindStringSubmatch(text)
	if m == nil {
		return 0, 0, false
	}
	fraction := digitsOf((m[4] + "000000000")[:9])
	return ((digitsOf(m[1])*60+digitsOf(m[2]))*60+digitsOf(m[3]))*1e6 + fraction/1000, fraction % 1000, true
}

// parseInterval reads one of Oracle's two kinds of interval, or one that is held as text.
func parseInterval(text string) (v wire.Interval, nanoseconds int64, ok bool) {
	if m := yearsText.FindStringSubmatch(text); m != nil {
		months := digitsOf(m[1])*12 + digitsOf(m[2])
		return wire.Interval{Months: int32(months)}, 0, math.MinInt32 <= months && months <= math.MaxInt32
	}
	if m := daysText.FindStringSubmatch(text); m != nil {
		if v.Micros, nanoseconds, ok = parseClock(m[3]); ok {
			v.Days = int32(digitsOf(m[2]))
			if m[1] == "-" {
				v.Days, v.Micros = -v.Days, -v.Micros
			}
			return v, nanoseconds, true
		}
	}
	var held pgtype.Interval
	err := held.Scan(text)
	v = wire.Interval{Months: held.Months, Days: held.Days, Micros: held.Microseconds}
	return v, 0, err == nil && string(v.Append(nil)) == text
}

// spellInterval writes an interval as the server reads it into a column of one of its two kinds.
func spellInterval(v wire.Interval, column string) (text string, fits bool) {
	const day = 24 * time.Hour / time.Microsecond
	sign := "+"
	if strings.HasPrefix(column, "INTERVAL YEAR") {
		months := int64(v.Months)
		if v.Days != 0 || v.Micros != 0 {
			return "", false
		}
		if months < 0 {
			sign, months = "-", -months
		}
		return fmt.Sprintf("%s%d-%d", sign, months/12, months%12), true
	}
	days, micros := int64(v.Days)+v.Micros/int64(day), v.Micros%int64(day)
	if v.Months != 0 {
		return "", false
	}
	if days < 0 || days == 0 && micros < 0 {
		sign, days, micros = "-", -days, -micros
	}
	if micros < 0 {
		days, micros = days-1, micros+int64(day)
	}
	return fmt.Sprintf("%s%d %s", sign, days, wire.Time(micros).Append(nil)), true
}
