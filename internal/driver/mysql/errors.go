package mysql

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/kmrun/kmrun/internal/driver"
)

var errSourceOnly = &driver.Error{Message: "MySQL and MariaDB can only be sources; put the target and the staging area on another connection"}

// The server's error numbers.
const (
	tooManyConnections = 1040
	shuttingDown       = 1053
	unknownColumn      = 1054
	unknownTable       = 1146
	tooManyOfUser      = 1203
	lockTimeout        = 1205
	deadlock           = 1213
	notPreparable      = 1295
	definitionChanged  = 1412
	needsPreparing     = 1615
	outOfRange         = 1690
	readOnly           = 1792
	connectionKilled   = 1927
	idleTooLong        = 4031
)

var causes = map[uint16]driver.Cause{
	tooManyConnections: driver.Disconnected, shuttingDown: driver.Disconnected, connectionKilled: driver.Disconnected,
	tooManyOfUser: driver.Disconnected, idleTooLong: driver.Disconnected,
	needsPreparing: driver.Conflict, lockTimeout: driver.Conflict, deadlock: driver.Conflict, definitionChanged: driver.Conflict,
	outOfRange: driver.BadValue, unknownColumn: driver.UnknownColumn, unknownTable: driver.UnknownTable,
}

// limits names the setting behind each warning that a value or some rows are missing from a result.
var limits = map[int64]string{1260: "group_concat_max_len", 1301: "max_allowed_packet", 1931: "max_recursive_iterations"}

// misconfigured are the library's failures to connect that trying again cannot fix.
var misconfigured = []error{mysql.ErrNoTLS, mysql.ErrCleartextPassword, mysql.ErrOldPassword, mysql.ErrUnknownPlugin}

var missingName = regexp.MustCompile(`^(?:Unknown column|Table) '(?:[^']*\.)?([^']+)'`)

func classify(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	server, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		failure := &driver.Error{Message: "the connection to MySQL failed: " + err.Error(), Err: err}
		if !slices.ContainsFunc(misconfigured, func(known error) bool { return errors.Is(err, known) }) {
			failure.Cause = driver.Disconnected
		}
		return failure
	}
	if server.Number == readOnly {
		return errSourceOnly
	}
	failure := &driver.Error{
		Cause: causes[server.Number], Code: strings.Trim(string(server.SQLState[:]), "\x00"), Message: server.Message, Err: server,
	}
	if match := missingName.FindStringSubmatch(server.Message); match != nil {
		failure.Name = match[1]
	}
	return failure
}
