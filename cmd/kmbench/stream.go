package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A pgbench transaction makes four changes.
const changesPerTransaction = 4

// watch is a case that observes a stream for a while, and reports figures in place of a time.
type watch struct {
	// seconds is how long it lasts, unless --seconds says otherwise.
	seconds int
	observe func(ctx context.Context, r *rig, lasting time.Duration) ([]figure, error)
}

// figure is one thing that a watch has measured. It has to stay under its limit, if it has one.
type figure struct {
	name         string
	value, limit float64
}

func streamCases() []benchCase {
	return []benchCase{
		{name: "stream-delay", about: "commit-to-visible delay under pgbench at --rate", watch: &watch{60, watchDelay}},
		{name: "stream-burst", about: "an urgent table and a dashboard, during a burst of --rows changes to an idle table", watch: &watch{30, burst{}.observe}},
		{name: "stream-burst-unregulated", about: "the same with --unregulated", watch: &watch{30, burst{unregulated: true}.observe}},
		{name: "stream-idle", about: "processor time with no change at all", watch: &watch{30, watchIdle}},
		{name: "stream-outage", about: "the warehouse is stopped under pgbench at half of --rate, with the store in DuckDB", watch: &watch{60, watchOutage}},
		{name: "stream-soak", about: "memory and the work schema's size, over 20 minutes of pgbench at half of --rate", watch: &watch{1200, watchSoak}},
	}
}

func (w *watch) run(ctx context.Context, l *lab, p *project) ([]figure, error) {
	r, err := l.newRig(ctx, p)
	if err != nil {
		return nil, err
	}
	figures, err := w.observe(ctx, r, time.Duration(cmp.Or(l.seconds, w.seconds))*time.Second)
	if err == nil {
		err = errors.Join(r.stop(), r.agree(ctx))
	}
	return figures, err
}

func figureTable(outcomes []outcome) string {
	var rows [][]string
	for _, o := range outcomes {
		for _, f := range o.figures {
			target := blank
			if f.limit > 0 {
				target = fmt.Sprint("under ", f.limit) + missed(f.value >= f.limit)
			}
			value := fmt.Sprintf("%.3g", f.value)
			if f.value >= 1000 {
				value = thousands(int64(f.value))
			}
			rows = append(rows, []string{o.name, f.name, value, target})
		}
	}
	if rows == nil {
		return ""
	}
	return "\n" + markdownTable([]string{"Case", "Figure", "Value", "Target"}, rows)
}

func (r *rig) startBank(ctx context.Context, fields map[string]string) error {
	if err := (bank{r.rows}).create(ctx, r.origin); err != nil {
		return err
	}
	if err := r.load(ctx, bankTables, fields); err != nil {
		return err
	}
	return r.start(ctx)
}

// busy gives the percent of a processor that the stream and its sessions took while do ran.
func (r *rig) busy(ctx context.Context, limit float64, do func() error) ([]figure, error) {
	before, _, err := r.usage(ctx)
	began := time.Now()
	if err := errors.Join(err, do()); err != nil {
		return nil, err
	}
	after, _, err := r.usage(ctx)
	var figures []figure
	for i, who := range []string{"kmrun", "its sessions on the source", "its sessions on the warehouse"} {
		figures = append(figures, figure{"% of a processor, " + who, 100 * (after[i] - before[i]).Seconds() / time.Since(began).Seconds(), limit})
	}
	return figures, err
}

func watchDelay(ctx context.Context, r *rig, lasting time.Duration) ([]figure, error) {
	if err := r.startBank(ctx, nil); err != nil {
		return nil, err
	}
	began := time.Now()
	var transactions int64
	cpu, err := r.busy(ctx, 0, func() (err error) {
		transactions, err = r.pgbench(ctx, r.rate, lasting, "")
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := r.catchUp(ctx, changesPerTransaction*transactions); err != nil {
		return nil, err
	}
	delays, err := r.delays(ctx, began, "pgbench_accounts", "pgbench_tellers", "pgbench_branches", "pgbench_history")
	if err != nil {
		return nil, err
	}
	return append([]figure{{"transactions a second", float64(transactions) / lasting.Seconds(), 0},
		{"delay p50, s", delays[0], 0}, {"delay p99, s", delays[1], 0.5}, {"longest delay, s", delays[2], 0}}, cpu...), nil
}

func watchIdle(ctx context.Context, r *rig, lasting time.Duration) ([]figure, error) {
	if err := r.startBank(ctx, nil); err != nil {
		return nil, err
	}
	return r.busy(ctx, 1, func() error { return pause(ctx, lasting) })
}

func watchOutage(ctx context.Context, r *rig, lasting time.Duration) ([]figure, error) {
	// A log would show a change that came twice, which a merge would hide.
	err := r.project.addMapping("log", "journal: "+journalName+", table: public.pgbench_history", "table: dw.log", "ikm: append")
	if err := errors.Join(err, r.startBank(ctx, map[string]string{"": "    store: buffer\n"})); err != nil {
		return nil, err
	}
	const margin = 5 * time.Second
	var transactions, captured int64
	var load errgroup.Group
	load.Go(func() (err error) {
		transactions, err = r.pgbench(ctx, r.rate/2, lasting+2*margin, "")
		return err
	})
	err = errors.Join(pause(ctx, margin), r.warehouse.server.process.Outage(func() error {
		before, beforeErr := r.status(ctx)
		paused := pause(ctx, lasting)
		after, afterErr := r.status(ctx)
		if err := errors.Join(beforeErr, paused, afterErr); err != nil {
			return err
		}
		captured = after.Journals[0].Captured - before.Journals[0].Captured
		return nil
	}))
	back := time.Now()
	if err := errors.Join(err, load.Wait()); err != nil {
		return nil, err
	}
	if err := r.catchUp(ctx, changesPerTransaction*transactions); err != nil {
		return nil, err
	}
	caughtUp := time.Since(back)
	logged, err := numbers(r.warehouse.query(ctx, "SELECT count(*), count(DISTINCT hid) FROM dw.log"))
	if err != nil {
		return nil, err
	}
	return []figure{{"changes captured during the outage", float64(captured), 0}, {"s from its end until all is applied, 5 of them under load", caughtUp.Seconds(), 0},
		{"changes lost", float64(transactions) - logged[1], 1}, {"changes doubled", logged[0] - logged[1], 1}}, nil
}

func watchSoak(ctx context.Context, r *rig, lasting time.Duration) ([]figure, error) {
	if err := r.startBank(ctx, nil); err != nil {
		return nil, err
	}
	var transactions int64
	var load errgroup.Group
	load.Go(func() (err error) {
		transactions, err = r.pgbench(ctx, r.rate/2, lasting, "")
		return err
	})
	names := []string{"kmrun's memory", "the work schema", "the catalog"}
	samples := make([][]float64, len(names))
	const quarter = 50
	for i, began := 1, time.Now(); i <= 4*quarter; i++ {
		paused := pause(ctx, time.Until(began.Add(lasting*time.Duration(i)/(4*quarter))))
		_, megabytes, usageErr := r.usage(ctx)
		sizes, err := numbers(r.warehouse.query(ctx, render("sizes", "")))
		if err := errors.Join(paused, usageErr, err); err != nil {
			return nil, errors.Join(err, load.Wait())
		}
		for of, value := range append([]float64{megabytes}, sizes...) {
			samples[of] = append(samples[of], value)
		}
	}
	if err := load.Wait(); err != nil {
		return nil, err
	}
	figures := []figure{{"transactions", float64(transactions), 0}}
	for i, name := range names {
		early, late := slices.Max(samples[i][quarter:2*quarter]), slices.Max(samples[i][3*quarter:])
		figures = append(figures, figure{"most MB in the second quarter, " + name, early, 0}, figure{"last quarter over second, " + name, late / early, 1.25})
	}
	return figures, r.catchUp(ctx, changesPerTransaction*transactions)
}
