package mysql

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/kmrun/kmrun/engine/driver"
)

var errSourceOnly = &driver.Error{Message: "MySQL and MariaDB can only be sources; put the target and the staging area on another connection"}

// The server's error numbers.
const (
	tooManyConnections = 1040
	shuttingDown       = 1053
	unknownColumn      = 1054
	unknownTable       = 1146
	lockTimeout        = 1205
	deadlock           = 1213
	notPreparable      = 1295
	definitionChanged  = 1412
	outOfRange         = 1690
	readOnly           = 1792
	connectionKilled   = 1927
)

var causes = map[uint16]driver.Cause{
	tooManyConnections: driver.Disconnected, shuttingDown: driver.Disconnected, connectionKilled: driver.Disconnected,
	lockTimeout: driver.Conflict, deadlock: driver.Conflict, definitionChanged: driver.Conflict,
	outOfRange: driver.BadValue, unknownColumn: driver.UnknownColumn, unknownTable: driver.UnknownTable,
}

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
		return &driver.Error{Cause: driver.Disconnected, Message: "the connection to MySQL failed: " + err.Error(), Err: err}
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
