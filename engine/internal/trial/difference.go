package trial

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// shownRows bounds each side of a difference.
const shownRows = 20

// record is a row as the database gives it.
type record struct {
	values []driver.Value
	// prints has a fingerprint of each value, which is the same for two ways to spell it.
	prints []string
	sign   string
}

func (db *database) fetchRecords(ctx context.Context, from string, columns []dialect.Column) ([]record, error) {
	var values, prints []string
	for i, c := range columns {
		name := "t." + db.Ident(c.Name)
		values, prints = append(values, name), append(prints, fmt.Sprint(db.Fingerprint([]string{name}, []dialect.Type{c.Type}), " AS km__print", i))
	}
	rows, err := driver.Fetch(ctx, db, "SELECT "+strings.Join(append(values, prints...), ", ")+" FROM "+from+" t")
	records := make([]record, len(rows))
	for i, fetched := range rows {
		records[i].values = fetched[:len(columns)]
		for _, fingerprint := range fetched[len(columns):] {
			records[i].prints = append(records[i].prints, fingerprint.Text)
		}
	}
	return records, err
}

// difference holds the rows that a test expects and those that are there.
type difference struct {
	columns        []dialect.Column
	missing, extra []record
	matched        int
}

// cancel takes out the rows that are on both sides, one for one.
func (d *difference) cancel() {
	count := func(records []record) map[string]int {
		counts := map[string]int{}
		for _, r := range records {
			counts[strings.Join(r.prints, "")]++
		}
		return counts
	}
	without := func(records []record, others map[string]int) []record {
		return slices.DeleteFunc(records, func(r record) bool {
			key := strings.Join(r.prints, "")
			others[key]--
			return others[key] >= 0
		})
	}
	expected, there, all := count(d.missing), count(d.extra), len(d.extra)
	d.missing, d.extra = without(d.missing, there), without(d.extra, expected)
	d.matched = all - len(d.extra)
}

// describe shows the rows as a table, with those of one key together.
func (d *difference) describe(key []mapping.Name) string {
	var names []string
	var keyed []int
	for i, c := range d.columns {
		names = append(names, show(driver.Value{Text: c.Name}))
		if slices.ContainsFunc(key, func(k mapping.Name) bool { return strings.EqualFold(k.Text, c.Name) }) {
			keyed = append(keyed, i)
		}
	}
	if keyed == nil {
		keyed = []int{0}
	}
	byKey := func(a, b record) (order int) {
		for _, i := range keyed {
			order = cmp.Or(order, len(a.values[i].Text)-len(b.values[i].Text), strings.Compare(a.values[i].Text, b.values[i].Text))
		}
		return order
	}
	var shown []record
	for i, side := range [][]record{d.missing, d.extra} {
		slices.SortFunc(side, func(a, b record) int { return cmp.Or(byKey(a, b), strings.Compare(a.String(), b.String())) })
		for _, r := range side[:min(len(side), shownRows)] {
			r.sign = []string{"-", "+"}[i]
			shown = append(shown, r)
		}
	}
	slices.SortStableFunc(shown, byKey)

	var out strings.Builder
	fmt.Fprintf(&out, "rows differ: %d missing (-), %d unexpected (+), %d as expected\n", len(d.missing), len(d.extra), d.matched)
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "    %s\t\n", strings.Join(names, "\t"))
	for i, r := range shown {
		var remark string
		if i > 0 && shown[i-1].sign != r.sign && byKey(shown[i-1], r) == 0 {
			remark = "<- " + strings.Join(differing(names, shown[i-1], r), ", ")
		}
		fmt.Fprintf(table, "  %s %s\t%s\n", r.sign, r, remark)
	}
	_ = table.Flush() // a Builder takes anything
	if left := len(d.missing) + len(d.extra) - len(shown); left > 0 {
		fmt.Fprintf(&out, "  and %d more", left)
	}
	return strings.TrimSuffix(trailingSpace.ReplaceAllString(out.String(), "\n"), "\n")
}

func differing(names []string, a, b record) (differ []string) {
	for i, name := range names {
		if a.prints[i] != b.prints[i] {
			differ = append(differ, name)
		}
	}
	return differ
}

func (r record) String() string {
	cells := make([]string, len(r.values))
	for i, value := range r.values {
		cells[i] = show(value)
	}
	return strings.Join(cells, "\t")
}

var (
	trailingSpace = regexp.MustCompile(` +\n`)
	unclear       = regexp.MustCompile(`^$|^NULL$|^[" ]| $|  |[^\pL\pM\pN\pP\pS ]`)
)

// show puts quotes around text that could be taken for other text, or for NULL.
func show(v driver.Value) string {
	switch {
	case v.Null:
		return "NULL"
	case unclear.MatchString(v.Text):
		return strconv.Quote(v.Text)
	}
	return v.Text
}
