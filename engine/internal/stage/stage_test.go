package stage_test

import (
	"slices"
	"testing"

	"github.com/kmrun/kmrun/engine/internal/plantest"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/dialect"
)

func TestTheFlowIsStoredOnlyInTheStagedMode(t *testing.T) {
	for definition, want := range map[string]step.Mode{
		"source: {connection: crm, table: src.item}\ntarget: dw.product\nikm: append": step.Streamed,
		plantest.Merge: step.Direct,
		plantest.Merge + "ckm: {recycle: true, max_errors: 1}": step.Staged,
	} {
		m := plantest.New(t, dialect.Postgres, definition)
		built, err := m.Describe().Build(step.NewTally(m.Setting.Now))
		if err != nil {
			t.Fatal(err)
		}
		stored := slices.ContainsFunc(slices.Collect(built.Body.Statements()), func(s step.Statement) bool { return s.Name == "flow" })
		if built.Mode != want || stored != (want == step.Staged) {
			t.Errorf("%s\nthe mode is %v, and stored is %v", definition, built.Mode, stored)
		}
	}
}

func TestALogKeepsTheRowsThatAnInnerJoinDrops(t *testing.T) {
	for join, waits := range map[string]bool{"inner": true, "left": false} {
		m := plantest.New(t, dialect.Postgres, `source: {table: src.item, as: i, incremental: {column: id}}
joins: [{table: src.shop, as: s, on: s.id = i.shop, type: `+join+`}]
columns: {id: i.id, city: s.city}
target: dw.product`)
		if kept, remembered := m.SQL("keep_unmatched") != "", m.NextState().Unmatched != nil; kept != waits || remembered != waits {
			t.Errorf("%s join: kept is %v, and remembered is %v", join, kept, remembered)
		}
	}
}
