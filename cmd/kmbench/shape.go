package main

import (
	"fmt"
	"slices"
)

type keyKind int

const (
	integerKey keyKind = iota
	textKey
	compositeKey
)

// change is how day 2 differs from day 1.
type change int

const (
	ordinary  change = iota // 5% changed, 1% new, 0.5% gone
	restamped               // the same, and a changed row has a later seen_at
	noChange
	allChanged
	delta // only 900 changed rows and 100 new ones
)

// shape describes two days' extracts of a customer table. The zero value is the usual one, of 12 columns.
type shape struct {
	key          keyKind
	change       change
	noPrimaryKey bool
	width        int
	// tenth and fixedRows take fewer rows than were asked for.
	tenth     bool
	fixedRows int
}

// column's Value is SQL over the row's number n, so that the data is the same every time.
type column struct{ Name, Type, Value string }

// dataset is a shape at a size, as templates see it.
type dataset struct {
	shape
	Rows int
}

func (s shape) sized(rows int) dataset {
	if s.tenth {
		rows /= 10
	}
	if s.fixedRows > 0 {
		rows = s.fixedRows
	}
	return dataset{s, rows}
}

func (d dataset) Columns() []column {
	id := map[keyKind]column{
		integerKey:   {"id", "bigint", "n"},
		textKey:      {"id", "text", "md5('key' || n)"},
		compositeKey: {"id", "bigint", "n / 200"}, // unique together with country
	}[d.key]
	columns := []column{
		id,
		{"name", "text", "'Customer ' || substr(md5('name' || n), 1, 10)"},
		{"email", "text", "CASE WHEN n % 50 > 0 THEN substr(md5('mail' || n), 1, 12) || '@example.org' END"},
		{"street", "text", "concat_ws(' ', 1 + n % 900, substr(md5('road' || n), 1, 14), 'Avenue')"},
		{"city", "text", "'Town ' || n % 5000"},
		{"country", "text", "'L' || n % 200"},
		{"segment", "text", "CASE n % 4 WHEN 0 THEN 'family' WHEN 1 THEN 'small' WHEN 2 THEN 'medium' ELSE 'global' END"},
		{"balance", "numeric(14,2)", "n * 6007 % 10000000 * 0.01"},
		{"score", "integer", "n * 37 % 1000"},
		{"active", "boolean", "n % 9 > 0"},
		{"born", "date", "DATE '1952-03-01' + CAST(n % 20000 AS integer)"},
		{"seen_at", "timestamptz", "to_timestamp(1740000000 + 7 * n)"},
	}
	fillers := []column{{"label", "text", "'v' || (n + %d) %% 9973"}, {"count", "integer", "n * %d %% 100000"},
		{"amount", "numeric(14,2)", "n * %d %% 1000000 * 0.01"}, {"day", "date", "DATE '2000-01-01' + CAST((n + %d) %% 9000 AS integer)"}}
	for i := len(columns); i < d.width; i++ {
		filler := fillers[i%len(fillers)]
		columns = append(columns, column{fmt.Sprintf("%s_%d", filler.Name, i), filler.Type, fmt.Sprintf(filler.Value, i)})
	}
	return columns
}

func (d dataset) Key() []string {
	if d.key == compositeKey {
		return []string{"country", "id"}
	}
	return []string{"id"}
}

func (d dataset) Names() (names []string) {
	for _, c := range d.Columns() {
		names = append(names, c.Name)
	}
	return names
}

// Attributes names the columns outside the key.
func (d dataset) Attributes() []string {
	return slices.DeleteFunc(d.Names(), func(name string) bool { return slices.Contains(d.Key(), name) })
}

func (d dataset) HasPrimaryKey() bool { return !d.noPrimaryKey }

// Snapshot says whether a key that day 2 lacks is gone.
func (d dataset) Snapshot() bool { return d.change != delta }

// extract is one day's rows: those of Numbers, a query for n, of which the ones that meet Changed have moved.
type extract struct {
	dataset
	Day, Numbers, Changed string
	Restamped             bool
}

const day1, day2 = "day1", "day2"

func (d dataset) extracts() []extract {
	series := func(from, to int) string {
		return fmt.Sprintf("SELECT n FROM generate_series(CAST(%d AS bigint), %d) n", from, to)
	}
	first := extract{dataset: d, Day: day1, Numbers: series(1, d.Rows), Changed: "false"}
	second := first
	second.Day, second.Restamped = day2, d.change == restamped
	switch d.change {
	case ordinary, restamped:
		second.Numbers = fmt.Sprintf("%s WHERE n > %d OR n %% 200 <> 42", series(1, d.Rows+d.Rows/100), d.Rows)
		second.Changed = "n % 20 = 11"
	case allChanged:
		second.Changed = "true"
	case delta:
		second.Numbers = fmt.Sprintf("SELECT n * %d AS n FROM (%s) spread UNION ALL %s", d.Rows/900, series(1, 900), series(d.Rows+1, d.Rows+100))
		second.Changed = "true"
	case noChange:
	}
	return []extract{first, second}
}
