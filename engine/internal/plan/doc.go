// Package plan puts the parts of the planner together, and so turns a mapping into steps.
//
// That takes two calls. [Describe] reads the catalogs for a job, and chooses its kind of source and its commit protocol.
// [Description.Build] then gives a tree of package step's nodes, and does no I/O.
//
// The package holds only the order of the parts, and the choice of a mode. Each part is a package of its own: source,
// load, stage, check, evolve, commit and record.
package plan
