package engine_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/internal/testdb"
)

func TestKMContextOutlivesAMistakeAndHidesPasswords(t *testing.T) {
	t.Parallel()
	const password = "x9-secret"
	dir, crm := t.TempDir(), strings.Replace(testdb.Postgres(t), "@", ":"+password+"@", 1)
	for name, text := range map[string]string{
		"kmrun.yaml":      fmt.Sprintf("connections: {crm: %q}", crm),
		"mappings/t.yaml": "{source: {connection: crm, query: select 1 as id}, target: dw.t, key: id, ikm: {use: mine, deletes: delete}, checks: [{condition: id > 0, name: sign}]}",
		"km/ikm/mine.sql": "/* km\nextends: merge\n*/\n-- step: typo\nSELECT {{ .Taget }}",
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	project, err := engine.Load(dir, engine.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer project.Close()
	entries, err := project.KMContext(t.Context(), "t", engine.RunOptions{})
	if err == nil || !strings.Contains(err.Error(), `unknown field "Taget"`) {
		t.Errorf("got %v", err)
	}
	all := fmt.Sprint(entries)
	for _, want := range []string{`{IKM mine .Target "dw"."t"}`, "{IKM mine .Options.deletes delete}", "{IKM mine .Missing ", `{IKM mine .Key[0] "id" Name=id Type=INTEGER`,
		"{LKM sql .Origin.Password ***}", "Name=sign", "{CKM sql .Options.max_errors 0}"} {
		if !strings.Contains(all, want) {
			t.Errorf("%s is not in %s", want, all)
		}
	}
	if strings.Contains(all, password) {
		t.Errorf("the password is in %s", all)
	}
}
