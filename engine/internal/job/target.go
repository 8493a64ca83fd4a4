package job

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// TargetKey identifies the physical target, for state and locks.
func (j *Job) TargetKey(table dialect.TableName) string {
	if target := j.Mapping.Target.File; target != nil {
		return fileKey(target)
	}
	return table.String()
}

// Subscriber identifies the mapping and its target to a journal. A further table that it reads adds its name.
func (j *Job) Subscriber(feed *mapping.Feed) (name, target string) {
	m := j.Mapping
	target = j.TargetKey(dialect.TableName{})
	if m.Target.Table != nil {
		target = m.Target.Table.Connection + ":" + strings.ToLower(m.Target.Table.Name.String())
	}
	if feed.Table != m.Feeds()[0].Table {
		target += " " + strings.ToLower(feed.Table.Name.String())
	}
	return m.Name, target
}

func (j *Job) OtherWriters() []*mapping.Mapping {
	if j.Mapping.Target.Table == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(j.Planner.Project.Writers(j.Mapping.Target.Table)), func(m *mapping.Mapping) bool { return m == j.Mapping })
}

// Removers are the other mappings that remove rows from the target.
func (j *Job) Removers() []*Job {
	var jobs []*Job
	for _, m := range j.OtherWriters() {
		if other, err := j.Planner.Job(m); err == nil && other.Strategy.Removes {
			jobs = append(jobs, other)
		}
	}
	return jobs
}

// ParentOf is the mapping that writes a table, or one of those that do. It is nil for the job's own target.
func (j *Job) ParentOf(table *mapping.Table) *Job {
	writers := j.Planner.Project.Writers(table)
	if len(writers) == 0 || slices.Contains(writers, j.Mapping) {
		return nil
	}
	parent, err := j.Planner.boundJob(writers[0])
	if err != nil {
		return nil
	}
	return parent
}

// DimensionOf is the job to whose target a join adds placeholders, or nil.
func (j *Job) DimensionOf(join *mapping.Join) *Job {
	if j.Planner.Project.DimensionOf(join) == nil {
		return nil
	}
	return j.ParentOf(join.Source.Table)
}

// Dimensions lists the tables that the mapping adds placeholders to. A run needs their locks too.
func (j *Job) Dimensions() (tables []*mapping.Table) {
	for i := range j.Mapping.Joins {
		if dimension := j.DimensionOf(&j.Mapping.Joins[i]); dimension != nil {
			tables = append(tables, dimension.Mapping.Target.Table)
		}
	}
	return tables
}

// TargetPath is the absolute path of a target file.
func (j *Job) TargetPath() string {
	path := j.Mapping.Target.File.Path
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(j.Planner.Project.Dir, path)
}

// PendingName is the name under which a run writes a target file, in the target's own folder. Without a run's ID it
// is what all such names start with.
func (j *Job) PendingName(runID string) string {
	if j.Mapping.Target.File == nil {
		return ""
	}
	return ".kmrun-" + store.Hash(filepath.Base(j.TargetPath())) + "-" + runID
}

// WorkStart starts the name of every work table.
const WorkStart = "w_"

// WorkPrefix starts the name of every work table that runs on one target make on a connection. The holder of the
// target's lock can therefore drop all that bear it.
func (j *Job) WorkPrefix(setting Setting, connection string) string {
	owner := ""
	if connection != setting.TargetConn {
		// Two servers' tables of one name may share a staging area. A masked URL tells them apart, and holds no secret.
		url, _ := j.Planner.Project.URL(setting.TargetConn) // the connection is open by now
		owner = j.Planner.Project.Mask(url)
	}
	return WorkStart + store.Hash(owner, j.TargetKey(setting.Target)) + "_"
}

// AttemptPrefix starts the names of those that one attempt makes.
func (j *Job) AttemptPrefix(setting Setting, connection string) string {
	return j.WorkPrefix(setting, connection) + setting.WorkOwner(j.Mapping.Name) + "_"
}

// RebuildsTable reports whether a rebuild of the mapping drops or alters its target. A view or a file has its shape from each run.
func (j *Job) RebuildsTable() bool { return j.Mapping.Target.Table != nil && !j.Strategy.View }

// CanRebuild refuses a database on which a failed rebuild could not be taken back.
func (j *Job) CanRebuild(targetDialect dialect.Dialect) error {
	if targetDialect.Features().TransactionalDDL {
		return nil
	}
	target := j.Mapping.Target
	return diag.Invalidf(target.Pos, "connection %s cannot roll back a change to a table's columns, so a rebuild of %s could not be all or nothing", target.Table.Connection, target.Table.Name).
		WithHint("alter or drop the table yourself, and run with --reload")
}
