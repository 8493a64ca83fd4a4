package step

import (
	"github.com/kmrun/kmrun/internal/dialect"
)

// Mode is how much a plan stores on the way. The quick modes bet that no row is bad. When they lose the bet they have
// written nothing, and the run goes on with a Staged plan.
type Mode int

// The modes, quickest first.
const (
	// Streamed pipes the source straight into the target.
	Streamed Mode = iota
	// Direct probes and writes the flow in one snapshot, without storing it.
	Direct
	// Staged stores the flow, so that bad rows can be taken out of it.
	Staged
)

// Plan is a mapping's steps. It comes in parts, since something else may run between them, such as `before` or the commit
// of several mappings together.
type Plan struct {
	Mode Mode
	// Explanation says how a mapping that follows its inputs finds their changes.
	Explanation string
	// Prepare steps commit one by one.
	Prepare List
	// ErrorTable repeats those of them that make the error table, in case they are rolled back.
	ErrorTable List
	// Watch finds out who is writing an incremental source, before the source is read.
	Watch List
	// Body reads the sources, checks the flow and writes the target. If it is left, Replan gives the plan to go on with.
	Body List
	// Publish follows the commit, and Cleanup follows in any case.
	Publish, Cleanup List
	// Publishes means that Body records the run as unpublished, until Publish has run too.
	Publishes bool

	// Work names, by connection, each work table that the attempt's steps may make. Deferred steps add to it.
	Work map[string][]dialect.TableName
	// Contexts are what the templates of each of its KMs see.
	Contexts []KMContext

	// FallsBack means that Body may be left for a bad row, and MustCheck that no probe can vouch for the flow.
	FallsBack, MustCheck bool
}

// KMContext is what one KM's templates see.
type KMContext struct {
	KM   string
	Data any
}
