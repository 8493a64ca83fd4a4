package logminertest

import (
	sqldriver "database/sql/driver"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kmrun/kmrun/internal/dialect"
)

var yesNo = map[bool]string{true: "YES", false: "NO"}

func (m *session) view(name, query string) *view {
	switch name {
	case "DUAL":
		return &view{[]string{"dummy"}, [][]sqldriver.Value{{""}, {"X"}}}
	case "V$LOGMNR_CONTENTS":
		sample := []sqldriver.Value{0, time.Time{}, 0, "", 0, 0, "", "", 0, "", []byte{}, 0, 0, "", ""}
		return &view{contentColumns, append([][]sqldriver.Value{sample}, m.contents()...)}
	case "V$DATABASE":
		facts := map[string]sqldriver.Value{"dbid": 1717, "resetlogs_change#": 900, "resetlogs_time": TimeOf(900), "log_mode": "ARCHIVELOG",
			"open_mode": "READ WRITE", "force_logging": "YES", "supplemental_log_data_min": "YES", "supplemental_log_data_all": "NO"}
		if strings.Contains(query, "current_scn") {
			facts["current_scn"] = m.currentSCN()
		}
		maps.Copy(facts, m.Database)
		v := &view{slices.Sorted(maps.Keys(facts)), make([][]sqldriver.Value, 2)}
		for _, column := range v.columns {
			v.rows[0], v.rows[1] = append(v.rows[0], facts[column]), append(v.rows[1], facts[column])
		}
		return v
	case "V$PDB_INCARNATION":
		v := newView("con_id status incarnation_scn", 0, "", 0)
		v.add(3, "CURRENT", m.FlashedBackTo)
		return v
	case "GV$TRANSACTION":
		v := newView("start_scn", 0)
		for _, tx := range m.open {
			v.add(tx.started)
		}
		return v
	case "V$THREAD", "V$LOG", "V$LOGFILE", "V$ARCHIVED_LOG":
		return m.logViews()[name]
	}
	return m.dictionaryViews()[name]
}

func (s *Server) logViews() map[string]*view {
	threads := newView("thread# status sequence# last_redo_change# checkpoint_change# enable_change# disable_change#", 0, "", 0, 0, 0, 0, 0)
	online := newView("group# thread# sequence# first_change# next_change# status", 0, 0, 0, 0, 0, "")
	members := newView("group# member status", 0, "", "")
	archives := newView("thread# sequence# first_change# next_change# name status dictionary_begin dictionary_end completion_time blocks block_size "+
		"resetlogs_change# resetlogs_time standby_dest", 0, 0, 0, 0, "", "", "", "", time.Time{}, 0, 0, 0, time.Time{}, "")
	threads.add(9, "CLOSED", 0, 0, 0, 0, 0) // one that was set up for a standby and never used
	for _, t := range s.threads {
		threads.add(t.number, "OPEN", t.current().sequence, t.written, t.current().first, 900, 0)
		for _, f := range t.online() {
			next, status := f.next, "ACTIVE"
			if next == 0 {
				next, status = 1<<48-1, "CURRENT"
			}
			online.add(f.group(), t.number, f.sequence, f.first, next, status)
			members.add(f.group(), f.onlineName(), nil)
			members.add(f.group(), "/broken"+f.onlineName(), "INVALID")
		}
		for _, f := range t.logs[:len(t.logs)-1] {
			add := func(name sqldriver.Value, status string, resetlogs int64, standby string) {
				archives.add(t.number, f.sequence, f.first, f.next, name, status, yesNo[f.dictionary], yesNo[f.dictionary], s.localTime(f.next), 2, 512, resetlogs, TimeOf(resetlogs), standby)
			}
			add("standby_service", "A", 900, "YES")
			add("/archive/older_incarnation", "A", 1, "NO")
			if f.deleted {
				add(nil, "D", 900, "NO")
			} else if f.unlisted == 0 || f == t.logs[0] { // an archive that has been written to is never empty
				add(f.archiveName(), "A", 900, "NO")
			}
		}
	}
	return map[string]*view{"V$THREAD": threads, "V$LOG": online, "V$LOGFILE": members, "V$ARCHIVED_LOG": archives}
}

func (m *session) dictionaryViews() map[string]*view {
	views := map[string]*view{
		"session_privs":     newView("privilege", ""),
		"user_users":        newView("common", ""),
		"all_objects":       newView("owner object_name object_type object_id last_ddl_time", "", "", "", 0, time.Time{}),
		"all_tables":        newView("owner table_name temporary external", "", "", "", ""),
		"all_tab_cols":      newView("owner table_name column_name column_id data_type data_type_owner data_length hidden_column virtual_column internal_column_id default_length", "", "", "", 0, "", "", 0, "", "", 0, 0),
		"all_part_tables":   newView("owner table_name partitioning_type ref_ptn_constraint_name", "", "", "", ""),
		"all_log_groups":    newView("owner table_name log_group_type", "", "", ""),
		"all_nested_tables": newView("owner parent_table_name parent_table_column", "", "", ""),
		"all_tab_privs":     newView("table_schema table_name privilege", "", "", ""),
		"all_constraints":   newView("owner table_name constraint_name constraint_type deferrable delete_rule r_owner r_constraint_name", "", "", "", "", "", "", "", ""),
		"all_cons_columns":  newView("owner constraint_name column_name", "", "", ""),
	}
	views["user_users"].add(yesNo[!slices.Contains(m.Lacks, "COMMON")])
	for _, privilege := range []string{"LOGMINING", "SET CONTAINER", "FLASHBACK ANY TABLE", "ALTER ANY TABLE"} {
		if !slices.Contains(m.Lacks, privilege) {
			views["session_privs"].add(privilege)
		}
	}
	for name := range strings.FieldsSeq("V_$DATABASE V_$PDB_INCARNATION V_$THREAD V_$LOG V_$LOGFILE V_$ARCHIVED_LOG V_$LOGMNR_CONTENTS GV_$TRANSACTION DBMS_LOCK DBMS_LOGMNR DBMS_LOGMNR_D") {
		if !slices.Contains(m.Lacks, name) {
			views["all_objects"].add("SYS", name, "VIEW", 1, m.localTime(0))
		}
	}
	for _, t := range m.visibleTables() {
		m.describe(t, views)
	}
	return views
}

// describe adds a table to the dictionary's views.
func (m *session) describe(t *Table, views map[string]*view) {
	name := t.catalogName()
	views["all_objects"].add(Owner, name, "TABLE", t.object, m.localTime(t.altered))
	for _, partition := range t.partitions {
		views["all_objects"].add(Owner, name, "TABLE PARTITION", partition, m.localTime(t.altered))
	}
	views["all_tables"].add(Owner, name, "N", "NO")
	if t.Logged {
		views["all_log_groups"].add(Owner, name, "ALL COLUMN LOGGING")
	}
	views["all_constraints"].add(Owner, name, name+"_PK", "P", "NOT DEFERRABLE", "", "", "")
	views["all_cons_columns"].add(Owner, name+"_PK", dialect.ToOracleCatalog(t.Columns[0].Name))
	if t.Parent != nil {
		views["all_part_tables"].add(Owner, name, "REFERENCE", name+"_FK")
		views["all_constraints"].add(Owner, name, name+"_FK", "R", "NOT DEFERRABLE", "NO ACTION", Owner, t.Parent.catalogName()+"_PK")
	}
	columns := views["all_tab_cols"]
	if t.Period != "" {
		columns.add(Owner, name, t.Period, nil, "NUMBER", "", 22, "YES", "YES", 0, nil)
	}
	for i, c := range t.Columns {
		if i == t.defaulted && i > 0 {
			columns.add(Owner, name, fmt.Sprintf("SYS_NC%05d$", i+1), nil, "RAW", "", 126, "YES", "NO", 2*i-1, nil)
		}
		kind, _, _ := strings.Cut(dialect.Oracle.TypeName(c.Type), "(")
		columns.add(Owner, name, dialect.ToOracleCatalog(c.Name), i+1, kind, map[bool]string{true: "SYS"}[c.Type.Kind == dialect.Native], c.Type.Length, "NO", "NO",
			2*i, map[bool]sqldriver.Value{true: 3}[c.HasDefault])
	}
}

// visibleTables are none in a container database's root.
func (m *session) visibleTables() []*Table {
	if m.Pluggable && m.inRoot {
		return nil
	}
	return m.tables
}
