package main

import (
	"context"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/internal/driver/oracle/oracletest"
	"github.com/kmrun/kmrun/internal/logminertest"
)

// mining is a workload that captures a recording of LogMiner's rows, through the real driver and reader, into a journal
// on PostgreSQL. The recording has to be served in the process that reads it, so this program stands in for kmrun. The
// time includes starting the journal and making the rows.
type mining struct {
	// perTransaction is how many changes commit together, or 0 for all. There are times as many as --rows.
	perTransaction, times int
}

func (w mining) stage(ctx context.Context, l *lab, p *project) (*contest, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	warehouse, err := l.postgres.clone(ctx, "warehouse", emptyDatabase)
	if err != nil {
		return nil, err
	}
	changes := l.rows * w.times
	if w.perTransaction == 0 {
		w.perTransaction = changes
	}
	changes -= changes % w.perTransaction
	return &contest{
		url: warehouse.url(), rows: int64(changes),
		standIn: commandLine{self, "replay", p.dir, warehouse.url(), strconv.Itoa(changes), strconv.Itoa(w.perTransaction)},
		reset:   warehouse.restore,
		warm:    func(context.Context, string) error { return nil },
		agree: func(_ context.Context, output string) error {
			if want := fmt.Sprintf(replayed, changes, changes/w.perTransaction); output != want {
				return fmt.Errorf("%w: kmrun captured %s; the recording has %s", errDisagree, output, want)
			}
			return nil
		},
	}, warehouse.save(ctx)
}

// replayed is what the command replay prints.
const replayed = "%d changes in %d transactions"

// addReplay adds the command that the workload times.
func addReplay(root *cobra.Command) {
	root.Args, root.CompletionOptions.DisableDefaultCmd = cobra.ArbitraryArgs, true
	root.AddCommand(&cobra.Command{
		Use: "replay DIR URL CHANGES PER_TRANSACTION", Hidden: true, Args: cobra.ExactArgs(4),
		RunE: func(cmd *cobra.Command, args []string) error {
			changes, err := strconv.ParseInt(args[2], 10, 64)
			perTransaction, err2 := strconv.ParseInt(args[3], 10, 64)
			if err := errors.Join(err, err2); err != nil {
				return err
			}
			return replay(cmd.Context(), &project{dir: args[0]}, args[1], recording{changes: changes, perTransaction: perTransaction}, cmd.OutOrStdout())
		},
	})
}

// untilExit lets the process's end stand for a test's.
type untilExit struct{}

func (untilExit) Cleanup(func()) {}

func replay(ctx context.Context, p *project, warehouseURL string, r recording, stdout io.Writer) error {
	server, err := logminertest.New(logminertest.Config{})
	if err != nil {
		return err
	}
	defer server.Close()
	server.Create("orders", "id", "NUMBER(12)", "customer_id", "NUMBER(9)", "status", "VARCHAR2(12)", "amount", "NUMBER(12,2)",
		"ordered", "DATE", "changed", "TIMESTAMP(6)", "city", "VARCHAR2(40)", "remark", "VARCHAR2(200)")
	err = p.write("kmrun.yaml", connections(warehouseURL, oracletest.Serve(untilExit{}, server.Connect))+
		"journals: {"+journalName+": {connection: origin, jkm: {use: logminer, time_zone: '+02:00'}, tables: [port.orders]}}\n")
	if err != nil {
		return err
	}
	loaded, err := engine.Load(p.dir, engine.Options{})
	if err != nil {
		return err
	}
	defer loaded.Close()
	if _, err := loaded.StartJournal(ctx, journalName); err != nil {
		return err
	}
	r.first, server.Recording = server.Skip(1), r.rows
	server.Skip(r.length())
	result, err := loaded.CaptureJournal(ctx, journalName)
	if err != nil {
		return err
	}
	status, err := loaded.JournalStatus(ctx, journalName)
	if err == nil {
		_, err = fmt.Fprintf(stdout, replayed, result.Captured, status.Position)
	}
	return err
}

// recording has one row at each SCN from first on: some changes, their commit, and so on.
type recording struct{ first, changes, perTransaction int64 }

func (r *recording) length() int64 { return r.changes + r.changes/r.perTransaction }

const (
	ordered = `TO_DATE(' 2031-02-03 04:05:06', 'SYYYY-MM-DD HH24:MI:SS')`
	changed = `TO_TIMESTAMP(' 2031-03-01 08:15:42.123456000')`
	oldRow  = ` where "ID" = '#' and "CUSTOMER_ID" = '48213' and "STATUS" = 'open' and "AMOUNT" = '1249.5' and "ORDERED" = ` + ordered +
		` and "CHANGED" = ` + changed + ` and "CITY" = 'Trondheim' and "REMARK" IS NULL;`
)

// recorded are the statements by their operation's code, with # for the key.
var recorded = [...]string{
	1: `insert into "PORT"."ORDERS"("ID","CUSTOMER_ID","STATUS","AMOUNT","ORDERED","CHANGED","CITY","REMARK") values ('#','48213','open','1249.5',` +
		ordered + `,` + changed + `,'Trondheim','leave it at the pilot''s office');`,
	2: `delete from "PORT"."ORDERS"` + oldRow,
	3: `update "PORT"."ORDERS" set "STATUS" = 'shipped', "CHANGED" = ` + changed + oldRow,
}

// rows gives six updates and three inserts for each delete.
func (r *recording) rows(after, through int64) func([]sqldriver.Value) error {
	scn := max(after, r.first-1)
	return func(row []sqldriver.Value) error {
		scn++
		if scn > through || scn >= r.first+r.length() {
			return io.EOF
		}
		n := scn - r.first
		operation, at, sql := [...]int64{3, 1, 3, 3, 1, 3, 2, 3, 1, 3}[n%10], "", "commit;"
		if n%(r.perTransaction+1) == r.perTransaction {
			operation, at = 7, "2031-03-01 08:15:42"
		} else {
			sql = strings.Replace(recorded[operation], "#", strconv.FormatInt(n, 10), 1)
		}
		xid, rowID := strconv.FormatInt(1<<60+n/(r.perTransaction+1), 16), "AAAWx3"+strconv.FormatInt(1e11+n, 10)
		copy(row, []sqldriver.Value{scn, int64(1), xid, operation, int64(0), int64(0), logminertest.Owner, "ORDERS", int64(70000), rowID, nil, at, sql})
		return nil
	}
}
