// Package project holds a loaded project, and what all commands do with it: choosing and ordering its mappings, opening
// its connections, and keeping passwords out of errors.
//
// Some commands work on a copy, which reads other targets (Deferring), needs no server (Offline) or has scratch databases
// ([Scratch]).
package project
