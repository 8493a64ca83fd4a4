package job

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
)

// Validity names the columns that bound a version of a table, as the IKM of the mapping that writes it declares them.
func (p *Planner) Validity(table *mapping.Table) (from, to string, err error) {
	for _, writer := range p.Project.Writers(table) {
		job, err := p.Job(writer)
		if err != nil {
			return "", "", err
		}
		if job.Strategy.ValidFrom != "" {
			return job.Strategy.ValidFrom, job.Strategy.ValidTo, nil
		}
	}
	return "", "", noHistory(table, diag.Pos{})
}

func noHistory(table *mapping.Table, pos diag.Pos) error {
	return diag.Invalidf(pos, "as_of needs a history, and no mapping of this project keeps one in %s", table.Name).
		WithHint("load it with IKM scd2, or compare its dates yourself in `on`")
}

// StaleReaders names the mappings that look up the job's target with as_of, and that have to be reloaded once its past
// is restated. The other readers correct their rows in their next run.
func (j *Job) StaleReaders() []string {
	looksUp := func(join mapping.Join) bool {
		table := join.Source.Table
		return join.AsOf.Text != "" && table != nil && slices.Contains(j.Planner.Project.Writers(table), j.Mapping)
	}
	var reads func(m *mapping.Mapping) bool
	reads = func(m *mapping.Mapping) bool {
		return m != nil && (reads(m.Source.Mapping) || slices.ContainsFunc(m.Joins, func(join mapping.Join) bool {
			return reads(join.Source.Mapping) || looksUp(join)
		}))
	}
	var stale []string
	for _, m := range j.Planner.Project.Mappings {
		if m.Target == nil || !reads(m) {
			continue
		}
		unfollowed := *m
		unfollowed.Joins = slices.DeleteFunc(slices.Clone(m.Joins), func(join mapping.Join) bool { return m.Follows(join) && looksUp(join) })
		reader, err := j.Planner.Job(m)
		if err != nil || reader.keepsLoadedRows() || m.IsIncremental() && reads(&unfollowed) {
			stale = append(stale, m.Name)
		}
	}
	return stale
}

// keepsLoadedRows reports whether a row stays as it was loaded, whatever later runs read.
func (j *Job) keepsLoadedRows() bool {
	return !j.Strategy.View && j.Strategy.IsLog() || j.Mapping.Period != nil
}
