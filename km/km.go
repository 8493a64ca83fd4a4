// Package km embeds the built-in knowledge modules.
//
// Each kind has a folder. fragments/ holds the pieces of SQL that several KMs share, and core/ the statements that
// the engine runs around a KM's own: schema changes, guards and bookkeeping.
package km

import "embed"

// Files holds KIND/NAME.sql for every built-in KM, and KIND/NAME/PART.sql for the parts that it imports.
//
//go:embed */*.sql */*/*.sql
var Files embed.FS
