package describe

import (
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
)

// NewScope starts what any of the mapping's KMs sees on a connection. Its work tables' names start with prefix.
func (d *Description) NewScope(connection, prefix string, tally *step.Tally) module.Scope {
	speaks := d.Dialects[connection]
	s := module.NewScope(speaks, func(name string) string { return d.WorkTable(connection, prefix+name).Quote(speaks) })
	s.Mapping, s.RunID, s.Results = d.Mapping.Name, d.RunID, tally.Results
	s.Now, s.Clock = flow.Instant(speaks, d.Now), d.Now.UTC().Format(module.TimeLayout)
	if d.OutlivesRun {
		s.Now = flow.DatabaseClock
	}
	return s
}

func (d *Description) NewContext(tally *step.Tally) *job.IntegrateContext {
	c := d.NewIntegrateContext(d.NewScope(d.TargetConn, "", tally))
	c.Target, c.Slice, c.State = d.ShownTarget(), "1 = 1", map[string]string{}
	c.Options, c.Columns, c.Key = d.options, d.Columns, d.ColumnsOf(d.Flow.Key)
	c.Placeholders = d.Planner.Project.GetsPlaceholders(d.Mapping.Target.Table)
	d.Reading.Show(c)
	module.SetAdded(&c.Scope, d.OtherColumns())
	if d.Slice != "" {
		c.Slice = d.Slice
	}
	for _, state := range d.StateTables {
		c.State[state.name] = state.Table.Quote(d.TargetDialect())
	}
	c.Adopting = !d.Stored.Empty && (d.Past() == nil || d.Past().Settings != d.SettingsHash())
	c.Target.Empty = c.Target.Empty && !d.mayBeFilled
	// A sequence's numbers are unique too. Oracle's MERGE would also draw one for each row that it updates.
	c.Target.UniqueValues = len(d.Sequences) > 0
	for _, rule := range d.Rules {
		if rule.Kind == mapping.Unique && rule.Enforced {
			ofKey := flow.Covers(d.Flow.Key, rule.Columns)
			c.Target.UniqueKey, c.Target.UniqueValues = c.Target.UniqueKey || ofKey, c.Target.UniqueValues || !ofKey
		}
	}
	return c
}

// OwnedIn is the condition for the live rows t in the slice of a relation that has the target's columns.
func (d *Description) OwnedIn(relation string) (string, error) {
	c := d.NewContext(step.NewTally(d.Now))
	c.Target = job.NewTargetView(c.Target, relation, d.Stored.Table)
	header := d.IKM.Renderer(&c.Scope, c).Header()
	if live := header.Text("live", ""); live != "" {
		return c.Slice + " AND (" + live + ")", header.Err()
	}
	return c.Slice, header.Err()
}
