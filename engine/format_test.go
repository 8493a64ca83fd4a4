package engine_test

import (
	"fmt"
	"testing"

	"github.com/kmrun/kmrun/engine"
)

func TestALaterFormatIsRefused(t *testing.T) {
	eachScenario(t, []scenario{merging}, func(tr *trial) {
		tr.finish()
		before := tr.target()
		tr.advance("UPDATE kmrun.format SET version = version + 1")
		older := tr.load()
		_, runErr := older.Run(tr.Context(), tr.options())
		_, planErr := older.Plan(tr.Context(), tr.options())
		const want = "mapping t: schema kmrun of connection warehouse is not in format 1, which this kmrun writes\n" +
			"  hint: upgrade kmrun, or set another work_schema"
		for _, err := range []error{runErr, planErr} {
			if fmt.Sprint(err) != want || engine.ExitCode(err) != 1 {
				tr.Errorf("got status %d and %v\nwant status 1 and %s", engine.ExitCode(err), err, want)
			}
		}
		tr.expect("target", tr.target(), before)
		tr.expect("records", tr.query("SELECT count(*) FROM kmrun.runs"), []string{"1"})
	})
}
