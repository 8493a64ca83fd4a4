package oracle

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/sqltext"
)

// kind is what a statement can do to a transaction.
type kind int

const (
	blank kind = iota
	query
	dml
	setting
	block      // PL/SQL, which may commit
	committing // DDL, which commits before it starts, or the end of a transaction
	storedCode // DDL that holds PL/SQL, and succeeds with a warning if that does not compile
)

var committingWords = []string{
	"ADMINISTER", "ALTER", "ANALYZE", "ASSOCIATE", "AUDIT", "COMMENT", "COMMIT", "CREATE", "DISASSOCIATE", "DROP", "FLASHBACK",
	"GRANT", "NOAUDIT", "PURGE", "RENAME", "REVOKE", "ROLLBACK", "TRUNCATE",
}

// statement is SQL as the server wants it: PL/SQL ends with a semicolon, and nothing else does.
type statement struct {
	sql    string
	kind   kind
	tokens []sqltext.Token
}

func parse(sql string) statement {
	tokens := sqltext.Tokens(sql)
	for len(tokens) > 0 && (tokens[len(tokens)-1].Is(";") || tokens[len(tokens)-1].Is("/")) {
		tokens = tokens[:len(tokens)-1]
	}
	if len(tokens) == 0 {
		return statement{}
	}
	st := statement{sql: sql[:tokens[len(tokens)-1].End], tokens: tokens}
	is := func(i int, words ...string) bool { return i < len(tokens) && slices.ContainsFunc(words, tokens[i].Is) }
	switch {
	case is(0, "SELECT", "WITH", "("):
		st.kind = query
	case sqltext.OpensBlock(tokens):
		st.sql, st.kind = st.sql+";", block
		if is(0, "CREATE") {
			st.kind = storedCode
		}
	case is(0, "CALL"):
		st.kind = block
	case is(0, "ALTER") && is(1, "SESSION", "SYSTEM"):
		st.kind = setting
	case is(0, "ROLLBACK") && (is(1, "TO") || is(2, "TO")), is(0, "CREATE") && is(1, "PRIVATE"):
		st.kind = dml
	case is(0, committingWords...):
		st.kind = committing
	default:
		st.kind = dml
	}
	return st
}

// commitsAt is the word at which the statement is sure to end a transaction, if there is one. DBMS_STATS commits even in
// a session that forbids PL/SQL to.
func (st statement) commitsAt() string {
	const statistics = "DBMS_STATS"
	switch {
	case st.kind == committing || st.kind == storedCode:
		return strings.ToUpper(st.tokens[0].Text)
	case st.kind == block && slices.ContainsFunc(st.tokens, func(t sqltext.Token) bool { return t.Is(statistics) }):
		return statistics
	}
	return ""
}

// filledTable is the name in CREATE TABLE name AS query, as it is written there. It is empty for any other statement.
func (st statement) filledTable() string {
	t := st.tokens
	if len(t) < 5 || !t[0].Is("CREATE") || !t[1].Is("TABLE") {
		return ""
	}
	first := 2
	if t[2].Is("IF") && t[3].Is("NOT") {
		return "" // the rows may have been there before
	}
	end := first + 1
	for end < len(t) && (t[end].Start == t[end-1].End && !t[end].Is("(") || t[end].Is(".") || t[end-1].Is(".")) {
		end++
	}
	depth := 0
	for i := end; i+1 < len(t); i++ {
		switch {
		case t[i].Is("("):
			depth++
		case t[i].Is(")"):
			depth--
		case depth == 0 && t[i].Is("AS") && slices.ContainsFunc(t[i+1:], func(t sqltext.Token) bool { return t.Is("SELECT") }):
			return st.sql[t[first].Start:t[end-1].End]
		}
	}
	return ""
}
