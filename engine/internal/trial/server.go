package trial

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/project"
	"github.com/kmrun/kmrun/engine/internal/run"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver/duckdb"
	"github.com/kmrun/kmrun/internal/driver/oracle"
	"github.com/kmrun/kmrun/internal/driver/postgres"
)

// Server makes the empty databases in which tests run.
type Server struct {
	Engine string
	// OneSchema means that such a database is a single schema, whose name a test cannot choose.
	OneSchema bool
	create    func(ctx context.Context, privileged bool) (url string, drop func() error, err error)
}

// Embedded makes its databases in memory, with DuckDB.
var Embedded = Server{Engine: "duckdb", create: func(context.Context, bool) (string, func() error, error) {
	return InMemory, func() error { return nil }, nil
}}

// ServerOf reads a connection's URL, and opens nothing.
func ServerOf(p *project.Project, connection string) (Server, error) {
	if connection == "" {
		return Embedded, nil
	}
	address, err := p.Spec.URL(connection)
	if err != nil {
		return Server{}, err
	}
	named := func(url string, drop func() error, err error) (string, func() error, error) {
		if err != nil {
			err = fmt.Errorf("connection %s: %w", connection, err)
		}
		return url, drop, err
	}
	switch scheme, _, _ := strings.Cut(address, ":"); scheme {
	case "duckdb":
		return Embedded, nil
	case "postgres", "postgresql":
		return Server{Engine: "postgres", create: func(ctx context.Context, privileged bool) (string, func() error, error) {
			return named(postgres.Scratch(ctx, address, p.Spec.Dir, privileged))
		}}, nil
	case "oracle":
		return Server{Engine: "oracle", OneSchema: true, create: func(ctx context.Context, _ bool) (string, func() error, error) {
			return named(oracle.Scratch(ctx, address, p.Spec.Dir))
		}}, nil
	}
	return Server{}, diag.Invalidf(diag.Pos{}, "connection %s cannot make a scratch database, which a test needs to keep its SQL away from the real tables",
		connection).
		WithHint("name a PostgreSQL or Oracle connection, or leave out --connection to use embedded DuckDB")
}

// Planner gives the project as the server can hold it.
func (s Server) Planner(p *project.Project) (*job.Planner, error) {
	if !s.OneSchema {
		return p.Planner, nil
	}
	spec, err := mapping.Load(p.Spec.Dir, mapping.Options{Context: p.Options.Context, Vars: p.Options.Vars, OneSchema: p.Spec.OneSchema(store.Tables...)})
	return project.NewPlanner(spec, p.Planner.Library), err
}

// Equip gives a test its scratch databases, and an engine that can open no others.
func (s Server) Equip(c Case, library *module.Library, sandboxes *duckdb.Sandboxes) Case {
	c.Folder = sandboxes.Folder
	c.Scratch = func(ctx context.Context) (string, func() error, error) { return s.create(ctx, c.OwnKMs) }
	c.Open = func(spec *mapping.Project) Area {
		p := project.Scratch(spec, library, sandboxes.Open)
		return Area{Executor: p.Executor, Run: func(ctx context.Context, now time.Time, reload bool) ([]Outcome, error) {
			return runInScratch(ctx, p, now, reload)
		}}
	}
	return c
}

// runInScratch gives each mapping's own error, where Run would give them joined and masked.
func runInScratch(ctx context.Context, p *project.Project, now time.Time, reload bool) ([]Outcome, error) {
	done, err := run.InOrder(ctx, p, project.Request{Now: now, Reload: reload})
	if err != nil {
		return nil, err
	}
	var outcomes []Outcome
	for _, e := range done.Entries {
		_, targetConn, err := e.Job.Connections(p.Executor.Dialect)
		if err != nil {
			return nil, err
		}
		var r store.Counts
		if e.Outcome != nil {
			r = e.Outcome.Counts
		}
		outcomes = append(outcomes, Outcome{Mapping: e.Job.Mapping.Name, RunID: done.ID, TargetConn: targetConn, Err: errors.Unwrap(e.Err), Counts: map[string]int64{
			"read": r.Read, "inserted": r.Inserted, "updated": r.Updated, "deleted": r.Deleted, "unchanged": r.Unchanged, "superseded": r.Superseded, "rejected": r.Rejected}})
	}
	return outcomes, ctx.Err()
}
