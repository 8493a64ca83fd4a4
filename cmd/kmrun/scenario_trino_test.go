package main

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kmrun/kmrun/engine/driver/trino"
	"github.com/kmrun/kmrun/internal/testdb"
)

// TestTrinoScenarios runs the scenarios with an Iceberg warehouse, and their state on PostgreSQL. trino.txt names those
// that do not apply, and the few that run without KMRUN_TEST_TRINO_ALL.
func TestTrinoScenarios(t *testing.T) {
	list, err := os.ReadFile(filepath.Join(scenarioDir, "trino.txt"))
	if err != nil {
		t.Fatal(err)
	}
	verdicts := map[string]string{}
	for line := range strings.Lines(string(list)) {
		if name, verdict, found := strings.Cut(strings.TrimSpace(line), " "); found && name != "#" {
			verdicts[name] = strings.TrimSpace(verdict)
			if _, err := os.Stat(filepath.Join(scenarioDir, name+".txtar")); err != nil {
				t.Error(err)
			}
		}
	}
	params := warehouse{name: "trino", create: emptyLake, state: testdb.Postgres, respell: respellForTrino}.params(scenarioDir)
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		switch verdict := verdicts[filepath.Base(env.T().(testing.TB).Name())]; {
		case verdict == "" && os.Getenv(testdb.TrinoAllVariable) == "":
			env.T().Skip("it runs with " + testdb.TrinoAllVariable)
		case verdict != "" && verdict != "always":
			env.T().Skip(verdict)
		}
		return setUp(env)
	}
	testscript.Run(t, params)
}

// emptyLake has a default schema, as the other warehouses do.
func emptyLake(t testing.TB) string {
	url := testdb.Trino(t) + "/main"
	db, err := trino.Open(url, "")
	testdb.Require(t, err)
	defer db.Close()
	s, err := db.Session(context.Background())
	testdb.Require(t, err)
	_, err = s.Exec(context.Background(), "CREATE SCHEMA main")
	testdb.Require(t, err)
	return url
}

// trinoSpellings turn the scripts' own SQL, which is PostgreSQL's, into Trino's. kmrun's SQL never passes through them.
var trinoSpellings = []struct {
	from *regexp.Regexp
	to   string
}{
	{regexp.MustCompile(`(?i)( |::)text\b`), "${1}varchar"},
	{regexp.MustCompile(`(?i) timestamptz\b([^ ]|$| not| *,)`), " timestamp(6) with time zone$1"},
	{regexp.MustCompile(`(?i) numeric\(`), " decimal("},
	{regexp.MustCompile(`(?i) smallint\b`), " integer"},
	{regexp.MustCompile(`(?i), primary key \([^)]*\)| primary key`), ""},
	{regexp.MustCompile(`(?i)(alter column \w+) type`), "$1 set data type"},
	{regexp.MustCompile(`(?i)generate_series\(([^()]*)\)`), "unnest(sequence($1))"},
	{regexp.MustCompile(`(?i)(\w+|'[^']*')::(\w+)`), "CAST($1 AS $2)"},
	{regexp.MustCompile(`(?i)(date |timestamp |timestamptz )?('\d{4}-\d\d-\d\d \d\d:[^']*')`), "TIMESTAMP $2"},
	{regexp.MustCompile(`(?i)(timestamp |date )?('\d{4}-\d\d-\d\d')`), "DATE $2"},
	{regexp.MustCompile(`(?i)^begin;|; *commit$`), ""},
}

func respellForTrino(sql string) string {
	for _, spelling := range trinoSpellings {
		sql = spelling.from.ReplaceAllString(sql, spelling.to)
	}
	return sql
}
