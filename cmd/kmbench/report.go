package main

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const blank = "-"

// report is the Markdown that the command prints.
func report(opts options, postgresVersion string, outcomes []outcome) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d processors, PostgreSQL %s. Seconds for the whole process: the median of %d turns (fastest to slowest).\n\n",
		runtime.NumCPU(), postgresVersion, opts.turns)
	header := []string{"Case", "Rows", "kmrun", "Baseline", "Ratio", "Target", "Rows/s", "Peak MB"}
	if opts.api {
		header = append(header, "API")
	}
	var rows [][]string
	for _, o := range outcomes {
		if o.watch == nil || o.err != nil {
			rows = append(rows, o.cells())
		}
	}
	text.WriteString(markdownTable(header, rows) + figureTable(outcomes))
	for _, o := range outcomes {
		if opts.steps && o.err == nil && len(o.api) > 0 {
			text.WriteString("\n" + o.stepTable())
		}
	}
	return text.String()
}

func (o outcome) cells() []string {
	switch {
	case o.skipped():
		return []string{o.name, blank, "skipped"}
	case o.failed():
		return []string{o.name, blank, "**failed**"}
	}
	rows, rate, ratio, target, peak := blank, blank, blank, blank, blank
	if o.rows > 0 {
		rows, rate = thousands(o.rows), thousands(int64(float64(o.rows)/median(o.kmrun)))
	}
	if len(o.baseline) > 0 {
		times := median(o.kmrun) / median(o.baseline)
		ratio = fmt.Sprintf("%.2fx", times)
		if o.target > 0 {
			target = fmt.Sprintf("%gx", o.target) + missed(times > o.target)
		}
	}
	if most := slices.MaxFunc(o.kmrun, func(a, b sample) int { return cmp.Compare(a.peakKiB, b.peakKiB) }); most.peakKiB > 0 {
		megabytes := most.peakKiB * 1024 / 1e6
		peak = thousands(megabytes)
		if o.memory > 0 {
			peak += " of " + thousands(o.memory) + missed(megabytes >= o.memory)
		}
	}
	return []string{o.name, rows, seconds(o.kmrun), seconds(o.baseline), ratio, target, rate, peak, seconds(o.api)}
}

func missed(over bool) string {
	if over {
		return " **missed**"
	}
	return ""
}

func (o outcome) stepTable() string {
	var rows [][]string
	for _, step := range o.steps {
		turns := len(o.api)
		rows = append(rows, []string{step.name, strconv.Itoa(step.count / turns), fmt.Sprintf("%.1f", step.total.Seconds()*1000/float64(turns))})
	}
	return markdownTable([]string{"Step of " + o.name, "Times", "Mean ms a turn"}, rows)
}

// markdownTable pads and cuts each row to the header's length.
func markdownTable(header []string, rows [][]string) string {
	var text strings.Builder
	for _, row := range slices.Concat([][]string{header, slices.Repeat([]string{"---"}, len(header))}, rows) {
		cells := slices.Repeat([]string{blank}, len(header))
		copy(cells, row)
		text.WriteString("| " + strings.Join(cells, " | ") + " |\n")
	}
	return text.String()
}

func sortedSeconds(samples []sample) []float64 {
	var times []float64
	for _, s := range samples {
		times = append(times, s.elapsed.Seconds())
	}
	slices.Sort(times)
	return times
}

func median(samples []sample) float64 {
	times := sortedSeconds(samples)
	return (times[(len(times)-1)/2] + times[len(times)/2]) / 2
}

// seconds gives the median and the spread.
func seconds(samples []sample) string {
	switch times := sortedSeconds(samples); len(times) {
	case 0:
		return blank
	case 1:
		return fmt.Sprintf("%.3f", times[0])
	default:
		return fmt.Sprintf("%.3f (%.3f to %.3f)", median(samples), times[0], times[len(times)-1])
	}
}

func thousands(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}
