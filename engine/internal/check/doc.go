// Package check plans all that may reject a row or refuse a run.
//
// A [Checker] has the CKM check the rules, and a [Recycler] offers the rejects of earlier runs again. A [Slicer] keeps
// the writes inside the mapping's slice, and a [Guard] refuses a run that would wipe or double the target. An [Auditor]
// checks the whole table once it is written.
package check
