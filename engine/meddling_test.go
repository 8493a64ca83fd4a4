package engine_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/internal/testdb"
)

// These tests have another session change or hold the tables that a mapping uses.

// meddling gives options that call do before the first step of that name, and collect why the run waits.
func (tr *trial) meddling(step string, do func()) (opts engine.RunOptions, waits *[]string) {
	opts, waits, do = tr.options(), new([]string), sync.OnceFunc(do)
	opts.Progress = func(event engine.Event) {
		if event.Kind == engine.Stepped && event.Text == step {
			do()
		} else if event.Kind == engine.Waiting {
			*waits = append(*waits, event.Text)
		}
	}
	return opts, waits
}

// awaitBlocked returns once a session of the test's database waits for a lock.
func (f *fixture) awaitBlocked() {
	const blocked = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
	for len(f.query(blocked)) == 0 {
		time.Sleep(5 * time.Millisecond)
	}
}

// On PostgreSQL, a table that is truncated and filled again looks empty to a snapshot from before.
func TestASourceThatIsRefilledUnderTheSnapshotIsReadAgain(t *testing.T) {
	t.Parallel()
	s := versioning
	s.mapping = `{source: {connection: other, table: src.t}, target: dw.t, key: id, ikm: scd2, columns: {id: t.id, v: w.word},
  joins: [{connection: other, table: src.word, as: w, type: lookup, on: w.word = t.v}]}`
	tr := s.start(t, testdb.Postgres(t))
	const fill = "INSERT INTO src.word SELECT v FROM src.t"
	tr.exec("CREATE TABLE src.word (word text);" + fill)
	tr.run(tr.options())

	copies, opts := 0, engine.RunOptions{}
	opts.Progress = func(event engine.Event) {
		if event.Kind != engine.Stepped || event.Text != "copy" {
			return
		}
		if copies++; copies == 2 {
			tr.exec("BEGIN; TRUNCATE src.word;" + fill + "; COMMIT")
		}
	}
	tr.expectCounts(tr.run(opts), counts{read: 3, unchanged: 3})
	if copies != 4 {
		t.Errorf("%d tables were copied, want both of them twice", copies)
	}
}

func TestATargetThatIsRestoredAloneCatchesUp(t *testing.T) {
	t.Parallel()
	const source = "CREATE TABLE t (id integer PRIMARY KEY); INSERT INTO t VALUES (1)"
	j := newJournaled(t, testdb.Postgres(t), testdb.Postgres(t), "tables: public.t", map[string]string{
		"journaled": "source: {journal: j}\nkey: id",
		"marked":    "source: {connection: crm, table: public.t, incremental: {column: id}}\nkey: id",
	})
	onEach := func(script string) {
		for _, table := range []string{"journaled", "marked"} {
			j.exec(fmt.Sprintf(script, table))
		}
	}
	j.source(source)
	j.start()
	j.apply(engine.RunOptions{})
	onEach("CREATE TABLE src.%[1]s AS TABLE dw.%[1]s")
	j.source("INSERT INTO t VALUES (2), (3)")
	j.apply(engine.RunOptions{})
	onEach("DROP TABLE dw.%[1]s; CREATE TABLE dw.%[1]s AS TABLE src.%[1]s")
	j.source("INSERT INTO t VALUES (4)")
	j.apply(engine.RunOptions{})
	j.expect("the journal's target", j.query("TABLE dw.journaled"), j.source("TABLE t"))
	j.expect("the watermark's target", j.query("TABLE dw.marked"), j.source("TABLE t"))
}

func TestADeadlockIsTriedAgain(t *testing.T) {
	t.Parallel()
	s, url := merging, testdb.Postgres(t)
	s.mapping += "\nafter: LOCK TABLE src.gate"
	tr := s.start(t, url+"&deadlock_timeout=20ms")
	tr.exec("CREATE TABLE src.gate ()")
	tr.finish()
	tr.advance("")

	// The rival is slow to look for deadlocks, so the run is the one to give way.
	finishRival := (&journaled{tr.fixture, url}).leaveOpen("SET deadlock_timeout = '1h'; LOCK TABLE src.gate")
	var rival sync.WaitGroup
	defer rival.Wait()
	opts, waits := tr.meddling("after", func() {
		rival.Go(func() { finishRival("LOCK TABLE dw.t") })
		tr.awaitBlocked()
	})
	tr.expectCounts(tr.run(opts), counts{read: 3, inserted: 1, updated: 1, deleted: 1, unchanged: 1})
	tr.holds("the reasons for waiting", strings.Join(*waits, "\n"), "deadlock detected")
	tr.expectDone()
}

func TestAnInterruptNamesTheStepThatWaitsForALock(t *testing.T) {
	t.Parallel()
	url := testdb.Postgres(t)
	tr := merging.start(t, url)
	tr.finish()
	before := tr.target()
	tr.advance("")
	release := (&journaled{tr.fixture, url}).leaveOpen("LOCK TABLE dw.t IN SHARE MODE")

	ctx, interrupt := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := tr.project.Run(ctx, tr.options())
		ended <- err
	}()
	tr.awaitBlocked()
	interrupt()
	tr.holds("the error", fmt.Sprint(<-ended), "interrupted", "rolled back", "step delete")
	release()
	tr.expect("target", tr.target(), before)
	tr.finish()
}
