// Package run runs a project's mappings in order, a few at a time.
//
// [Execute] finds out what an earlier run has left undone if it has to resume one, and hands each mapping to package
// executor once those that it needs have succeeded. The executor takes the locks and tries again after a failure.
package run
