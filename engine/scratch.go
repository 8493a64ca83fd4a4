package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/engine/internal/trial"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/duckdb"
	"github.com/kmrun/kmrun/internal/driver/oracle"
	"github.com/kmrun/kmrun/internal/driver/postgres"
)

// scratchServer makes the empty databases in which tests run.
type scratchServer struct {
	engine string
	// oneSchema means that such a database is a single schema, whose name a test cannot choose.
	oneSchema bool
	create    func(ctx context.Context, privileged bool) (url string, drop func() error, err error)
}

var embedded = scratchServer{engine: "duckdb", create: func(context.Context, bool) (string, func() error, error) {
	return trial.InMemory, func() error { return nil }, nil
}}

// scratchServer reads a connection's URL, and opens nothing.
func (p *Project) scratchServer(connection string) (scratchServer, error) {
	if connection == "" {
		return embedded, nil
	}
	address, err := p.spec.URL(connection)
	if err != nil {
		return scratchServer{}, err
	}
	named := func(url string, drop func() error, err error) (string, func() error, error) {
		if err != nil {
			err = fmt.Errorf("connection %s: %w", connection, err)
		}
		return url, drop, err
	}
	switch scheme, _, _ := strings.Cut(address, ":"); scheme {
	case "duckdb":
		return embedded, nil
	case "postgres", "postgresql":
		return scratchServer{engine: "postgres", create: func(ctx context.Context, privileged bool) (string, func() error, error) {
			return named(postgres.Scratch(ctx, address, p.spec.Dir, privileged))
		}}, nil
	case "oracle":
		return scratchServer{engine: "oracle", oneSchema: true, create: func(ctx context.Context, _ bool) (string, func() error, error) {
			return named(oracle.Scratch(ctx, address, p.spec.Dir))
		}}, nil
	}
	return scratchServer{}, diag.Invalidf(diag.Pos{}, "connection %s cannot make a scratch database, which a test needs to keep its SQL away from the real tables",
		connection).
		WithHint("name a PostgreSQL or Oracle connection, or leave out --connection to use embedded DuckDB")
}

// planner gives the project as the server can hold it.
func (s scratchServer) planner(p *Project) (*job.Planner, error) {
	if !s.oneSchema {
		return p.planner, nil
	}
	spec, err := mapping.Load(p.spec.Dir, mapping.Options{Context: p.options.Context, Vars: p.options.Vars, OneSchema: p.spec.OneSchema(store.Tables...)})
	return newPlanner(spec, p.planner.Library), err
}

// equip gives a test its scratch databases, and an engine that can open no others.
func (s scratchServer) equip(c trial.Case, library *module.Library, sandboxes *duckdb.Sandboxes) trial.Case {
	c.Folder = sandboxes.Folder
	c.Scratch = func(ctx context.Context) (string, func() error, error) { return s.create(ctx, c.OwnKMs) }
	c.Open = func(spec *mapping.Project) trial.Area {
		p := scratchProject(spec, library, sandboxes.Open)
		return trial.Area{Executor: p.executor, Run: p.runInScratch}
	}
	return c
}

// scratchProject opens a sealed database in memory in place of any DuckDB connection.
func scratchProject(spec *mapping.Project, library *module.Library, openSealed func(dir string) (driver.Database, error)) *Project {
	p := &Project{spec: spec, planner: &job.Planner{Project: spec, Library: library}}
	p.executor = p.newExecutor(func(_, dir string) (driver.Database, error) { return openSealed(dir) })
	return p
}

// runInScratch gives each mapping's own error, where Run would give them joined and masked.
func (p *Project) runInScratch(ctx context.Context, now time.Time, reload bool) ([]trial.Outcome, error) {
	opts := RunOptions{Now: now, Reload: reload}
	jobs, err := p.jobs(opts)
	if err != nil {
		return nil, err
	}
	s := &schedule{project: p, run: newRun(opts), slots: 1}
	entries, err := s.runAll(ctx, jobs)
	if err != nil {
		return nil, err
	}
	var outcomes []trial.Outcome
	for _, e := range entries {
		_, targetConn, err := e.job.Connections(p.executor.Dialect)
		if err != nil {
			return nil, err
		}
		r := e.result
		outcomes = append(outcomes, trial.Outcome{Mapping: r.Name, RunID: s.run.ID, TargetConn: targetConn, Err: errors.Unwrap(e.err), Counts: map[string]int64{
			"read": r.Read, "inserted": r.Inserted, "updated": r.Updated, "deleted": r.Deleted, "unchanged": r.Unchanged, "superseded": r.Superseded, "rejected": r.Rejected}})
	}
	return outcomes, ctx.Err()
}
