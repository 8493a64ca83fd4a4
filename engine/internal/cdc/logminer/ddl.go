package logminer

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// The redo has DDL only as its user typed it, and the catalog cannot say afterwards what it did. So the lists below name
// what is known to change no row, and everything else means a new copy.
var (
	// harmlessStatements are those other than ALTER TABLE.
	harmlessStatements = []string{
		"grant", "revoke", "comment", "analyze", "audit", "noaudit", "associate", "disassociate",
		"create index", "create unique index", "create bitmap index", "create multivalue index", "create search index", "alter index", "drop index",
		"create trigger", "create or replace", "create editionable", "create noneditionable", "alter trigger", "drop trigger",
		"create synonym", "create public synonym", "drop synonym", "drop public synonym",
		"create materialized view log", "alter materialized view log", "drop materialized view log",
	}
	// harmlessClauses open an ALTER TABLE. The journal sees a new column, or a column's new type, for itself.
	harmlessClauses = []string{
		"add", "modify", "enable", "disable", "move", "shrink", "coalesce", "allocate", "deallocate",
		"set interval", "set partitioning", "set store in", "set subpartition template",
		"drop constraint", "drop primary", "drop unique", "drop unused", "drop columns continue", "drop clustering",
		"rename constraint", "rename partition", "rename subpartition", "rename lob",
		"logging", "parallel", "noparallel", "cache", "nocache", "result_cache", "inmemory", "no inmemory", "memoptimize for read", "no memoptimize",
		"compress", "nocompress", "row store", "column store", "ilm", "rekey", "read", "row archival", "default collation", "annotations",
		"pctfree", "pctused", "pctthreshold", "initrans", "maxtrans", "storage", "overflow", "minimize", "nominimize",
		"flashback archive", "no flashback", "monitoring", "nomonitoring",
	}
	// harmfulPhrases count anywhere in an ALTER TABLE, since one statement can have several clauses.
	harmfulPhrases = []string{
		"drop column", "drop (", "set unused", "add period", "add ( period", "upgrade",
		"nologging", "filesystem_like_logging", "drop supplemental", "logical replication",
	}
	// partitionChanges remove rows, or the partitions by which LogMiner knew their earlier redo. They cascade to the
	// tables that are partitioned by reference.
	partitionChanges = []string{
		"drop partition", "drop partitions", "drop subpartition", "drop subpartitions", "split partition", "split subpartition",
		"merge partitions", "merge subpartitions", "coalesce partition", "coalesce subpartition",
		"modify partition by", "modify nonpartitioned", "including rows",
	}
	// paddedTypes give each value of a widened column more spaces.
	paddedTypes = []string{"char (", "nchar (", "character ("}
)

// ddl is a statement as its user typed it.
type ddl []sqltext.Token

// parseDDL keeps a name such as ORDERS# in one token.
func parseDDL(sql string) ddl {
	var d ddl
	for token := range sqltext.All(sql) {
		n := len(d) - 1
		touchesWord := n >= 0 && d[n].Kind == sqltext.Word && d[n].End == token.Start
		if touchesWord && (token.Is("#") || token.Kind == sqltext.Word || token.Kind == sqltext.Number) {
			d[n].Text, d[n].End = sql[d[n].Start:token.End], token.End
		} else {
			d = append(d, token)
		}
	}
	return d
}

func (d ddl) startsWith(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool {
		i := 0
		for word := range strings.FieldsSeq(phrase) {
			if i >= len(d) || !d[i].Is(word) {
				return false
			}
			i++
		}
		return true
	})
}

func (d ddl) has(phrases ...string) bool {
	for i := range d {
		if d[i:].startsWith(phrases...) {
			return true
		}
	}
	return false
}

// mentions takes a name as the catalog spells it.
func (d ddl) mentions(name string) bool {
	return slices.ContainsFunc(d, func(token sqltext.Token) bool {
		return token.Kind == sqltext.Quoted && token.Text == name || token.Kind == sqltext.Word && strings.ToUpper(token.Text) == name
	})
}

// clauses is what follows ALTER TABLE and the table's name. Any other statement has none.
func (d ddl) clauses() ddl {
	if !d.startsWith("alter table") {
		return nil
	}
	rest := d[2:]
	if rest.startsWith("if exists") {
		rest = rest[2:]
	}
	rest = rest[min(1, len(rest)):]
	if rest.startsWith(".") {
		rest = rest[min(2, len(rest)):]
	}
	return rest
}

// summary is the first keywords, and those of the first clause.
func (d ddl) summary() string {
	var words []string
	for _, part := range []ddl{d, d.clauses()} {
		for _, token := range part[:min(2, len(part))] {
			if token.Kind == sqltext.Word {
				words = append(words, token.Text)
			}
		}
	}
	return strings.ToUpper(strings.Join(words, " "))
}

// effect says what a statement does to a table's journal, given the object that LogMiner names for the statement.
func (d ddl) effect(object catalogName, t *table) (effect operation, reason string) {
	clauses := d.clauses()
	switch {
	case object != t.catalog:
		if !d.reaches(object, t) {
			return opHarmless, ""
		}
	case d.startsWith("truncate table"):
		return opTruncate, ""
	case d.startsWith("drop table"):
		return opStop, "was dropped"
	case d.startsWith("create table", "rename"), clauses.startsWith("rename to"):
		return opStop, "was renamed or replaced"
	case clauses.has("drop supplemental log data ( all"):
		return opStop, "lost its supplemental logging"
	case d.restoresKey(t), clauses.has(harmfulPhrases...), clauses.has(partitionChanges...), clauses.has("modify") && clauses.has(paddedTypes...):
	case d.startsWith(harmlessStatements...), clauses.startsWith(harmlessClauses...):
		return opHarmless, ""
	}
	return opRecopy, d.summary()
}

// restoresKey reports whether the table's key may have been unenforced until this statement. Rows could then share a
// key, and the delete of one would have removed them all from a target.
func (d ddl) restoresKey(t *table) bool {
	clauses := d.clauses()
	enforces := d.startsWith("create unique index") || clauses.has("add", "enable") && !clauses.startsWith("add supplemental")
	mentionsKey := !slices.ContainsFunc(t.Key, func(column string) bool { return !d.mentions(dialect.ToOracleCatalog(column)) })
	return enforces && (d.has("primary key") || d.has("unique") && mentionsKey || slices.ContainsFunc(t.keyConstraints, d.mentions))
}

// reaches reports whether a statement on another object, or on none, may change a table's rows.
func (d ddl) reaches(object catalogName, t *table) bool {
	clauses := d.clauses()
	switch {
	case d.startsWith("truncate cluster"), d.startsWith("alter database", "alter pluggable database") && d.has("no force logging", "drop supplemental"):
		return true
	case d.startsWith("flashback table"), object.name == "" && d.startsWith("truncate table", "alter table"):
		return d.mentions(t.catalog.name)
	case clauses.startsWith("exchange") && clauses.mentions(t.catalog.name):
		return true
	case d.startsWith("truncate table"), clauses.startsWith("truncate", "exchange"):
		return t.cascades && d.has("cascade")
	}
	return (slices.Contains(t.parents, object.name) || slices.Contains(t.parents, "")) && clauses.has(partitionChanges...)
}
