package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/internal/module"
)

const (
	// maxOutput is how much of a program's last output is kept.
	maxOutput = 4 << 10
	// outputPatience is how long a program's children may hold its output open after it has ended.
	outputPatience = 5 * time.Second
)

var assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)

// run starts a program with no shell, so that nothing in an argument is ever interpreted.
func (f Folder) run(ctx context.Context, step module.Local, text, input string) ([]module.Row, error) {
	var words []string
	first := -1
	if json.Unmarshal([]byte(text), &words) == nil {
		first = slices.IndexFunc(words, func(word string) bool { return !assignment.MatchString(word) })
	}
	if first < 0 {
		return nil, errors.New(`a step with the attribute run must render a JSON list of strings, such as {{ list "NAME=VALUE" "program" "argument" | toJson }}`)
	}
	program, args := words[first], words[first+1:]
	if slices.ContainsFunc(args, func(arg string) bool { return f.Mask(arg) != arg }) {
		return nil, fmt.Errorf("an argument of %s holds a connection's password, which every user of this machine could read; pass it with stdin=", program)
	}
	if !filepath.IsAbs(program) && filepath.Base(program) != program {
		program = filepath.Join(f.Project, program)
	}
	var output tail
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = f.Dir, append(os.Environ(), words[:first]...), outputPatience
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &output, &output
	err := cmd.Run()
	said := f.Mask(output.String())
	ended, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case ran && !slices.Contains(step.Exits, ended.ExitCode()):
		return nil, fmt.Errorf("%s ended with %w%s", filepath.Base(program), err, strings.TrimRight(strings.ReplaceAll("\n"+said, "\n", "\n    "), " \n"))
	case err != nil && !ran && !errors.Is(err, exec.ErrWaitDelay):
		return nil, fmt.Errorf("%s could not be run; install it, and add its folder to PATH: %w", program, err)
	}
	return []module.Row{{"status": strconv.Itoa(cmd.ProcessState.ExitCode()), "output": said}}, nil
}

// tail keeps the end of what is written to it.
type tail struct {
	text []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p...)
	if len(t.text) > maxOutput {
		t.text, t.cut = t.text[len(t.text)-maxOutput:], true
	}
	return len(p), nil
}

// String starts at a line's start, so that it holds no part of a password that a mask would miss.
func (t *tail) String() string {
	text := string(t.text)
	if t.cut {
		_, text, _ = strings.Cut(text, "\n")
	}
	return strings.TrimSpace(strings.ToValidUTF8(text, "\uFFFD"))
}
