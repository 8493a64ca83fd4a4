package main

import (
	"bytes"
	"testing"
	"time"

	"github.com/kmrun/kmrun/engine"
)

func TestJournalStatuses(t *testing.T) {
	statuses := []engine.JournalStatus{{Name: "audit", JKM: "trigger", State: "not started"}, {
		Name: "plant", JKM: "logical", State: "broken", Problem: "its slot is gone", Position: 1204,
		CapturedAt: time.Date(2026, time.January, 31, 9, 30, 0, 0, time.UTC), RetainedBytes: new(int64(16_800_000)),
		Subscribers: []engine.SubscriberStatus{
			{Mapping: "latest", Table: "public.unit", Target: "dw.latest", Position: 1204},
			{Mapping: "old", Table: "public.unit", Target: "dw.old", Position: 7, Backlog: 52000, LagSeconds: 3725.25, Removed: true},
		},
	}}
	for output, want := range map[outputFlag]string{
		textOutput: `audit: not started (JKM trigger)

plant: broken (JKM logical)
plant: its slot is gone
plant: at position 1,204, captured at 2026-01-31T09:30:00Z
plant: the source retains 16.8 MB of log
plant: changes are kept for old, which the project no longer has; release them with: kmrun journal unsubscribe plant old -C demo

mapping        table        target     position  backlog     lag
-------------  -----------  ---------  --------  -------  ------
latest         public.unit  dw.latest     1,204        0      0s
old (removed)  public.unit  dw.old            7   52,000  1h2m5s
`,
		csvOutput: `journal,jkm,state,problem,position,captured_at,retained_bytes,mapping,table,target,mapping_position,backlog,lag_seconds,removed
audit,trigger,not started,,0,,,,,,,,,
plant,logical,broken,its slot is gone,1204,2026-01-31T09:30:00Z,16800000,latest,public.unit,dw.latest,1204,0,0,false
plant,logical,broken,its slot is gone,1204,2026-01-31T09:30:00Z,16800000,old,public.unit,dw.old,7,52000,3725.25,true
`,
	} {
		var got bytes.Buffer
		a := &app{stdout: screen{Writer: &got}, output: output, dir: "demo"}
		if err := a.writeStatuses(statuses); err != nil {
			t.Fatal(err)
		}
		equal(t, got.String(), want)
	}
}
