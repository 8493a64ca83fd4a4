// Package draft holds a plan while it is made.
//
// The parts of the planner add their steps to the [Sections] of one [Draft]. It also has the mechanisms that they
// share: rendering a KM's steps, making a work table, bringing rows to another connection, and planning a step late.
package draft
