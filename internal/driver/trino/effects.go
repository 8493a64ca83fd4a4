package trino

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/trinodb/trino-go-client/trino"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/sqltext"
)

const namePart = `"[^"]*"|[^\s."]+`

var (
	nameParts = regexp.MustCompile(namePart)
	// A statement that has no plan is explained by its own text, in the server's spelling.
	explainedDDL     = regexp.MustCompile(`^(CREATE|ALTER|DROP|COMMENT ON|TRUNCATE) (?:TABLE|VIEW) (?:IF EXISTS )?((?:` + namePart + `)(?:\.(?:` + namePart + `))*)`)
	explainedSetting = regexp.MustCompile(`^(SET|RESET) (SESSION|TIME ZONE|PATH|ROLE) `)
	// explainedChange finds the Iceberg table of a DELETE that drops whole files, an ANALYZE or an ALTER TABLE ... EXECUTE.
	explainedChange = regexp.MustCompile(
		`\b(TableDelete|StatisticsWriter|TableCommit|SimpleTableExecute)\[\w+ = ([^:]+):(?:schemaTableName:)?([^.]+)\.(.+?)(?:\$data|, procedureId)`)
)

// explainedTable is a table in the answer of EXPLAIN (TYPE IO).
type explainedTable struct {
	Catalog     string
	SchemaTable struct{ Schema, Table string }
}

func (s *session) Effects(ctx context.Context, sql string) (driver.Effects, error) {
	statements := sqltext.Statements(sql)
	if len(statements) != 1 { // a later one may need what an earlier one does
		return driver.Effects{Changes: len(statements) > 0}, nil
	}
	sql = statements[0]
	answer, err := s.explain(ctx, "(TYPE IO, FORMAT JSON) "+sql)
	if failure, ok := errors.AsType[*trino.ErrTrino](err); ok && failure.ErrorName == "GENERIC_INTERNAL_ERROR" { // as for optimize
		return s.plannedEffects(ctx, sql, nil)
	} else if err != nil {
		return driver.Effects{}, err
	} else if !strings.HasPrefix(answer, "{") {
		return s.definitionEffects(answer), nil
	}
	var plan struct {
		Inputs      []struct{ Table explainedTable } `json:"inputTableColumnInfos"`
		OutputTable *explainedTable
	}
	if err := json.Unmarshal([]byte(answer), &plan); err != nil {
		return driver.Effects{}, err
	}

	var effects driver.Effects
	for _, input := range plan.Inputs {
		name, _, _ := strings.Cut(input.Table.SchemaTable.Table, "$") // t$snapshots tells of t
		effects.Reads = append(effects.Reads, s.tableName(input.Table.Catalog, input.Table.SchemaTable.Schema, name))
	}
	if out := plan.OutputTable; out != nil {
		effects.Changes, effects.Table = true, s.tableName(out.Catalog, out.SchemaTable.Schema, out.SchemaTable.Table)
		// CREATE OR REPLACE TABLE has the plan of an INSERT, but starts a history that Undo cannot follow back.
		effects.OnlyRows = slices.ContainsFunc([]string{"insert", "update", "delete", "merge"}, sqltext.Tokens(sql)[0].Is)
		return effects, nil
	}
	// Some changes have no output table either, but only a query can be a subquery.
	if _, err := s.Describe(ctx, sql); err == nil {
		return effects, nil
	}
	return s.plannedEffects(ctx, sql, effects.Reads)
}

// plannedEffects looks in the whole plan for the table of a change that EXPLAIN (TYPE IO) does not show.
func (s *session) plannedEffects(ctx context.Context, sql string, reads []dialect.TableName) (driver.Effects, error) {
	effects := driver.Effects{Reads: reads, Changes: true}
	plan, err := s.explain(ctx, "(TYPE DISTRIBUTED) "+sql)
	if found := explainedChange.FindStringSubmatch(plan); found != nil {
		effects.Table, effects.OnlyRows = s.tableName(found[2:]...), found[1] == "TableDelete"
	}
	return effects, err
}

func (s *session) explain(ctx context.Context, sql string) (string, error) {
	rows, err := driver.Fetch(ctx, s, "EXPLAIN "+sql)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0].Text, err
}

// definitionEffects reads the explanation of a statement that has no plan.
func (s *session) definitionEffects(explained string) driver.Effects {
	found := explainedDDL.FindStringSubmatch(explained)
	if found == nil {
		return driver.Effects{Changes: !explainedSetting.MatchString(explained)}
	}
	parts := nameParts.FindAllString(found[2], -1)
	for i := range parts {
		parts[i] = strings.Trim(parts[i], `"`)
	}
	return driver.Effects{Changes: true, Table: s.tableName(parts...), OnlyRows: found[1] == "TRUNCATE"}
}

// tableName joins the parts of a name. Another catalog than the session's stays in front of the schema.
func (s *session) tableName(parts ...string) dialect.TableName {
	if len(parts) == 3 && strings.EqualFold(parts[0], s.catalog) {
		parts = parts[1:]
	}
	last := len(parts) - 1
	return s.qualify(dialect.TableName{Schema: strings.Join(parts[:last], "."), Name: parts[last]})
}
