package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/internal/testdb"
)

const journalName = "bench"

// journaledTable is a table of a journal, in schema public.
type journaledTable struct{ Name, key, columns string }

var bankTables = []journaledTable{
	{"pgbench_accounts", "aid", "aid, bid, abalance, filler"},
	{"pgbench_tellers", "tid", "tid, bid, tbalance, filler"},
	{"pgbench_branches", "bid", "bid, bbalance, filler"},
	{"pgbench_history", "hid", "hid, tid, bid, aid, delta, mtime, filler"},
}

// bank is pgbench's database with at least Rows accounts: scale 10 for a million.
type bank struct{ Rows int }

func (b bank) Scale() int { return (b.Rows + 99_999) / 100_000 }

func (b bank) create(ctx context.Context, d *postgresDatabase) error {
	pgbench, err := testdb.PostgresProgram("pgbench")
	if err != nil {
		return err
	}
	if _, err := (commandLine{pgbench, "--initialize", "--quiet", "--scale", strconv.Itoa(b.Scale()), d.url()}).run(ctx, ""); err != nil {
		return err
	}
	return execute(ctx, d, render("bank setup", b))
}

// addJournal names the two connections, and a journal of some of origin's tables.
func (p *project) addJournal(warehouseURL, originURL, jkm string, tables []journaledTable) error {
	var names []string
	for _, table := range tables {
		names = append(names, "public."+table.Name)
	}
	return p.write("kmrun.yaml", connections(warehouseURL, originURL)+
		fmt.Sprintf("journals:\n  %s: {connection: origin, jkm: %s, tables: [%s]}\n", journalName, jkm, strings.Join(names, ", ")))
}

func (p *project) journal(ctx context.Context, action string) (string, error) {
	return p.command("journal", action, journalName, "--output", "json").run(ctx, "")
}
