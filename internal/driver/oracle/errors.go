package oracle

import (
	"context"
	sqldriver "database/sql/driver"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/godror/godror"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// serverError is what godror's OraErr tells.
type serverError interface {
	error
	Code() int
	Offset() int
}

// The ORA numbers that this package acts on.
const (
	commitDisabled    = 34
	unknownColumn     = 904
	unknownTable      = 942
	notPermitted      = 1031
	snapshotTooOld    = 1555
	tooManyColumns    = 1792
	unknownUser       = 1918
	userConnected     = 1940
	zonesDiffer       = 1805
	misplacedSequence = 2287
	plsqlError        = 6550
	lightClient       = 12737
	compiledBadly     = 24344
)

var causes = map[driver.Cause][]int{
	// The first are a listener's refusals, and the rest a session's end, beyond those that godror knows.
	driver.Disconnected: {18, 20, 12152, 12500, 12514, 12516, 12518, 12519, 12520, 12521, 12526, 12527, 12535, 12541, 12543, 12560, 12564, 12571, 1090, 1109, 25408},
	// Deadlocks, busy objects, and snapshots that a change of definition or another writer has overtaken.
	driver.Conflict:  {54, 60, 1466, 2049, 4020, 4021, 8103, 8176, 8177, 30006},
	driver.Violation: {1, 1400, 1407, 2290, 2291, 2292},
	driver.BadValue: {1426, 1438, 1461, 1465, 1489, 1722, 1830, 1839, 1840, 1841, 1843, 1847, 1850, 1851, 1852, 1858, 1861, 1867, 1873,
		6502, 12713, 12899, 22835, 40441},
	driver.UnknownColumn: {unknownColumn},
	driver.UnknownTable:  {unknownTable},
}

var hints = map[int]string{
	commitDisabled:    "this PL/SQL commits or runs DDL, which would split the transaction that it is part of; run it under `before`, or in a KM's step with phase=prepare",
	notPermitted:      "`kmrun doctor` prints the grants that are missing",
	snapshotTooOld:    "the server no longer has the rows as they were when reading began; raise its UNDO_RETENTION, or read less at a time",
	tooManyColumns:    "kmrun's work and error tables add a few columns to the mapping's; map fewer columns",
	zonesDiffer:       "the client's time zone file is not the server's; select the column as SYS_EXTRACT_UTC(column)",
	lightClient:       "Instant Client's package Basic Light knows only a few character sets; install the package Basic instead",
	misplacedSequence: "NAME.NEXTVAL has to be the whole expression of a column of the target table",
	compiledBadly:     "the view ALL_ERRORS has the compiler's messages",
}

const noClient = "Oracle connections need Oracle's client library, which could not be loaded: install Instant Client " +
	"(the package Basic, 19 or later), and add its folder to LD_LIBRARY_PATH, or on macOS and Windows to the URL as ?lib_dir=FOLDER"

var (
	// lastQuoted is the column in "T"."C": invalid identifier, and in too large for column "S"."T"."C" (actual: 9).
	lastQuoted = regexp.MustCompile(`(?:"[^"]+"\.)*"([^"]+)"`)
	// loaderSays is the reason in DPI-1047: Cannot locate a 64-bit Oracle Client library: "libaio.so.1: cannot open ...".
	loaderSays = regexp.MustCompile(`"[^"]+"`)
)

// Code is the ORA number of a session's error, or 0 if it has none.
func Code(err error) int {
	if server, ok := errors.AsType[serverError](err); ok {
		return server.Code()
	}
	return 0
}

// classify keeps only the server's part of an error, since godror's own adds the connection's parameters.
func classify(ctx context.Context, err error, sql string) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	server, ok := errors.AsType[serverError](err)
	switch {
	case !ok && errors.Is(err, sqldriver.ErrBadConn):
		return &driver.Error{Cause: driver.Disconnected, Message: "the connection to Oracle was lost", Err: sqldriver.ErrBadConn}
	case !ok:
		return &driver.Error{Message: err.Error(), Err: err}
	}
	message, _, _ := strings.Cut(strings.TrimPrefix(server.Error(), "ORA-00000: "), "\nHelp: ")
	failure := &driver.Error{Message: message, Err: server}
	if offset := server.Offset(); offset > 0 && offset <= len(sql) {
		failure.Line = 1 + strings.Count(sql[:offset], "\n")
	}
	for cause, codes := range causes {
		if slices.Contains(codes, server.Code()) {
			failure.Cause = cause
		}
	}
	switch {
	case strings.HasPrefix(message, "DPI-1047"):
		failure.Message = noClient + " (DPI-1047: " + strings.Trim(loaderSays.FindString(message), `"`) + ")"
	case godror.IsBadConn(server) || strings.HasPrefix(message, "DPI-1010") || strings.HasPrefix(message, "DPI-1080"):
		failure.Cause = driver.Disconnected
	case failure.Cause == driver.UnknownTable:
		failure.Name = nameAt(sql, server.Offset())
		if failure.Name != "" {
			failure.Message += ": " + failure.Name
		}
	case failure.Cause == driver.UnknownColumn || failure.Cause == driver.BadValue:
		if match := lastQuoted.FindStringSubmatch(message); match != nil {
			failure.Name = dialect.FromOracleCatalog(match[1])
			failure.Message = "column " + failure.Name + ": " + message
		}
	case hints[server.Code()] != "":
		failure.Message += "; " + hints[server.Code()]
	}
	return failure
}

// nameAt is the name at which parsing stopped. Before 23ai, the message for a missing table does not hold it.
func nameAt(sql string, offset int) string {
	if offset <= 0 || offset >= len(sql) {
		return ""
	}
	tokens := sqltext.Tokens(sql[offset:])
	switch {
	case len(tokens) == 0 || !tokens[0].IsName():
		return ""
	case tokens[0].Kind == sqltext.Word:
		return strings.ToLower(tokens[0].Text)
	}
	return dialect.FromOracleCatalog(tokens[0].Text)
}
