package draft_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/plantest"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/dialect"
)

func TestWhereDDLCommitsAWorkTableIsMadeBeforeItsTransaction(t *testing.T) {
	for d, want := range map[dialect.Dialect]int{dialect.Postgres: 0, dialect.Oracle: 1} {
		p := plantest.New(t, d, plantest.Merge).Draft()
		p.Plan.Stage = p.StoreQuery(p.TargetConn, "w", "SELECT id FROM src.item", nil)
		p.HoistDefinitions()
		if got := len(p.Plan.StageTables); got != want || !strings.Contains(p.Plan.Stage.SQL(), "SELECT id FROM src.item") {
			t.Errorf("%s makes %d tables beforehand, and then runs %s", d.Name(), got, p.Plan.Stage.SQL())
		}
	}
}

type namedByCount struct{ tally *step.Tally }

func (n namedByCount) Steps() step.List {
	return step.List{step.Statement{Name: draft.SpellRows(n.tally.Counts[step.Read]), SQL: "SELECT 1"}}
}

func TestLateStepsSeeWhatTheRunHasFound(t *testing.T) {
	p := plantest.New(t, dialect.Postgres, plantest.Merge).Draft()
	steps := p.Later(namedByCount{p.Tally})
	p.Tally.Counts[step.Read] = 3
	if sent, err := plantest.Run(t, p.Tally, steps); err != nil || !slices.Equal(sent, []string{"3 rows"}) {
		t.Errorf("got %q and %v", sent, err)
	}
}

func TestRowsTravelOnlyBetweenTwoConnections(t *testing.T) {
	p := plantest.New(t, dialect.DuckDB, "source: {connection: crm, table: src.item}\ntarget: dw.product").Draft()
	var steps step.List
	if got := p.Bring(&steps, "crm", "crm", "rows", "SELECT 1", p.Flow.Plain()); got != "(SELECT 1)" || len(steps) > 0 {
		t.Errorf("got %s after %d steps", got, len(steps))
	}
	got := p.Bring(&steps, "crm", p.TargetConn, "rows", "SELECT 1", p.Flow.Plain())
	pipe := steps[len(steps)-1].(step.Statement).Pipe
	if pipe.Table.Quote(dialect.DuckDB) != got || !slices.Contains(p.Plan.Work[p.TargetConn], pipe.Table) {
		t.Errorf("the rows go to %s and are read from %s, and %v are dropped", pipe.Table, got, p.Plan.Work)
	}
}
