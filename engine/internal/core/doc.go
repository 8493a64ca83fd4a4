// Package core has a typed method for each of the engine's own statements in km/core that a plan may hold.
//
// [SQL] renders them for one connection, and [TargetSQL] those that are about the target's design. Each statement is
// explained where it is written, in km/core. Package store has the statements about the state and the records.
package core
