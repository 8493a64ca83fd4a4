package plan_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A new kind of run has to be a new source or a new commit protocol, and not a new condition in the other parts.
func TestOnlyTheSourcesAndTheProtocolsAskForTheKindOfRun(t *testing.T) {
	// A run's record names its command, and a dry run cannot try again after an unfit value.
	allowed := []string{"../record/run.go", "../load/unfit.go"}
	asks := regexp.MustCompile(`\.(CheckOnly|Dry|OnComputed|NoStreaming|Lake)\b`)
	for _, part := range []string{"plan", "record", "stage", "check", "load", "evolve", "draft", "core", "describe"} {
		paths, _ := filepath.Glob("../" + part + "/*.go")
		if len(paths) == 0 {
			t.Errorf("package %s is gone", part)
		}
		for _, path := range paths {
			code, err := os.ReadFile(path)
			must(t, err)
			if field := asks.Find(code); field != nil && !slices.Contains(allowed, path) && !strings.HasSuffix(path, "_test.go") {
				t.Errorf("%s reads %s; give the source or the commit protocol a trait", path, field)
			}
		}
	}
}
