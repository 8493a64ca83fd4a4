package diag

import (
	"errors"
	"fmt"
	"strings"
)

// Kind says whose fault an error is. Its value is the command's exit status.
type Kind int

// The kinds of error.
const (
	Failed  Kind = 1 // a database, a file or the network failed
	Invalid Kind = 2 // the project or the command line is wrong
	Refused Kind = 3 // a rule or a guard refused the data
)

// Pos is a place in a file, whose path is relative to the project. Unknown parts are zero.
type Pos struct {
	File      string
	Line, Col int
}

func (p Pos) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Col == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Col)
}

// AtLine spells the place without its column.
func (p Pos) AtLine() string { return Pos{File: p.File, Line: p.Line}.String() }

// Error is one problem.
type Error struct {
	Kind Kind
	Pos  Pos
	Hint string // the way out
	SQL  string // the statement that failed, if one did
	Err  error  // the cause
}

// Errorf makes an error at a place. The format may wrap a cause with %w.
func Errorf(kind Kind, pos Pos, format string, args ...any) *Error {
	return &Error{Kind: kind, Pos: pos, Err: fmt.Errorf(format, args...)}
}

// Invalidf reports a mistake in the project.
func Invalidf(pos Pos, format string, args ...any) *Error {
	return Errorf(Invalid, pos, format, args...)
}

// WithHint sets the way out and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string {
	text := e.Err.Error()
	if e.Pos.File != "" {
		text = e.Pos.String() + ": " + text
	}
	if e.Hint != "" {
		text += "\n  hint: " + e.Hint
	}
	if e.SQL != "" {
		text += "\n  statement:\n    " + strings.ReplaceAll(e.SQL, "\n", "\n    ")
	}
	return text
}

func (e *Error) Unwrap() error { return e.Err }

// KindOf returns the kind of the first Error in err's tree, or Failed if it holds none.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return Failed
}

// List gathers errors so that a user sees all of them at once.
type List []error

// Add appends err, unless it is nil. Joined errors are added one by one.
func (l *List) Add(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			l.Add(part)
		}
	} else if err != nil {
		*l = append(*l, err)
	}
}

// Err joins the list into one error that says nothing twice. It is nil for an empty list.
func (l *List) Err() error {
	var distinct []error
	said := make(map[string]bool, len(*l))
	for _, err := range *l {
		if text := err.Error(); !said[text] {
			said[text], distinct = true, append(distinct, err)
		}
	}
	return errors.Join(distinct...)
}
