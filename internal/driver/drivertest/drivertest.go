package drivertest

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// Subject is a new, empty database to test.
type Subject struct {
	driver.Database
	// Schema is the default one.
	Schema string
	// Endless is a query that would run for hours, and Many one that returns a million integers or more.
	Endless, Many string
	// Admin runs statements in a database that can only be a source. It is nil for any other.
	Admin func(sql string) error
}

// Run tests a driver. Each test asks for a Subject of its own, and closes it.
func Run(t *testing.T, subject func(*testing.T) Subject) {
	run := func(tests map[string]func(*fixture), writes bool) {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				f := &fixture{T: t, Subject: subject(t)}
				t.Cleanup(func() { Must(t, f.Close()) })
				if writes && f.Admin != nil {
					t.Skip("the database can only be a source")
				}
				f.s = Connect(t, f.Database)
				test(f)
			})
		}
	}
	run(readingTests, false)
	run(writingTests, true)
}

type fixture struct {
	*testing.T
	Subject
	s driver.Session
}

// given changes the database from outside the fixture's session.
func (f *fixture) given(sql string) {
	f.Helper()
	if f.Admin != nil {
		Must(f, f.Admin(sql))
		return
	}
	Exec(f, Connect(f, f.Database), sql)
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal compares two values deeply.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

// Connect returns a session that is closed when the test ends.
func Connect(t testing.TB, db driver.Database) driver.Session {
	t.Helper()
	s, err := db.Session(t.Context())
	Must(t, err)
	t.Cleanup(func() { Must(t, s.Close()) })
	return s
}

// Open opens a database that is closed when the test ends.
func Open(t testing.TB, open func(url, projectDir string) (driver.Database, error), url string) driver.Database {
	t.Helper()
	db, err := open(url, t.TempDir())
	Must(t, err)
	t.Cleanup(func() { Must(t, db.Close()) })
	return db
}

// Exec runs statements that must succeed.
func Exec(t testing.TB, s driver.Session, sql string) int64 {
	t.Helper()
	count, err := s.Exec(t.Context(), sql)
	Must(t, err)
	return count
}

// Rows returns a query's result with a line for each row, | between values and ~ for NULL.
func Rows(t testing.TB, s driver.Session, sql string) string {
	t.Helper()
	rows, err := driver.Fetch(t.Context(), s, sql)
	Must(t, err)
	lines := make([]string, len(rows))
	for i, row := range rows {
		cells := make([]string, len(row))
		for n, value := range row {
			cells[n] = value.Text
			if value.Null {
				cells[n] = "~"
			}
		}
		lines[i] = strings.Join(cells, "|")
	}
	return strings.Join(lines, "\n")
}

// Table returns what the catalog says about one table, or nil.
func Table(t testing.TB, s driver.Session, schema, name string) *dialect.Table {
	t.Helper()
	tables, err := s.Tables(t.Context(), []dialect.TableName{{Schema: schema, Name: name}})
	Must(t, err)
	return tables[0]
}

// Signature spells columns as in a CREATE TABLE.
func Signature(columns []dialect.Column) string {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = column.Name + " " + column.Type.String()
	}
	return strings.Join(parts, ", ")
}

// Fails checks an error's cause and, unless name is empty, what it names.
func Fails(t testing.TB, err error, cause driver.Cause, name string) {
	t.Helper()
	failure, ok := errors.AsType[*driver.Error](err)
	if !ok || failure.Cause != cause || name != "" && (failure.Name != name || !strings.Contains(err.Error(), name)) {
		t.Errorf("got %#v, want cause %d and name %q", err, cause, name)
	}
}

// Copy moves a query's rows into a table, sending each column as the type that carry gives it. The two sessions may
// be the same.
func Copy(t testing.TB, source driver.Session, query string, target driver.Session, table string, carry func(dialect.Type) dialect.Type) error {
	t.Helper()
	from, err := source.Describe(t.Context(), query)
	Must(t, err)
	to := make([]dialect.Column, len(from))
	for i, column := range from {
		to[i] = dialect.Column{Name: column.Name, Type: carry(column.Type)}
	}
	var stream bytes.Buffer
	if err := source.Export(t.Context(), query, from, to, &stream); err != nil {
		return err
	}
	_, err = target.Import(t.Context(), dialect.TableName{Name: table}, to, &stream)
	return err
}

// Unchanged makes Copy send each column as it is.
func Unchanged(t dialect.Type) dialect.Type { return t }
