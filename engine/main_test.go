package engine_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/kmrun/kmrun/internal/testdb"
)

// The property tests are short and repeatable by default. To search further, from a random seed:
//
//	go test ./engine -run Property -rapid.checks 500 -rapid.seed 0
var rapidDefaults = map[string]string{"rapid.seed": "1", "rapid.checks": "5", "rapid.nofailfile": "true"}

func TestMain(m *testing.M) {
	if dir := os.Getenv(childProject); dir != "" {
		os.Exit(childMain(dir, os.Getenv(childKillAt)))
	}
	for name, value := range rapidDefaults {
		if _, set := os.LookupEnv(strings.ToUpper(strings.ReplaceAll(name, ".", "_"))); set {
			continue
		}
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(testdb.Main(m))
}
