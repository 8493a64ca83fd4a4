package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"
)

// shop is a workload that brings joins and totals up to date after a change of their sources. Each turn makes a further change.
type shop struct {
	targets []joinedTarget
	// change names a template. Without one, each turn is a first load.
	change string
	// Wholesaler gives one customer a tenth of all orders.
	Wholesaler bool
	// staged copies each table to a staging table first.
	staged, onDuckDB bool
	// rereads makes the baseline the same mappings reading everything, in place of materialized views.
	rereads bool

	Rows int
}

func shopCases() []benchCase {
	day := shop{targets: shopTargets, change: "shop day"}
	return []benchCase{
		{name: "joins", target: 0.1, about: "a dimension, a fact and two totals after 1,000 changes, against REFRESH MATERIALIZED VIEW", work: day},
		{name: "joins-staged", target: 0.2, about: "joins through staging tables and incremental: changes", work: day.but(func(s *shop) { s.staged = true })},
		{name: "joins-duckdb", about: "joins into DuckDB, against the same views on PostgreSQL", work: day.but(func(s *shop) { s.onDuckDB = true })},
		{name: "joins-fan-out", about: "joins after one change that reaches a tenth of the lines",
			work: day.but(func(s *shop) { s.Wholesaler, s.change = true, "wholesaler moves" })},
		{name: "joins-reports", about: "joins with three totals in the shapes of TPC-H's queries 1, 3 and 10", work: day.but(func(s *shop) { s.targets = reportTargets })},
		{name: "joins-first-load", target: 2, about: "the first run of joins, against the same mappings reading everything",
			work: day.but(func(s *shop) { s.change, s.rereads = "", true })},
		{name: "joins-all-changed", target: 1.3, about: "joins after every line has changed, against the same",
			work: day.but(func(s *shop) { s.change, s.rereads = "every line", true })},
		{name: "stream-joins", about: "the delay of the targets of joins, at a quarter of --rate", watch: &watch{60, watchShop}},
	}
}

func (s shop) but(change func(*shop)) shop {
	change(&s)
	return s
}

// stagedShop is a shop in its place.
type stagedShop struct {
	shop
	project *project
	// origin is the source. The materialized views are on a twin of it, or the journal would have to read past their log.
	origin, twin, warehouse *postgresDatabase
	turn                    int
}

func (s shop) stage(ctx context.Context, l *lab, p *project) (*contest, error) {
	server, err := startPostgres(ctx, &p.cleanup)
	if err != nil {
		return nil, err
	}
	s.Rows = l.rows
	st := &stagedShop{shop: s, project: p}
	var errs [3]error
	st.origin, errs[0] = server.clone(ctx, "origin", emptyDatabase)
	st.twin, errs[1] = l.postgres.clone(ctx, "twin", emptyDatabase)
	st.warehouse, errs[2] = l.postgres.clone(ctx, "warehouse", emptyDatabase)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	url := st.warehouse.url()
	if s.onDuckDB {
		url = "duckdb:" + filepath.Join(p.dir, "warehouse.duckdb")
	}
	if err := s.open(ctx, p, st.origin, url); err != nil {
		return nil, err
	}
	baseline, err := st.baseline(ctx, l)
	if err != nil {
		return nil, err
	}
	return &contest{url: url, verb: runVerb, clock: secondClock, rows: int64(l.rows), baseline: baseline, reset: st.reset, warm: st.warm, agree: st.agree},
		execute(ctx, st.warehouse, "VACUUM (ANALYZE)")
}

// open makes the shop, its journal and its mappings, and runs those once.
func (s shop) open(ctx context.Context, p *project, origin *postgresDatabase, warehouseURL string) error {
	errs, r := []error{execute(ctx, origin, render("shop setup", s)), p.addJournal(warehouseURL, origin.url(), "logical", shopTables)}, fromJournal
	if s.staged {
		r = fromStaging
		for _, t := range shopTables {
			errs = append(errs, p.addMapping(t.Name, fmt.Sprintf(fromJournal.main, t.Name), "table: stg."+t.Name, "key: [id]\n"))
		}
	}
	if err := errors.Join(append(errs, s.addMappings(p, r, kmrunSchema))...); err != nil {
		return err
	}
	if _, err := p.journal(ctx, "start"); err != nil || s.change == "" {
		return err
	}
	_, err := p.command(string(runVerb)).run(ctx, "")
	return err
}

func (s shop) addMappings(p *project, r reading, schema string) (err error) {
	for _, t := range s.targets {
		err = errors.Join(err, p.write(filepath.Join("mappings", t.Name+".yaml"), t.mapping(r, schema)))
	}
	return err
}

func (s *stagedShop) baseline(ctx context.Context, l *lab) (commandLine, error) {
	if !s.rereads {
		if err := execute(ctx, s.twin, render("shop setup", s.shop)+render("shop views", s.targets)); err != nil {
			return nil, err
		}
		return s.project.script(s.twin, render("shop refresh", s.targets))
	}
	whole, err := l.newProject("whole")
	if err != nil {
		return nil, err
	}
	s.project.atClose(whole.remove)
	command := whole.command(string(runVerb))
	if err = errors.Join(whole.write("kmrun.yaml", connections(s.twin.url(), s.origin.url())), s.addMappings(whole, fromOrigin, baselineSchema)); err == nil && s.change != "" {
		_, err = command.run(ctx, "")
	}
	return command, err
}

func (s *stagedShop) reset(ctx context.Context) error {
	s.turn++
	if s.change == "" {
		_, stopped := s.project.journal(ctx, "stop")
		const empty = "DROP SCHEMA IF EXISTS dw, base, kmrun CASCADE"
		err := errors.Join(stopped, execute(ctx, s.warehouse, empty), execute(ctx, s.twin, empty))
		_, started := s.project.journal(ctx, "start")
		return errors.Join(err, started)
	}
	if err := execute(ctx, s.origin, render(s.change, s.turn)); err != nil || s.rereads {
		return err
	}
	return execute(ctx, s.twin, render(s.change, s.turn))
}

func (s *stagedShop) warm(ctx context.Context, schema string) error {
	if schema == baselineSchema {
		return s.twin.warm(ctx, "public", schema)
	}
	return errors.Join(s.origin.warm(ctx, "public"), s.warehouse.warm(ctx, "stg", schema))
}

func (s *stagedShop) agree(ctx context.Context, _ string) error {
	if s.onDuckDB { // its digests are not PostgreSQL's
		_, err := s.project.command("diff").run(ctx, "")
		return err
	}
	return s.shop.agree(ctx, s.origin, s.warehouse)
}

// agree compares each target with its query on the source.
func (s shop) agree(ctx context.Context, origin, warehouse *postgresDatabase) error {
	for _, t := range s.targets {
		if err := sameDigests(ctx, t.Name, origin, t.Query(), warehouse, "SELECT * FROM dw."+t.Name); err != nil {
			return err
		}
	}
	return nil
}

// watchShop takes the fact's delay from its rows, and that of all four targets from the stream's status.
func watchShop(ctx context.Context, r *rig, lasting time.Duration) ([]figure, error) {
	s := shop{targets: shopTargets, change: "shop order", Rows: r.rows}
	if err := s.open(ctx, r.project, r.origin, r.warehouse.url()); err != nil {
		return nil, err
	}
	if err := errors.Join(execute(ctx, r.warehouse, "VACUUM (ANALYZE); CHECKPOINT"), r.start(ctx)); err != nil {
		return nil, err
	}
	before, err := numbers(r.warehouse.query(ctx, render("shop sizes", "")))
	if err != nil {
		return nil, err
	}
	began := time.Now()
	var transactions int64
	ages, err := r.oldestChanges(ctx, func() (err error) {
		transactions, err = r.pgbench(ctx, r.rate/4, lasting, render(s.change, s.Rows))
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := r.catchUp(ctx, 3*transactions); err != nil {
		return nil, err
	}
	delays, delayErr := r.delays(ctx, began, "fact_line")
	after, sizeErr := numbers(r.warehouse.query(ctx, render("shop sizes", "")))
	if err := errors.Join(delayErr, sizeErr); err != nil {
		return nil, err
	}
	return []figure{{"transactions a second", float64(transactions) / lasting.Seconds(), 0}, {"the fact's delay p50, s", delays[0], 0},
		{"the fact's delay p99, s", delays[1], 1}, {"oldest waiting change of any target, p99, s", ages[len(ages)*99/100], 1},
		{"MB of the targets", before[1], 0}, {"MB of the work schema before", before[0], 0}, {"MB of the work schema after", after[0], 0},
	}, s.agree(ctx, r.origin, r.warehouse)
}
