package logminer

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/sqltext"
)

// ddl is a statement as its user typed it.
type ddl []sqltext.Token

func (d ddl) startsWith(words string) bool {
	for i, word := range strings.Fields(words) {
		if i >= len(d) || !d[i].Is(word) {
			return false
		}
	}
	return true
}

func (d ddl) has(phrases ...string) bool {
	for i := range d {
		if slices.ContainsFunc(phrases, d[i:].startsWith) {
			return true
		}
	}
	return false
}

// clauses is what follows ALTER TABLE and the table's name.
func (d ddl) clauses() ddl {
	rest := d[2:]
	if rest.startsWith("if exists") {
		rest = rest[2:]
	}
	if rest = rest[min(1, len(rest)):]; rest.startsWith(".") {
		rest = rest[min(2, len(rest)):]
	}
	return rest
}

// keepsRows are the clauses of ALTER TABLE that change no value. The journal sees a column's new type for itself.
var keepsRows = []string{
	"add", "modify", "enable", "disable", "move", "shrink", "split", "merge", "coalesce", "allocate", "deallocate", "set interval",
	"drop constraint", "drop primary", "drop unique", "drop unused", "rename constraint", "rename partition", "rename subpartition",
	"logging", "parallel", "noparallel", "cache", "nocache", "compress", "nocompress", "row store", "inmemory", "no inmemory",
	"read", "pctfree", "pctused", "initrans", "storage", "result_cache", "flashback archive", "no flashback", "monitoring", "nomonitoring",
}

// effectOn says what DDL that LogMiner names a table for does to that table's journal, if anything.
func (d ddl) effectOn() (effect operation, reason string) {
	switch {
	case d.startsWith("truncate table"):
		return opTruncate, ""
	case d.startsWith("drop table"):
		return opStop, "was dropped"
	case d.startsWith("create table"), d.startsWith("rename"), d.startsWith("alter table") && d.clauses().startsWith("rename to"):
		return opStop, "was renamed or replaced"
	case d.startsWith("flashback table"):
		return opRecopy, "FLASHBACK TABLE"
	case !d.startsWith("alter table"):
		return 0, ""
	}
	switch clauses := d.clauses(); {
	case clauses.has("drop supplemental log data ( all"):
		return opStop, "lost its supplemental logging"
	case clauses.has("including rows", "drop column", "drop (", "set unused", "nologging"),
		!clauses.startsWith("drop supplemental") && !slices.ContainsFunc(keepsRows, clauses.startsWith):
		return opRecopy, "ALTER TABLE " + strings.ToUpper(clauses.opening())
	}
	return 0, ""
}

// opening is the first keywords.
func (d ddl) opening() string {
	var words []string
	for _, token := range d[:min(2, len(d))] {
		if token.Kind == sqltext.Word {
			words = append(words, token.Text)
		}
	}
	return strings.Join(words, " ")
}

// effectFromAfar is the same for a table that LogMiner does not name.
func (d ddl) effectFromAfar(t *table) (effect operation, reason string) {
	isTable := func(token sqltext.Token) bool {
		return token.Kind == sqltext.Quoted && token.Text == t.catalog.name || token.Kind == sqltext.Word && strings.ToUpper(token.Text) == t.catalog.name
	}
	switch {
	case d.startsWith("alter table") && d.clauses().startsWith("exchange") && slices.ContainsFunc(d.clauses(), isTable):
		return opRecopy, "EXCHANGE PARTITION"
	case t.cascades && d.has("cascade") && (d.startsWith("truncate table") || d.startsWith("alter table") && d.clauses().startsWith("truncate")):
		return opRecopy, "TRUNCATE CASCADE"
	}
	return 0, ""
}
