package job

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

func (j *Job) validate() error {
	if j.Strategy.View {
		if err := j.validateView(); err != nil {
			return err
		}
	}
	m := j.Mapping
	var errs diag.List
	errs.Add(j.validateFeed())
	errs.Add(j.validateFollowing())
	errs.Add(j.validateSlice())
	errs.Add(j.validatePeriod())
	errs.Add(j.validateInferences())
	if first := j.Planner.fileWriters()[j.TargetKey(dialect.TableName{})]; m.Target.File != nil && first != m {
		errs.Add(diag.Invalidf(m.Target.Pos, "mapping %s writes this file too", first.Name).WithHint("give each its own file, or write a union"))
	}
	for _, join := range m.Joins {
		if join.AsOf.Text != "" && join.Source.Table != nil && len(j.Planner.Project.Writers(join.Source.Table)) == 0 {
			errs.Add(noHistory(join.Source.Table, join.AsOf.Pos))
		}
	}
	return errs.Err()
}

// validateView refuses what only a load can do.
func (j *Job) validateView() error {
	m := j.Mapping
	var errs diag.List
	refuse := func(pos diag.Pos, cannot, wayOut string) {
		errs.Add(diag.Invalidf(pos, "%s makes a view, which cannot %s", j.IKM.Title(), cannot).WithHint("%s", wayOut))
	}
	const loadFirst, useTable = "load this source into a table with another mapping, and read that table", "remove it, or load a table with another IKM"
	targetConn := m.Target.Table.Connection
	m.Walk(func(s *mapping.Source) bool {
		switch {
		case s.File != nil:
			refuse(s.Pos, "read a file", loadFirst)
		case s.Journal != nil:
			refuse(s.Pos, "read a journal", loadFirst)
		case s.Connection != "" && s.Connection != targetConn:
			refuse(s.Pos, "read connection "+s.Connection+" from connection "+targetConn, loadFirst)
		case s.Incremental != nil:
			refuse(s.Incremental.Pos, "be incremental", useTable)
		case s.LKM.Name.Text != "":
			refuse(s.LKM.Name.Pos, "use an LKM", useTable)
		}
		return true
	})
	switch {
	case len(errs) > 0:
	case m.IsIncremental():
		refuse(m.Source.Pos, "be incremental", useTable)
	case len(m.Key) > 0:
		refuse(m.Key[0].Pos, "reject the rows that repeat a key", "remove the key, or load a table with another IKM")
	case len(m.Checks) > 0:
		refuse(m.Checks[0].Pos, "reject the rows that fail a check", "write it as one of the `audits`, or move it to a mapping that loads a table")
	case m.Period != nil:
		refuse(m.Period.Pos, "be loaded by period", useTable)
	case m.Target.Where.Text != "":
		refuse(m.Target.Where.Pos, "be a slice", useTable)
	case m.Staging.Text != "" && m.Staging.Text != targetConn:
		refuse(m.Staging.Pos, "be staged on another connection", useTable)
	case len(j.OtherWriters()) > 0:
		refuse(m.Target.Pos, "be written by mapping "+j.OtherWriters()[0].Name+" too", "give each mapping its own target, or write a union")
	}
	return errs.Err()
}

func (j *Job) validateFeed() error {
	m := j.Mapping
	if m.Source.Journal == nil {
		return nil
	}
	if j.Strategy.Time != "" && j.Strategy.Grain != "key_time" {
		return diag.Invalidf(m.IKM.Name.Pos, "a journal already has each key's changes in commit order, so %s cannot order them by %s",
			j.IKM.Title(), j.Strategy.Time).
			WithHint("remove the option that names the column")
	}
	for _, filter := range []mapping.SQL{m.Source.Where, m.Where} {
		if filter.Actions().Now && j.Strategy.IsLog() {
			return j.CheckClockFilter(filter.Pos)
		}
	}
	return nil
}

// CheckClockFilter refuses a filter on the clock in a journal's log, where the time at which it is applied would matter.
func (j *Job) CheckClockFilter(pos diag.Pos) error {
	if !j.Mapping.Streaming.Freshness.Given() {
		return nil
	}
	return diag.Invalidf(pos, "this filter reads the clock, and `freshness` lets a stream delay a change, so the result would depend on the delay").
		WithHint("compare with km_committed_at instead; if a function of your own only seems to read the clock, declare it IMMUTABLE")
}

// validateFollowing refuses what a log cannot do, since it never rewrites a row.
func (j *Job) validateFollowing() error {
	m := j.Mapping
	if !j.Strategy.IsLog() || !m.IsIncremental() {
		return nil
	}
	const giveKey = "give the mapping a key, so that it can update its rows"
	multiplies := slices.ContainsFunc(m.Joins, func(join mapping.Join) bool { return join.Type != mapping.Lookup })
	switch {
	case m.Source.Changes || m.Source.Union != nil || m.JoinsJournal():
		return diag.Invalidf(m.Source.Pos, "%s only adds rows, so it can read the changes of one journal, watermark or set of files, and of nothing else", j.IKM.Title()).
			WithHint(giveKey + ", or load those sources into a table first")
	case len(m.GroupBy) > 0 || m.Having.Text != "" || m.Distinct || slices.ContainsFunc(m.Joins, func(join mapping.Join) bool { return join.Type == mapping.Full || join.Follow }):
		return diag.Invalidf(m.Source.Pos, "%s only adds rows, so over an incremental source it cannot have totals, `distinct`, a full join or `follow`", j.IKM.Title()).WithHint(giveKey)
	case m.Source.Journal != nil && multiplies:
		return diag.Invalidf(m.Source.Pos, "a mapping that logs a journal's changes can have only lookups as joins, so that each change stays one row").
			WithHint("write type: lookup, or " + giveKey)
	}
	return nil
}

// validateSlice finds the mistakes that need no database.
func (j *Job) validateSlice() error {
	m, others := j.Mapping, j.OtherWriters()
	switch target := m.Target; {
	case target.KeysMove && (target.Where.Text == "" || len(m.Key) == 0 || !j.Strategy.Repeatable):
		return diag.Invalidf(target.Pos, "keys_move needs a `where`, a key, and an IKM that matches rows by key, such as merge")
	case target.KeysMove && len(others) > 0:
		return diag.Invalidf(target.Pos, "keys_move could take rows from mapping %s, which writes %s too", others[0].Name, target.Table.Name).
			WithHint("remove keys_move; a key still moves here once the mapping that owns it deletes it")
	case !j.Strategy.Removes || len(others) == 0:
		return nil
	case target.Where.Text == "":
		return diag.Invalidf(target.Pos, "this mapping removes rows from %s, which mapping %s writes too", target.Table.Name, others[0].Name).
			WithHint("give each mapping its own slice, as in target: {table: ..., where: ...}")
	}
	for _, other := range others {
		if !sameText(other.Target.Where, m.Target.Where) {
			continue
		}
		if rival, err := j.Planner.boundJob(other); err == nil && rival.Strategy.Removes {
			return diag.Invalidf(m.Target.Where.Pos, "mappings %s and %s both remove rows from this slice, so each would remove the other's", m.Name, other.Name).
				WithHint(SeparateSlices)
		}
	}
	return nil
}

// SeparateSlices is the way out for two mappings whose slices overlap.
const SeparateSlices = "give each mapping a slice of its own, or load both sources with one mapping and a union"

// sameText spots the plainest overlap early. The step overlap has the database find all others.
func sameText(a, b mapping.SQL) bool {
	return slices.EqualFunc(sqltext.Tokens(a.Text), sqltext.Tokens(b.Text), func(x, y sqltext.Token) bool { return x.Text == y.Text })
}

func (j *Job) validateInferences() error {
	for i, join := range j.Mapping.Joins {
		dimension := j.DimensionOf(&j.Mapping.Joins[i])
		switch target := j.Mapping.Target.Table; {
		case dimension == nil:
		case !dimension.IKM.HasPhase(module.Infer):
			return diag.Invalidf(join.Infer.Pos, "mapping %s has %s, which cannot add a placeholder", dimension.Mapping.Name, dimension.IKM.Title()).
				WithHint("load the dimension with merge, scd1 or scd2")
		case j.Strategy.View:
			return diag.Invalidf(join.Infer.Pos, "a view reads its rows when it is queried, so it cannot add placeholders").WithHint("load a table, or remove `missing`")
		case target == nil || target.Connection != join.Source.Connection || j.Mapping.Staging.Text != "" && j.Mapping.Staging.Text != target.Connection:
			return diag.Invalidf(join.Infer.Pos, "placeholders need the target, the staging area and the lookup's table on one connection").
				WithHint("load a table on connection %s, and remove `staging`", join.Source.Connection)
		}
	}
	return nil
}
