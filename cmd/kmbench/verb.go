package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/kmrun/kmrun/engine"
)

// verb is the kmrun command that is timed.
type verb string

const (
	runVerb   verb = "run"
	checkVerb verb = "check"
	planVerb  verb = "plan"
)

func (v verb) command(p *project, clock string) commandLine {
	if v == planVerb {
		return p.command(string(v), "--now", clock)
	}
	return p.command(string(v), "--now", clock, "--output", "json")
}

// rowsRead takes from a command's output how many rows it read. A plan reads none.
func (v verb) rowsRead(output string) (rows int64, err error) {
	if v == planVerb {
		return 0, nil
	}
	var result engine.Result
	err = json.Unmarshal([]byte(output), &result)
	for _, m := range result.Mappings {
		rows += m.Read
	}
	return rows, err
}

// checkedAll stands in for a comparison, since check writes nothing. Its exit status has said that no rule is broken.
func checkedAll(output string, rows int) error {
	read, err := checkVerb.rowsRead(output)
	if err == nil && read != int64(rows) {
		return fmt.Errorf("%w: kmrun checked %d rows of %d", errDisagree, read, rows)
	}
	return err
}

// plannedAll does the same for plan.
func plannedAll(output string, scenes []scene) error {
	for _, view := range scenes {
		if !strings.Contains(output, fmt.Sprintf("MERGE INTO %q.%q", kmrunSchema, view.Table)) {
			return fmt.Errorf("%w: the plan has no MERGE into %s", errDisagree, view.Table)
		}
	}
	return nil
}
