package diff

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/store"

	"github.com/kmrun/kmrun/internal/driver"
)

// These bound the memory that the findings of one mapping take.
const (
	maxFindings     = 200_000
	maxExampleBytes = 32 << 20
	maxShownRunes   = 200
)

// finding is one key that is missing, extra or different, or the copies of one row.
type finding struct {
	kind string
	rows int64
	// id identifies the key or the row. was is the value that the target had for it.
	id, was string
	// flags has a 1 for each of the fields that differs.
	fields  []field
	flags   string
	example *Example
}

// list reads the differences that count has found.
func (c *comparison) list(ctx context.Context, s driver.Session) error {
	c.Limit = maxFindings - len(c.findings)
	text := func(v driver.Value) *string {
		const overhead = 64
		c.room -= overhead
		if v.Null {
			return nil
		}
		// A value is masked before it is cut, or part of a secret could stay.
		shown := c.mask(v.Text)
		if runes := []rune(shown); len(runes) > maxShownRunes {
			shown = string(runes[:maxShownRunes]) + "..."
		}
		c.room -= len(shown)
		return &shown
	}
	return c.query(ctx, s, "list", func(row []driver.Value) {
		flags, rest := row[2:2+len(c.Flagged)], row[2+len(c.Flagged):]
		key, values := rest[2:2+len(c.KeyFields)], rest[2+len(c.KeyFields):]
		f := &finding{kind: strings.TrimSpace(row[0].Text), rows: store.Bigint(row[1].Text), fields: c.Flagged, id: strings.Clone(rest[0].Text), was: strings.Clone(rest[1].Text)}
		c.findings = append(c.findings, f)
		if f.kind != different {
			flags = nil
		}
		for _, flag := range flags {
			f.flags += flag.Text
		}
		if c.room < 0 {
			return
		}
		f.example = &Example{Kind: strings.Replace(f.kind, repeated, extra, 1), Key: []Cell{}}
		for i, k := range c.KeyFields {
			f.example.Key = append(f.example.Key, Cell{k.name(), text(key[i])})
		}
		for i, flag := range flags {
			if flag.Text == "1" {
				f.example.Columns = append(f.example.Columns, Mismatch{c.Flagged[i].name(), text(values[2*i]), text(values[2*i+1])})
			}
		}
	})
}

// withdraw stops counting some of a finding's rows as differences, and returns how many it removed.
func (r *Report) withdraw(f *finding, rows int64) int64 {
	rows = min(rows, f.rows)
	f.rows -= rows
	*r.counter(f.kind) -= rows
	for i, flag := range f.flags {
		if flag == '1' {
			r.column(f.fields[i].name()).Different -= rows
		}
	}
	return rows
}

// byID holds the findings that a run can correct.
func (c *comparison) byID() map[string]*finding {
	byID := map[string]*finding{}
	for _, f := range c.findings {
		if f.kind != repeated {
			byID[f.id] = f
		}
	}
	return byID
}

// finish picks the examples, and drops the columns whose differences were all waiting.
func (c *comparison) finish(each int) {
	r := &c.report
	r.Columns = slices.DeleteFunc(r.Columns, func(column ColumnCount) bool { return column.Different == 0 })
	findings := slices.DeleteFunc(c.findings, func(f *finding) bool { return f.rows == 0 || f.example == nil })
	slices.SortFunc(findings, func(a, b *finding) int { return slices.CompareFunc(a.example.Key, b.example.Key, compareCells) })
	for _, kind := range []string{missing, extra, different} {
		limit := len(r.Examples) + each
		for _, f := range findings {
			if f.example.Kind == kind && len(r.Examples) < limit {
				r.Examples = append(r.Examples, *f.example)
			}
		}
	}
}

// compareCells puts shorter texts first, so that whole numbers are in their order.
func compareCells(a, b Cell) int {
	x, y := *cmp.Or(a.Value, new("")), *cmp.Or(b.Value, new(""))
	return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
}
