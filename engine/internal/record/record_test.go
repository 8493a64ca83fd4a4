package record_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/kmrun/kmrun/engine/internal/plantest"
	"github.com/kmrun/kmrun/engine/internal/record"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

func TestEachPartAddsToTheState(t *testing.T) {
	state := plantest.New(t, dialect.Postgres, `source: {table: src.item, incremental: {column: id}}
target: {table: dw.product, indexes: [shop]}
key: [id]
ckm: {recycle: true, max_errors: 1}`).NextState()
	if !slices.Equal(state.Key, []string{"id"}) || len(state.Columns) != 3 || state.Increment == nil || len(state.Waiting) != 3 || len(state.Design.Indexes) != 1 {
		t.Errorf("got %+v", state)
	}
}

func TestTheRecordOfABatchOfPeriodsSumsUpTheRun(t *testing.T) {
	m := plantest.New(t, dialect.Postgres, plantest.Merge)
	rule := store.RuleResult{Name: "r", Severity: "error", Violations: 2}
	m.Setting.Earlier = &store.Run{Counts: store.Counts{Read: 10, Inserted: 8, Rejected: 2}, Rules: []store.RuleResult{rule}}
	tally := step.NewTally(m.Setting.Now)
	tally.Rules = []store.RuleResult{rule}
	tally.Counts = map[*step.Counter]int64{step.Read: 5, step.Inserted: 1, step.Rejected: 2}
	run := record.Summary(m.Job, m.Setting, tally, nil)
	if run.Counts != (store.Counts{Read: 15, Inserted: 9, Rejected: 4, Unchanged: 2}) || run.Rules[0].Violations != 4 || !run.Replaces {
		t.Errorf("got %+v", run)
	}
}

func TestAFailedRunRecordsNoWrites(t *testing.T) {
	m := plantest.New(t, dialect.Postgres, plantest.Merge)
	tally := step.NewTally(m.Setting.Now)
	tally.Counts = map[*step.Counter]int64{step.Read: 5, step.Inserted: 5}
	if run := record.Summary(m.Job, m.Setting, tally, errors.New("no room")); run.Counts != (store.Counts{Read: 5}) || run.Status != "failed" || run.Error != "no room" {
		t.Errorf("got %+v", run)
	}
}
