package source

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// A mapping whose target others follow logs where it has written: the keys of its flow, and those that it has removed. A
// follower reads only those rows. Whenever that would not find every change, the log starts again under a new ID, and
// the follower compares the whole table with its mirror.

// Logger plans the logs of a mapping whose target others follow.
type Logger struct {
	*Source
	Parts
}

// NewLogger gives the part of a draft that writes the logs.
func (d *Source) NewLogger(parts Parts) *Logger { return &Logger{d, parts} }

// logRows is how many rows a run logs at most, and how many a log keeps at least.
const logRows = 100_000

// locatorOf names the columns by which the mapping's log locates its rows for a source that reads its target: its key or,
// if it only adds rows, that source's watermark column.
func locatorOf(j *job.Job, reader *mapping.Source) []string {
	m, project := j.Mapping, j.Planner.Project
	switch {
	case !j.Strategy.Shortcuts || len(project.Writers(m.Target.Table)) > 1 || project.Scripted(m.Target.Table) || project.GetsPlaceholders(m.Target.Table):
		return nil
	case len(m.Key) > 0 && (j.Strategy.Repeatable || j.Strategy.IsLog()):
		names := make([]string, len(m.Key))
		for i, key := range m.Key {
			names[i] = strings.ToLower(key.Text)
		}
		return names
	case j.Strategy.IsLog() && reader.Incremental != nil && reader.Incremental.Column.Text != "":
		return []string{strings.ToLower(reader.Incremental.Column.Text)}
	}
	return nil
}

// changeLog is one log that a run writes.
type changeLog struct {
	name    string
	columns []module.Column
	store.Log
	// restarts means that the run may write rows which it cannot locate.
	restarts bool
	logged   step.Counter
}

func logName(locator []string) string { return strings.Join(locator, ",") }

// describeLogs finds the logs that the mappings which follow the target need.
func (d *Source) describeLogs(ctx context.Context, env flow.Env) error {
	table := d.Mapping.Target.Table
	if table == nil || d.Commit.WritesAlone {
		return nil
	}
	var tables []dialect.TableName
	for _, reader := range d.Planner.Project.IncrementalReaders(table) {
		locator := locatorOf(d.Job, reader)
		log := &changeLog{name: logName(locator)}
		for _, name := range locator {
			if c, err := d.Flow.Column(mapping.Name{Text: name}); err == nil && flow.Matchable(c.Type) && !c.Folds() {
				log.columns = append(log.columns, d.Column(c))
			}
		}
		if len(log.columns) == 0 || len(log.columns) < len(locator) || slices.ContainsFunc(d.logs, func(other *changeLog) bool { return other.name == log.name }) {
			continue
		}
		if d.State != nil {
			log.Log = d.State.Logs[log.name]
		}
		log.Table = d.Names.Owned(d.Label(), "changes", d.StateKey()+log.name)
		d.logs, tables = append(d.logs, log), append(tables, log.Table)
	}
	err := d.DescribeOwn(ctx, env.Catalog, tables...)
	for _, log := range d.logs {
		reshaped := d.Reshaped || d.Reshapes() || slices.ContainsFunc(d.Columns, func(c module.Column) bool { return c.New })
		rewrites := d.Past() == nil || d.Replaced() || reshaped || d.Past().Settings != d.SettingsHash()
		log.restarts = log.ID == "" || rewrites || d.OwnTables[log.Table] == nil
	}
	return err
}

// LogChanges plans writing the logs, before the IKM changes what the flow may read.
func (p *Logger) LogChanges() (steps step.List) {
	for _, log := range p.logs {
		p.Evolver.Fit(log.Table, append(module.Plain(log.columns), dialect.Column{Name: flow.HiddenPrefix + "run", Type: flow.BigintType}), false)
		steps = append(steps, p.Later(logWriter{p, log})...)
	}
	return steps
}

// logWriter plans one log's statements, once the number of the run's rows is known.
type logWriter struct {
	*Logger
	log *changeLog
}

func (p logWriter) Steps() step.List {
	log := p.log
	table, removed := log.Table.Quote(p.TargetDialect()), p.MissingKeys
	if p.Traits().SaysDeletes {
		removed = p.Unchecked
	}
	if p.restarts(log) {
		return p.OnTarget().Clear(table)
	}
	steps := p.OnTarget().LogChanges(table, removed, log.To+1, log.columns).CountedAs(&log.logged)
	if log.Rows >= logRows {
		steps = append(steps, p.OnTarget().TrimLog(table, log.Older)...)
	}
	return steps
}

// restarts reports whether this run's rows go unlogged, since they cannot be located or are too many to be worth it.
func (p *Logger) restarts(log *changeLog) bool {
	return log.restarts || p.Plan.Mode == step.Streamed || p.Tally.Passed()+p.Tally.Counts[step.Missing] > logRows
}

// Remember adds to the next state where each log ends.
func (p *Logger) Remember(state *store.State) {
	logs := map[string]store.Log{}
	for _, log := range p.logs {
		next := log.Log
		logged, wrote := p.Tally.Counts[&log.logged]
		if !wrote {
			// The numbers go on, so that a follower which is reading the old log finds its runs gone.
			logs[log.name] = store.Log{ID: p.RunID, Table: log.Table, From: next.To + 1, Older: next.To + 1, To: next.To + 1}
			continue
		}
		if next.Rows >= logRows {
			next.From, next.Older, next.Rows = next.Older, next.To, 0
		}
		if logged > 0 {
			next.To, next.Rows = next.To+1, next.Rows+logged
		}
		logs[log.name] = next
	}
	state.Logs = logs
}

// DropUnneeded plans dropping the mirrors and the logs of the last run that this one has not carried on.
func (p *Logger) DropUnneeded() (steps step.List) {
	if p.State == nil {
		return nil
	}
	drop := func(connection string, table dialect.TableName) {
		steps = append(steps, p.On(connection).DropTable(table.Quote(p.Dialects[connection]))...)
	}
	if before := p.State.Following; before != nil {
		for _, name := range slices.Sorted(maps.Keys(before.Mirrors)) {
			old := before.Mirrors[name].Table
			if !slices.Contains(p.Traits().Mirrors, old) {
				drop(p.Staging, old)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.State.Logs)) {
		if !slices.ContainsFunc(p.logs, func(log *changeLog) bool { return log.name == name }) {
			drop(p.TargetConn, p.State.Logs[name].Table)
		}
	}
	return steps.Optional()
}
