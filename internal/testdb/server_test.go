package testdb

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestServerKeepsDataOverRestartAndLeavesNothing(t *testing.T) {
	for name, start := range map[string]func(...string) (*Server, error){"postgres": StartPostgres, "mariadb": StartMariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, err := start()
			Require(t, err)
			if _, err := server.NewDatabase(); err != nil {
				t.Error(err)
			}
			if err := server.Restart(); err != nil {
				t.Fatal(err)
			}
			if err := server.exec(t.Context(), server, "DROP DATABASE db1"); err != nil {
				t.Error(err)
			}
			if err := server.Stop(); err != nil {
				t.Error(err)
			}
			if _, err := os.Stat(server.dir); err == nil {
				t.Errorf("%s is still there", server.dir)
			}
		})
	}
}

func TestBadSettingIsReportedWithTheLog(t *testing.T) {
	_, err := PostgresProgram("initdb")
	Require(t, err)
	if _, err := StartPostgres("no_such_setting=1"); err == nil || !strings.Contains(err.Error(), "no_such_setting") {
		t.Errorf("got %v", err)
	}
}

func TestServerEndsWithAKilledParent(t *testing.T) {
	const asParent = "KMRUN_TEST_PARENT"
	if os.Getenv(asParent) != "" {
		server, err := StartPostgres()
		Require(t, err)
		fmt.Println(server.dir)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	_, err := PostgresProgram("initdb")
	Require(t, err)
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), asParent+"=1")
	_, err = parent.StdinPipe()
	Require(t, err)
	output, err := parent.StdoutPipe()
	Require(t, err)
	Require(t, parent.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	Require(t, err)
	dir := strings.TrimSpace(line)
	_, err = os.Stat(dir)
	Require(t, err)
	Require(t, parent.Process.Kill())
	_ = parent.Wait()
	// The folder goes only after the server has ended. If it never does, the test times out.
	for ; err == nil; _, err = os.Stat(dir) {
		time.Sleep(20 * time.Millisecond)
	}
}
