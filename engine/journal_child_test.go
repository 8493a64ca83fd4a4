package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/kmrun/kmrun/engine"
)

// With this variable set to an errand, the test binary does that in place of the tests.
const childErrand = "KMRUN_TEST_CHILD_ERRAND"

// errand is a child that can die between steps too, since capturing is one long step and starting a journal has none.
type errand struct {
	Dir string
	// Start starts the journal in place of a run.
	Start bool
	// The child kills itself Delay after its Step begins. Starting counts as step 1, and step 0 is never.
	Step  int
	Delay time.Duration
}

func init() {
	if text := os.Getenv(childErrand); text != "" {
		var e errand
		if err := json.Unmarshal([]byte(text), &e); err != nil {
			panic(err)
		}
		err := e.do(context.Background())
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		os.Exit(engine.ExitCode(err))
	}
}

func (e errand) do(ctx context.Context) error {
	project, err := engine.Load(e.Dir, engine.Options{})
	if err != nil {
		return err
	}
	defer project.Close()
	progress := beforeStep(e.Step, func(name string) {
		if e.Delay == 0 {
			killSelf(name)
		}
		time.AfterFunc(e.Delay, func() { killSelf(name) })
	})
	if e.Start {
		progress(engine.Event{Kind: engine.Stepped, Text: "start"})
		_, err = project.StartJournal(ctx, journalName)
	} else {
		_, err = project.Run(ctx, engine.RunOptions{Progress: progress})
	}
	return err
}

// send starts a child on an errand. The fixture lets go of its connections first, as it does to spawn.
func (j *journaled) send(e errand) *child {
	j.Helper()
	j.must(j.project.Close())
	e.Dir = j.dir
	text, err := json.Marshal(e)
	j.must(err)
	binary, err := os.Executable()
	j.must(err)
	c := &child{Cmd: exec.CommandContext(j.Context(), binary)}
	c.Env = append(os.Environ(), childErrand+"="+string(text))
	c.Stdout, c.Stderr = &c.output, &c.output
	j.must(c.Start())
	return c
}
