// Command withtrino runs a command while a throwaway Trino server is up, so that the tests of all packages share one.
//
//	go run ./internal/testdb/withtrino go test -run Trino ./...
//	go run ./internal/testdb/withtrino bash
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/kmrun/kmrun/internal/testdb"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "withtrino:", err)
		os.Exit(1)
	}
}

func run(line []string) error {
	if len(line) == 0 {
		return errors.New("name a command to run")
	}
	server, err := testdb.StartTrino(testdb.SmallTrino)
	if err != nil {
		return err
	}
	command := exec.CommandContext(context.Background(), line[0], line[1:]...)
	command.Env = append(os.Environ(), testdb.TrinoVariable+"="+server.Folder(), "LAKE_URL="+server.LakeURL())
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	return errors.Join(command.Run(), server.Stop())
}
