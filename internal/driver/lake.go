package driver

import (
	"context"
	"errors"

	"github.com/kmrun/kmrun/internal/dialect"
)

// Lake is a Session of a database whose dialect lacks Transactions. Each statement is a commit of its own, may outlive
// the client that sent it, and can afterwards be found in its table's history.
type Lake interface {
	// CanWrite says why the connection cannot hold a target, if it cannot.
	CanWrite(ctx context.Context) error
	// Pin gives what follows a table's name to read it as it is now, whatever is committed later, or "" if nothing does.
	Pin(ctx context.Context, table *dialect.Table) (string, error)
	// Effects asks the server what a statement would do, and does not run it.
	Effects(ctx context.Context, sql string) (Effects, error)

	// Announce has record called with the ticket of each statement that writes, until it is given nil. A statement starts
	// only once record has returned without an error.
	Announce(record func(Ticket) error)
	// Stop ends a statement, whichever process sent it, and returns when it can no longer commit. If that will take
	// minutes it first calls waiting, which may be nil.
	Stop(ctx context.Context, ticket Ticket, waiting func()) error
	// Landed reports whether a table holds the commit of a statement that has ended, and what that wrote.
	Landed(ctx context.Context, table dialect.TableName, ticket Ticket) (*Commit, error)
	// Undo takes a table back to before the first of some statements that have ended. It can be repeated.
	Undo(ctx context.Context, table dialect.TableName, tickets []Ticket) error
}

// Effects is what a statement does to tables.
type Effects struct {
	Reads []dialect.TableName
	// Changes is false only if the statement is known to change nothing. Table is what it changes, or empty if the server
	// does not say.
	Changes bool
	Table   dialect.TableName
	// OnlyRows means that the table keeps its definition and its history.
	OnlyRows bool
}

// Ticket identifies a statement on its server.
type Ticket struct {
	ID string `json:"id"`
	// Server and Handle are what stopping it takes.
	Server string `json:"server"`
	Handle string `json:"handle"`
}

// Commit counts the rows that a statement added to a table and removed from it. An updated row is both.
type Commit struct {
	Added, Removed int64
}

// ErrHistoryLost means that a table's history no longer reaches back to a statement.
var ErrHistoryLost = errors.New("its snapshots from that time have been expired")

// Neighbour is a Session that can fill a table from some other connections without the rows leaving the server.
type Neighbour interface {
	// Adjoins reports whether Take can read from a session.
	Adjoins(source Session) bool
	// Take does the work of source.Export and Import.
	Take(ctx context.Context, source Session, query string, from []dialect.Column, table dialect.TableName, to []dialect.Column) (int64, error)
}
