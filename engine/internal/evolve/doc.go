// Package evolve plans creating and altering a mapping's target and kmrun's own tables.
//
// That covers columns, indexes, grants, partitions, comments, views and rebuilds. [Design.Describe] compares what the
// mapping declares with the catalog, and an [Evolver] gives the steps that close the gap.
package evolve
