package commit_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kmrun/kmrun/engine/internal/plan"

	"github.com/kmrun/kmrun/engine/internal/commit"
	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/plantest"
	"github.com/kmrun/kmrun/internal/dialect"
)

func TestWhatEachProtocolCanTakeBack(t *testing.T) {
	for name, c := range map[string]struct {
		warehouse  dialect.Dialect
		definition string
		dry        bool
		want       describe.CommitTraits
	}{
		"a transaction":            {dialect.Postgres, plantest.Merge, false, describe.CommitTraits{CanUndo: true, CanStartOver: true}},
		"a dry run":                {dialect.Postgres, plantest.Merge, true, describe.CommitTraits{CanUndo: true}},
		"a script":                 {dialect.Postgres, plantest.Merge + "before: select 1", false, describe.CommitTraits{CanUndo: true, CanStartOver: true}},
		"a script that may commit": {dialect.Oracle, plantest.Merge + "before: select 1", false, describe.CommitTraits{CanUndo: true}},
		"a file":                   {dialect.DuckDB, "source: src.item\ntarget: {file: out.csv}", false, describe.CommitTraits{CanStartOver: true}},
		"a lake":                   {dialect.Trino, plantest.Merge, false, describe.CommitTraits{WritesAlone: true}},
	} {
		m := plantest.New(t, c.warehouse, c.definition)
		m.Setting.Dry = c.dry
		if got := commit.Choose(m.Describe().Description).Traits(); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestACheckWritesItsRecordAndNeitherTargetNorState(t *testing.T) {
	for _, checkOnly := range []bool{false, true} {
		m := plantest.New(t, dialect.Postgres, plantest.Merge+"checks: [{not_null: name}]").Loaded()
		m.Setting.CheckOnly = checkOnly
		lines, err := m.TryList()
		writesTarget := slices.ContainsFunc(lines, func(l plan.Listed) bool { return l.Name == "write" })
		writesState, record := m.SQL("update_state") != "", m.SQL("record_run")
		if err != nil || writesTarget == checkOnly || writesState == checkOnly || strings.Contains(record, "'check'") != checkOnly {
			t.Errorf("with CheckOnly %v: it writes the target %v and the state %v, and fails with %v", checkOnly, writesTarget, writesState, err)
		}
	}
}

func TestADryRunRefusesDDLThatWouldCommit(t *testing.T) {
	for d, want := range map[dialect.Dialect]string{dialect.Postgres: "", dialect.Oracle: "cannot roll back"} {
		m := plantest.New(t, d, plantest.Merge)
		m.Setting.Dry = true
		_, err := m.TryList()
		plantest.WantError(t, err, want)
	}
}
