package module

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
)

// Local is what a step does on kmrun's own machine, in a folder of its own, in place of sending a statement.
type Local struct {
	// Write names a file that gets the step's text, or its pipe's rows. Read names one whose records are the step's result.
	Write, Read string
	// Run takes the step's text for a program and its arguments. Stdin names the fragment that is its input, and Exits
	// are the statuses besides 0 with which it has not failed.
	Run   bool
	Stdin string
	Exits []int
}

// IsLocal reports whether the step does any of that.
func (l Local) IsLocal() bool { return l.Write != "" || l.Read != "" || l.Run }

// fileName cannot lead out of its folder.
var fileName = regexp.MustCompile(`^\w[\w.-]*$`)

// setLocal applies an attribute, and reports whether it is one of Local's.
func (l *Local) setLocal(word mapping.Name) (known bool, err error) {
	key, value, _ := strings.Cut(word.Text, "=")
	switch file := map[string]*string{"write": &l.Write, "read": &l.Read}[key]; {
	case file != nil:
		*file = value
		if !fileName.MatchString(value) {
			return true, diag.Invalidf(word.Pos, "%s needs a file's name, with no folder", key).WithHint("write %s=NAME.EXTENSION", key)
		}
	case key == "exits":
		for text := range strings.SplitSeq(value, ",") {
			status, err := strconv.Atoi(text)
			if err != nil {
				return true, diag.Invalidf(word.Pos, "`exits` needs a list of exit statuses").WithHint("write exits=2, or exits=2,3")
			}
			l.Exits = append(l.Exits, status)
		}
	default:
		return false, nil
	}
	return true, nil
}

func (s *Step) validateLocal() error {
	switch {
	case !s.Run && (s.Stdin != "" || s.Exits != nil):
		return diag.Invalidf(s.Pos, "step %s has stdin or exits, which only a step with `run` can have", s.Name)
	case !s.IsLocal():
	case s.Write != "" && s.Read != "" || s.Run && s.Write+s.Read != "":
		return diag.Invalidf(s.Pos, "step %s can have only one of write, read and run", s.Name)
	case s.Create != "" || s.Assert || s.Note || s.Counts != "" || s.Pipe != "" && s.Write == "":
		return diag.Invalidf(s.Pos, "step %s sends no statement, so it cannot have create, assert, note or counts, or pipe without write", s.Name)
	case s.Read != "" && s.Into == "":
		return diag.Invalidf(s.Pos, "step %s reads a file, but does not store the result", s.Name).WithHint("add into=NAME")
	}
	return nil
}

// localText is a step's text where that is no SQL. Blank lines go, since a template's actions and comments leave them.
func (s *Step) localText(rendered string) string {
	if s.Read != "" {
		return s.Read
	}
	return strings.Join(lines(rendered), "\n")
}

// lines are those of a text that are not blank.
func lines(text string) []string {
	var found []string
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, " \t\n")
		if line != "" {
			found = append(found, line)
		}
	}
	return found
}

// Input gives what a step's program reads. It is kept apart from the step's text, so that nothing shows or records it.
func (r *Renderer) Input(step *Step) (string, error) {
	if step.Stdin == "" {
		return "", nil
	}
	text, err := r.execute(step.Stdin, r.data)
	return strings.TrimLeft(text, "\n") + "\n", err
}
