package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestTriggerScenarios runs again, with JKM trigger, the scenarios whose journal has the line `jkm: logical # or trigger`.
func TestTriggerScenarios(t *testing.T) {
	paths, err := filepath.Glob("../../testdata/scenarios/journal_*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, path := range paths {
		script, err := os.ReadFile(path)
		if before, after, shared := bytes.Cut(script, []byte("logical # or ")); shared {
			err = os.WriteFile(filepath.Join(dir, filepath.Base(path)), append(before, after...), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, warehouse := range []string{"duckdb", "postgres"} {
		t.Run(warehouse, func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Dir:             dir,
				ContinueOnError: true,
				Setup:           func(env *testscript.Env) error { return setUpScenario(env, warehouse) },
				Condition:       warehouseIs(warehouse),
				Cmds:            scenarioCommands(),
			})
		})
	}
}
