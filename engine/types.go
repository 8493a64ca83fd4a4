package engine

import (
	"time"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/project"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// Options choose how a project is read.
type Options struct {
	// Context names one of the project's contexts.
	Context string
	// Vars override the project's variables.
	Vars map[string]string
	// IgnoreBrokenMappings leaves out the mappings if any has a mistake, so that a journal can still be stopped.
	IgnoreBrokenMappings bool
}

// Excluding starts a selector whose mappings are left out, as with --exclude.
const Excluding = mapping.Excluding

// RunOptions steer Run, Plan and Check.
type RunOptions struct {
	// Select holds selectors: name, name+, +name or tag:x. With none, every mapping is chosen.
	Select []string
	// ChangedSince, a Git ref, keeps those whose definition, variables or KMs have changed since, and their dependants.
	ChangedSince string
	// Defer names the context in which to read the targets of mappings that are not chosen.
	Defer string
	// Resume makes Run do what an earlier run left undone, and choose as that did unless told otherwise. That is the
	// run that ResumeID names, or else the latest one with a failure that no later run has put right.
	Resume   bool
	ResumeID string
	// Timeout bounds the whole run, and MappingTimeout each mapping that has no timeout of its own. 0 is no limit.
	Timeout, MappingTimeout time.Duration
	// Jobs is how many mappings run at once. The default is the number of processors.
	Jobs int
	// Now is the run's clock. The default is the time at which the run starts.
	Now time.Time
	// Reload makes incremental sources read everything again.
	Reload bool
	// Rebuild makes Run give each target its mapping's present shape, and load it anew. It implies Reload.
	Rebuild bool
	// From and To make Run load again the periods that lie between them, and no others. Either may be zero. To is not
	// included.
	From, To time.Time
	// WarnAsError fails a mapping for a broken rule or a failed audit of severity warn.
	WarnAsError bool
	// DryRun makes Run roll everything back. Only the rejects and the run's record stay.
	DryRun bool
	// Progress, if set, hears of each event. Calls never overlap.
	Progress func(Event)
}

// Status is how a run or a mapping ended.
type Status string

// The ways to end.
const (
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Skipped   Status = "skipped" // a mapping that it needs failed, or the run was interrupted first
)

// Result is the outcome of a run.
type Result struct {
	RunID    string          `json:"run_id"`
	Status   Status          `json:"status"`
	DryRun   bool            `json:"dry_run,omitempty"`
	Mappings []MappingResult `json:"mappings"`
	// Resumes is the ID of the run that this one goes on with.
	Resumes string `json:"resumes,omitempty"`
}

// MappingResult is the outcome of one mapping.
// After a successful run, Read = Inserted + Updated + Unchanged + Superseded + Rejected.
type MappingResult struct {
	Name       string `json:"name"`
	Status     Status `json:"status"`
	Read       int64  `json:"read"`
	Inserted   int64  `json:"inserted"`
	Updated    int64  `json:"updated"`
	Deleted    int64  `json:"deleted"`
	Unchanged  int64  `json:"unchanged"`
	Superseded int64  `json:"superseded"`
	Rejected   int64  `json:"rejected"`
	DurationMS int64  `json:"duration_ms"`

	// Rules lists every rule and audit that was checked.
	Rules []RuleResult `json:"rules,omitempty"`
	// RestatedFrom is the earliest time whose history the run changed after the fact, and Stale names the mappings
	// that read that history with as_of, and whose next run would not correct their rows without a reload.
	RestatedFrom string   `json:"restated_from,omitempty"`
	Stale        []string `json:"stale,omitempty"`
	// Notes are things that the user should know, such as a change to the target's columns.
	Notes []string `json:"notes,omitempty"`
	// Error says why the mapping failed or was skipped.
	Error string `json:"error,omitempty"`
}

// RuleResult is how one rule fared.
type RuleResult struct {
	Name       string `json:"name"`
	Severity   string `json:"severity"` // error or warn
	Violations int64  `json:"violations"`
	// Audit means that it is a check of the whole table.
	Audit bool `json:"audit,omitempty"`
}

// EventKind says what an Event reports.
type EventKind int

// The kinds of event.
const (
	Queued   EventKind = iota // sent for every chosen mapping before any starts
	Started                   // the mapping's turn has come
	Waiting                   // for the target's lock, or to try again; Text says which
	Stepped                   // the step named in Text begins
	Loaded                    // a load has moved Rows and Bytes so far
	Finished                  // Result is set; also sent for a skipped mapping
)

// Event is a report of progress.
type Event struct {
	Kind        EventKind
	Mapping     string
	Text        string
	Rows, Bytes int64
	Result      *MappingResult
}

// MappingPlan holds the statements of one mapping, or of a journal, whose Target is then the connection of its store.
type MappingPlan struct {
	Name    string `json:"name"`
	Journal bool   `json:"journal,omitempty"`
	Target  string `json:"target"`
	// Explanation says how a mapping that follows its inputs finds their changes.
	Explanation string      `json:"explanation,omitempty"`
	Statements  []Statement `json:"statements"`
}

// Statement is one planned step.
type Statement struct {
	Phase      string `json:"phase"`
	Step       string `json:"step"`
	Place      string `json:"place"` // file:line of the step
	Connection string `json:"connection"`
	// Only says when the statement runs, if not always.
	Only string `json:"only,omitempty"`
	// Into is the table or file that receives the rows of a pipe step.
	Into string `json:"into,omitempty"`
	// Local is set where SQL is no statement, but the text of a file or a command: "writes NAME", "reads NAME" or "runs".
	Local string `json:"local,omitempty"`
	SQL   string `json:"sql"`
}

// KM describes a knowledge module.
type KM struct {
	Kind        string     `json:"kind"`
	Name        string     `json:"name"`
	Description string     `json:"description"`
	File        string     `json:"file"`
	BuiltIn     bool       `json:"built_in"`
	Extends     string     `json:"extends,omitempty"`
	Options     []KMOption `json:"options"`
	// Steps are those that run, the inherited ones included.
	Steps []KMStep `json:"steps,omitempty"`
	// Fragments are those that the steps and the header reach, shared ones included.
	Fragments []KMStep `json:"fragments,omitempty"`
	// Source is the file's text.
	Source string `json:"source,omitempty"`
}

// KMOption describes an option, the inherited ones included.
type KMOption struct {
	Name     string   `json:"name"`
	Type     string   `json:"type"`
	Default  string   `json:"default,omitempty"`
	Values   []string `json:"values,omitempty"`
	Required bool     `json:"required,omitempty"`
	Help     string   `json:"help,omitempty"`
}

// Types for reading a query's result.
type (
	// Receiver takes results. Columns begins each one.
	Receiver = driver.Receiver
	// Column is a column of a result.
	Column = dialect.Column
	// Value is a cell, as text.
	Value = driver.Value
)

func (o RunOptions) request() project.Request {
	return project.Request{Select: o.Select, ChangedSince: o.ChangedSince, Defer: o.Defer, Reload: o.Reload, Rebuild: o.Rebuild,
		From: o.From.UTC(), To: o.To.UTC(), WarnAsError: o.WarnAsError, Now: o.Now.UTC()}
}
