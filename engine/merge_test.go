package engine_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kmrun/kmrun/engine"
)

func TestMergeProperty(t *testing.T) { property(t, mergeProperty("merge")) }

func TestSCD1Property(t *testing.T) { property(t, mergeProperty("scd1")) }

func mergeProperty(ikm string) func(*rapid.T, string) {
	return func(t *rapid.T, url string) {
		model := &mergeModel{deletes: pick(t, "deletes", "delete", "flag", "ignore"), latest: rapid.Bool().Draw(t, "latest_by"), rows: map[string]row{}}
		latestBy, flag := "", "FALSE"
		if model.latest {
			latestBy = ", latest_by: seen"
		}
		if model.deletes == "flag" {
			flag = "is_deleted"
		}
		f := newFixture(t, url, drawSource(t, "")+keyed+fmt.Sprintf("  seen:\nikm: {use: %s, allow_empty: true, deletes: %s%s}", ikm, model.deletes, latestBy))
		for run := range rapid.IntRange(2, 4).Draw(t, "runs") {
			source := drawSnapshot(t, run, func(r *row) {
				if model.latest {
					r.seen = pick(t, "seen", stamp(2), stamp(1), stamp(3), null)
				}
			})
			f.replaceSource(source)
			want := model.load(source)
			got := f.run(engine.RunOptions{})
			f.expect("target", f.query("SELECT "+keyedColumns+", seen, "+flag+" FROM dw.t"), model.lines())
			f.expectCounts(got, want)
			f.expectRejects(want.rejected)
			f.expectRepeatWritesNothing(engine.RunOptions{})
		}
	}
}

// mergeModel is a merged table. A row that is gone is flagged as deleted.
type mergeModel struct {
	deletes string
	latest  bool
	rows    map[string]row
}

func (m *mergeModel) load(source []row) counts {
	c, keys := counts{read: int64(len(source))}, byKey(source)
	for _, copies := range keys {
		accepted := m.accept(copies)
		if c.rejected += int64(len(copies) - len(accepted)); len(accepted) > 0 {
			c.superseded += int64(len(accepted) - 1)
			newest := slices.MaxFunc(accepted, bySeen)
			// Of the oldest rows' kept values the least is taken. The spelling of NULL sorts last, as NULL does.
			newest.kept = slices.MinFunc(accepted, func(a, b row) int { return cmp.Or(bySeen(a, b), strings.Compare(a.kept, b.kept)) }).kept
			m.write(newest, &c)
		}
	}
	// A key is missing only if the source has no row of it at all, accepted or not.
	for id, stored := range m.rows {
		if keys[id] != nil || stored.gone || m.deletes == "ignore" {
			continue
		}
		c.deleted++
		stored.gone = true
		if m.rows[id] = stored; m.deletes == "delete" {
			delete(m.rows, id)
		}
	}
	return c
}

// accept gives those of one key's rows that break no rule.
func (m *mergeModel) accept(copies []row) []row {
	if m.latest {
		copies = without(copies, func(r row) bool { return r.seen == null })
	}
	if len(copies) == 0 || copies[0].id == null || !m.latest && len(copies) > 1 {
		return nil
	}
	newest := slices.MaxFunc(copies, bySeen)
	if slices.ContainsFunc(copies, func(r row) bool { return r.seen == newest.seen && (r.v != newest.v || r.overwrites(newest)) }) {
		return nil
	}
	return without(copies, func(r row) bool { return r.v == bad })
}

func (m *mergeModel) write(r row, c *counts) {
	stored, known := m.rows[r.id]
	switch {
	case !known:
		c.inserted++
		stored = r
	case r.seen < stored.seen:
		c.superseded++
		stored.gone = false
	case stored.gone || r.v != stored.v || r.overwrites(stored) || r.seen != stored.seen:
		c.updated++
		r.kept = stored.kept
		stored = r
	default:
		c.unchanged++
	}
	m.rows[r.id] = stored
}

func (m *mergeModel) lines() (rows []string) {
	for _, r := range m.rows {
		rows = append(rows, r.line(r.seen, strconv.FormatBool(r.gone)))
	}
	return rows
}

func bySeen(a, b row) int { return strings.Compare(a.seen, b.seen) }
