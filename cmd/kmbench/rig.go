package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/internal/testdb"
)

// A stream is watched for a while, so its servers clean up as they would in service. The commits' own times give each
// row's delay, with no observer to slow anything down.
var streamSettings = []string{"shared_buffers=512MB", "autovacuum=on", "track_commit_timestamp=on"}

// rig is a source and a warehouse on servers of their own, with a stream between them.
type rig struct {
	*lab
	project           *project
	origin, warehouse *postgresDatabase
	tables            []journaledTable

	process *exec.Cmd
	log     bytes.Buffer
	address string
}

func (l *lab) newRig(ctx context.Context, p *project) (*rig, error) {
	r := &rig{lab: l, project: p}
	for _, database := range []**postgresDatabase{&r.origin, &r.warehouse} {
		server, err := startPostgres(ctx, &p.cleanup, streamSettings...)
		if err != nil {
			return nil, err
		}
		if *database, err = server.clone(ctx, "bench", emptyDatabase); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// load starts a journal of some tables, and gives each a merge and its first copy. Fields has further fields by
// mapping, and under "" the rest of kmrun.yaml.
func (r *rig) load(ctx context.Context, tables []journaledTable, fields map[string]string) error {
	r.tables = tables
	var names []string
	var errs []error
	for _, t := range tables {
		names = append(names, "public."+t.Name)
		errs = append(errs, r.project.addMapping(t.Name, fmt.Sprintf("journal: %s, table: public.%s", journalName, t.Name), "table: dw."+t.Name,
			fmt.Sprintf("key: [%s]\nautomap: true\ncolumns: {committed_at: s.km_committed_at}\n%s", t.key, fields[t.Name])))
	}
	errs = append(errs, r.project.write("kmrun.yaml", connections(r.warehouse.url(), r.origin.url())+fmt.Sprintf(
		"  buffer: duckdb:buffer.duckdb\njournals:\n  %s:\n    connection: origin\n    tables: [%s]\n%s", journalName, strings.Join(names, ", "), fields[""])))
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if _, err := r.project.journal(ctx, "start"); err != nil {
		return err
	}
	if _, err := r.project.command(string(runVerb)).run(ctx, ""); err != nil {
		return err
	}
	return errors.Join(execute(ctx, r.origin, "CHECKPOINT"), execute(ctx, r.warehouse, "VACUUM (ANALYZE); CHECKPOINT"))
}

// start starts the stream, and waits until it has nothing to do.
func (r *rig) start(ctx context.Context, arguments ...string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	r.address = listener.Addr().String()
	line := r.project.command("stream", "--listen", r.address).with(arguments...)
	r.process = exec.CommandContext(ctx, line[0], line[1:]...)
	r.process.Stderr = &r.log
	if err := errors.Join(listener.Close(), r.process.Start()); err != nil {
		return err
	}
	r.project.atClose(r.stop)
	return r.await(ctx, func(s engine.StreamStatus) bool { return s.Journals[0].State == "capturing" && isFresh(s) })
}

func (r *rig) stop() error {
	if r.process.ProcessState != nil {
		return nil
	}
	_ = r.process.Process.Signal(syscall.SIGTERM) // Wait reports one that has ended by itself
	if err := r.process.Wait(); err != nil {
		return fmt.Errorf("kmrun stream: %w\n%s", err, &r.log)
	}
	return nil
}

func isFresh(s engine.StreamStatus) bool {
	return !slices.ContainsFunc(s.Mappings, func(m engine.MappingStatus) bool { return m.State != "fresh" })
}

func (r *rig) status(ctx context.Context) (status engine.StreamStatus, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+r.address+"/healthz", nil)
	if err != nil {
		return status, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return status, err
	}
	err = json.NewDecoder(response.Body).Decode(&status)
	return status, errors.Join(err, response.Body.Close())
}

func (r *rig) await(ctx context.Context, holds func(engine.StreamStatus) bool) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for {
		status, err := r.status(ctx)
		if err == nil && holds(status) {
			return nil
		}
		if pause(ctx, 100*time.Millisecond) != nil {
			return errors.Join(fmt.Errorf("the stream did not get there: %+v", status), err)
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// catchUp waits until the stream has captured so many changes, and applied them.
func (r *rig) catchUp(ctx context.Context, changes int64) error {
	return r.await(ctx, func(s engine.StreamStatus) bool { return s.Journals[0].Captured >= changes && isFresh(s) })
}

// agree compares the targets with their sources.
func (r *rig) agree(ctx context.Context) error {
	for _, t := range r.tables {
		query := func(schema string) string { return fmt.Sprintf("SELECT %s FROM %s.%s", t.columns, schema, t.Name) }
		if err := sameDigests(ctx, t.Name, r.origin, query("public"), r.warehouse, query(kmrunSchema)); err != nil {
			return err
		}
	}
	return nil
}

// sameDigests compares the rows of two queries on two databases.
func sameDigests(ctx context.Context, name string, origin *postgresDatabase, source string, warehouse *postgresDatabase, target string) error {
	want, wantErr := origin.digest(ctx, source)
	got, gotErr := warehouse.digest(ctx, target)
	if err := errors.Join(wantErr, gotErr); err != nil || got == want {
		return err
	}
	return fmt.Errorf("%w: %s has %s; expected %s", errDisagree, name, got, want)
}

// oldestChanges asks the stream for the age of its oldest waiting change again and again while do runs, and sorts the answers.
func (r *rig) oldestChanges(ctx context.Context, do func() error) (ages []float64, err error) {
	done := make(chan error, 1)
	go func() { done <- do() }()
	for tick := time.Tick(50 * time.Millisecond); len(done) == 0 && err == nil; <-tick {
		var status engine.StreamStatus
		status, err = r.status(ctx)
		age := 0.0
		for _, m := range status.Mappings {
			age = max(age, m.DelaySeconds)
		}
		ages = append(ages, age)
	}
	slices.Sort(ages)
	return ages, errors.Join(err, <-done)
}

// delays gives the median, the 99th percentile and the most of the seconds from a source's commit to the warehouse's,
// over the rows of some tables that have changed since a time.
func (r *rig) delays(ctx context.Context, since time.Time, tables ...string) ([]float64, error) {
	return numbers(r.warehouse.query(ctx, render("delays", struct {
		Since  string
		Tables []string
	}{since.Format(time.RFC3339Nano), tables})))
}

func numbers(text string, err error) ([]float64, error) {
	var all []float64
	for _, word := range strings.Fields(strings.ReplaceAll(text, "|", " ")) {
		n, unreadable := strconv.ParseFloat(word, 64)
		all, err = append(all, n), errors.Join(err, unreadable)
	}
	if err == nil && len(all) == 0 {
		err = errors.New("there was nothing to measure")
	}
	return all, err
}

var transactionsDone = regexp.MustCompile(`actually processed: (\d+)`)

// pgbench runs at a rate for a time, and gives how many transactions it made. With no script it runs its own.
func (r *rig) pgbench(ctx context.Context, rate int, lasting time.Duration, script string) (int64, error) {
	program, err := testdb.PostgresProgram("pgbench")
	if err != nil {
		return 0, err
	}
	line := commandLine{program, "--no-vacuum", "--protocol=prepared", "--client=8", fmt.Sprint("--rate=", rate), fmt.Sprint("--time=", int(lasting.Seconds()))}
	if script != "" {
		line = line.with("--file=-")
	}
	output, err := line.with(r.origin.url()).run(ctx, script)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(transactionsDone.FindStringSubmatch(output)[1], 10, 64)
}

// usage gives the processor time of the stream and then of its sessions on each server, and its resident megabytes.
func (r *rig) usage(ctx context.Context) (cpu [3]time.Duration, megabytes float64, err error) {
	const sessions = "SELECT pid FROM pg_stat_activity WHERE application_name = 'kmrun'"
	atOrigin, originErr := r.origin.query(ctx, sessions)
	atWarehouse, warehouseErr := r.warehouse.query(ctx, sessions)
	for i, pids := range []string{strconv.Itoa(r.process.Process.Pid), atOrigin, atWarehouse} {
		for _, pid := range strings.Fields(pids) {
			stat, unreadable := os.ReadFile("/proc/" + pid + "/stat")
			if unreadable != nil && i == 0 {
				return cpu, 0, fmt.Errorf("/proc is %w: %w", testdb.ErrMissing, unreadable)
			}
			// After the command's name come the state, and as 12th, 13th and 22nd the ticks in user and kernel mode and the pages.
			if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 21 {
				values, _ := numbers(fields[11]+" "+fields[12]+" "+fields[21], nil)
				cpu[i] += time.Duration(values[0]+values[1]) * 10 * time.Millisecond
				if i == 0 {
					megabytes = values[2] * float64(os.Getpagesize()) / 1e6
				}
			}
		}
	}
	return cpu, megabytes, errors.Join(originErr, warehouseErr)
}
