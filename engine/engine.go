package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/cdc/logminer"
	"github.com/kmrun/kmrun/engine/internal/cdc/pgoutput"
	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/service"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/duckdb"
	"github.com/kmrun/kmrun/internal/driver/mysql"
	"github.com/kmrun/kmrun/internal/driver/oracle"
	"github.com/kmrun/kmrun/internal/driver/postgres"
	"github.com/kmrun/kmrun/internal/driver/trino"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// Project is a loaded project. It is safe for concurrent use, and opens each connection when it is first needed.
type Project struct {
	spec     *mapping.Project
	planner  *job.Planner
	executor *executor.Executor
	options  Options
}

// Load reads the project in a folder. Its error lists every mistake that can be found without a connection.
func Load(dir string, opts Options) (*Project, error) {
	spec, err := mapping.Load(dir, opts.forMappings())
	p := &Project{spec: spec, options: opts, planner: newPlanner(spec, module.LibraryOf(spec.KMFolders()))}
	p.executor = p.newExecutor(duckdb.Open)
	var errs diag.List
	if errs.Add(err); err == nil {
		errs.Add(spec.CheckVars())
	}
	errs.Add(p.planner.Library.Validate())
	for _, m := range spec.Mappings {
		if len(m.Todo) > 0 { // it is judged when it is chosen, so that the others can run meanwhile
			continue
		}
		if m.Target != nil {
			_, err := p.planner.Job(m)
			errs.Add(spec.NameMisfits(m.Pos.File, err))
		} else if len(m.Checks) > 0 {
			errs.Add(diag.Invalidf(m.Checks[0].Pos, "a mapping with no target is never checked").WithHint("move the checks to the mappings that reuse it"))
		}
	}
	if opts.IgnoreBrokenMappings && len(errs) > 0 {
		spec.Mappings = nil
		errs = slices.DeleteFunc(errs, func(err error) bool {
			mistake, ok := errors.AsType[*diag.Error](err)
			return ok && strings.Contains(mistake.Pos.File, "/")
		})
	}
	for _, journal := range spec.Journals {
		// A journal's changes are state too.
		if d, err := p.executor.Dialect(journal.Store); err == nil && job.IsLake(d) && spec.State.Text != "" {
			journal.Store = spec.State.Text
		}
		errs.Add(p.executor.Journals().Validate(journal))
	}
	for _, published := range spec.Services {
		errs.Add(service.Validate(p.planner.Library, published))
	}
	if len(errs) > 0 {
		return nil, p.mask(errs.Err())
	}
	return p, nil
}

// newPlanner binds a project that has just been read to its KMs. Only they can say which mappings are views, whose rows
// no run loads and which so get no load ID from the defaults.
func newPlanner(spec *mapping.Project, library *module.Library) *job.Planner {
	planner := &job.Planner{Project: spec, Library: library}
	for _, m := range spec.Mappings {
		if m.Target == nil {
			continue
		}
		if job, err := planner.Job(m); err == nil && job.Strategy.View {
			m.DropExtraStamps()
		}
	}
	return planner
}

type opener func(url, projectDir string) (driver.Database, error)

func (p *Project) newExecutor(openDuckDB opener) *executor.Executor {
	openers := map[string]opener{"duckdb": openDuckDB, "postgres": postgres.Open, "postgresql": postgres.Open, "mysql": mysql.Open, "mariadb": mysql.Open,
		"oracle": oracle.Open, "trino": trino.Open}
	return &executor.Executor{Planner: p.planner, Readers: map[string]cdc.Reader{"pgoutput": pgoutput.Reader{}, "logminer": logminer.Reader{}}, Open: func(url string) (driver.Database, error) {
		scheme, _, _ := strings.Cut(url, ":")
		if open := openers[scheme]; open != nil {
			return open(url, p.spec.Dir)
		}
		// The URL is not quoted, since any part of a mistyped one may be a password.
		return nil, errors.New("its URL does not start with duckdb:, postgres://, mysql://, oracle:// or trino://")
	}}
}

// Close closes the project's connections.
func (p *Project) Close() error { return p.mask(p.executor.Close()) }

// Mappings names the mappings that have a target, in the order in which they can run.
func (p *Project) Mappings() []string {
	var names []string
	for _, m := range p.spec.Mappings {
		if m.Target != nil {
			names = append(names, m.Name)
		}
	}
	return names
}

// UnreadFiles lists the files in mappings/ and macros/ that kmrun does not read, such as a mapping with a misspelt extension.
func (p *Project) UnreadFiles() []string { return slices.Clone(p.spec.Unread) }

// Validate checks the selectors, and that the chosen mappings have the variables that they use. It opens no connection.
func (p *Project) Validate(opts RunOptions) error {
	_, err := p.jobs(opts)
	return p.mask(err)
}

func (p *Project) jobs(opts RunOptions) ([]*job.Job, error) {
	mappings, err := p.choose(opts.Select, opts.ChangedSince, false)
	if err != nil {
		return nil, err
	}
	if err := opts.checkRange(mappings); err != nil {
		return nil, err
	}
	return p.jobsOf(mappings)
}

func (p *Project) jobsOf(mappings []*mapping.Mapping) ([]*job.Job, error) {
	var errs diag.List
	jobs := make([]*job.Job, len(mappings))
	for i, m := range mappings {
		var err error
		errs.Add(p.spec.NameMisfits(m.Pos.File, p.spec.Validate(m)))
		errs.Add(cmp.Or(p.spec.CheckReach(m), p.spec.CheckSharing(m)))
		// An offline copy has no executor, and finds this out as it plans.
		if jobs[i], err = p.planner.Job(m); err == nil && p.executor != nil {
			err = jobs[i].ValidateLake(p.executor.Dialect)
		}
		errs.Add(err)
	}
	return jobs, errs.Err()
}

// Query runs statements on a connection, or on the default one if its name is empty, and hands each result to a receiver.
func (p *Project) Query(ctx context.Context, connection, script string, to Receiver) error {
	if connection == "" {
		connection = mapping.DefaultConnection
	}
	s, err := p.executor.Session(ctx, connection)
	if err != nil {
		return p.mask(err)
	}
	defer s.Close()
	statements := sqltext.Statements(script)
	for i, statement := range statements {
		if err := s.Query(ctx, statement, to); err != nil && len(statements) > 1 {
			return p.mask(fmt.Errorf("statement %d: %w", i+1, err))
		} else if err != nil {
			return p.mask(err)
		}
	}
	return nil
}

// ErrorsOptions choose among a mapping's rejects.
type ErrorsOptions = executor.RejectsQuery

// Errors hands a mapping's rejected rows to a receiver.
func (p *Project) Errors(ctx context.Context, name string, opts ErrorsOptions, to Receiver) error {
	if opts.RunID == lastRun {
		opts.RunID = ""
	}
	for _, m := range p.spec.Mappings {
		if m.Name != name || m.Target == nil {
			continue
		}
		job, err := p.planner.Job(m)
		if err == nil {
			reader := p.reader()
			defer reader.Close()
			err = reader.Rejects(ctx, job, opts, to)
		}
		return p.mask(err)
	}
	return diag.Unknown(diag.Pos{}, "mapping", name, p.Mappings())
}

// reader is an executor that makes no database file.
func (p *Project) reader() *executor.Executor { return p.newExecutor(duckdb.OpenReadOnly) }

// ExitCode is the command's exit status for an error: 0 for none, 1 for a failed step, 2 for a mistake in the project
// and 3 for refused data.
func ExitCode(err error) int {
	if err == nil {
		return 0
	}
	return int(diag.KindOf(err))
}
