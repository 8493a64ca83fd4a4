package core_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/kmrun/kmrun/engine/internal/plantest"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Some statements are needed so seldom that a wrong name could go unnoticed.
func TestEveryMethodNamesAStatementThatExists(t *testing.T) {
	paths, _ := filepath.Glob("*.go")
	calls := 0
	for _, path := range paths {
		code, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, call := range regexp.MustCompile(`\.(?:render|write)\("(\w+)", "(\w+)"`).FindAllStringSubmatch(string(code), -1) {
			calls++
			text, err := os.ReadFile("../../../km/core/" + call[1] + ".sql")
			if err != nil || !regexp.MustCompile(`(?m)^-- step: `+call[2]+`\b`).Match(text) {
				t.Errorf("%s calls %s of %s, which km/core lacks", path, call[2], call[1])
			}
		}
	}
	if calls < 100 {
		t.Errorf("only %d calls were found", calls)
	}
}

func TestAStatementSaysWhatItCreatesAndWrites(t *testing.T) {
	sql := plantest.New(t, dialect.Postgres, plantest.Merge).Draft().OnTarget()
	create, insert := sql.CreateFromQuery("w", "SELECT 1 AS one")[0].(step.Statement), sql.Insert("w", "", "SELECT 2", nil)[0].(step.Statement)
	if create.Creates == nil || create.Creates.Name != "w" || create.Creates.Query != "SELECT 1 AS one" || insert.Writes != "w" {
		t.Errorf("got %+v and %+v", create, insert)
	}
}

func TestAStatementThatADatabaseDoesNotNeedGivesNoStep(t *testing.T) {
	for d, want := range map[dialect.Dialect]int{dialect.Postgres: 1, dialect.DuckDB: 0} {
		p := plantest.New(t, d, plantest.Merge).Draft()
		if got := len(p.OnTarget().Analyze("w", nil)); got != want || p.Errs.Err() != nil {
			t.Errorf("%s has %d steps, and the error %v", d.Name(), got, p.Errs.Err())
		}
	}
}
