package module

import (
	"slices"
	"sync"

	"github.com/kmrun/kmrun/engine/internal/mapping"
)

// Kind is a KM's job, and the name of its folder.
type Kind string

// The kinds of KM.
const (
	Load       Kind = "lkm"
	Check      Kind = "ckm"
	Integrate  Kind = "ikm"
	Journalize Kind = "jkm"
	Reverse    Kind = "rkm"
	Service    Kind = "skm"
	// Core holds the engine's own statements. A project cannot replace them.
	Core Kind = "core"
)

// Kinds are those that a project can hold.
var Kinds = []Kind{Load, Check, Integrate, Journalize, Reverse, Service}

// Module is a KM with everything that it inherits.
type Module struct {
	Kind        Kind
	Name        string
	File        string
	BuiltIn     bool
	Source      string
	Description string
	Extends     mapping.Name
	// Lineage is its name, and then those of its ancestors.
	Lineage []string
	// Requires names the mapping fields that the KM cannot do without.
	Requires []string
	Options  []Option
	Steps    []*Step

	parts       []file
	testOptions [][]mapping.Field
	declared    map[string]declaration
	templates   map[string]*lazyTemplate
	written     map[string]Written // the fragments
	machines    sync.Pool
	// readsMissing means that the KM's own file mentions .Missing.
	readsMissing bool
	// digests means that the KM, or an ancestor, calls the function digest.
	digests bool
	// altered means that the KM, or an ancestor, has changed the steps or fragments of the KM that it extends.
	altered bool
}

// Title is how messages name the KM, such as "IKM merge".
func (m *Module) Title() string { return m.Kind.Title() + " " + m.Name }

// Step returns the step of that name, or nil.
func (m *Module) Step(name string) *Step {
	if i := m.stepIndex(name); i >= 0 {
		return m.Steps[i]
	}
	return nil
}

// TestOptions gives each set of options under which the KM is tested. There is always one, which may be empty.
func (m *Module) TestOptions() [][]mapping.Field {
	if m.testOptions == nil {
		return [][]mapping.Field{nil}
	}
	return m.testOptions
}

func (m *Module) stepIndex(name string) int {
	return slices.IndexFunc(m.Steps, func(s *Step) bool { return s.Name == name })
}

// Phase says when a step runs.
type Phase string

// The phases, in order.
const (
	Prepare Phase = "prepare" // may commit
	Infer   Phase = "infer"   // in the run of another mapping, whose lookup has rows without a match
	Probe   Phase = "probe"   // a quick look for bad rows; if it finds none, the check phase is left out
	Checks  Phase = "check"   // commits its rejects
	Apply   Phase = "apply"   // the one transaction
	Publish Phase = "publish" // after the commit
	Cleanup Phase = "cleanup" // always
)

// Step is one statement of a KM.
type Step struct {
	Written
	Phase Phase
	// If names fragments that must not render blank, and Dialects the databases that the step is for.
	If, Dialects []string
	// IfRows names a fragment whose query has to give a row.
	IfRows string
	// options names the options that must be set.
	options []string
	// On is source, staging or target. Empty is the kind's usual place.
	On string
	// Each is rule, table, or the name under which an earlier step kept its result.
	Each string
	// Into keeps the result under a name. Create stores it in a new work table, and Pipe streams it into an existing
	// one, or into the target.
	Into, Create, Pipe string
	// Modifies is the one table whose rows the step changes: target, state:NAME or work:NAME. Empty is undeclared.
	Modifies string
	// Counts is the counter that gets the number of rows written, or "query" for a result whose columns are counters.
	Counts string
	// Assert refuses the data if the query returns a row, whose first value is the message.
	Assert bool
	// Note tells the user the first value of each row that the query returns.
	Note     bool
	Optional bool
	// Actions are what a JKM's step is for.
	Actions []string
	Local

	// replaces names the steps that do not run where its conditions hold, and outdatedBy holds the steps that have since
	// taken the place of one of them.
	replaces   []string
	outdatedBy []*Step

	before, after string
	skip          bool
	template      string
}

// Counters are what a step's counts= can name.
var Counters = []string{"inserted", "updated", "deleted", "unchanged", "superseded", "violations", "query"}
