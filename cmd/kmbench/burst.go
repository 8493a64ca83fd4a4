package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/kmrun/kmrun/engine"
)

const (
	alertRate = 50
	// burstTransactions make up a burst, and are spread over half of its watch.
	burstTransactions = 100
	thinkTime         = 100 * time.Millisecond
)

var plantTables = []journaledTable{{"alert", "id", "id, raised_at"}, {"reading", "id", "id, sensor, dose"}}

// burst watches a dashboard and an urgent table, first alone and then while every row of another table of the same
// journal changes.
type burst struct{ unregulated bool }

func (b burst) observe(ctx context.Context, r *rig, lasting time.Duration) ([]figure, error) {
	if err := b.start(ctx, r); err != nil {
		return nil, err
	}
	quiet, quietAlerts, err := r.watchDashboard(ctx, lasting/2, "")
	if err != nil {
		return nil, err
	}
	began := time.Now()
	during, alerts, err := r.watchDashboard(ctx, lasting, render("burst", struct {
		Rows, Transactions int
		Seconds            float64
	}{r.rows, burstTransactions, lasting.Seconds() / 2}))
	if err != nil {
		return nil, err
	}
	status, err := r.status(ctx)
	ended := time.Now()
	if err := errors.Join(err, r.catchUp(ctx, quietAlerts+alerts+int64(r.rows))); err != nil {
		return nil, err
	}
	compensated := time.Since(ended)
	delays, err := r.delays(ctx, began, "alert")
	if err != nil {
		return nil, err
	}
	figures := []figure{
		{"urgent table's delay p99, s", delays[1], 2}, {"dashboard p95 when quiet, ms", quiet, 0}, {"dashboard p95 in the burst, ms", during, 0},
		{"dashboard p95, burst over quiet", during / quiet, 1.5}, {"changes still waiting when the dashboard stops", backlogOf(status), 0},
		{"s from then until they are applied", compensated.Seconds(), 0},
	}
	if b.unregulated {
		figures[0].limit, figures[3].limit = 0, 0
	}
	return figures, nil
}

func (b burst) start(ctx context.Context, r *rig) error {
	if err := execute(ctx, r.origin, render("plant setup", r.rows)); err != nil {
		return err
	}
	if err := r.load(ctx, plantTables, map[string]string{"alert": "freshness: 1s\npriority: 1", "reading": "freshness: idle"}); err != nil {
		return err
	}
	if b.unregulated {
		return r.start(ctx, "--unregulated")
	}
	return r.start(ctx)
}

func backlogOf(status engine.StreamStatus) (changes float64) {
	for _, m := range status.Mappings {
		changes += float64(m.Backlog)
	}
	return changes
}

// watchDashboard gives a query's 95th percentile in milliseconds, while alerts are raised and the source runs a script.
func (r *rig) watchDashboard(ctx context.Context, lasting time.Duration, script string) (p95 float64, alerts int64, err error) {
	conn, err := pgconn.Connect(ctx, r.warehouse.url())
	if err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, conn.Close(ctx)) }()
	var source errgroup.Group
	source.Go(func() (err error) {
		alerts, err = r.pgbench(ctx, alertRate, lasting, "INSERT INTO alert DEFAULT VALUES")
		return err
	})
	source.Go(func() error { return execute(ctx, r.origin, script) })
	var times []time.Duration
	for end := time.Now().Add(lasting); err == nil && time.Now().Before(end); {
		began := time.Now()
		err = conn.Exec(ctx, render("dashboard", "")).Close()
		times = append(times, time.Since(began))
		err = errors.Join(err, pause(ctx, thinkTime))
	}
	slices.Sort(times)
	err = errors.Join(err, source.Wait())
	return times[len(times)*95/100].Seconds() * 1000, alerts, err
}
