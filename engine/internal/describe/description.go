package describe

import (
	"context"
	"fmt"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Description is what all parts of the planner know about a mapping's tables and files.
type Description struct {
	*job.Job
	job.Setting
	// Flow is nil when a source that loads each file once has no file to tell its columns by, or when no period is due.
	Flow *flow.Flow
	// Reading and Commit say what follows from the kind of source and from the commit protocol.
	Reading Reading
	Commit  CommitTraits

	Dialects map[string]dialect.Dialect
	Names    store.Names
	Stored   StoredTarget
	// Rules are the flow's: its key's, the declared ones and the target's constraints.
	Rules []*flow.Rule
	Slice string
	// Shaped means that an earlier plan gives the target its shape for good, so one that follows it must not.
	Shaped bool
	// Columns are the flow's as templates see them, and Added the ones that the IKM adds to the target.
	Columns []module.Column
	Added   []AddedColumn
	// Sequences are among the Added.
	Sequences []SequenceColumn
	options   module.Options
	// OwnTables holds the catalog's entry for each of kmrun's tables that the mapping uses, nil for those not yet made.
	OwnTables   map[dialect.TableName]*dialect.Table
	WorkTables  map[string][]dialect.TableName
	StateTables []StateTable
	// DropsWaiting means that the rows which wait to be recycled are given up.
	DropsWaiting bool
	// mayBeFilled means that `before` runs after the target was described, and may put rows in it.
	mayBeFilled bool
	// Listed means that its plans are printed, and not run.
	Listed bool
}

// New starts to describe one attempt, by finding out what its connections speak.
func New(j *job.Job, catalog job.Catalog, setting job.Setting) (d *Description, err error) {
	d = &Description{Job: j, Setting: setting, Dialects: map[string]dialect.Dialect{}, OwnTables: map[dialect.TableName]*dialect.Table{},
		WorkTables: map[string][]dialect.TableName{}}
	for _, connection := range []string{d.TargetConn, d.Staging, j.Mapping.Source.Connection} {
		if connection == "" {
			continue
		}
		if d.Dialects[connection], err = catalog.Dialect(connection); err != nil {
			return nil, err
		}
	}
	if stateConn := d.StateConn(); stateConn != d.TargetConn {
		d.Dialects[stateConn], err = catalog.Dialect(job.ProjectConnection(stateConn))
	}
	d.Names = store.Names{Dialect: d.TargetDialect(), Schema: j.Planner.Project.WorkSchema}
	return d, err
}

func (d *Description) TargetDialect() dialect.Dialect { return d.Dialects[d.TargetConn] }

func (d *Description) DescribeRules(ctx context.Context, env flow.Env) error {
	// In the target, a key is unique among the live rows of any IKM that can be repeated.
	deletesByKey := len(d.Mapping.Feeds()) > 0 && d.Strategy.Removes && d.Strategy.Grain == "any"
	uniqueKey := d.Strategy.Grain == "key" || deletesByKey || d.Traits().InTarget && d.Strategy.Repeatable
	var errs diag.List
	var err error
	d.Rules, err = env.Rules(ctx, d.Flow, uniqueKey)
	errs.Add(err)
	d.Slice, err = env.Slice(ctx, d.Flow)
	errs.Add(err)
	return errs.Err()
}

// SettingsHash is a hash of the key, and of how the IKM is set up.
func (d *Description) SettingsHash() string {
	parts := []string{d.IKM.Name}
	for _, c := range d.Flow.Key {
		parts = append(parts, c.Name)
	}
	for _, option := range d.IKM.Options {
		parts = append(parts, fmt.Sprint(d.IKM.Values[option.Name]))
	}
	return store.Hash(parts...)
}

func (d *Description) Past() *store.State {
	return d.PastOf(d.State, d.Stored.Exists && !d.Emptied, d.Stored.Empty)
}

// WhyIdle says why a description has no flow.
func (d *Description) WhyIdle() string {
	if d.Periods != nil {
		return "no period is due"
	}
	return "no file matches " + d.Mapping.Source.File.Path
}

func (d *Description) StateConn() string { return d.Planner.StateConn(d.TargetConn, d.TargetDialect()) }

func (d *Description) PastDesign() store.Design {
	if d.State == nil {
		return store.Design{}
	}
	return d.State.Design
}

// Recycles reports whether rejected rows wait in a table for another try.
func (d *Description) Recycles() bool { return d.Job.Recycles() && !d.Traits().KeepsRejects }

// HasWaiting reports whether earlier runs may have left rows for this one to try again.
func (d *Description) HasWaiting() bool {
	past := d.Past()
	return d.Recycles() && !d.DropsWaiting && past != nil && past.Waiting != nil && d.OwnTables[d.WaitingTable()] != nil
}

func (d *Description) StagingDialect() dialect.Dialect { return d.Dialects[d.Staging] }

func (d *Description) Keyed() bool { return d.Strategy.Repeatable && len(d.Flow.Key) > 0 }

// CommitsDDL reports whether making a table on a connection would commit the transaction that is open there.
func (d *Description) CommitsDDL(connection string) bool {
	features := d.Dialects[connection].Features()
	return features.Transactions && !features.TransactionalDDL
}

func (d *Description) Refuse(format string, args ...any) *diag.Error {
	return diag.Errorf(diag.Refused, d.Mapping.Pos, format, args...)
}
