package check_test

import (
	"testing"

	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/plantest"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/dialect"
)

// wholeSource stands in for the reader of a source that is read whole.
type wholeSource struct{ check.Source }

func (wholeSource) DoubtsDeletes() bool    { return true }
func (wholeSource) HasNoDeletes() bool     { return false }
func (wholeSource) WayPastRejects() string { return "" }

func TestTheGuardAgainstWipingATarget(t *testing.T) {
	for _, c := range []struct {
		options             string
		read, live, missing int64
		want                string
	}{
		{"", 1, 101, 100, ""},
		{"", 500, 1000, 500, ""},
		{"", 499, 1000, 501, "would remove 501 of the 1000 keys"},
		{"", 0, 5, 5, "would empty dw.product"},
		{"", 0, 0, 0, ""},
		{", allow_empty: true", 0, 1000, 1000, ""},
		{", max_deletes: 2", 8, 10, 2, ""},
		{", max_deletes: 2", 7, 10, 3, "more than max_deletes allows"},
	} {
		p := plantest.New(t, dialect.Postgres, plantest.Merge+"ikm: {use: merge, deletes: delete"+c.options+"}").Loaded().Draft()
		guard := check.NewGuard(p, wholeSource{})
		guard.OfferMissing()
		_, refuse := guard.GuardTable()
		p.Tally.Counts = map[*step.Counter]int64{step.Read: c.read, step.Live: c.live, step.Missing: c.missing}
		_, err := plantest.Run(t, p.Tally, refuse)
		plantest.WantError(t, err, c.want)
	}
}

func TestOnlyNewRejectsCountAgainstMaxErrors(t *testing.T) {
	for _, c := range []struct {
		limit           string
		rejected, again int64
		want            string
	}{
		{"0", 0, 0, ""},
		{"0", 1, 0, "1 row of 100 broke a rule"},
		{"0", 4, 4, ""},
		{"2", 6, 4, ""},
		{"2", 7, 4, "3 rows of 100 broke a rule"},
		{"5%", 5, 0, ""},
		{"5%", 6, 0, "max_errors is 5%"},
	} {
		p := plantest.New(t, dialect.Postgres, plantest.Merge+"ckm: {max_errors: "+c.limit+"}").Draft()
		checker := check.New(p, nil)
		checker.Reader = wholeSource{}
		p.Tally.Counts = map[*step.Counter]int64{step.Read: 100, step.Rejected: c.rejected, step.RejectedAgain: c.again}
		_, err := plantest.Run(t, p.Tally, checker.LimitRejects())
		plantest.WantError(t, err, c.want)
	}
}

func TestAnAuditThatCouldNotUndoItsLoadIsRefused(t *testing.T) {
	for severity, want := range map[string]string{"error": "would not be able to undo the load", "warn": ""} {
		_, err := plantest.New(t, dialect.Trino, plantest.Merge+"audits: [{name: a, query: select 1, severity: "+severity+"}]").TryList()
		plantest.WantError(t, err, want)
	}
}
