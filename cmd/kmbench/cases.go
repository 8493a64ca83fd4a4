package main

import (
	"cmp"
	"context"
	"slices"
)

// benchCase is one row of the report.
type benchCase struct {
	name, about string
	headline    bool
	// target is the most that kmrun may take, as a multiple of the baseline's time. With 0 there is none.
	target float64
	// memory is the peak in MB that kmrun must stay under, likewise.
	memory int64
	work   workload
	// watch takes the place of work in a case about a stream.
	watch *watch
}

// workload sets a case up. One that needs servers of its own starts them, and leaves their end to atClose.
type workload interface {
	stage(ctx context.Context, l *lab, p *project) (*contest, error)
}

// The loads that the cases vary. Their fields name templates.
var (
	scd2      = load{mapping: "scd2 mapping", setup: "scd2 setup", baseline: "scd2", compare: "scd2 columns"}
	upsert    = load{mapping: "upsert mapping", setup: "upsert setup", baseline: "upsert"}
	copyTable = load{from: postgres, start: emptied, setup: "empty table", baseline: "copy", piped: true}
	sqlFile   = load{start: missing, query: "sql file", baseline: "create table as", compare: "fact columns"}
	copyCSV   = load{from: csv, start: emptied, setup: "empty table", baseline: "csv"}
)

var wide = shape{width: 200, tenth: true}

func allCases() []benchCase {
	backlog := drain{jkm: "logical", ikm: "merge", backlog: "bank backlog"}
	// With nothing to write, the baseline waits for no commit, and so leaves kmrun's own overhead the least room.
	many := upsert.on(shape{fixedRows: 100, change: noChange}).but(func(l *load) { l.tables = 200 })
	views := load{data: shape{fixedRows: 100}, tables: 200, start: noView, mapping: "view mapping", baseline: "view"}
	check := scd2.but(func(l *load) { l.verb, l.mapping, l.rules = checkVerb, "upsert mapping", true })
	headlines := []benchCase{
		{name: "scd2", target: 0.75, about: "SCD2 of day 2: 5% changed, 1% new, 0.5% gone", work: scd2},
		{name: "upsert", target: 0.6, about: "merge of day 2", work: upsert},
		{name: "rules", target: 0.15, about: "kmrun check of 7 rules on a merge's target, against the SCD2 baseline", work: check},
		{name: "copy", target: 1.1, memory: 150, about: "database to database, against a binary COPY pipe", work: copyTable},
		{name: "csv", target: 0.7, memory: 150, about: `CSV into PostgreSQL, against \copy`, work: copyCSV},
		{name: "csv-staged", target: 1.3, memory: 150, about: "the same with a key to check",
			work: copyCSV.but(func(l *load) { l.mapping = "keyed append mapping" })},
		{name: "drain", target: 0.4, memory: 300, about: "a backlog of pgbench's changes into merges, against PostgreSQL's own subscriber", work: backlog},
		{name: "many-merges", target: 6, about: "200 merges of 100 unchanged rows, against 200 statements in one psql", work: many},
		{name: "many-plans", target: 2.5, about: "kmrun plan of those, against the same script",
			work: many.but(func(l *load) { l.verb = planVerb })},
	}
	for i := range headlines {
		headlines[i].headline = true
	}
	others := []benchCase{
		{name: "many-merges-changed", about: "many-merges with 5 rows changed and 1 new in each", work: many.on(shape{fixedRows: 100})},
		{name: "many-merges-2000", target: 6, about: "many-merges with ten times the mappings", work: many.but(func(l *load) { l.tables = 2000 })},
		{name: "many-plans-2000", target: 2.5, about: "many-plans with ten times the mappings",
			work: many.but(func(l *load) { l.tables, l.verb = 2000, planVerb })},
		{name: "views", target: 3, about: "200 new views, against 200 statements in one psql", work: views},
		{name: "views-unchanged", target: 3, about: "the same views when they are there already", work: views.but(func(l *load) { l.start = kept })},
		{name: "drain-trigger", about: "drain through JKM trigger, whose log the subscriber has to read past",
			work: backlog.but(func(d *drain) { d.jkm = "trigger" })},
		{name: "drain-scd2", target: 1, about: "drain into histories, of which the subscriber keeps none", work: backlog.but(func(d *drain) { d.ikm = "scd2" })},
		{name: "drain-wide", target: 1, about: "drain of a tenth of the changes, to rows of 200 columns",
			work: backlog.but(func(d *drain) { d.wide, d.backlog = true, "customer backlog" })},
		{name: "drain-one-transaction", target: 1, memory: 300, about: "drain of as many changes in one transaction",
			work: backlog.but(func(d *drain) { d.backlog = "one transaction" })},
		{name: "logminer", memory: 300, about: "a recording of LogMiner's rows into a journal, at 200,000 a second or more", work: mining{perTransaction: 10, times: 1}},
		{name: "logminer-one-transaction", memory: 300, about: "logminer with five times the rows, in one transaction", work: mining{times: 5}},
		{name: "trigger-cost", about: "pgbench with JKM trigger against pgbench without; a row is a transaction", work: triggerCost{}},
		{name: "serve", target: 1.67, about: "gets by key through kmrun serve, against pgbench preparing the same query; a row is a request", work: gets{}},
		{name: "rules-no-pk", target: 0.3, about: "rules on a target with no index to prove the unique one",
			work: check.but(func(l *load) { l.mapping = "" })},
		{name: "remote-merge", target: 1, about: "merge from another database, against the COPY pipe and then the MERGE",
			work: upsert.but(func(l *load) { l.from, l.baseline, l.piped = postgres, "remote upsert", true })},
		{name: "dblink", about: "copy through LKM dblink, against the COPY pipe",
			work: copyTable.but(func(l *load) { l.lkm = "dblink" })},
		{name: "fact-lookup", about: "a fact with a lookup into as many rows, against a left join",
			work: load{start: emptied, mapping: "fact mapping", setup: "fact setup", baseline: "fact", compare: "fact columns"}},
		{name: "sql-file", target: 1.2, about: "a SQL file into a new table, against CREATE TABLE AS", work: sqlFile},
		{name: "sql-file-again", about: "the same in place of the table's rows, against DROP TABLE and CREATE TABLE AS",
			work: sqlFile.but(func(l *load) { l.start, l.setup = loaded, l.baseline })},
		{name: "backfill", target: 2, about: "365 days in batches of 100, against kmrun's one load of the same rows", work: backfill{}},
		{name: "lake-scd2", target: 1.1, memory: 150, about: "scd2 on Iceberg, on a Trino coordinator and two workers, against one MERGE", work: lakeLoad{}},
		{name: "scd2-rules", about: "scd2 with the 7 rules as flow control", work: scd2.but(func(l *load) { l.rules = true })},
		{name: "scd2-effective", about: "history by event time",
			work: load{data: shape{change: restamped}, mapping: "effective mapping", got: "effective got", want: "source rows"}},
	}
	return slices.Concat(headlines, others, shopCases(), streamCases(), variants("scd2", scd2), variants("upsert", upsert), pairs())
}

func variants(name string, base load) []benchCase {
	cases := []benchCase{
		{name: "no-pk", about: "from a source with no primary key", work: base.on(shape{noPrimaryKey: true})},
		{name: "text-key", about: "with a key of 32 characters", work: base.on(shape{key: textKey})},
		{name: "composite-key", about: "with a key of two columns", work: base.on(shape{key: compositeKey})},
		{name: "wide", about: "with 200 columns and a tenth of the rows", work: base.on(wide)},
		{name: "unchanged", about: "with no row changed", work: base.on(shape{change: noChange})},
		{name: "all-changed", about: "with every row changed", work: base.on(shape{change: allChanged})},
		{name: "delta", target: 1.3, about: "of 1,000 rows into the full target", work: base.on(shape{change: delta})},
		{name: "first-load", about: "into a target that does not exist",
			work: base.but(func(l *load) { l.start, l.setup, l.baseline = missing, "", l.setup })},
		{name: "duckdb", about: "on DuckDB, against SQL run by kmrun sql", work: base.but(func(l *load) { l.onDuckDB = true })},
	}
	for i, c := range cases {
		cases[i].name, cases[i].about = name+"-"+c.name, name+" "+c.about
		cases[i].target = cmp.Or(c.target, 1)
	}
	return cases
}

func pairs() []benchCase {
	var cases []benchCase
	for _, from := range []medium{postgres, duckdb, mariadb, csv, jsonl, parquet, xlsx} {
		for _, to := range []medium{postgres, duckdb, csv, jsonl, parquet, xlsx} {
			if to == postgres && (from == postgres || from == csv) {
				continue // these are the cases copy and csv
			}
			c := benchCase{name: "pair-" + string(from) + "-" + string(to), about: "rows per second", work: transfer{from, to}}
			c.target = (transfer{from, to}).target()
			if c.target > 0 {
				c.about += ", against DuckDB's own reader"
			}
			cases = append(cases, c)
		}
	}
	return cases
}
