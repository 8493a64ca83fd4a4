package reverse

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// Options say what to describe. With no Connection, Tables or Files, that is every model that names an RKM.
type Options struct {
	// Connection holds the Tables. With none of those, all the tables of its default schema are chosen.
	Connection string
	// Tables are names, in which * and ? are wildcards.
	Tables []string
	// Files are paths or globs, relative to the project. Each gets one model.
	Files []string
	// Settings go into the models of files. Each value is YAML, or else text.
	Settings map[string]string
	// RKM replaces the one that a model names, or the default.
	RKM string
	// Retype works out the types of files again, instead of keeping those in their models.
	Retype bool
	// Scaffold is a schema of the default connection. Each table or file gets a mapping that copies it there.
	Scaffold string
	// Check writes nothing, and refuses models that are out of date.
	Check bool
}

// Status says how a file of the project compared with the table or data file that it describes.
type Status string

// The statuses.
const (
	New       Status = "new"
	Changed   Status = "changed"
	Unchanged Status = "unchanged"
	Misfit    Status = "misfit"  // values of the file do not fit the types that its model keeps
	Gone      Status = "gone"    // the table or file is no more; its model is left for the user to delete
	Skipped   Status = "skipped" // a note says why
)

// Outcome is what became of one model or scaffolded mapping.
type Outcome struct {
	File    string   `json:"file"`
	Subject string   `json:"subject"`
	Status  Status   `json:"status"`
	Changes []string `json:"changes,omitempty"`
	Notes   []string `json:"notes,omitempty"`

	// text is what the file has to become, if anything.
	text []byte
}

// Connections opens sessions on a project's connections.
type Connections interface {
	Session(ctx context.Context, name string) (driver.Session, error)
	Dialect(name string) (dialect.Dialect, error)
}

// Env is what reversing needs from the engine.
type Env struct {
	Project     *mapping.Project
	Library     *module.Library
	Connections Connections
	// Scratch is where the RKMs of files run.
	Scratch driver.Database
}

// job is one call of Run.
type job struct {
	Env
	Options
	outcomes []Outcome
	// subjects are the tables and files that were described, for scaffolding.
	subjects []subject
	// claimed holds the paths of new models.
	claimed map[string]bool
}

// Run describes what the options choose. It writes nothing unless everything could be read.
func (e Env) Run(ctx context.Context, opts Options) ([]Outcome, error) {
	j := &job{Env: e, Options: opts, outcomes: []Outcome{}, claimed: map[string]bool{}}
	var err error
	switch {
	case opts.Check && opts.Scaffold != "":
		err = diag.Invalidf(diag.Pos{}, "--check writes nothing, so it cannot be used with --scaffold")
	case len(opts.Settings) > 0 && len(opts.Files) == 0:
		err = diag.Invalidf(diag.Pos{}, "--set applies to files, and no file was named")
	case opts.Connection == "" && len(opts.Tables)+len(opts.Files) == 0:
		err = j.refresh(ctx)
	default:
		err = j.describe(ctx)
	}
	if err == nil && opts.Scaffold != "" {
		err = j.scaffold(ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case opts.Check:
		return j.outcomes, j.verdict()
	}
	return j.outcomes, j.write()
}

func (j *job) describe(ctx context.Context) error {
	var errs diag.List
	if len(j.Tables) > 0 || j.Connection != "" {
		errs.Add(j.describeTables(ctx))
	}
	seen := map[string]bool{}
	for _, path := range j.Files {
		// A model of its own would hide that of a glob from the mappings that read the file.
		model := j.Project.FileModel(path)
		path = j.projectPath(path)
		if model != nil {
			path = model.File.Path
		}
		if !seen[strings.ToLower(path)] {
			seen[strings.ToLower(path)] = true
			errs.Add(j.reverseFile(ctx, path, model))
		}
	}
	return errs.Err()
}

func (j *job) refresh(ctx context.Context) error {
	var errs diag.List
	tables := map[string][]*mapping.Model{}
	models := slices.DeleteFunc(slices.Clone(j.Project.Models), func(m *mapping.Model) bool { return !m.Reversed() })
	if len(models) == 0 {
		return diag.Invalidf(diag.Pos{}, "no model has an `rkm` field yet, so there is nothing to refresh").
			WithHint("name tables or files, as in kmrun reverse 'dw.*' or kmrun reverse data/orders.csv")
	}
	for _, model := range models {
		if model.File != nil {
			errs.Add(j.reverseFile(ctx, model.File.Path, model))
		} else {
			tables[model.Table.Connection] = append(tables[model.Table.Connection], model)
		}
	}
	for _, connection := range slices.Sorted(maps.Keys(tables)) {
		errs.Add(j.refreshTables(ctx, connection, tables[connection]))
	}
	return errs.Err()
}

// leads gives a note if a model that the user wrote sets the types or the rules of a load. It would stop doing so if it got
// an RKM.
func (j *job) leads(model *mapping.Model) (note string) {
	if model == nil || model.Reversed() || len(model.Columns) == 0 {
		return ""
	}
	for _, m := range j.Project.Mappings {
		led := m.Target != nil && m.Target.Model == model
		m.Walk(func(s *mapping.Source) bool {
			led = led || s.File != nil && s.Model == model
			return true
		})
		if led {
			return "the model's columns decide how mapping " + m.Name + " loads; to have this command update the model, add an `rkm` field to it"
		}
	}
	return ""
}

func (j *job) verdict() error {
	stale := 0
	for _, outcome := range j.outcomes {
		if outcome.Status != Unchanged && outcome.Status != Skipped {
			stale++
		}
	}
	if stale == 0 {
		return nil
	}
	return diag.Errorf(diag.Refused, diag.Pos{}, "models out of date: %d of %d", stale, len(j.outcomes)).
		WithHint("run this without --check, and review what it changes")
}
