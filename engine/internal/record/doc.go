// Package record plans storing a mapping's state and the record of its run.
//
// A part of the planner that keeps something for the next run is a [Rememberer], and fills in its own fields of the state.
package record
