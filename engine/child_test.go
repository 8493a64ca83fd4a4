package engine_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine"
)

// With these variables set, the test binary runs a project in place of the tests.
const (
	childProject = "KMRUN_TEST_CHILD_PROJECT"
	childKillAt  = "KMRUN_TEST_CHILD_KILL_AT"
	childClock   = "KMRUN_TEST_CHILD_CLOCK"
)

// childMain prints how many rows its run wrote, unless it is told to kill itself at a step that the run has.
func childMain(dir, killAt string) int {
	step, _ := strconv.Atoi(killAt)                           // 0 is never
	now, _ := time.Parse(time.RFC3339, os.Getenv(childClock)) // the zero time is the real clock
	project, err := engine.Load(dir, engine.Options{})
	if err != nil {
		panic(err)
	}
	defer project.Close()
	result, err := project.Run(context.Background(), engine.RunOptions{Now: now, Progress: beforeStep(step, killSelf)})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	fmt.Print(countsOf(result).written())
	return engine.ExitCode(err)
}

func killSelf(step string) {
	fmt.Print(step)
	self, err := os.FindProcess(os.Getpid())
	if err == nil {
		err = self.Kill()
	}
	if err != nil {
		panic(err)
	}
	select {} // the signal may take a moment
}

// child is a run in another process.
type child struct {
	*exec.Cmd
	output strings.Builder
}

// spawn starts a child. The fixture lets go of its connections first, since a DuckDB file serves one process.
func (f *fixture) spawn(now time.Time, killAt int) *child {
	f.Helper()
	f.must(f.project.Close())
	binary, err := os.Executable()
	f.must(err)
	c := &child{Cmd: exec.CommandContext(f.Context(), binary)}
	c.Env = append(os.Environ(), childProject+"="+f.dir, childKillAt+"="+strconv.Itoa(killAt), childClock+"="+now.Format(time.RFC3339))
	c.Stdout, c.Stderr = &c.output, &c.output
	f.must(c.Start())
	return c
}

// await waits for a child, which must succeed or be killed.
func (f *fixture) await(c *child) (killed bool) {
	f.Helper()
	if err := c.Wait(); err != nil && (c.ProcessState == nil || c.ProcessState.Exited()) {
		f.Fatalf("the child failed: %v\n%s", err, &c.output)
	}
	return !c.ProcessState.Exited()
}
