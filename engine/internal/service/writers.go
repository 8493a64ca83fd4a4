package service

import (
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// heed takes over what one mapping says about the table's rows.
func (r *resource) heed(ctx context.Context, e *executor.Executor, m *mapping.Mapping, table *dialect.Table) error {
	job, err := e.Planner.Job(m)
	if err != nil {
		return err
	}
	var declared check.TargetRules
	if declared, r.lock, err = e.TargetRules(ctx, job); err != nil {
		return err
	}
	c := &r.statements.context
	if live := "(" + declared.Live + ")"; declared.Live != "" && !strings.Contains(c.Live, live) {
		c.Live += " AND " + live
	}
	if from := job.Strategy.ValidFrom; from != "" {
		bounds, err := pick(table.Columns, []mapping.Name{{Text: from, Pos: m.Pos}, {Text: job.Strategy.ValidTo, Pos: m.Pos}})
		if err != nil {
			return err
		}
		views := module.Columns(r.statements.dialect, bounds)
		r.history, c.ValidFrom, c.ValidTo = true, views[0], views[1]
	}
	if len(m.Key) > 0 && job.Strategy.Grain == "key" && len(r.spec.Writes) > 0 {
		key, err := pick(table.Columns, m.Key)
		if err != nil {
			return err
		}
		r.requireKey(module.Columns(r.statements.dialect, key))
	}
	for _, rule := range declared.Rules {
		r.addRule(rule)
	}
	switch {
	case len(declared.Added) > 0:
		return r.refuseWrites("%s of mapping %s keeps the table's column %s", job.IKM.Title(), m.Name, declared.Added[0])
	case declared.Elsewhere != "":
		return r.refuseWrites("the rule %s reads another connection", declared.Elsewhere)
	}
	return nil
}

func sameRule(a, b check.RowRule) bool {
	sameName := func(x, y module.Column) bool { return x.Name == y.Name }
	return a.Name == b.Name && a.Kind == b.Kind && a.Applies == b.Applies && a.Condition == b.Condition && a.Parent == b.Parent &&
		slices.Equal(a.To, b.To) && slices.Equal(a.Values, b.Values) && slices.EqualFunc(a.Columns, b.Columns, sameName)
}

func (r *resource) refuseWrites(format string, args ...any) error {
	if len(r.spec.Writes) == 0 {
		return nil
	}
	return r.invalid("the service cannot write, since "+format, args...).WithHint("remove `write`, or let the service write a table that a mapping then reads")
}

// checkInsertable finds a column for which every insert would fail.
func (r *resource) checkInsertable(table *dialect.Table) error {
	var errs diag.List
	for _, c := range table.Columns {
		needsValue := c.NotNull && !c.HasDefault && !c.Generated
		if published := r.byName[c.Name]; r.allows("insert") && needsValue && (published == nil || !published.writable()) {
			errs.Add(r.invalid("an insert needs a value for %s, which a request cannot give", c.Name).WithHint("publish the column, or give it a default"))
		}
	}
	return errs.Err()
}
