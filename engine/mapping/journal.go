package mapping

import "github.com/kmrun/kmrun/engine/diag"

// Journal captures the changes of some tables of one connection.
type Journal struct {
	Name string
	Pos  diag.Pos
	// Connection is the source, and Store where the changes are kept. Neither is empty.
	Connection, Store string
	JKM               Use
	Tables            []Table
	// Atomic makes the journal's mappings on one connection commit together.
	Atomic bool
}

// Feed is one table of a journal, as a mapping's source.
type Feed struct {
	Journal *Journal
	// Table is one of the journal's Tables.
	Table *Table
}
