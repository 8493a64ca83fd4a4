// Package mapping reads a project's YAML strictly: kmrun.yaml, mappings/ and models/. It opens no connection.
package mapping

// DefaultConnection is the connection of a table that names none.
const DefaultConnection = "warehouse"

// Project is a project as one context sees it.
type Project struct {
	Dir        string // absolute
	Context    string
	WorkSchema string
	// Mappings are in dependency order, and by name where that leaves a choice.
	Mappings []*Mapping
	// Vars are the project's, overridden by the context's and then by the caller's.
	Vars map[string]Value
}
