package main

import (
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// screen is an output stream and what it can show.
type screen struct {
	io.Writer
	terminal, color bool
}

func newScreen(w io.Writer) screen {
	file, ok := w.(*os.File)
	terminal := ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
	return screen{Writer: w, terminal: terminal, color: terminal && os.Getenv("NO_COLOR") == ""}
}

// style is a terminal's code for a way to show text.
type style string

const (
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

func (s screen) paint(st style, text string) string {
	if !s.color || st == "" {
		return text
	}
	return "\x1b[" + string(st) + "m" + text + "\x1b[0m"
}

// printable spells out the characters with which data could move the cursor, or reorder what is shown.
func printable(text string) string { return spellOutControls(text, "") }

// printableLines is printable for text that keeps its lines and tabs.
func printableLines(text string) string {
	return spellOutControls(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t")
}

func spellOutControls(text, except string) string {
	plain := 0 // most text is ASCII with nothing to spell out
	for plain < len(text) && (' ' <= text[plain] && text[plain] <= '~' || strings.IndexByte(except, text[plain]) >= 0) {
		plain++
	}
	if plain == len(text) {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text { // an invalid byte arrives as U+FFFD
		if unicode.IsControl(r) && !strings.ContainsRune(except, r) || r > unicode.MaxASCII && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

var plainWord = regexp.MustCompile(`^[\pL\d_./-]+$`)

// shellWord quotes an argument of a suggested command.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(printable(text), "'", `'\''`) + "'"
}
