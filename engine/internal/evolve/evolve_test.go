package evolve_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kmrun/kmrun/engine/internal/commit"
	"github.com/kmrun/kmrun/engine/internal/evolve"
	"github.com/kmrun/kmrun/engine/internal/plantest"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/dialect"
)

func TestOneOfKmrunsTablesIsFittedWithoutLosingValues(t *testing.T) {
	column := func(name, spelling string) dialect.Column {
		typ, err := dialect.Postgres.ParseType(spelling)
		if err != nil {
			t.Fatal(err)
		}
		return dialect.Column{Name: name, Type: typ}
	}
	for _, c := range []struct {
		now  dialect.Column
		want string
	}{
		{column("n", "integer"), `^$`},
		{column("n", "smallint"), `^$`},
		{column("n", "bigint"), `(?i)ALTER COLUMN "?n"? TYPE bigint`},
		{column("n", "date"), `(?i)ALTER COLUMN "?n"? TYPE text`},
		{column("day", "date"), `(?i)ADD (COLUMN )?"?day"? date`},
	} {
		p := plantest.New(t, dialect.Postgres, plantest.Merge).Draft()
		name := p.ErrorTable()
		p.OwnTables[name] = &dialect.Table{Name: name, Columns: []dialect.Column{column("n", "integer")}}
		evolve.New(p, &evolve.Design{}, commit.Choose(p.Description)).Fit(name, []dialect.Column{c.now}, true)
		if got := p.Plan.Prepare.SQL(); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("for %s %s got %q, want %s", c.now.Name, c.now.Type, got, c.want)
		}
	}
}

func TestATargetIsCreatedOnceAndThenOnlyGainsColumns(t *testing.T) {
	m := plantest.New(t, dialect.Postgres, plantest.Merge+"columns: {id: id, name: name}")
	creates := func() bool { return strings.Contains(m.SQL("create_table"), `product"`) }
	if !creates() {
		t.Errorf("the first run creates only %s", m.SQL("create_table"))
	}
	m.Loaded().Edited(plantest.Merge + "columns: {id: id, shop: shop}")
	if creates() || !strings.Contains(m.SQL("add_column"), "shop") || m.SQL("drop_column") != "" {
		t.Errorf("the second run adds %q and drops %q", m.SQL("add_column"), m.SQL("drop_column"))
	}
}

func TestARebuildKeepsTheRowsThatItCouldNotLoadAgain(t *testing.T) {
	for ikm, emptied := range map[string]bool{"merge": true, "scd2": false, "append": false} {
		m := plantest.New(t, dialect.Postgres, plantest.Merge+"ikm: "+ikm).Loaded()
		m.Setting.Rebuild = true
		got, err := m.Describe().PlanRebuild(t.Context(), m.Catalog, step.NewTally(m.Setting.Now))
		if err != nil || got.Emptied != emptied {
			t.Errorf("%s: emptied is %v, with the error %v", ikm, got.Emptied, err)
		}
	}
}
