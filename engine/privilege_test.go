package engine_test

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/internal/testdb"
)

// A role that loses a privilege, or the sight of some rows, is told so, and the target stays as it was.
func TestALostPrivilegeFailsTheRunAndNothingElse(t *testing.T) {
	t.Parallel()
	const (
		password = "hush-hush"
		grants   = "GRANT ALL ON SCHEMA src, dw, kmrun TO $role; GRANT ALL ON ALL TABLES IN SCHEMA src, dw, kmrun TO $role;"
		doctor   = "`kmrun doctor`"
	)
	s, owner := versioning, testdb.Postgres(t)
	s.mapping = strings.Replace(s.mapping, "source: src.t", "source: {connection: other, table: src.t}", 1)
	tr := s.start(t, owner)
	tr.finish()
	before := tr.target()
	tr.advance("")

	role := "loader_" + strings.ToLower(rand.Text()) // roles belong to the whole server
	administer := func(script string) { tr.exec(strings.ReplaceAll(script, "$role", role)) }
	administer("CREATE ROLE $role LOGIN; CREATE POLICY few ON src.t USING (id > 0); CREATE POLICY few ON dw.t USING (id > 0);" + grants)
	address, err := url.Parse(owner)
	tr.must(err)
	address.User = url.UserPassword(role, password)
	loader := projectOf(t, "", map[string]string{
		"kmrun.yaml": fmt.Sprintf("connections: {warehouse: %q, other: %[1]q}", address), "mappings/t.yaml": s.mapping,
	})

	for loss, told := range map[string][]string{
		"REVOKE SELECT ON src.t FROM $role":                                      {"on other", "permission denied for table t", doctor},
		"REVOKE SELECT ON src.t FROM $role; GRANT SELECT (id) ON src.t TO $role": {"on other", "permission denied for table t", doctor},
		"REVOKE UPDATE ON dw.t FROM $role":                                       {"step close", "permission denied for table t", doctor},
		"REVOKE CREATE ON SCHEMA kmrun FROM $role":                               {"permission denied for schema kmrun", doctor},
		"REVOKE INSERT ON kmrun.runs FROM $role":                                 {"permission denied for table runs", doctor},
		"ALTER TABLE src.t ENABLE ROW LEVEL SECURITY":                            {"row-level security", "BYPASSRLS"},
		"ALTER TABLE dw.t ENABLE ROW LEVEL SECURITY":                             {"row-level security", "BYPASSRLS"},
	} {
		administer(loss)
		result, err := loader.project.Run(t.Context(), tr.options())
		if engine.ExitCode(err) != 1 || strings.Contains(fmt.Sprint(result, err), password) {
			t.Fatalf("after %s: got %+v and %v, want a failure that keeps the password to itself", loss, result, err)
		}
		tr.holds("the error after "+loss, err.Error(), told...)
		tr.expect("the target after "+loss, tr.target(), before)
		administer("ALTER TABLE src.t DISABLE ROW LEVEL SECURITY; ALTER TABLE dw.t DISABLE ROW LEVEL SECURITY;" + grants)
	}
	loader.run(tr.options())
	tr.expectDone()
	tr.expect("records with the password", tr.query("SELECT run_id FROM kmrun.runs r WHERE r::text LIKE '%"+password+"%'"), nil)
}
