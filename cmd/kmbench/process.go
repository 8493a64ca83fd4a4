package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// commandLine is a program and its arguments.
type commandLine []string

func (c commandLine) with(arguments ...string) commandLine { return slices.Concat(c, arguments) }

// String quotes the line for a shell.
func (c commandLine) String() string {
	words := slices.Clone(c)
	for i, word := range words {
		if strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:=") != "" {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func (c commandLine) pipedInto(next commandLine) commandLine {
	return commandLine{"sh", "-c", c.String() + " | " + next.String()}
}

func (c commandLine) reading(file string) commandLine {
	return commandLine{"sh", "-c", "exec " + c.String() + " < " + commandLine{file}.String()}
}

// run gives the command's standard output.
func (c commandLine) run(ctx context.Context, input string) (string, error) {
	cmd := exec.CommandContext(ctx, c[0], c[1:]...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	// An interrupt must reach the command's own children too.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", c, err, strings.TrimSpace(stderr.String()))
	}
	return string(output), nil
}

// sample is one timed run.
type sample struct {
	elapsed time.Duration
	peakKiB int64 // 0 if unknown
	output  string
}

// stopwatch times processes.
//
// The peak memory that the kernel reports for a child starts at that of the process it was forked from, and this
// process can be larger than kmrun. So commands are started by GNU time, which is tiny. Without it there is no figure.
type stopwatch struct {
	launcher commandLine
	peakFile string
}

func newStopwatch(ctx context.Context, dir string) stopwatch {
	peakFile := filepath.Join(dir, "peak")
	for _, program := range []string{"time", "gtime"} {
		launcher := commandLine{program, "--format=%M", "--output=" + peakFile}
		if _, err := launcher.with("true").run(ctx, ""); err == nil {
			return stopwatch{launcher, peakFile}
		}
	}
	return stopwatch{}
}

func (w stopwatch) time(ctx context.Context, c commandLine) (sample, error) {
	start := time.Now()
	output, err := w.launcher.with(c...).run(ctx, "")
	s := sample{elapsed: time.Since(start), output: output}
	if err != nil || w.launcher == nil {
		return s, err
	}
	peak, err := os.ReadFile(w.peakFile)
	if err == nil {
		s.peakKiB, err = strconv.ParseInt(string(bytes.TrimSpace(peak)), 10, 64)
	}
	return s, err
}
