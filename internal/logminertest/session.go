package logminertest

import (
	"context"
	sqldriver "database/sql/driver"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/oracle/oracletest"
)

// session is one connection's state.
type session struct {
	*Server
	inRoot, formatted, lost bool

	// names are the logs that were added, and files what those names stood for when LogMiner started.
	names              []string
	files              []*logFile
	start, end         int64
	started, tracksDDL bool
}

var (
	addLog      = regexp.MustCompile(`ADD_LOGFILE\(LOGFILENAME => '((?:[^']|'')*)', OPTIONS => SYS.DBMS_LOGMNR.(NEW|ADDFILE)\)`)
	startMining = regexp.MustCompile(`START_LOGMNR\(STARTSCN => (\d+), ENDSCN => (\d+),`)
	window      = regexp.MustCompile(`c.scn > (\d+) AND c.scn <= (\d+)`)
	logRows     = regexp.MustCompile(`^ALTER TABLE (\S+) ADD SUPPLEMENTAL LOG DATA \(ALL\) COLUMNS$`)
	asOf        = regexp.MustCompile(`("\w+"\."[^"]+") AS OF SCN (\d+)`)
	selectList  = regexp.MustCompile(`SELECT ([^*].*?)\sFROM`)
	quotedNames = regexp.MustCompile(`"([^"]+)"|k\.km_index`)
	wantedRowID = regexp.MustCompile(`SELECT (\d+) AS km_index, CHARTOROWID\('([^']+)'\)`)
	missingAsOf = regexp.MustCompile(`NOT EXISTS \(SELECT 1 FROM \S+ AS OF SCN (\d+)`)
	wantedKey   = regexp.MustCompile(`SELECT (\d+) AS km_index, CAST\('?(.*?)'? AS `)
)

func integer(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64) // a pattern has vouched for them
	return n
}

var errLost = oracletest.Error(3113, "end-of-file on communication channel")

func (m *session) Close() {}

func (m *session) arrive(sql string) (unlock func()) {
	if m.Before != nil {
		m.Before(sql)
	}
	return m.lock()
}

func (m *session) fault() bool { return m.random.Float64() < m.Faults }

func (m *session) table(quoted string) *Table {
	tables := m.visibleTables()
	if at := slices.IndexFunc(tables, func(t *Table) bool { return quotedName(t) == quoted }); at >= 0 {
		return tables[at]
	}
	return nil
}

// Exec knows the JKM's statements by a phrase of each, and takes all others as done.
func (m *session) Exec(_ context.Context, sql string, _ []any) (int64, error) {
	defer m.arrive(sql)()
	switch has := func(phrase string) bool { return strings.Contains(sql, phrase) }; {
	case m.lost:
		return 0, errLost
	case has("SET CONTAINER"):
		m.inRoot, m.formatted = has("CDB$ROOT"), false
	case has("NLS_DATE_FORMAT"):
		m.formatted = has("'SYYYY-MM-DD HH24:MI:SS'")
	case has("LOCAL_TRANSACTION_ID") && !m.Silent:
		m.flush()
	case has("DBMS_SESSION.SLEEP"):
		m.scn, m.fresh, m.committed = m.scn+24, false, false
	case has("DBMS_LOGMNR_D.BUILD"):
		return 0, m.buildDictionary()
	case has("ADD_LOGFILE"):
		return 0, m.addLogs(sql)
	case has("START_LOGMNR"):
		return 0, m.startMining(sql)
	case logRows.MatchString(sql):
		t := m.table(logRows.FindStringSubmatch(sql)[1])
		m.ddl(t, sql)
		t.Logged = true
	}
	return 0, nil
}

var errNotInRoot = oracletest.Error(65040, "operation not allowed from within a pluggable database")

func (m *session) buildDictionary() error {
	if !m.inRoot {
		return errNotInRoot
	}
	if t := m.threads[0]; !slices.ContainsFunc(t.logs, func(f *logFile) bool { return f.dictionary && !f.deleted }) {
		t.switchLog()
		t.current().dictionary = true
		t.switchLog()
	}
	return nil
}

func (m *session) addLogs(sql string) error {
	for _, call := range addLog.FindAllStringSubmatch(sql, -1) {
		name := strings.ReplaceAll(call[1], "''", "'")
		if call[2] == "NEW" {
			m.names = nil
		}
		switch {
		case !m.inRoot:
			return errNotInRoot
		case m.file(name) == nil:
			return oracletest.Error(1284, "file "+name+" cannot be opened")
		case slices.ContainsFunc(m.names, func(added string) bool { return m.file(added) == m.file(name) }):
			return oracletest.Error(1289, "cannot add duplicate logfile")
		}
		m.names = append(m.names, name)
	}
	return nil
}

func (m *session) startMining(sql string) error {
	bounds := startMining.FindStringSubmatch(sql)
	m.start, m.end, m.tracksDDL, m.files = integer(bounds[1]), integer(bounds[2]), strings.Contains(sql, "DDL_DICT_TRACKING"), nil
	if m.fault() { // an online log may now be another
		m.switchAll(groups)
	}
	for _, name := range m.names {
		m.files = append(m.files, m.file(name))
		if m.file(name) == nil {
			return oracletest.Error(1291, "missing log file")
		}
	}
	for _, t := range m.threads {
		if !m.inRoot { // a pluggable database finds its own
			m.files = append(m.files, t.logs...)
		}
	}
	switch {
	case m.fault():
		return oracletest.Error([]int{1291, 1327, 4030}[m.random.IntN(3)], "a passing fault")
	case m.files == nil:
		return oracletest.Error(1292, "no log file has been specified for the current LogMiner session")
	case m.start > m.end || m.end > m.scn:
		return oracletest.Error(1281, "SCN range specified is invalid")
	case m.tracksDDL && !slices.ContainsFunc(m.files, func(f *logFile) bool { return f.dictionary }):
		return oracletest.Error(1371, "Complete LogMiner dictionary not found")
	}
	m.started = true
	return nil
}

func (m *session) switchAll(times int) {
	for _, t := range slices.Repeat(m.threads, times) {
		t.switchLog()
	}
}

func (m *session) Query(ctx context.Context, sql string) (*oracletest.Rows, error) {
	defer m.arrive(sql)()
	catalog := oracletest.Catalog{Schema: dialect.FromOracleCatalog(User)}
	for _, t := range m.visibleTables() {
		catalog.Tables = append(catalog.Tables, t.Table)
	}
	switch rows := catalog.Answer(sql); {
	case m.lost:
		return nil, errLost
	case rows != nil:
		return rows, nil
	case asOf.MatchString(sql):
		return m.flashback(sql)
	case strings.Contains(sql, "FROM V$LOGMNR_CONTENTS"):
		return m.mine(ctx, sql)
	case strings.Contains(sql, "FROM V$THREAD"):
		m.background()
	}
	a, err := m.evaluate(ctx, sql)
	return oracletest.Result(a.columns, a.values...), err
}

func (m *session) mine(ctx context.Context, sql string) (*oracletest.Rows, error) {
	if !m.started || !m.formatted {
		return nil, oracletest.Error(1306, "START_LOGMNR must be invoked, and the formats be set, before selecting from V$LOGMNR_CONTENTS")
	}
	a, err := m.evaluate(ctx, sql)
	columns, values, last := a.columns, a.values, io.EOF
	if m.random.Float64() < 4*m.Faults {
		values, last = values[:m.random.IntN(len(values)+1)], oracletest.Error(310, "archived log contains another sequence")
		m.lost = m.random.IntN(3) == 0
		if m.lost {
			last = errLost
		}
	}
	m.mined += int64(len(values))
	rows, recorded := oracletest.Result(columns, values...), func([]sqldriver.Value) error { return io.EOF }
	if bounds := window.FindStringSubmatch(sql); m.Recording != nil {
		recorded = m.Recording(integer(bounds[1]), integer(bounds[2]))
	}
	next := rows.Next
	rows.Next = func(row []sqldriver.Value) error {
		if recorded(row) == nil || next(row) == nil {
			return nil
		}
		return last
	}
	return rows, err
}
