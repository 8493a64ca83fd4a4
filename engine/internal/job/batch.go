package job

import (
	"fmt"

	"github.com/kmrun/kmrun/engine/internal/store"
)

// Batch makes a run one of the many that a stream gives a mapping, which must not each leave a record, or make and drop
// tables.
type Batch struct {
	// Series names the work tables in place of the run, so that they can be kept for the next batch. It may be empty.
	Series string
	// Records holds, by mapping, the earlier run to whose record the batch adds its counts if no row breaks a rule.
	Records map[string]string
}

// KeepsWork is false for a second attempt, since the first may have left its tables in any state.
func (s Setting) KeepsWork() bool { return s.Batch != nil && s.Batch.Series != "" && s.Attempt == 0 }

// WorkOwner is what sets this attempt's work tables apart from those of others on the target.
func (s Setting) WorkOwner(mapping string) string {
	if s.KeepsWork() {
		return store.Hash(s.Batch.Series, mapping)[:6]
	}
	return store.Hash(s.RunID, fmt.Sprint(s.Attempt, s.Periods.span().From.Unix()))[:6]
}
