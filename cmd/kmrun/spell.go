package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/vbauerster/mpb/v8/decor"
)

func digits(n int64) string { return strconv.FormatInt(n, 10) }

// grouped spells a count with commas between its thousands.
func grouped(n int64) string {
	if n < 1000 {
		return digits(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return grouped(n) + " " + noun + "s"
}

func rowCount(n int64) string { return counted(n, "row") }

func size(bytes int64) string {
	if bytes < 1000 {
		return counted(bytes, "byte")
	}
	return fmt.Sprintf("% .1f", decor.SizeB1000(bytes))
}

func milliseconds(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func duration(ms int64) string {
	d := milliseconds(ms)
	if d > time.Second {
		d = d.Round(100 * time.Millisecond)
	}
	return d.String()
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }

func instant(t time.Time) string { return t.UTC().Format(time.RFC3339) }
