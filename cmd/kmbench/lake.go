package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kmrun/kmrun/internal/testdb"
)

const lakeWorkers = 2

// lakeLoad is the case scd2 on Iceberg tables, on a Trino coordinator with workers of its own.
type lakeLoad struct{}

// cluster sends SQL to Trino through kmrun sql, which is also the baseline's client.
type cluster struct{ sql commandLine }

func (c cluster) query(ctx context.Context, script string) (string, error) {
	return lastLine(c.sql.run(ctx, script))
}

func (lakeLoad) stage(ctx context.Context, l *lab, p *project) (*contest, error) {
	url, err := startCluster(l, p)
	if err != nil {
		return nil, err
	}
	state, err := l.postgres.clone(ctx, "lake_state", emptyDatabase)
	if err != nil {
		return nil, err
	}
	lake, view := cluster{p.command("sql", "--output", "csv", "-")}, scene{dataset: shape{}.sized(l.rows), Source: "src." + day2, Table: "customer"}
	read := func(day string) error {
		return p.addMapping(view.Table, "table: src."+day, "table: dw."+view.Table, render("scd2 mapping", view))
	}
	if err := errors.Join(p.write("kmrun.yaml", connections(url, state.url())+"state: origin\n"), read(day1), p.write("baseline.sql", render("lake scd2", view))); err != nil {
		return nil, err
	}
	if _, err := lake.query(ctx, render("lake data", view)); err != nil {
		return nil, err
	}
	if _, err := runVerb.command(p, firstClock).run(ctx, ""); err != nil {
		return nil, err
	}
	restore, err := lake.query(ctx, render("lake restore", view))
	c := &contest{url: url, verb: runVerb, clock: secondClock, baseline: lake.sql.reading(p.dir + "/baseline.sql")}
	c.reset = func(ctx context.Context) error {
		_, err := lake.query(ctx, strings.Trim(restore, `"`))
		return err
	}
	c.agree = func(ctx context.Context, _ string) error {
		differing, err := lake.query(ctx, render("lake differing", view))
		if err == nil && differing != "false" {
			return errDisagree
		}
		return err
	}
	// A JVM is slow until it has compiled what a side needs, so each has one turn that is not timed.
	c.warm = func(context.Context, string) error { return nil }
	if err := errors.Join(err, read(day2)); err != nil {
		return nil, err
	}
	for _, side := range []commandLine{c.baseline, c.command(p)} {
		if _, err := side.run(ctx, ""); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Days says of each extract whether it is the later one.
func (scene) Days() map[string]bool { return map[string]bool{day1: false, day2: true} }

// startCluster leaves Trino's settings as they come, but for the memory that a join of all the rows takes.
func startCluster(l *lab, p *project) (url string, err error) {
	start := func(heapMB int, coordinator *testdb.Server, settings ...string) (*testdb.Server, error) {
		server, err := testdb.StartTrino(testdb.TrinoNode{Coordinator: coordinator, Lakes: 1,
			Java:     []string{fmt.Sprintf("-Xmx%dm", heapMB), "-XX:+UseG1GC", "-XX:G1HeapRegionSize=32M", "-XX:ReservedCodeCacheSize=512M"},
			Settings: append(settings, fmt.Sprintf("query.max-memory-per-node=%dMB", heapMB*6/10))})
		if err == nil {
			p.atClose(server.Stop)
		}
		return server, err
	}
	l.logf("starting a Trino coordinator and %d workers", lakeWorkers)
	coordinator, err := start(2048, nil, "node-scheduler.include-coordinator=false", fmt.Sprint("query-manager.required-workers=", lakeWorkers))
	for n := 0; n < lakeWorkers && err == nil; n++ {
		_, err = start(2048+l.rows/2000, coordinator)
	}
	if err != nil {
		return "", err
	}
	return coordinator.LakeURL(), nil
}
