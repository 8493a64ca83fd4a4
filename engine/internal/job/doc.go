// Package job binds a mapping to its KMs, and finds the mistakes that need no database.
//
// [Planner.Job] gives a [Job], which is the same in every run. A [Setting] holds what one attempt adds to it, such as
// the clock and the state that the last run left. All that the planner knows of a KM is what its header declares, which
// [Strategy] sums up.
package job
