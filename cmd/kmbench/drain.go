package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kmrun/kmrun/internal/testdb"
)

// drain is a workload that applies a backlog of changes from another server: to dw by kmrun, and to public by
// PostgreSQL's own subscriber. One backlog serves both sides and every turn.
type drain struct {
	jkm, ikm string
	backlog  string // names a template
	wide     bool   // has a table of 200 columns in place of pgbench's
}

func (w drain) but(change func(*drain)) drain {
	change(&w)
	return w
}

// stagedDrain is a drain in its place.
type stagedDrain struct {
	drain
	project           *project
	origin, warehouse *postgresDatabase
	tables            []journaledTable
}

func (w drain) stage(ctx context.Context, l *lab, p *project) (*contest, error) {
	// The source's server ends with the case, and takes the backlog's log with it.
	server, err := startPostgres(ctx, &p.cleanup)
	if err != nil {
		return nil, err
	}
	s := &stagedDrain{drain: w, project: p}
	if s.origin, err = server.clone(ctx, "origin", emptyDatabase); err != nil {
		return nil, err
	}
	if s.warehouse, err = l.postgres.clone(ctx, "warehouse", emptyDatabase); err != nil {
		return nil, err
	}
	p.atClose(func() error { return s.unsubscribe(context.WithoutCancel(ctx)) })
	backlog, err := s.fill(ctx, l.rows)
	if err != nil {
		return nil, err
	}
	if err := s.copyTables(ctx); err != nil {
		return nil, err
	}
	if err := errors.Join(s.warehouse.save(ctx), execute(ctx, s.origin, render("keep backlog", backlog))); err != nil {
		return nil, err
	}
	baseline, err := p.script(s.warehouse, render("replicate", s))
	return &contest{url: s.warehouse.url(), verb: runVerb, clock: secondClock, baseline: baseline, reset: s.reset, warm: s.warm, agree: s.agree}, err
}

// fill makes the source's tables, and gives the script that makes the backlog.
func (s *stagedDrain) fill(ctx context.Context, rows int) (string, error) {
	if !s.wide {
		s.tables = bankTables
		return render(s.backlog, bank{rows}), bank{rows}.create(ctx, s.origin)
	}
	data := wide.sized(rows)
	s.tables = []journaledTable{{day1, "id", render("columns", data)}}
	return render(s.backlog, data), execute(ctx, s.origin, render("customer setup", data.extracts()[0]))
}

// copyTables gives both sides their first copy.
func (s *stagedDrain) copyTables(ctx context.Context) error {
	dump, err := testdb.PostgresProgram("pg_dump")
	errs := []error{err, execute(ctx, s.origin, render("publish", s.tables)), s.project.addJournal(s.warehouse.url(), s.origin.url(), s.jkm, s.tables)}
	for _, t := range s.tables {
		errs = append(errs, s.project.addMapping(t.Name, fmt.Sprintf("journal: %s, table: public.%s", journalName, t.Name),
			"table: dw."+t.Name, fmt.Sprintf("key: [%s]\nikm: %s\n", t.key, s.ikm)))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if _, err := (commandLine{dump, "--no-publications", s.origin.url()}).pipedInto(s.warehouse.psql()).run(ctx, ""); err != nil {
		return err
	}
	if _, err := s.project.journal(ctx, "start"); err != nil {
		return err
	}
	_, err = runVerb.command(s.project, firstClock).run(ctx, "")
	return err
}

func (s *stagedDrain) unsubscribe(ctx context.Context) error {
	return execute(ctx, s.warehouse, render("unsubscribe", s))
}

func (s *stagedDrain) reset(ctx context.Context) error {
	err := errors.Join(s.unsubscribe(ctx), s.warehouse.restore(ctx), execute(ctx, s.origin, render("rewind", s)))
	if err != nil || s.jkm != "trigger" {
		return err
	}
	// A run empties the triggers' log, so it gets a copy of the database.
	spare, err := s.origin.server.clone(ctx, "spare", s.origin.name)
	return errors.Join(err, s.project.addJournal(s.warehouse.url(), spare.url(), s.jkm, s.tables))
}

func (s *stagedDrain) warm(ctx context.Context, schema string) error {
	var err error
	if schema == baselineSchema {
		schema, err = "public", execute(ctx, s.warehouse, render("subscribe", s.origin.url()))
	}
	return errors.Join(err, s.origin.warm(ctx, "public"), s.warehouse.warm(ctx, schema))
}

func (s *stagedDrain) agree(ctx context.Context, _ string) error {
	var errs []error
	for _, t := range s.tables {
		want := fmt.Sprintf("SELECT %s FROM public.%s", t.columns, t.Name)
		got := strings.Replace(want, " public.", " dw.", 1)
		if s.ikm == "scd2" {
			got += " WHERE is_current"
		}
		errs = append(errs, sameRows(ctx, s.warehouse, got, want))
	}
	return errors.Join(errs...)
}
