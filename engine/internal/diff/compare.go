package diff

import (
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// The kinds of finding that the statements give. A repeated key counts as extra, but no run would remove it.
const (
	missing   = "missing"
	extra     = "extra"
	different = "different"
	repeated  = "repeated"
	kept      = "kept"
	live      = "live"
	expected  = "expected"
)

// field is a column that both sides have.
type field struct {
	// Parts is the column, and after it the text of any value that does not fit its type.
	Parts []module.Column
	// Kept means that the target may keep an older value.
	Kept bool
}

func (f field) name() string { return f.Parts[0].Name }

// comparison is what the statements of km/core/diff.sql see. Without a Key, it compares the rows as a multiset.
type comparison struct {
	module.Scope
	// Expected, Stored and Rejected are relations. Rejected may be empty.
	Expected, Stored, Rejected string
	// Fields are the columns outside the key, and Flagged those of them about which the statement reports.
	Fields, Flagged []field
	// KeyFields are shown to name a row.
	KeyFields []field
	// Removes means that a stored row which is not expected is extra, and not kept.
	Removes bool
	// StoredUnique and ExpectedUnique mean that there is no need to look for repeated keys on that side.
	StoredUnique, ExpectedUnique bool
	// Several means that a key may have several expected rows. The last one by the column Order counts, unless the stored
	// row has a later value in the column Time. The column Marker is 1 in an expected row that stands for a delete. Order,
	// Time and Marker may be empty.
	Several             bool
	Order, Time, Marker string
	// Limit is set for a list of the differences, and Changed for one of the rows that the next run reads.
	Limit   int
	Changed string

	planner *job.Planner
	speaks  dialect.Dialect
	// mask hides the secrets in an example's value.
	mask   func(string) string
	report Report
	// findings are the first differences found. room is how many more bytes their examples may use.
	findings []*finding
	room     int
}

func (d *Differ) newComparison(target *dialect.Table, speaks dialect.Dialect) comparison {
	return comparison{planner: d.Executor.Planner, speaks: speaks, mask: d.Executor.Planner.Project.Mask,
		report: Report{Target: target.Name.String()}, room: maxExampleBytes}
}

// Parts lists the columns of the fields, with or without the kept ones.
func (c *comparison) Parts(withKept bool) (parts []module.Column) {
	for _, f := range c.Fields {
		if withKept || !f.Kept {
			parts = append(parts, f.Parts...)
		}
	}
	return parts
}

// Identity lists the columns by which a row is known.
func (c *comparison) Identity() []module.Column {
	if len(c.Key) > 0 {
		return c.Key
	}
	return c.Parts(false)
}

// matchBy sets the key and the other fields. With no key, a row is known by all the fields that are not kept.
func (c *comparison) matchBy(key, fields []field) {
	c.Key, c.Fields = nil, fields
	for _, f := range key {
		c.Key = append(c.Key, f.Parts[0])
	}
	c.KeyFields, c.Flagged = key, c.Fields
	if len(key) == 0 {
		c.KeyFields, c.Flagged = slices.DeleteFunc(slices.Clone(c.Fields), func(f field) bool { return f.Kept }), nil
	}
}

// keyIsUnique reports whether a table's constraints keep the key unique.
func (c *comparison) keyIsUnique(table *dialect.Table) bool {
	outside := func(name string) bool {
		return !slices.ContainsFunc(c.Key, func(k module.Column) bool { return k.Name == name })
	}
	return slices.ContainsFunc(table.Uniques, func(u dialect.Unique) bool { return !slices.ContainsFunc(u.Columns, outside) })
}

// rowFunc is a driver.Receiver that hands each row to a function.
type rowFunc func([]driver.Value)

func (rowFunc) Columns([]dialect.Column) error { return nil }

func (f rowFunc) Row(values []driver.Value) error {
	f(values)
	return nil
}

// query runs one of the statements. Each is nil for one that has no result.
func (c *comparison) query(ctx context.Context, s driver.Session, name string, each rowFunc) error {
	module.SetDialect(&c.Scope, c.speaks)
	step, sql, err := c.planner.Library.Core(&c.Scope).Render("diff", name, c)
	switch {
	case err != nil || sql == "":
		return err
	case each == nil:
		_, err = s.Exec(ctx, sql)
	default:
		err = s.Query(ctx, sql, each)
	}
	return store.Failure(step.Name, step.Pos, sql, false, err)
}

// run adds to the report and the findings. It reads the rows a second time only if some differ.
func (c *comparison) run(ctx context.Context, s driver.Session) error {
	before := c.report.Differences()
	if err := c.count(ctx, s); err != nil || c.report.Differences() == before || len(c.findings) == maxFindings {
		return err
	}
	return c.list(ctx, s)
}

// count adds to the report's numbers, and leaves Flagged with the fields that differ.
func (c *comparison) count(ctx context.Context, s driver.Session) error {
	r := &c.report
	c.Limit = 0
	var differing []field
	var keeping []string
	counts := map[string]int64{}
	err := c.query(ctx, s, "count", func(row []driver.Value) {
		kind, flags := strings.TrimSpace(row[0].Text), row[2:]
		counts[kind] = store.Bigint(row[1].Text)
		for i, f := range c.Flagged {
			switch n := store.Bigint(flags[i].Text); {
			case n > 0 && kind == different && !f.Kept:
				differing = append(differing, f)
				r.column(f.name()).Different += n
			case n > 0 && kind == kept && f.Kept:
				keeping = append(keeping, f.name())
			}
		}
	})
	c.Flagged = differing
	if len(keeping) > 0 {
		r.note("the target keeps its own values in %s on purpose, so they do not count as differences", strings.Join(keeping, ", "))
	}
	switch unpaired := counts[live] - counts[expected] + counts[missing]; {
	case err != nil || len(c.Key) == 0 || c.ExpectedUnique && unpaired == 0:
	case c.ExpectedUnique && c.StoredUnique && !c.Removes && c.Marker == "":
		counts[kept] += unpaired
	default:
		err = c.query(ctx, s, "count_unpaired", func(row []driver.Value) { counts[strings.TrimSpace(row[0].Text)] += store.Bigint(row[1].Text) })
	}
	delete(counts, expected)
	for kind, n := range counts {
		*r.counter(kind) += n
	}
	return err
}

func (r *Report) counter(kind string) *int64 {
	return map[string]*int64{missing: &r.Missing, extra: &r.Extra, repeated: &r.Extra, different: &r.Different, kept: &r.Kept, live: &r.Rows}[kind]
}

func (r *Report) column(name string) *ColumnCount {
	i := slices.IndexFunc(r.Columns, func(c ColumnCount) bool { return c.Name == name })
	if i < 0 {
		i, r.Columns = len(r.Columns), append(r.Columns, ColumnCount{Name: name})
	}
	return &r.Columns[i]
}
