// Package logminertest simulates an Oracle server's redo and LogMiner, for tests and benchmarks. It does what Oracle's
// manuals and other readers' bug reports say that Oracle does, so it checks a reader against that understanding only.
//
// The JKM's queries on V$ and dictionary views really run: DuckDB evaluates them over the simulated views.
package logminertest

import (
	"cmp"
	"database/sql"
	sqldriver "database/sql/driver"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/driver/oracle/oracletest"
)

// The names of the simulated user, the tables' owner and the pluggable database.
const (
	User      = "C##KMRUN"
	Owner     = "PORT"
	container = "HARBOUR"
)

// Config shapes a server.
type Config struct {
	Seed uint64
	// Threads is the number of instances, and at least 1.
	Threads   int
	Pluggable bool
	// Zone is that of its clock, which is otherwise two hours ahead of UTC.
	Zone *time.Location
	// Boasts makes an instance call redo written before LogMiner can read it.
	Boasts bool
	// Silent leaves the JKM's empty transaction out of the redo.
	Silent bool
	// Faults is the chance that a call of LogMiner goes wrong in a way that passes. A query is four times as likely to.
	Faults float64
}

// Server is a simulated database. Its methods are safe for concurrent use, and its fields are set while it is idle.
type Server struct {
	Config
	// Lacks names the privileges and the SYS objects that the user does not have.
	Lacks []string
	// Database overrides columns of V$DATABASE.
	Database map[string]sqldriver.Value
	// FlashedBackTo is the SCN at which the pluggable database's incarnation began.
	FlashedBackTo int64
	// UndoFrom is the oldest SCN as of which a table can be read.
	UndoFrom int64
	// Before, if set, is called ahead of each statement, and may change the database.
	Before func(sql string)
	// Recording, if set, stands in for the redo. It fills in the rows of the JKM's query after one SCN, through another.
	Recording func(after, through int64) func(row []sqldriver.Value) error

	mu     sync.Mutex
	random *rand.Rand
	engine *sql.DB
	scn    int64
	// fresh means that the SCN may be given to another record, and committed that it may be to another commit.
	fresh, committed bool
	threads          []*thread
	tables           []*Table
	open             map[int]*Tx // by slot
	serial           int64
	// mined counts the rows that LogMiner has returned.
	mined int64
}

// New starts a server with no tables.
func New(config Config) (*Server, error) {
	config.Zone = cmp.Or(config.Zone, time.FixedZone("", 2*60*60))
	s := &Server{Config: config, random: rand.New(rand.NewPCG(config.Seed, 0)), scn: 5000, open: map[int]*Tx{}, Database: map[string]sqldriver.Value{}}
	for number := range max(config.Threads, 1) {
		t := &thread{server: s, number: int64(number + 1), written: s.scn}
		t.logs = []*logFile{{thread: t, sequence: 41, first: s.scn - 2000}}
		s.threads = append(s.threads, t)
	}
	return s, s.startEngine()
}

// Close frees the server.
func (s *Server) Close() error { return s.engine.Close() }

// Connect gives the server's side of a new session, for package oracletest.
func (s *Server) Connect() oracletest.Handler { return &session{Server: s, inRoot: !s.Pluggable} }

// Mined is how many rows LogMiner has returned so far.
func (s *Server) Mined() int64 {
	defer s.lock()()
	return s.mined
}

func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// Skip lets so many SCNs pass, and returns the last.
func (s *Server) Skip(count int64) int64 {
	defer s.lock()()
	s.scn, s.fresh, s.committed = s.scn+count, false, false
	return s.scn
}

// nextSCN often gives several records the same one.
func (s *Server) nextSCN() int64 {
	if !s.fresh || s.random.IntN(2) == 0 {
		s.scn += 1 + s.random.Int64N(3)
	}
	s.fresh, s.committed = true, false
	return s.scn
}

// currentSCN is below that of all later redo.
func (s *Server) currentSCN() int64 {
	s.scn, s.fresh, s.committed = s.scn+1, false, false
	return s.scn
}

// TimeOf is when an SCN was current, to the second.
func TimeOf(scn int64) time.Time {
	return time.Date(2031, time.March, 1, 8, 0, 0, 0, time.UTC).Add(time.Duration(scn/4) * time.Second)
}

// localTime is that time on the server's clock.
func (s *Server) localTime(scn int64) time.Time {
	_, offset := TimeOf(scn).In(s.Zone).Zone()
	return TimeOf(scn).Add(time.Duration(offset) * time.Second)
}

// Row has a value for each column as godror would give it, with a NUMBER as a string. The first is the key.
type Row []sqldriver.Value

// Table is one of the owner's tables.
type Table struct {
	dialect.Table
	// Logged says whether it has supplemental logging of all columns.
	Logged bool
	// Period names its valid-time period, if it has one.
	Period string
	// History has its rows by key after each commit that changed it.
	History []Version

	object int64
	// altered is the SCN of its last DDL, emptied that of the last one that no flashback gets past, and reshaped that of
	// the last one after which older redo does not match the catalog.
	altered, emptied, reshaped int64
	rows                       map[string]Row // by ROWID, committed
	freed                      []string
}

// Version is a table's rows from one SCN on.
type Version struct {
	SCN  int64
	Rows map[string]Row
}

// Create adds a table whose columns are pairs of a name and a type. Its first column is its primary key.
func (s *Server) Create(name string, columns ...string) *Table {
	defer s.lock()()
	t := &Table{object: int64(70000 + len(s.tables)), rows: map[string]Row{}, History: []Version{{}}}
	t.Name, t.Plain, t.Stored = dialect.TableName{Schema: dialect.FromOracleCatalog(Owner), Name: name}, true, true
	for i := 0; i < len(columns); i += 2 {
		t.Columns = append(t.Columns, column(columns[i], columns[i+1]))
	}
	t.Columns[0].NotNull, t.Uniques = true, []dialect.Unique{{Name: name + "_pk", Columns: columns[:1]}}
	s.tables = append(s.tables, t)
	return t
}

func column(name, spelling string) dialect.Column {
	t, err := dialect.Oracle.ParseType(spelling)
	if err != nil {
		panic(err)
	}
	return dialect.Column{Name: name, Type: t}
}

func (t *Table) catalogName() string { return dialect.ToOracleCatalog(t.Name.Name) }

func (t *Table) record(scn int64) {
	rows := map[string]Row{}
	for row := range maps.Values(t.rows) {
		rows[row[0].(string)] = row
	}
	t.History = append(t.History, Version{scn, rows})
}

// DDL logs a statement on a table, and changes nothing else.
func (s *Server) DDL(t *Table, text string) {
	defer s.lock()()
	s.ddl(t, text)
}

func (s *Server) ddl(t *Table, text string) {
	tx := s.begin(0)
	s.fresh = false
	t.altered = tx.log(&entry{operation: 5, table: t, sql: text, info: "USER DDL (PlSql=0 RecDep=0)"}).scn
	tx.log(&entry{operation: 5, table: t, sql: "drop table internal", info: "INTERNAL DDL (PlSql=0 RecDep=1)"})
	tx.end(7)
}

// Truncate empties a table with this statement.
func (s *Server) Truncate(t *Table, text string) {
	defer s.lock()()
	s.ddl(t, text)
	t.rows, t.emptied = map[string]Row{}, t.altered
	t.record(t.altered)
}

// AddColumn adds one that is NULL in every row.
func (s *Server) AddColumn(t *Table, name, spelling string) {
	defer s.lock()()
	s.ddl(t, "alter table "+t.Name.Name+" add (\n"+name+" "+spelling+")")
	t.Columns, t.reshaped = append(t.Columns, column(name, spelling)), t.altered
	for id, row := range t.rows {
		t.rows[id] = append(row[:len(row):len(row)], nil)
	}
}
