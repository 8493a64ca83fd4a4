package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/internal/core"
	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// maxShownValue is how many characters of a value an audit's message shows.
const maxShownValue = 100

// audit is one of the mapping's audits, with its statement.
type audit struct {
	mapping.Audit
	query step.Statement
}

// Auditor runs the audits of one attempt.
type Auditor struct {
	*describe.Description
	audits []audit
}

// loads reports whether the run writes the target before it audits it.
func (d *Auditor) loads() bool { return d.Flow != nil && !d.Traits().InTarget }

// DescribeAudits renders the audits that this attempt runs. With no flow, they check the target as it is.
func DescribeAudits(ctx context.Context, of *describe.Description, env flow.Env) (*Auditor, error) {
	d := &Auditor{Description: of}
	if d.Flow == nil && !d.Stored.Exists {
		return d, nil
	}
	var errs diag.List
	commitsAtOnce := d.Commit.WritesAlone || d.Strategy.View && !d.TargetDialect().Features().TransactionalDDL
	for _, spec := range d.Mapping.Audits {
		// A table that is catching up is old until its last batch.
		if spec.Fresh.Text != "" && (d.Batch != nil || d.Periods.CatchingUp()) {
			continue
		}
		stmt := step.Statement{Name: "audit " + spec.Name, Pos: spec.Pos, Connection: d.TargetConn, SQL: d.auditSQL(ctx, env, spec, &errs)}
		if commitsAtOnce && d.loads() {
			// The target has committed by the time that the audit runs, so not even a mistake in it can fail the run.
			stmt.Optional = true
			if !spec.Warn || d.WarnAsError {
				errs.Add(diag.Invalidf(spec.Pos, "audit %s would not be able to undo the load, since connection %s %w", spec.Name, d.TargetConn, job.ErrOneCommit).
					WithHint("give it `severity: warn`, and follow a plain run with `kmrun check --warn-as-error`"))
			}
		}
		d.audits = append(d.audits, audit{spec, stmt})
	}
	return d, errs.Err()
}

func (d *Auditor) auditSQL(ctx context.Context, env flow.Env, spec mapping.Audit, errs *diag.List) string {
	sql := core.NewTargetSQL(d.Description, errs)
	if spec.Fresh.Text != "" {
		column, err := d.freshColumn(spec.Fresh)
		errs.Add(err)
		if err != nil {
			return ""
		}
		return sql.AuditFresh(column, d.Now.Add(-spec.Within))
	}
	query, err := env.Render(ctx, d.TargetConn, spec.Query)
	errs.Add(err)
	return sql.AuditQuery(query)
}

func (d *Auditor) freshColumn(name mapping.Name) (dialect.Column, error) {
	var names []string
	for _, c := range d.Result().Columns {
		names = append(names, c.Name)
		if !strings.EqualFold(c.Name, name.Text) {
			continue
		}
		if !slices.Contains([]dialect.Kind{dialect.Date, dialect.Timestamp, dialect.TimestampTZ}, c.Type.Kind) {
			return c, diag.Invalidf(name.Pos, "`fresh` needs a date or a timestamp, and column %s is %s", c.Name, c.Type).
				WithHint("give the column such a `type`, or write the audit as a query")
		}
		return c, nil
	}
	return dialect.Column{}, diag.Unknown(name.Pos, "column", name.Text, names)
}

// forgetAudits starts the audits afresh, and auditVerdict stops the run if one of them has failed.
type (
	forgetAudits struct{}
	auditVerdict struct{}
)

func (forgetAudits) Evaluate(tally *step.Tally) error {
	tally.Audits = nil
	return nil
}

func (auditVerdict) Evaluate(tally *step.Tally) error { return auditFailures(tally) }

// auditSink judges the result of one audit's query.
type auditSink struct {
	*Auditor
	audit audit
}

func (d auditSink) Keep(tally *step.Tally, found store.Result) error {
	a := d.audit
	result := step.Audit{RuleResult: store.RuleResult{Name: a.Name, Severity: "error", Audit: true}}
	if a.Warn {
		result.Severity = "warn"
	}
	if len(found.Rows) > 0 {
		result.Violations = store.Bigint(found.FirstValues()[0])
		if message := d.auditMessage(a, found, result.Violations); a.Warn && !d.WarnAsError {
			tally.Notes = append(tally.Notes, "warning: "+message)
		} else {
			result.Failure = d.auditFailure(a, message)
		}
	}
	tally.Audits = append(tally.Audits, result)
	return nil
}

func (d *Auditor) auditMessage(a audit, found store.Result, offenders int64) string {
	row := found.Rows[0]
	if a.Fresh.Text != "" {
		if newest := row[found.Names[1]]; newest != "" {
			return fmt.Sprintf("audit %s failed: the newest %s is %s, which is before %s", a.Name, a.Fresh.Text, newest, d.Now.Add(-a.Within).UTC().Format(time.RFC3339))
		}
		return fmt.Sprintf("audit %s failed: %s has no value in %s", a.Name, d.Target, a.Fresh.Text)
	}
	var values []string
	for i, value := range found.First[1:] {
		if value.Null {
			value.Text = "NULL"
		}
		values = append(values, fmt.Sprintf("%s = %.*s", found.Names[i+1], maxShownValue, value.Text))
	}
	return fmt.Sprintf("audit %s failed with %s, such as: %s", a.Name, draft.SpellRows(offenders), strings.Join(values, ", "))
}

func (d *Auditor) auditFailure(a audit, message string) error {
	if !d.loads() {
		return diag.Errorf(diag.Refused, a.Pos, "%s", message)
	}
	way := "fix the source, or let the load commit by giving the audit `severity: warn`"
	if a.Warn {
		way = "fix the source, or run without --warn-as-error"
	}
	return diag.Errorf(diag.Refused, a.Pos, "%s\n  the load was undone", message).WithHint("%s", way)
}

func auditFailures(t *step.Tally) error {
	var errs diag.List
	for _, result := range t.Audits {
		errs.Add(result.Failure)
	}
	return errs.Err()
}

// Audit gives the steps that run all the audits, and then stop the run if any of severity error has failed.
func (d *Auditor) Audit() step.List {
	if len(d.audits) == 0 {
		return nil
	}
	return append(d.Queries(), d.Verdict()...)
}

// Verdict is the last of those steps.
func (*Auditor) Verdict() step.List { return step.List{draft.Evaluate(auditVerdict{})} }

// Queries are all the others.
func (d *Auditor) Queries() step.List {
	steps := step.List{draft.Evaluate(forgetAudits{})}
	for _, a := range d.audits {
		a.query.Sink, a.query.FirstOnly = auditSink{d, a}, true
		steps = append(steps, a.query)
	}
	return steps
}
