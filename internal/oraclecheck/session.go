package oraclecheck

import (
	"cmp"
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kmrun/kmrun/internal/driver/oracle/oracletest"
	"github.com/kmrun/kmrun/internal/testdb"
)

// session is the server's side of one of the driver's connections.
type session struct {
	*database
	user          string
	conn          *testdb.H2Conn
	inTransaction bool
	serializable  bool
	held          map[string]chan struct{}
}

// result is an answer of H2's, with the types that Oracle would report and the values as H2 spells them.
type result struct {
	written int64
	columns []oracletest.Column
	rows    [][]sql.NullString
}

// ask sends SQL that is H2's own.
func (s *session) ask(verb, text string) (result, error) {
	answer, err := s.conn.Ask(verb, text)
	if err != nil {
		return result{}, asOracle(err)
	}
	var r result
	r.written, _ = strconv.ParseInt(answer[0].String, 10, 64)
	width, _ := strconv.Atoi(answer[1].String)
	answer = answer[2:]
	for range width {
		r.columns = append(r.columns, oracleColumn(answer[0].String, answer[1].String))
		answer = answer[2:]
	}
	for ; len(answer) > 0; answer = answer[width:] {
		r.rows = append(r.rows, answer[:width])
	}
	return r, nil
}

// oracleCodes gives Oracle's number for H2's, where the driver acts on it.
var oracleCodes = map[string]int{
	"23505": 1, "23502": 1400, "23513": 2290, "23506": 2291, "23503": 2292,
	"22001": 12899, "22003": 1438, "22004": 1438, "22007": 1861, "22018": 1722,
	"42102": 942, "42103": 942, "42104": 942, "90079": 942, "42122": 904,
	"932": 932, "90036": 2289, "90035": 955, "42121": 918,
}

func asOracle(err error) error {
	failure, ok := errors.AsType[*testdb.H2Error](err)
	if !ok {
		return oracletest.Error(3113, err.Error())
	}
	message, statement, _ := strings.Cut(failure.Message, "; SQL statement:")
	if code := oracleCodes[failure.Code]; code == 904 { // H2 has "T.C" where Oracle has "T"."C"
		return oracletest.Error(code, strings.ReplaceAll(message, ".", `"."`))
	} else if code != 0 {
		return oracletest.Error(code, message)
	}
	return oracletest.Error(900, message+statement)
}

// send takes SQL that is Oracle's.
func (s *session) send(verb string, st statement) (result, error) {
	if err := s.object(st); err != nil {
		return result{}, err
	}
	if st.defines() {
		s.defining.Lock()
		defer s.defining.Unlock()
	}
	r, err := s.ask(verb, st.forH2())
	if err != nil {
		return r, err
	}
	s.remember(st.source)
	if table := st.filledTable(); table != "" {
		made, err := s.ask("describe", "SELECT * FROM "+table)
		return r, cmp.Or(err, objectToTable(made.columns))
	}
	return r, objectToResult(r.columns)
}

var lockCall = regexp.MustCompile(`DBMS_LOCK\.(\w+)\(id => (\d+)(?:.*timeout => (\d+))?`)

func (s *session) Exec(ctx context.Context, text string, args []any) (int64, error) {
	var err error
	switch st := parse(text); {
	case st.is(0, "alter session"):
	case st.is(0, "create|drop user") || st.is(0, "grant"):
		err = s.manageUser(st)
	case st.is(0, "set transaction"):
		s.inTransaction, s.serializable = true, st.is(4, "serializable")
		level := strings.Replace(st.text(2, len(st.tokens)), "SERIALIZABLE", "SNAPSHOT", 1) // which is what Oracle means by it
		_, err = s.ask("run", "SET SESSION CHARACTERISTICS AS TRANSACTION "+level+"; SET AUTOCOMMIT OFF")
	case st.is(0, "commit|rollback"):
		s.inTransaction, s.serializable = false, false
		_, err = s.ask("run", text+"; SET AUTOCOMMIT ON")
	case st.is(0, "begin") && lockCall.MatchString(text):
		*args[0].(sql.Out).Dest.(*int64) = s.lock(ctx, lockCall.FindStringSubmatch(text))
	case st.is(0, "insert") && len(args) > 0 && reflect.TypeOf(args[0]).Kind() == reflect.Slice:
		if err := s.object(st); err != nil {
			return 0, err
		}
		r, err := s.ask("run", st.text(0, st.find(0, "values")+1)+spellRows(args))
		return r.written, err
	default:
		r, err := s.send("run", parse(oracletest.Bind(text, args)))
		return r.written, err
	}
	return 0, err
}

// lock answers as DBMS_LOCK does: 0 for success and 1 for a timeout.
func (s *session) lock(ctx context.Context, call []string) int64 {
	function, id := call[1], call[2]
	if function == "RELEASE" {
		<-s.held[id]
		delete(s.held, id)
		return 0
	}
	entry, _ := s.locks.LoadOrStore(id, make(chan struct{}, 1))
	lock := entry.(chan struct{})
	patience, _ := time.ParseDuration(call[3] + ".01s")
	if s.held[id] == nil {
		select {
		case lock <- struct{}{}:
			s.held[id] = lock
		case <-time.After(patience):
			return 1
		case <-ctx.Done():
			return 1
		}
	}
	return 0
}

func (s *session) Query(_ context.Context, text string) (*oracletest.Rows, error) {
	if rows, err := s.answerCatalog(text); rows != nil || err != nil {
		return rows, err
	}
	verb := "run"
	if strings.HasSuffix(text, "\n) WHERE 1 = 0") { // Oracle would evaluate nothing
		verb = "describe"
	}
	r, err := s.send(verb, parse(text))
	rows := make([][]sqldriver.Value, len(r.rows))
	for i, row := range r.rows {
		for n, field := range row {
			value, misread := godrorValue(field, r.columns[n])
			rows[i], err = append(rows[i], value), cmp.Or(err, misread)
		}
	}
	return oracletest.Result(r.columns, rows...), err
}

func (s *session) Close() {
	_, _ = s.ask("run", "ROLLBACK") // closing would too, but only after the locks are gone
	_ = s.conn.Close()
	s.sessions.Delete(s)
	for _, lock := range s.held {
		<-lock
	}
}
