package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/internal/testdb"
)

// triggerCost is a workload that times pgbench on a source with JKM trigger, and on one without. Its rows are
// transactions. Commits do not wait for the disk, which would hide the cost.
type triggerCost struct{}

func (triggerCost) stage(ctx context.Context, l *lab, p *project) (*contest, error) {
	pgbench, err := testdb.PostgresProgram("pgbench")
	if err != nil {
		return nil, err
	}
	plain, err := l.postgres.clone(ctx, "plain", emptyDatabase)
	if err != nil {
		return nil, err
	}
	if err := (bank{l.rows}).create(ctx, plain); err != nil {
		return nil, err
	}
	journaled, err := l.postgres.clone(ctx, "warehouse", plain.name)
	if err := errors.Join(err, p.addJournal(journaled.url(), journaled.url(), "trigger", bankTables)); err != nil {
		return nil, err
	}
	if _, err := p.journal(ctx, "start"); err != nil {
		return nil, err
	}
	transactions := int64(l.rows / 50)
	client := commandLine{"env", "PGOPTIONS=-c synchronous_commit=off",
		pgbench, "--no-vacuum", "--protocol=prepared", "--random-seed=1", "--transactions", strconv.FormatInt(transactions, 10)}
	sides := map[string]*postgresDatabase{kmrunSchema: journaled, baselineSchema: plain}
	return &contest{
		url: journaled.url(), standIn: client.with(journaled.url()), rows: transactions, baseline: client.with(plain.url()),
		reset: func(ctx context.Context) error { return errors.Join(journaled.restore(ctx), plain.restore(ctx)) },
		warm:  func(ctx context.Context, side string) error { return sides[side].warm(ctx, "public") },
		agree: func(ctx context.Context, _ string) error { return captures(ctx, p, 4*transactions) },
	}, errors.Join(journaled.save(ctx), plain.save(ctx))
}

// captures stands in for a comparison: the triggers must have logged every change.
func captures(ctx context.Context, p *project, changes int64) error {
	output, err := p.journal(ctx, "capture")
	if err != nil {
		return err
	}
	var result engine.JournalResult
	if err := json.Unmarshal([]byte(output), &result); err != nil || result.Captured == changes {
		return err
	}
	return fmt.Errorf("%w: kmrun captured %d changes of %d", errDisagree, result.Captured, changes)
}
