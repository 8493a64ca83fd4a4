package logminertest

import (
	"cmp"
	"database/sql"
	sqldriver "database/sql/driver"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/kmrun/kmrun/internal/driver/oracle/oracletest"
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
	// LOBForm is how the redo shows a write to a LOB.
	LOBForm LOBForm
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
	serial, objects  int64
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

// IdleUntil lets time pass with no work but Oracle's own, which records the SCN's time every five minutes. In a container
// database it commits that in the root.
func (s *Server) IdleUntil(at time.Time) {
	defer s.lock()()
	const perSecond, fiveMinutes = 4, 4 * 300
	end := s.scn + perSecond*int64(at.Sub(TimeOf(s.scn)).Seconds())
	// Months of it would only slow a test down.
	s.scn = max(s.scn, end-36*fiveMinutes)
	for s.scn+fiveMinutes < end {
		s.scn += fiveMinutes
		s.threads[0].write(&entry{scn: s.scn, xid: "0A00000000000001", operation: 7, foreign: s.Pluggable})
	}
	s.scn, s.fresh, s.committed = end, false, false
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
