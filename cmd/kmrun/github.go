package main

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kmrun/kmrun/engine"
)

// GitHub drops a summary of more than 1 MiB.
const (
	maxSummaryBytes = 900 << 10
	maxMessageBytes = 8 << 10
)

// detectGitHub notes that the command runs under GitHub Actions, whose runner obeys some lines of the log. From then on
// only a.github can write such lines. CSV and what goes to a file stay exact.
func (a *app) detectGitHub() {
	if os.Getenv("GITHUB_ACTIONS") != "true" {
		return
	}
	a.github, a.stderr.Writer = a.stderr.Writer, &inert{to: a.stderr.Writer, escape: `\[`}
	if file, ok := a.stdout.Writer.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return
		}
	}
	if escape := map[outputFlag]string{textOutput: `\[`, jsonOutput: `\u005b`}[a.output]; escape != "" {
		a.stdout.Writer = &inert{to: a.stdout.Writer, escape: escape}
	}
}

// inert breaks up the runner's two marks of a command: :: at the start of a line, and ##[ anywhere.
type inert struct {
	to io.Writer
	// escape spells the bracket.
	escape string
	// seen counts the line's characters from the first that is not blank, and last holds the two before this one.
	seen int
	last [2]rune
}

func (w *inert) Write(p []byte) (int, error) {
	out := make([]byte, 0, len(p))
	for rest := p; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		switch {
		case r == '[' && w.last == [2]rune{'#', '#'}:
			out = append(out, w.escape...)
		case r == ':' && w.last[1] == ':' && w.seen == 1:
			out = append(out, `\:`...)
		default:
			out = append(out, rest[:size]...)
		}
		if r == '\n' || r == '\r' {
			w.seen = 0
		} else if w.seen > 0 || !unicode.IsSpace(r) && r != utf8.RuneError {
			w.seen++
		}
		w.last, rest = [2]rune{w.last[1], r}, rest[size:]
	}
	_, err := w.to.Write(out)
	return len(p), err
}

// inRepository gives a project's file as the repository names it, or nothing for a built-in one.
func (a *app) inRepository(file string) string {
	path, err := filepath.Abs(filepath.Join(a.dir, file))
	if info, statErr := os.Stat(path); err != nil || statErr != nil || info.IsDir() {
		return ""
	}
	root, _ := filepath.Abs(cmp.Or(os.Getenv("GITHUB_WORKSPACE"), os.Getenv("CI_PROJECT_DIR"), ".")) // it has just worked
	if relative, err := filepath.Rel(root, path); err == nil {
		path = relative
	}
	return filepath.ToSlash(path)
}

var (
	leadingPlace  = regexp.MustCompile(`^([^\n]+?)(?::(\d+))?(?::(\d+))?: `)
	messageEscape = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	valueEscape   = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

func (it item) title() string { return printable(strings.TrimPrefix(it.group+": "+it.name, ": ")) }

func (a *app) annotate(level string, it item, message string) error {
	file, line, col := a.inRepository(it.place.File), fmt.Sprint(max(it.place.Line, 1)), ""
	if at := leadingPlace.FindStringSubmatch(message); at != nil && a.inRepository(at[1]) != "" {
		file, line, col, message = a.inRepository(at[1]), cmp.Or(at[2], "1"), at[3], message[len(at[0]):]
	}
	properties := "title=" + valueEscape.Replace(it.title())
	if file != "" {
		properties = "file=" + valueEscape.Replace(file) + ",line=" + line + strings.TrimSuffix(",col="+col, ",col=") + "," + properties
	}
	_, err := fmt.Fprintf(a.github, "::%s %s::%s\n", level, properties, messageEscape.Replace(shortened(message)))
	return err
}

func shortened(message string) string {
	if len(message) > maxMessageBytes {
		message = strings.ToValidUTF8(message[:maxMessageBytes], "") + "..."
	}
	return printableLines(message)
}

func (a *app) reportToGitHub(command string) error {
	var errs []error
	for _, it := range a.pipeline.items {
		for _, message := range it.messages {
			if it.status == engine.Failed {
				errs = append(errs, a.annotate("error", it, message))
			}
		}
		for _, warning := range it.warnings {
			errs = append(errs, a.annotate("warning", it, warning))
		}
	}
	if path := os.Getenv("GITHUB_STEP_SUMMARY"); path != "" {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err == nil {
			_, err = f.WriteString(a.pipeline.summary(command))
			err = errors.Join(err, f.Close())
		}
		if err != nil { // the work is done, and a pipeline must not repeat it for this
			fmt.Fprintln(a.stderr, "the step summary was not written:", printable(err.Error()))
		}
	}
	return errors.Join(errs...)
}

// summary is one block of HTML with no empty line, inside which Markdown means nothing. Failures come first.
func (p *pipeline) summary(command string) string {
	code := func(tag, text string) string {
		if text == "" {
			return ""
		}
		return "<" + tag + ">" + strings.ReplaceAll(html.EscapeString(shortened(text)), "\n", "&#10;") + "</" + tag + ">"
	}
	order := []engine.Status{engine.Failed, engine.Skipped, engine.Succeeded}
	var text strings.Builder
	fmt.Fprintf(&text, "### %s: %d failed, %d skipped, %d succeeded\n\n<table>\n", command, p.count(order[0]), p.count(order[1]), p.count(order[2]))
	items := slices.SortedStableFunc(slices.Values(p.items), func(a, b item) int { return slices.Index(order, a.status) - slices.Index(order, b.status) })
	for i, it := range items {
		if text.Len() > maxSummaryBytes {
			fmt.Fprintf(&text, "<tr><td colspan=\"3\">and %d more</td></tr>\n", len(items)-i)
			break
		}
		fmt.Fprintf(&text, "<tr><td>%s</td><td>%s</td><td>%s%s</td></tr>\n", it.status, code("code", it.title()), it.summary,
			code("pre", strings.Join(slices.Concat(it.messages, it.warnings), "\n")))
	}
	return text.String() + "</table>\n\n"
}
