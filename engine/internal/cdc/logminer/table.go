package logminer

import (
	"fmt"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/cdc/logminer/sqlredo"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

// catalogName is a table's name as redo has it.
type catalogName struct{ owner, name string }

// table is a captured table during one round.
type table struct {
	cdc.Table
	index   int
	catalog catalogName
	places  map[string]int // of the columns, by their names in redo
	key     []int
	// since is the SCN at which it joined the journal.
	since int64

	// hasLOBs means that some values are stored out of line, and so never logged with their row. The journal may have
	// none of them, which capturesLOBs tells.
	hasLOBs, capturesLOBs bool
	// cascades means that truncating another table can empty it.
	cascades bool
	altered  time.Time
	// outOfLine names the columns that are stored so, whether they are captured or not.
	outOfLine map[string]bool
	// defaulted marks the columns that were added with a default, which the older rows do not store.
	defaulted []bool
	// keyConstraints are the names of its primary key and unique constraints.
	keyConstraints []string
	// parents include every table whose partitions its own follow. An empty name stands for one that the user cannot see.
	parents []string

	out *wire.Writer
	// recopied means that its subscribers take a new copy after this round.
	recopied bool
	// stopped means that it gets no more changes.
	stopped bool
	// withoutUndo says why its rows could not be selected in this round, if so.
	withoutUndo string
	wanted      []wanted

	before, after []sqlredo.Value
	old, row      [][]byte
}

func newTable(index int, captured cdc.Table) (*table, error) {
	count := len(captured.Columns)
	t := &table{
		Table: captured, index: index, places: make(map[string]int, count), outOfLine: map[string]bool{}, defaulted: make([]bool, count),
		catalog: catalogName{dialect.ToOracleCatalog(captured.Name.Schema), dialect.ToOracleCatalog(captured.Name.Name)},
		before:  make([]sqlredo.Value, count), after: make([]sqlredo.Value, count), old: make([][]byte, count), row: make([][]byte, count),
	}
	for i, column := range captured.Columns {
		t.places[dialect.ToOracleCatalog(column.Name)] = i
		if slices.Contains(captured.Key, column.Name) {
			t.key = append(t.key, i)
		}
	}
	if len(t.key) == 0 || len(t.key) != len(captured.Key) {
		return nil, fmt.Errorf("the key of %s is not captured", t.Name)
	}
	return t, nil
}

// learn takes a row of the JKM's query that names a column, a constraint or another table.
func (t *table) learn(kind, item string) {
	switch kind {
	case "out_of_line":
		t.outOfLine[item] = true
	case "defaulted":
		if at, captured := t.places[item]; captured {
			t.defaulted[at] = true
		}
	case "key":
		t.keyConstraints = append(t.keyConstraints, item)
	case "parent":
		t.parents = append(t.parents, item)
	}
}

// split reads a record's body. Old is the row whose key it frees, and row the one that it writes; either may be nil.
func (t *table) split(r record) (old, row [][]byte) {
	body := r.body()
	if r.is(movesKey) || r.operation() == opDelete {
		old, body = t.old, splitFields(body, t.old)
	}
	if r.operation() != opDelete {
		row = t.row
		splitFields(body, row)
	}
	return old, row
}

// appendKey gives bytes that are equal only for the same key of the same table.
func (t *table) appendKey(to []byte, fields [][]byte) []byte {
	to = append(to, byte(t.index), byte(t.index>>8))
	for _, place := range t.key {
		to = record(to).withField(string(fields[place]))
	}
	return to
}
