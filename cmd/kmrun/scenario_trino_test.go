package main

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kmrun/kmrun/internal/driver/trino"
	"github.com/kmrun/kmrun/internal/exceptions"
	"github.com/kmrun/kmrun/internal/testdb"
)

// usualOnTrino are the scenarios that run without KMRUN_TEST_TRINO_ALL, since all of them take too long for every change.
// Between them they have each IKM, each kind of source and each kind of state.
var usualOnTrino = strings.Fields(`
	lake lake_refusals lake_undeclared validate_sql names_aliases_in_journal
	append merge_deletes merge_surrogate_key scd2 scd2_effective_new_column vault_hub_link vault_satellite file_targets km_soft_delete
	file_values unions lookup_as_of journal_redefined rules slice_window
	recycle_duplicates incremental_files_keyed watermark_rejects`)

// TestTrinoScenarios runs the scenarios with an Iceberg warehouse, and their state on PostgreSQL.
func TestTrinoScenarios(t *testing.T) {
	runnable, _ := exceptions.Apply(t, filepath.Join(scenarioDir, "trino.exceptions"), "trino")
	vouchForOrder(t, runnable)
	params := warehouse{name: "trino", create: emptyLake, state: testdb.Postgres, respell: respellForTrino}.params(runnable)
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		if os.Getenv(testdb.TrinoAllVariable) == "" && !slices.Contains(usualOnTrino, path.Base(env.T().(testing.TB).Name())) {
			env.T().Skip("on Trino it runs only with " + testdb.TrinoAllVariable)
		}
		return setUp(env)
	}
	testscript.Run(t, params)
}

var watermark = regexp.MustCompile(`(incremental: \{column: \w+)\}`)

// vouchForOrder gives each watermark the lookback that a Trino source needs.
func vouchForOrder(t *testing.T, dir string) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.txtar"))
	testdb.Require(t, err)
	for _, path := range paths {
		script, err := os.ReadFile(path)
		testdb.Require(t, err)
		testdb.Require(t, os.WriteFile(path, watermark.ReplaceAll(script, []byte("$1, lookback: 0}")), 0o600))
	}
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
	{regexp.MustCompile(`(?i) float8\b`), " double"},
	{regexp.MustCompile(`(?i)(\w+)\[\]`), "array($1)"},
	{regexp.MustCompile(`([(,])(\d{20,})([,)])`), "${1}DECIMAL '$2'$3"},
	{regexp.MustCompile(`(?i) smallint\b`), " integer"},
	{regexp.MustCompile(`(?i) char\(\d+\)`), " varchar"},
	{regexp.MustCompile(`(?i), primary key \([^)]*\)| primary key`), ""},
	{regexp.MustCompile(`(?i)(alter table \S+ add)(?: column)? `), "$1 column "},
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
