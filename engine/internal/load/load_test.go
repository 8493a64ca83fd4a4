package load_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kmrun/kmrun/engine/internal/load"
	"github.com/kmrun/kmrun/engine/internal/plantest"
	"github.com/kmrun/kmrun/internal/dialect"
)

func TestAnInputIsLoadedOnlyFromElsewhere(t *testing.T) {
	for from, loaded := range map[string]bool{"src.item": false, "{connection: crm, table: src.item}": true, "{file: in/*.csv}": true} {
		p := plantest.New(t, dialect.DuckDB, "target: dw.product\nsource: "+from).Draft()
		in := p.Flow.Inputs[0]
		load.New(p).LoadInput(in)
		piped := false
		for stmt := range p.Plan.Load.Statements() {
			piped = piped || stmt.Pipe != nil && strings.Contains(p.Staged[in], stmt.Pipe.Table.Name)
		}
		if piped != loaded || p.Errs.Err() != nil {
			t.Errorf("%s: piped is %v, with the error %v", from, piped, p.Errs.Err())
		}
	}
}

func TestAColumnThatOnceHadAnUnfitValueTravelsWithCare(t *testing.T) {
	m := plantest.New(t, dialect.Postgres, plantest.Merge).Loaded()
	m.Setting.State.Refused, m.Setting.Refused = []string{"b", "a"}, []string{"b"}
	if got := load.Caution(m.Describe().Description); !slices.Equal(got.Refused, []string{"a", "b"}) || got.Always {
		t.Errorf("got %+v", got)
	}
}
