package describe_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kmrun/kmrun/engine/internal/plantest"
	"github.com/kmrun/kmrun/internal/dialect"
)

func TestAHistoryRefusesChangesThatWouldMakeItMeaningless(t *testing.T) {
	const history = plantest.Merge + "ikm: scd2\n"
	for edited, want := range map[string]string{
		history:        "",
		plantest.Merge: "holds a history, which IKM merge would overwrite",
		strings.Replace(history, "[id]", "[id, shop]", 1): "holds a history by the key (id)",
	} {
		_, err := plantest.New(t, dialect.Postgres, history).Loaded().Edited(edited).TryList()
		plantest.WantError(t, err, want)
	}
}

func TestColumnsThatComeAndGo(t *testing.T) {
	m := plantest.New(t, dialect.Postgres, plantest.Merge+"columns: {id: id, name: name}").Loaded()
	if m.Describe().Reshapes() {
		t.Error("an unchanged mapping reshapes its target")
	}
	d := m.Edited(plantest.Merge + "columns: {id: id, shop: shop}").Describe()
	if !slices.Equal(d.Left(), []string{"name"}) || !d.Reshapes() || d.Columns[0].New || !d.Columns[1].New {
		t.Errorf("left are %q, and the columns are %+v", d.Left(), d.Columns)
	}
}

func TestEachAttemptHasWorkTablesOfItsOwnUnderTheTargetsPrefix(t *testing.T) {
	m := plantest.New(t, dialect.Postgres, plantest.Merge)
	first := m.Describe().WorkTable(m.Setting.TargetConn, "flow").Name
	m.Setting.Attempt++
	second := m.Describe().WorkTable(m.Setting.TargetConn, "flow").Name
	prefix := m.Job.WorkPrefix(m.Setting, m.Setting.TargetConn)
	if first == second || !strings.HasPrefix(first, prefix) || !strings.HasPrefix(second, prefix) {
		t.Errorf("got %s and %s under %s", first, second, prefix)
	}
}
