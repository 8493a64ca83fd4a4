package engine_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/internal/testdb"
)

// bank is a source in which each transaction adds 1 to an account's n, and makes a deal with two legs. So a change that
// is lost, repeated or out of order breaks an account's sequence, and part of a transaction shows among the deals.
type bank struct {
	*journaled
	t *testing.T
}

const bankSchema = `
CREATE TABLE account (id integer PRIMARY KEY, n integer NOT NULL);
CREATE TABLE deal (id bigserial PRIMARY KEY, account integer, n integer, UNIQUE (account, n));
CREATE TABLE leg (deal bigint REFERENCES deal ON DELETE CASCADE, side integer, PRIMARY KEY (deal, side));
INSERT INTO account SELECT id, 0 FROM generate_series(1, 50) id;
CREATE PROCEDURE trade(who integer) LANGUAGE sql AS $$
  UPDATE account SET n = n + 1 WHERE id = who;
  DELETE FROM deal d USING account a WHERE a.id = who AND d.account = who AND d.n < a.n - 1;
  WITH made AS (INSERT INTO deal (account, n) SELECT id, n FROM account WHERE id = who RETURNING id)
  INSERT INTO leg SELECT id, side FROM made, generate_series(1, 2) side
$$`

// The pause makes transactions commit in another order than they began in.
const bankScript = `\set who random(1, 50)
\set pause random(0, 20)
BEGIN;
CALL trade(:who);
\sleep :pause ms
\if :pause % 10 = 0
ROLLBACK;
\else
COMMIT;
\endif
`

var bankMappings = map[string]string{
	"account": "source: {journal: j, table: public.account}\nkey: [id]",
	"history": "source: {journal: j, table: public.account}\nkey: [id]\nikm: scd2",
	"log":     "source: {journal: j, table: public.account}\nikm: append",
	"deal":    "source: {journal: j, table: public.deal}\nkey: [id]",
	"leg":     "source: {journal: j, table: public.leg}\nkey: [deal, side]\nchecks: [{references: dw.deal, columns: [deal], to: [id]}]",
}

// bankSetup is one way to carry the bank to a warehouse.
type bankSetup struct {
	jkm            string
	duckdb, atomic bool
}

func (s bankSetup) String() string {
	return s.jkm + map[bool]string{true: "-duckdb", false: "-postgres"}[s.duckdb] + map[bool]string{true: "-atomic"}[s.atomic]
}

// bankSetups has every choice in its first two, and each JKM with each warehouse in all four.
var bankSetups = []bankSetup{{"logical", true, false}, {"trigger", false, true}, {"logical", false, true}, {"trigger", true, false}}

func (s bankSetup) open(t *testing.T, sourceURL, postgresURL string) *bank {
	t.Helper()
	if s.duckdb {
		postgresURL = "duckdb:warehouse.duckdb"
	}
	fields := fmt.Sprintf("jkm: %s, atomic: %t, tables: [public.account, public.deal, public.leg]", s.jkm, s.atomic)
	b := &bank{newJournaled(t, postgresURL, sourceURL, fields, bankMappings), t}
	b.source(bankSchema)
	return b
}

// trade keeps pgbench at work until stop is called or the source restarts. It returns once pgbench has committed.
func (b *bank) trade(seed uint64) (stop func()) {
	b.Helper()
	pgbench, err := testdb.PostgresProgram("pgbench")
	testdb.Require(b.t, err)
	const total = "SELECT sum(n) FROM account"
	before := b.source(total)[0]
	var output bytes.Buffer
	cmd := exec.CommandContext(b.Context(), pgbench, "--no-vacuum", "--client=3", "--rate=50", "--time=600", "--file=-",
		fmt.Sprint("--random-seed=", seed), b.sourceURL)
	cmd.Stdin, cmd.Stderr = strings.NewReader(bankScript), &output
	b.must(cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it is always killed or cut off
		close(ended)
	}()
	for b.source(total)[0] == before {
		select {
		case <-ended:
			b.Fatalf("pgbench ended early:\n%s", &output)
		case <-time.After(5 * time.Millisecond):
		}
	}
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // it may have ended
		<-ended
	})
	b.Cleanup(stop)
	return stop
}

func (b *bank) targets() []string {
	b.Helper()
	return b.query("SELECT table_name FROM information_schema.tables WHERE table_schema = 'dw'")
}

// expectWhole checks that all targets show the source as of one commit, and that none has lost or repeated a change.
func (b *bank) expectWhole() {
	b.Helper()
	accounts := b.query("SELECT id, n FROM dw.account")
	b.expect("current versions", b.query("SELECT id, n FROM dw.history WHERE is_current"), accounts)
	b.expect("last logged changes", b.query("SELECT id, max(n) FROM dw.log GROUP BY id"), accounts)
	b.expect("last deals", b.query("SELECT a.id, coalesce(max(d.n), 0) FROM dw.account a LEFT JOIN dw.deal d ON d.account = a.id GROUP BY a.id"), accounts)
	b.expect("legs", b.query("SELECT deal, side FROM dw.leg"), b.query("SELECT id, side FROM dw.deal, (VALUES (1), (2)) sides (side)"))
	b.expect("versions that the next does not follow", b.query(`
		SELECT * FROM (
			SELECT *, lead(n) OVER w AS next_n, lead(valid_from) OVER w AS next_from FROM dw.history WINDOW w AS (PARTITION BY id ORDER BY valid_from)
		) h
		WHERE next_n <> n + 1 OR valid_to IS DISTINCT FROM next_from OR valid_to <= valid_from OR is_current <> (valid_to IS NULL)`), nil)
	b.expect("logged changes that do not follow the last", b.query(`
		SELECT * FROM (SELECT *, lag(n) OVER (PARTITION BY id ORDER BY km_position, km_sequence) AS last_n FROM dw.log) l
		WHERE n <> last_n + 1 OR km_operation <> CASE WHEN last_n IS NULL THEN 'copy' ELSE 'update' END`), nil)
}

// expectCaughtUp checks the targets against a source that is at rest.
func (b *bank) expectCaughtUp() {
	b.Helper()
	b.expectWhole()
	for _, table := range []string{"account", "deal", "leg"} {
		b.expect(table, b.query("SELECT * FROM dw."+table), b.source("SELECT * FROM "+table))
	}
}

// finish runs on a source whose load has stopped. Nothing may be left over, to apply or to tidy.
func (b *bank) finish() {
	b.Helper()
	// The lock waits out a commit that a killed pgbench had sent.
	b.source("BEGIN; LOCK TABLE account; COMMIT")
	b.apply(engine.RunOptions{})
	b.expectCaughtUp()
	for name, c := range b.apply(engine.RunOptions{}) {
		if c != (counts{}) {
			b.Fatalf("a repeat of %s counted %+v", name, c)
		}
	}
	(&trial{fixture: b.fixture}).expectTidy()
}
