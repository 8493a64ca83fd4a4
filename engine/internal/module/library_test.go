package module_test

import (
	"testing"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
)

const triggerJKM = `/* km
description: Journal a table's changes with a trigger.
options:
  prefix: {type: name, default: journal_}
*/

-- step: is_owner action=check each=table assert
SELECT 'only its owner can add a trigger to ' || {{ literal .Table.Name }} WHERE NOT has_table_privilege({{ literal .Table.Name }}, 'TRIGGER')

-- step: trigger action=install each=table on=source
CREATE TRIGGER {{ ident (print .Options.prefix .Table.Name) }} AFTER INSERT OR UPDATE OR DELETE ON {{ .Table }}
FOR EACH ROW EXECUTE FUNCTION journal_row()

-- step: trigger action=install each=table on=source dialect=oracle
CREATE TRIGGER {{ ident (print .Options.prefix .Table.Name) }} AFTER INSERT OR UPDATE ON {{ .Table }} FOR EACH ROW
BEGIN
  INSERT INTO journal VALUES ({{ .Columns | each ":new.{col}" | join ", " }});
END;

-- step: read action=read each=table on=source pipe=journal
SELECT {{ names .Columns }} FROM journal

-- step: drop action=uninstall each=table optional
DROP TRIGGER {{ ident (print .Options.prefix .Table.Name) }}
`

const oracleSCD2 = `/* km
extends: scd2
*/

-- step: close dialect=oracle
MERGE INTO dim t USING {{ work "closing" }} s ON ({{ matches "s" "t" .Key }})
WHEN MATCHED THEN UPDATE SET {{ ident .Options.valid_to }} = SYSDATE

-- step: gather dialect=oracle phase=publish optional
BEGIN DBMS_STATS.GATHER_TABLE_STATS(USER, 'DIM'); END;
`

func TestAProjectsKMsOfEveryKindLoad(t *testing.T) {
	library := files{
		"lkm/mine":    header("extends: sql") + "-- step: analyze skip",
		"ckm/mine":    "-- step: log each=rule\nSELECT {{ literal .Rule.Name }}",
		"ikm/mine":    oracleSCD2,
		"jkm/mine":    triggerJKM,
		"rkm/mine":    "-- step: tables into=found\nSELECT 1\n-- step: columns each=found\nSELECT {{ literal .Row.name }}",
		"skm/mine":    "-- step: list action=list\nSELECT * FROM {{ .Table }}",
		"ikm/.hidden": "an editor's copy",
	}.library(t)
	must(t, library.Validate())
	all, err := library.All() // the built-in ones too
	must(t, err)
	var own []string
	for _, m := range all {
		if !m.BuiltIn {
			own = append(own, m.Title())
		}
	}
	expect(t, "the project's KMs", own, "[LKM mine CKM mine IKM mine JKM mine RKM mine SKM mine]")
}

func TestATemplateActionReachesABuiltInFragment(t *testing.T) {
	m := files{"ikm/x": `-- step: a` + "\n" + `{{ template "rows" (list (list 1 2)) }}`}.ikm(t, "x")
	expect(t, "the statement", statements(t, m, "postgres", ""), "VALUES (1, 2)")
}

func TestAVariantOfABuiltInStep(t *testing.T) {
	m := files{"ikm/x": oracleSCD2}.ikm(t, "x")
	ownSteps := func(database string) (rendered []string) {
		for _, step := range m.Steps {
			if !m.Chosen(step, database) || step.Name != "close" && step.Name != "gather" {
				continue
			}
			sql := "inherited"
			if step.Pos.File == m.File {
				var err error
				sql, err = renderer(t, m, "valid_to: until").Render(step)
				must(t, err)
			}
			rendered = append(rendered, sql)
		}
		return rendered
	}
	expect(t, "postgres", ownSteps("postgres"), "[inherited]")
	expect(t, "oracle", ownSteps("oracle"), `[MERGE INTO dim t USING w_closing s ON (s."id" = t."id")
WHEN MATCHED THEN UPDATE SET "until" = SYSDATE BEGIN DBMS_STATS.GATHER_TABLE_STATS(USER, 'DIM'); END;]`)
}

func TestAProjectsKMTakesABuiltInsPlace(t *testing.T) {
	project := files{"ikm/merge": header("extends: merge") + "-- step: mine\nA", "ikm/x": header("extends: merge")}
	// The built-in scd1 extends merge too, but never the project's.
	for name, want := range map[string]string{"merge": "[true true]", "x": "[true true]", "scd1": "[false true]"} {
		m := project.ikm(t, name)
		expect(t, name, []bool{m.Step("mine") != nil, m.Step("changes") != nil}, want)
	}
}

func TestAProjectsFragments(t *testing.T) {
	project := files{"fragments/mine": "-- fragment: assign\nMINE", "ikm/x": "-- step: s\n{{ include \"assign\" . }}"}
	expect(t, "a built-in fragment's name", statements(t, project.ikm(t, "x"), "postgres", ""), "MINE")
	expectMistake(t, "a step", files{"fragments/mine": "-- step: s"}.library(t).Validate(), "km/fragments/mine.sql:1: a file of fragments cannot hold a step")
}

func TestAProjectCannotReplaceTheEnginesStatements(t *testing.T) {
	m, err := files{"core/store": "-- step: mine"}.library(t).Get(module.Core, mapping.Name{Text: "store"})
	must(t, err)
	expect(t, "core/store", m.File, "builtin:core/store.sql")
}
