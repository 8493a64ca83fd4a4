package commit

import (
	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/record"
	"github.com/kmrun/kmrun/engine/internal/source"
	"github.com/kmrun/kmrun/engine/internal/step"
)

// computeOnly is the protocol of a dry run that ends after the checks.
type computeOnly struct{ Protocol }

func (computeOnly) EndAfterChecks(p *record.Recorder, _ *check.Auditor, from source.Reader) bool {
	p.Plan.Write = step.List{draft.Evaluate(handOver{p.Draft, from})}
	return true
}

// handOver hands the checked rows to Setting.OnComputed.
type handOver struct {
	*draft.Draft
	reader source.Reader
}

func (p handOver) Evaluate(*step.Tally) error {
	c := job.Computed{Flow: p.Flow, Columns: p.Columns, Key: p.Context.Key, Owned: p.Owned(), Rows: p.Context.Flow,
		Nameless: p.Tally.Counts[step.Nameless] > 0, Read: p.Unchecked, Changed: p.reader.Changed()}
	if p.Tally.Counts[step.Rejected] > 0 {
		c.Rejected = p.WorkName(p.TargetConn, "rejected")
	}
	if p.State != nil {
		c.LastRun = p.State.RunID
	}
	return p.OnComputed(c)
}
