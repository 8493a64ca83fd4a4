package driver

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/dialect"
)

// ErrAborted is what Commit returns when a statement of the transaction failed. Nothing was committed.
var ErrAborted = &Error{Message: "the transaction was rolled back, because one of its statements failed"}

// ErrInTransaction is what Begin returns when a transaction is open already.
var ErrInTransaction = &Error{Message: "a transaction is open already"}

// ErrClosed is what a Database returns when it is asked for a session after Close.
var ErrClosed = errors.New("the database is closed")

// Refuse reports a value that cannot arrive exactly.
func Refuse(column string, reason error) *Error {
	return &Error{Cause: BadValue, Name: column, Message: fmt.Sprintf("column %q: %v", column, reason), Err: reason}
}

// hostsAndPorts does not match user:passwordhost:port, which has lost its @.
var hostsAndPorts = regexp.MustCompile(`^((\[[^]]*\]|[^:,]*)(:\d{0,5})?(,|$))+$`)

// ParseURL reads a server's URL. Its errors quote nothing, since any part of a mistyped URL may be the password.
func ParseURL(address string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || strings.Contains(address, "#") || u.Opaque != "" || !hostsAndPorts.MatchString(u.Host) || spillsPassword(u) {
		return nil, fmt.Errorf("the URL is not of the form %s://user:password@host:port/database, "+
			"with any special character percent-encoded", schemes[0])
	}
	if !slices.Contains(schemes, u.Scheme) {
		return nil, fmt.Errorf("the URL does not start with %s://", strings.Join(schemes, ":// or "))
	}
	if _, err := url.ParseQuery(u.RawQuery); err != nil {
		return nil, errors.New("the URL's parameters are not of the form name=value&name=value, percent-encoded")
	}
	return u, nil
}

// spillsPassword reports whether a part of a password may stand outside a URL's login. An unescaped / or ? in it pushes its
// rest, up to the @, into the path or the query.
func spillsPassword(u *url.URL) bool {
	inPath := strings.Contains(u.EscapedPath(), "@") || strings.Contains(strings.ToLower(u.Path), "password=")
	hasOnlyHost := u.User == nil && u.Path == "" && u.Host != ""
	return inPath || hasOnlyHost && strings.Contains(u.RawQuery, "@")
}

// Subquery encloses a query in parentheses, even if it ends with a semicolon or a line comment.
func Subquery(query string) string {
	return "(" + strings.TrimRight(query, "; \t\r\n") + "\n)"
}

// Pick chooses what a name means among the tables that match it when case is ignored. It returns -1 if there are none.
func Pick(name dialect.TableName, matches []dialect.TableName) (int, error) {
	best, tied, bestScore := -1, -1, -1
	for i, match := range matches {
		score := 0
		if match.Schema == name.Schema {
			score += 2
		}
		if match.Name == name.Name {
			score++
		}
		if score > bestScore {
			best, tied, bestScore = i, -1, score
		} else if score == bestScore {
			tied = i
		}
	}
	if tied >= 0 {
		return -1, &Error{Message: fmt.Sprintf("%s is ambiguous: it could be %s or %s", name, matches[best], matches[tied])}
	}
	return best, nil
}

// Result is a Receiver that keeps everything, for results that are known to be small.
type Result struct {
	Header []dialect.Column
	Rows   [][]Value
}

// Columns implements Receiver.
func (r *Result) Columns(columns []dialect.Column) error {
	r.Header = columns
	return nil
}

// Row implements Receiver.
func (r *Result) Row(values []Value) error {
	r.Rows = append(r.Rows, slices.Clone(values))
	return nil
}

// Fetch returns all rows of a small result.
func Fetch(ctx context.Context, s Session, sql string) ([][]Value, error) {
	var result Result
	err := s.Query(ctx, sql, &result)
	return result.Rows, err
}

// FetchListed runs a query for Session.List, whose columns are a schema, a name and true for a view.
func FetchListed(ctx context.Context, s Session, sql string) ([]Listed, error) {
	rows, err := Fetch(ctx, s, sql)
	listed := make([]Listed, len(rows))
	for i, row := range rows {
		listed[i] = Listed{Name: dialect.TableName{Schema: row[0].Text, Name: row[1].Text}, View: row[2].Text == "true"}
	}
	return listed, err
}
