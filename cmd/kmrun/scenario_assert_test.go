package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/internal/testdb"
)

// scenarioReport is the JSON of run and check, read as another program would read it.
type scenarioReport struct {
	RunID    string `json:"run_id"`
	Mappings []scenarioResult
}

type scenarioResult struct {
	Name, Status                                                      string
	Read, Inserted, Updated, Deleted, Unchanged, Superseded, Rejected int
}

// counters lists the counts that are not 0.
func (m scenarioResult) counters() string {
	all := fmt.Sprintf("read=%d inserted=%d updated=%d deleted=%d unchanged=%d superseded=%d rejected=%d",
		m.Read, m.Inserted, m.Updated, m.Deleted, m.Unchanged, m.Superseded, m.Rejected)
	return strings.Join(slices.DeleteFunc(strings.Fields(all), func(c string) bool { return strings.HasSuffix(c, "=0") }), " ")
}

func (s *scenario) readReport(output []byte) {
	s.report = scenarioReport{}
	s.Check(json.Unmarshal(output, &s.report))
	s.Setenv("RUN_ID", s.report.RunID)
}

func (s *scenario) result(name string) scenarioResult {
	i := slices.IndexFunc(s.report.Mappings, func(m scenarioResult) bool { return m.Name == name })
	if i < 0 {
		s.Fatalf("the last report has no mapping %s", name)
	}
	return s.report.Mappings[i]
}

// counts MAPPING [COUNTER=N...]
func (s *scenario) counts(args []string) {
	if got, want := s.result(args[0]).counters(), strings.Join(args[1:], " "); got != want {
		s.Fatalf("got %s, want %s", got, want)
	}
}

// status MAPPING STATUS
func (s *scenario) status(args []string) {
	if got := s.result(args[0]).Status; got != args[1] {
		s.Fatalf("got %s, want %s", got, args[1])
	}
}

func (s *scenario) checkCountsAddUp() {
	for _, m := range s.report.Mappings {
		negative := min(m.Inserted, m.Updated, m.Deleted, m.Unchanged, m.Superseded, m.Rejected) < 0
		if m.Status == "succeeded" && (negative || m.Read != m.Inserted+m.Updated+m.Unchanged+m.Superseded+m.Rejected) {
			s.Fatalf("the counts of %s do not add up: %s", m.Name, m.counters())
		}
	}
}

func (s *scenario) checkNoWorkTables() {
	for connection := range s.urls {
		if s.isMariaDB(connection) {
			continue
		}
		left := slices.DeleteFunc(s.tables(connection, "kmrun"), func(name string) bool { return !strings.HasPrefix(name, "w_") })
		if len(left) > 0 {
			s.Fatalf("work tables are left on %s: %s", connection, left)
		}
	}
}

// tables names a schema's tables and views.
func (s *scenario) tables(connection, schema string) []string {
	if strings.HasPrefix(s.urls[connection], "trino:") {
		return testdb.TrinoTables(s.t, s.urls[connection], schema)
	}
	return s.query(connection, "SELECT table_name FROM information_schema.tables WHERE table_schema = '"+schema+"'")
}

func (s *scenario) isMariaDB(connection string) bool {
	return strings.HasPrefix(s.urls[connection], "mysql:")
}

// statement reads [@CONNECTION] SQL from the start of a command's arguments. A backquote stands for a single quote,
// which the script's own quoting would have doubled.
func (s *scenario) statement(args []string) (connection, sql string, rest []string) {
	connection = "warehouse"
	if name, ok := strings.CutPrefix(args[0], "@"); ok && len(args) > 1 {
		connection, args = name, args[1:]
	}
	if strings.HasSuffix(args[0], ".sql") {
		return connection, s.ReadFile(args[0]), args[1:]
	}
	return connection, strings.ReplaceAll(args[0], "`", "'"), args[1:]
}

// sql [@CONNECTION] STATEMENTS|FILE.sql
func (s *scenario) sql(args []string) {
	connection, statements, rest := s.statement(args)
	switch {
	case len(rest) > 0:
		s.Fatalf("put the statements in quotes")
	case s.isMariaDB(connection):
		s.Check(testdb.ExecMariaDB(context.Background(), s.urls[connection], statements))
	default:
		s.query(connection, statements)
	}
}

// rows [@CONNECTION] TABLE|QUERY [ROW...]
func (s *scenario) rows(args []string) {
	connection, query, want := s.statement(args)
	if !strings.Contains(query, " ") {
		query = "SELECT * FROM " + query
	}
	if got := s.query(connection, query); !slices.Equal(s.comparable(got), s.comparable(want)) {
		s.Fatalf("got the rows %q", got)
	}
}

func (s *scenario) comparable(rows []string) []string {
	rows = slices.Clone(rows)
	for i := 0; i < len(rows) && s.warehouse.row != nil; i++ {
		rows[i] = s.warehouse.row(rows[i])
	}
	slices.Sort(rows)
	return rows
}

var stateTable = regexp.MustCompile(`\b(kmrun|elsewhere)\.(state|files|runs|rule_results|journal\w+|subscribers)\b`)

// query gives a result's rows in sorted order.
func (s *scenario) query(connection, sql string) []string {
	if connection == "warehouse" && s.warehouse.state != nil && stateTable.MatchString(sql) {
		connection = "state"
	}
	if connection == "warehouse" && s.warehouse.respell != nil {
		sql = s.warehouse.respell(sql)
	}
	var result scenarioRows
	s.Check(s.probe.Query(context.Background(), connection, sql, &result))
	slices.Sort(result)
	return result
}

// dump gives every row of schema dw.
func (s *scenario) dump() string {
	var all []string
	for _, table := range s.tables("warehouse", "dw") {
		all = append(all, "dw."+table)
		all = append(all, s.query("warehouse", `SELECT * FROM dw."`+strings.ReplaceAll(table, `"`, `""`)+`"`)...)
	}
	return strings.Join(all, "\n")
}

// scenarioRows spells rows as the scripts do.
type scenarioRows []string

var midnight = regexp.MustCompile(`^(\d{4}-\d\d-\d\d) 00:00:00(\+00)?$`)

func (*scenarioRows) Columns([]engine.Column) error { return nil }

func (r *scenarioRows) Row(values []engine.Value) error {
	fields := make([]string, len(values))
	for i, value := range values {
		if fields[i] = midnight.ReplaceAllString(value.Text, "$1"); value.Null {
			fields[i] = "NULL"
		}
	}
	*r = append(*r, strings.Join(fields, ","))
	return nil
}

// What differs between two plans of the same SQL, or moves whenever a KM gains a comment.
var (
	workPrefix  = regexp.MustCompile(`w_[0-9a-f]{12}_[0-9a-f]{6}_`)
	kmPlace     = regexp.MustCompile(` \(\S+\.sql:\d+\)`)
	runID       = regexp.MustCompile(`\d{8}-\d{6}\.\d+-\w+`)
	bookkeeping = regexp.MustCompile(`(?s)-- [^\n]*core/store\.sql.*?;\n\n`)
)

// golden NAME
func (s *scenario) golden(args []string) {
	got := bookkeeping.ReplaceAllString(s.ReadFile("stdout"), "")
	got = runID.ReplaceAllString(kmPlace.ReplaceAllString(workPrefix.ReplaceAllString(got, "w_"), ""), "RUN")
	path := filepath.Join("../../testdata/golden", args[0]+"."+s.warehouse.name+".sql")
	if *updateGolden {
		s.Check(os.WriteFile(path, []byte(got), 0o600))
	}
	want, err := os.ReadFile(path)
	s.Check(err)
	if string(want) != got {
		s.Fatalf("the plan has changed; if that is meant, run the tests with -update\n%s", diff.Diff(path, want, "got", []byte(got)))
	}
}
