package logminertest

import (
	sqldriver "database/sql/driver"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/dialect"
)

// Row has a value for each column as godror would give it, with a NUMBER as a string. The first is the key.
type Row []sqldriver.Value

// Table is one of the owner's tables.
type Table struct {
	dialect.Table
	// Logged says whether it has supplemental logging of all columns.
	Logged bool
	// Period names its valid-time period, if it has one.
	Period string
	// Parent is the table by reference to which it is partitioned, if any.
	Parent *Table
	// History has its rows by key after each commit that changed it.
	History []Version

	object int64
	// partitions are object numbers. All changes go to the last.
	partitions []int64
	// altered is the SCN of its last DDL, emptied that of the last one that no flashback gets past, and reshaped that of
	// the last one after which older redo does not match the catalog.
	altered, emptied, reshaped int64
	rows                       map[string]Row // by ROWID, committed
	freed                      []string
	// defaulted is the index of a column that was added with a default, or 0. The rows that it found are in older.
	defaulted int
	older     map[string]Row
}

// Version is a table's rows from one SCN on.
type Version struct {
	SCN     int64
	Rows    map[string]Row
	byRowID map[string]Row
}

// Create adds a table whose columns are pairs of a name and a type. Its first column is its primary key.
func (s *Server) Create(name string, columns ...string) *Table {
	defer s.lock()()
	t := &Table{object: s.newObject(), rows: map[string]Row{}, History: []Version{{}}}
	t.Name, t.Plain, t.Stored = dialect.TableName{Schema: dialect.FromOracleCatalog(Owner), Name: name}, true, true
	for i := 0; i < len(columns); i += 2 {
		t.Columns = append(t.Columns, column(columns[i], columns[i+1]))
	}
	t.Columns[0].NotNull, t.Uniques = true, []dialect.Unique{{Name: name + "_pk", Columns: columns[:1]}}
	s.tables = append(s.tables, t)
	return t
}

func (s *Server) newObject() int64 {
	s.objects++
	return 69999 + s.objects
}

func column(name, spelling string) dialect.Column {
	t, err := dialect.Oracle.ParseType(spelling)
	if err != nil {
		panic(err)
	}
	return dialect.Column{Name: name, Type: t}
}

func (t *Table) catalogName() string { return dialect.ToOracleCatalog(t.Name.Name) }

// segment is the object that takes the table's changes.
func (t *Table) segment() int64 {
	if n := len(t.partitions); n > 0 {
		return t.partitions[n-1]
	}
	return t.object
}

func (t *Table) has(object int64) bool {
	return object == t.object || slices.Contains(t.partitions, object)
}

func (t *Table) record(scn int64) {
	rows := map[string]Row{}
	for row := range maps.Values(t.rows) {
		rows[row[0].(string)] = row
	}
	t.History = append(t.History, Version{scn, rows, maps.Clone(t.rows)})
}

func (t *Table) asOf(scn int64) (version Version) {
	for _, v := range t.History {
		if v.SCN <= scn {
			version = v
		}
	}
	return version
}

// stored is a row as its block has it. An added column's default is only in the catalog, until the column is written.
func (t *Table) stored(rowID string, row Row) Row {
	if old := t.older[rowID]; row != nil && old != nil && row[t.defaulted] == old[t.defaulted] {
		row = slices.Clone(row)
		row[t.defaulted] = nil
	}
	return row
}

// DDL logs a statement on a table, and changes nothing else.
func (s *Server) DDL(t *Table, text string) {
	defer s.lock()()
	s.ddl(t, text)
}

// ddl logs the empty text as a statement of Oracle's own.
func (s *Server) ddl(t *Table, text string) {
	tx := s.begin(0)
	s.fresh = false
	const internal = "INTERNAL DDL (PlSql=0 RecDep=1)"
	info := map[bool]string{true: internal, false: "USER DDL (PlSql=0 RecDep=0)"}[text == ""]
	t.altered = tx.log(&entry{operation: 5, table: t, sql: text, info: info}).scn
	tx.log(&entry{operation: 5, table: t, sql: "drop table internal", info: internal})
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
func (s *Server) AddColumn(t *Table, name, spelling string) { s.AddDefault(t, name, spelling, nil) }

// AddDefault adds a nullable column that has a value in every row. A table can get one such column.
func (s *Server) AddDefault(t *Table, name, spelling string, value sqldriver.Value) {
	defer s.lock()()
	added := column(name, spelling)
	s.ddl(t, "alter table "+t.Name.Name+" add (\n"+name+" "+spelling+" default "+literal(added, value)+")")
	for id, row := range t.rows {
		t.rows[id] = append(row[:len(row):len(row)], value)
	}
	added.HasDefault = value != nil
	if added.HasDefault {
		t.defaulted, t.older = len(t.Columns), maps.Clone(t.rows)
		t.record(t.altered)
	}
	t.Columns, t.reshaped = append(t.Columns, added), t.altered
}

// family is a table and all whose partitions follow its own.
func (s *Server) family(t *Table) []*Table {
	all := []*Table{t}
	for _, child := range s.tables {
		if child.Parent == t {
			all = append(all, s.family(child)...)
		}
	}
	return all
}

// AddPartition gives a table and its children a partition for their later changes. It logs no DDL, as for a new interval.
func (s *Server) AddPartition(t *Table) {
	defer s.lock()()
	for _, member := range s.family(t) {
		member.partitions, member.freed = append(member.partitions, s.newObject()), nil
	}
}

// DropPartition removes the last partition of a table and of its children, with the rows. Only the table's DDL is logged.
func (s *Server) DropPartition(t *Table, text string) { s.removePartition(t, text, false) }

// ReplacePartition is the same, but moves the rows to a new partition, as merging or splitting does.
func (s *Server) ReplacePartition(t *Table, text string) { s.removePartition(t, text, true) }

func (s *Server) removePartition(t *Table, text string, keepsRows bool) {
	defer s.lock()()
	s.ddl(t, text)
	for _, member := range s.family(t) {
		prefix := fmt.Sprintf("A%05d", member.segment())
		member.partitions = member.partitions[:len(member.partitions)-1]
		if keepsRows {
			member.partitions = append(member.partitions, s.newObject())
		}
		for id, row := range maps.Clone(member.rows) {
			if strings.HasPrefix(id, prefix) {
				delete(member.rows, id)
				if keepsRows {
					member.rows[s.newRowID(member)] = row
				}
			}
		}
		member.emptied, member.freed = t.altered, nil
		member.record(t.altered)
	}
}
