package oraclecheck

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// exception says why a scenario cannot run as it is written. With no edits, it cannot run at all.
type exception struct {
	scenario, reason string
	// onlyH2 means that a real server needs no exception.
	onlyH2 bool
	edits  [][2]string
}

var exceptionHeader = regexp.MustCompile(`^(\w+) (h2|oracle): (\S.*)$`)

func readExceptions(path string) ([]exception, error) {
	text, err := os.ReadFile(path)
	var all []exception
	for i, line := range strings.Split(string(text), "\n") {
		old, replacement, isEdit := strings.Cut(strings.ReplaceAll(strings.TrimSpace(line), `\n`, "\n"), " =>")
		switch header := exceptionHeader.FindStringSubmatch(line); {
		case header != nil:
			all = append(all, exception{scenario: header[1], onlyH2: header[2] == "h2", reason: header[3]})
		case isEdit && strings.HasPrefix(line, " ") && len(all) > 0:
			last := &all[len(all)-1]
			last.edits = append(last.edits, [2]string{old, strings.TrimPrefix(replacement, " ")})
		case line != "" && line[0] != '#':
			return nil, fmt.Errorf("%s:%d: this is neither `NAME h2|oracle: REASON` nor an indented `OLD => NEW`", path, i+1)
		}
	}
	return all, err
}

// Scenarios copies the scenarios in a folder, with the edits in its oracle.exceptions. One folder gets those that should run
// on H2, or else on a real server, and the other those that the file says cannot.
func Scenarios(t testing.TB, dir string, onH2 bool) (runnable, excepted string) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	exceptions, err := readExceptions(filepath.Join(dir, "oracle.exceptions"))
	must(err)
	runnable, excepted = t.TempDir(), t.TempDir()
	must(os.CopyFS(runnable, os.DirFS(dir)))
	for _, e := range exceptions {
		if e.onlyH2 && !onH2 {
			continue
		}
		name := e.scenario + ".txtar"
		path := filepath.Join(runnable, name)
		if len(e.edits) == 0 {
			must(os.Rename(path, filepath.Join(excepted, name)))
			continue
		}
		text, err := os.ReadFile(path)
		must(err)
		script := string(text)
		for _, edit := range e.edits {
			if !strings.Contains(script, edit[0]) {
				t.Errorf("oracle.exceptions: %s no longer holds %q", name, edit[0])
			}
			script = strings.ReplaceAll(script, edit[0], edit[1])
		}
		must(os.WriteFile(path, []byte(script), 0o600))
	}
	return runnable, excepted
}
