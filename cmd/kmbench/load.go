package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
)

// start is the state of kmrun's target when a turn begins. A first run, of day 1, has made it and kmrun's own tables.
type start int

const (
	loaded  start = iota // holds day 1, and the turn brings day 2
	emptied              // the turn brings day 1 again
	missing              // likewise
	noView               // is a view that has been dropped
	kept                 // is as the first run left it
)

// load is a workload that fills a table of a warehouse: dw.customer by kmrun, and base.customer by the baseline.
type load struct {
	data     shape
	onDuckDB bool
	from     medium // none for a table of the warehouse itself
	lkm      string
	start    start
	verb     verb // run by default
	tables   int  // how many such tables, if several
	rules    bool // adds the 7 rules to the mapping
	piped    bool // feeds the source's rows to the baseline, as binary COPY

	// The rest name templates.
	mapping         string
	query           string // the SELECT of a SQL file, in place of a mapping
	setup, baseline string
	compare         string // the columns in which the two targets must agree, if not the source's
	got, want       string // queries to compare in place of the targets
}

func (w load) but(change func(*load)) load {
	change(&w)
	return w
}

func (w load) on(data shape) load { return w.but(func(l *load) { l.data = data }) }

// stagedLoad is a load in its place.
type stagedLoad struct {
	load
	project   *project
	warehouse warehouse
	origin    source // zero if the source is in the warehouse
	day       string
	scenes    []scene // one for each table
}

func (w load) stage(ctx context.Context, l *lab, p *project) (*contest, error) {
	data, warehouse := w.data.sized(l.rows), postgres
	if w.onDuckDB {
		warehouse = duckdb
	}
	from, err := l.source(ctx, data, cmp.Or(w.from, warehouse))
	if err != nil {
		return nil, err
	}
	s := &stagedLoad{load: w, project: p, day: day1}
	var seed source
	if w.from == "" {
		seed = from
	} else {
		s.origin = from
	}
	if s.warehouse, err = l.newWarehouse(ctx, p, w.onDuckDB, seed); err != nil {
		return nil, err
	}
	if w.start == loaded {
		s.day = day2
	}
	for i := range max(w.tables, 1) {
		view := scene{dataset: data, Source: "src." + s.day, Table: "customer", File: from.file, Postgres: !w.onDuckDB}
		if w.tables > 1 {
			view.Table += fmt.Sprintf("_%03d", i+1)
		}
		s.scenes = append(s.scenes, view)
	}
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	return s.contest()
}

// prepare brings both sides to where a turn begins, and saves that state.
func (s *stagedLoad) prepare(ctx context.Context) error {
	if err := errors.Join(s.project.connect(s.warehouse.url(), s.origin), s.writeMappings(day1)); err != nil {
		return err
	}
	if _, err := runVerb.command(s.project, firstClock).run(ctx, ""); err != nil {
		return err
	}
	script := "CREATE SCHEMA base;"
	for _, view := range s.scenes {
		if s.start == loaded && s.from != "" {
			// The baseline's target starts from kmrun's, since day 1 is in another database.
			script += "CREATE SCHEMA src; CREATE VIEW src.day1 AS SELECT * FROM dw." + view.Table + ";"
		}
		script += render(s.setup, view)
		switch s.start {
		case emptied:
			script += "TRUNCATE dw." + view.Table + ";"
		case missing:
			script += "DROP TABLE dw." + view.Table + ";"
		case noView:
			script += "DROP VIEW dw." + view.Table + ";"
		case loaded, kept:
		}
	}
	if err := errors.Join(execute(ctx, s.warehouse, script+s.pruning()), s.writeMappings(s.day)); err != nil {
		return err
	}
	return s.warehouse.save(ctx)
}

// pruning drops day 1 once it has served, so that each reset has less to copy.
func (s *stagedLoad) pruning() string {
	switch {
	case s.start != loaded:
		return ""
	case s.from != "":
		return "DROP SCHEMA src CASCADE;"
	}
	return "DROP TABLE src.day1;"
}

func (s *stagedLoad) writeMappings(day string) error {
	fields, types := "table: src."+day, ""
	if s.from != "" {
		fields, types = s.origin.fields(day), s.origin.types()
	}
	if s.lkm != "" {
		fields += ", lkm: " + s.lkm
	}
	for _, view := range s.scenes {
		if s.query != "" {
			view.Source = "src." + day
			if err := s.project.write("mappings/"+view.Table+".sql", "/* mapping\nschema: dw\n*/\n"+render(s.query, view)); err != nil {
				return err
			}
			continue
		}
		rest := types + render(s.mapping, view)
		if s.rules {
			rest += render("rules", view)
		}
		if err := s.project.addMapping(view.Table, fields, "table: dw."+view.Table, rest); err != nil {
			return err
		}
	}
	return nil
}

func (s *stagedLoad) contest() (*contest, error) {
	c := &contest{url: s.warehouse.url(), verb: cmp.Or(s.verb, runVerb), clock: secondClock, reset: s.warehouse.restore, agree: s.agree}
	if s.day == day1 {
		c.clock = firstClock
	}
	c.warm = func(ctx context.Context, schema string) error {
		return errors.Join(s.origin.warm(ctx), s.warehouse.warm(ctx, "src", schema))
	}
	if s.baseline == "" {
		return c, nil
	}
	script := render("settings", s.scenes[0])
	for _, view := range s.scenes {
		script += render(s.baseline, view)
	}
	var err error
	c.baseline, err = s.project.script(s.warehouse, script)
	if s.piped {
		c.baseline = s.origin.database.psql().with("-c", "COPY src."+s.day+" TO STDOUT (FORMAT binary)").pipedInto(c.baseline)
	}
	return c, err
}

func (s *stagedLoad) agree(ctx context.Context, output string) error {
	first := s.scenes[0]
	switch {
	case s.verb == checkVerb:
		return checkedAll(output, first.Rows)
	case s.verb == planVerb:
		return plannedAll(output, s.scenes)
	case s.got != "":
		return sameRows(ctx, s.warehouse, render(s.got, first), render(s.want, first))
	}
	rowsIn := func(schema string) string {
		var queries []string
		for _, view := range s.scenes {
			queries = append(queries, fmt.Sprintf("SELECT %s FROM %s.%s", render(cmp.Or(s.compare, "columns"), view), schema, view.Table))
		}
		return strings.Join(queries, " UNION ALL ")
	}
	return sameRows(ctx, s.warehouse, rowsIn(kmrunSchema), rowsIn(baselineSchema))
}
