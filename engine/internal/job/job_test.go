package job_test

import (
	"slices"
	"testing"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/plantest"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

func TestTheStrategyComesFromTheIKMsHeader(t *testing.T) {
	for ikm, want := range map[string]struct{ repeatable, removes, history bool }{
		"append":                        {},
		"{use: append, truncate: true}": {removes: true},
		"merge":                         {repeatable: true},
		"{use: merge, deletes: delete}": {repeatable: true, removes: true},
		"scd2":                          {repeatable: true, history: true},
	} {
		got := plantest.New(t, dialect.Postgres, plantest.Merge+"ikm: "+ikm).Job.Strategy
		if got.Repeatable != want.repeatable || got.Removes != want.removes || (got.ValidFrom != "") != want.history {
			t.Errorf("%s: got %+v, want %+v", ikm, got, want)
		}
	}
}

func TestMistakesThatNeedNoDatabase(t *testing.T) {
	for definition, want := range map[string]string{
		"source: src.item\ntarget: dw.product\nikm: merge":                          "needs a key",
		plantest.Merge + "ikm: view":                                                "cannot reject the rows that repeat a key",
		"source: src.item\ntarget: {table: dw.product, keys_move: true}\nkey: [id]": "keys_move needs a `where`",
		"source: {journal: j}\ntarget: dw.product\nikm: append\ndistinct: true":     "only adds rows",
	} {
		_, err := plantest.TryMapping(t, dialect.Postgres, definition)
		plantest.WantError(t, err, want)
	}
}

func TestAnEmptiedTargetForgetsItsPastOnlyIfLoadingAgainIsHarmless(t *testing.T) {
	state := &store.State{Filled: true}
	merge := plantest.New(t, dialect.Postgres, plantest.Merge).Job
	log := plantest.New(t, dialect.Postgres, plantest.Merge+"ikm: append").Job
	switch {
	case merge.PastOf(state, true, false) != state:
		t.Error("a filled target has lost its past")
	case merge.PastOf(state, true, true) != nil:
		t.Error("an emptied target of a merge has kept its past")
	case log.PastOf(state, true, true) != state:
		t.Error("an emptied log has lost its past")
	case log.PastOf(state, false, true) != nil:
		t.Error("a dropped log has kept its past")
	}
}

func TestARenamedMappingInheritsOnlyAStateThatIsSurelyItsOwn(t *testing.T) {
	j := plantest.New(t, dialect.Postgres, plantest.Merge).Job
	same, other := &store.State{Origin: j.Origin()}, &store.State{Origin: "another source"}
	var setting job.Setting
	j.Inherit(&setting, map[string]*store.State{"old": same, "other": other})
	if setting.State != same || setting.Former != "old" || len(setting.Others) != 1 {
		t.Errorf("got %+v", setting)
	}
	setting = job.Setting{}
	j.Inherit(&setting, map[string]*store.State{"old": same, "twin": same})
	if setting.State != nil {
		t.Error("it has taken one of two states that fit")
	}
}

func TestPeriodsComeInBatchesUpToTheLastCompleteOne(t *testing.T) {
	m := plantest.New(t, dialect.Postgres, plantest.Merge+"where: id > 0 or {{ period_start }} < {{ period_end }}\nperiod: {every: 1d, since: 2025-12-28, batch: 2}")
	var got []string
	var batch *job.PeriodBatch
	for batch == nil || batch.More {
		var err error
		if batch, err = m.Job.NextPeriods(t.Context(), m.Catalog, m.Setting, job.PeriodRequest{ID: "run1", Now: m.Setting.Now}, batch); err != nil {
			t.Fatal(err)
		}
		got = append(got, job.Moment(batch.From)+" "+job.Moment(batch.To))
	}
	if want := []string{"2025-12-28 2025-12-30", "2025-12-30 2026-01-01", "2026-01-01 2026-01-02"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
