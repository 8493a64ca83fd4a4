package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

const (
	// maxKeptRows bounds a result that a step keeps with into=.
	maxKeptRows = 1_000_000
	// maxShownSQL is how much of a failed statement an error quotes.
	maxShownSQL = 3000
	// insufficientPrivilege is an SQLSTATE.
	insufficientPrivilege = "42501"
)

var errEnough = errors.New("no more rows are wanted")

// Result keeps a step's small result as templates read it.
type Result struct {
	Names []string
	Rows  []module.Row
	// First is the first row as it came, if only that was asked for.
	First []driver.Value

	firstOnly bool
}

// Bigint reads the value of a column that can only hold a whole number, such as a count. NULL gives 0.
func Bigint(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// Fetch runs a statement and keeps its result, or only the first row of it.
func Fetch(ctx context.Context, s driver.Session, sql string, firstOnly bool) (Result, error) {
	result := Result{firstOnly: firstOnly}
	err := s.Query(ctx, sql, &result)
	if errors.Is(err, errEnough) {
		err = nil
	}
	return result, err
}

// Columns implements driver.Receiver.
func (r *Result) Columns(columns []dialect.Column) error {
	r.Names = nil
	for _, column := range columns {
		r.Names = append(r.Names, column.Name)
	}
	return nil
}

// Row implements driver.Receiver.
func (r *Result) Row(values []driver.Value) error {
	if len(r.Rows) == maxKeptRows {
		return fmt.Errorf("the result has more than %d rows, the most that a step can keep; store it with create= instead", maxKeptRows)
	}
	row := make(module.Row, len(values))
	for i, value := range slices.Backward(values) { // of two columns with one name, the first wins
		row[r.Names[i]] = value.Text
	}
	r.Rows = append(r.Rows, row)
	if r.firstOnly {
		r.First = slices.Clone(values)
		return errEnough
	}
	return nil
}

// FirstValues returns the first column.
func (r *Result) FirstValues() []string {
	values := make([]string, len(r.Rows))
	for i, row := range r.Rows {
		if len(r.Names) > 0 {
			values[i] = row[r.Names[0]]
		}
	}
	return values
}

// Failure says where a failed step is written and what it ran. An error that has its own place stands as it is.
func Failure(step string, pos diag.Pos, sql string, isPipe bool, err error) error {
	if _, placed := errors.AsType[*diag.Error](err); placed || err == nil {
		return err
	}
	failure := diag.Errorf(diag.Failed, pos, "step %s: %w", step, err)
	failure.SQL = sql
	if len(sql) > maxShownSQL {
		// The cut falls at a line's end, so that it cannot leave part of a password unmasked.
		failure.SQL = sql[:strings.LastIndex("\n"+sql[:maxShownSQL], "\n")] + "... (`kmrun plan` shows the rest)"
	}
	if refusal, ok := errors.AsType[*driver.Error](err); ok && refusal.Cause == driver.Violation {
		failure.Kind = diag.Refused
	} else if ok && refusal.Code == insufficientPrivilege && !strings.Contains(refusal.Message, "row_security") {
		// The text chooses only the hint: the driver has added its own way out of a row policy, which no grant gets past.
		failure.Hint = "`kmrun doctor` prints the grants that are missing"
	} else if ok && refusal.Cause == driver.BadValue && isPipe {
		failure.Kind, failure.Hint = diag.Refused, "declare a `type` for the column that holds the value, or fix the value in a query"
	}
	return failure
}
