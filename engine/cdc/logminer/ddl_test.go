package logminer

import (
	"testing"

	"github.com/kmrun/kmrun/engine/sqltext"
)

func TestEffectOfDDL(t *testing.T) {
	for want, statements := range map[operation][]string{
		0: {
			"grant select on vessel to x", "comment on table vessel is 'truncate table'", "create index i on vessel (a) nologging", "analyze table vessel compute statistics",
			"  alter table vessel add (\n tonnage NUMBER(9) default 0\n );", `ALTER TABLE "PORT"."DROP" MODIFY crew NUMBER(9)`, "alter table port.vessel drop constraint c",
			"alter table vessel split partition p at (5)", "alter table vessel drop supplemental log group g", "alter table vessel add supplemental log data (all) columns",
		},
		opTruncate: {"/* nightly */ Truncate\nTable port.vessel drop storage"},
		opRecopy: {
			"alter table vessel truncate partition p1", "alter table if exists port.vessel drop partition p1", "alter table vessel exchange partition p with table t",
			"alter table vessel drop (a) add (a number)", "alter table vessel add (b date) set unused (a)", "alter table vessel move including rows where a = 1",
			"alter table vessel rename column a to b", "alter table vessel nologging", "flashback table vessel to scn 5", "alter table",
		},
		opStop: {
			`drop table vessel AS "BIN$x==$0"`, "rename vessel to old", `ALTER TABLE "PORT"."VESSEL" RENAME TO "BIN$x==$0"`, "create table vessel (a date)",
			"alter table vessel drop supplemental log data(all) columns",
		},
	} {
		for _, statement := range statements {
			if got, _ := ddl(sqltext.Tokens(statement)).effectOn(); got != want {
				t.Errorf("%s: got %d, want %d", statement, got, want)
			}
		}
	}
	child := &table{catalog: catalogName{"PORT", "VESSEL"}, cascades: true}
	for statement, want := range map[string]operation{
		"alter table history exchange partition p with table port.vessel": opRecopy, "truncate table owner cascade": opRecopy,
		`alter table history exchange partition p with table "vessel"`: 0, "truncate table owner": 0, "drop table x cascade constraints": 0,
	} {
		if got, _ := ddl(sqltext.Tokens(statement)).effectFromAfar(child); got != want {
			t.Errorf("%s: got %d, want %d", statement, got, want)
		}
	}
}
