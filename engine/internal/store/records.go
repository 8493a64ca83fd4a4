package store

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/kmrun/kmrun/internal/dialect"
)

// State is what one mapping remembers about one physical target. It is stored as JSON, with the data that it describes.
type State struct {
	// RunID and Clock are those of the last run that succeeded.
	RunID string    `json:"run_id"`
	Clock time.Time `json:"clock"`
	// Origin is a hash of the source and the slice, by which the mapping is known again under another name.
	Origin string `json:"origin"`
	// Label starts the names of its waiting and boundary tables. It is the name that the mapping had at first.
	Label string `json:"label"`
	// Identity is set for a source that is read bit by bit, where the database has one for the target.
	Identity Identity `json:"identity,omitzero"`
	// Key and Time name the columns by which the IKM matched and ordered the rows.
	Key  []string `json:"key,omitempty"`
	Time string   `json:"time,omitempty"`
	// Settings is a hash of the IKM and its options.
	Settings string            `json:"settings"`
	Columns  map[string]Column `json:"columns"`
	// FileColumns are the columns that have been seen in the files of each JSON or workbook source.
	FileColumns map[string][]FileColumn `json:"file_columns,omitempty"`
	// Increment is set for an incremental source.
	Increment *Increment `json:"increment,omitempty"`
	// Subscription is set for a journal source.
	Subscription *Subscription `json:"subscription,omitempty"`
	// Periods is set for a mapping that has a period.
	Periods *Periods `json:"periods,omitempty"`
	// Commits holds, by journal, the position at which a run read the mapping's streamed parents, or -1 if they differed.
	// It is kept only where another mapping reads this target together with other streamed ones.
	Commits map[string]int64 `json:"commits,omitempty"`
	// Following is set in place of Subscription for a mapping that follows its inputs.
	Following *Following `json:"following,omitempty"`
	// Logs are those that it writes for the mappings that follow its target, by the columns that locate a row.
	Logs map[string]Log `json:"logs,omitempty"`
	// View is the real-time view that the mapping has made, if any.
	View *View `json:"view,omitempty"`
	// History means that the IKM kept versions.
	History bool `json:"history,omitempty"`
	// Waiting names the columns that all the waiting rows were read with. Without it, they are out of date.
	Waiting []string `json:"waiting,omitempty"`
	// Unmatched names the columns that the rows which wait for a partner in a join were read with.
	Unmatched []string `json:"unmatched,omitempty"`
	// Multiplied names the columns that made several rows of one. Each waiting row has its own values of them.
	Multiplied []string `json:"multiplied,omitempty"`
	// HadViolations lets the next run go straight to the checks that it will probably need.
	HadViolations bool `json:"had_violations,omitempty"`
	// Refused names the columns of which a transfer has refused a value, so that the next run expects such values.
	Refused []string `json:"refused,omitempty"`
	// KeyCollations is a hash of the collations by which the key was matched, if it had any.
	KeyCollations string `json:"key_collations,omitempty"`
	// Pending is the temporary name of a target file that is committed, in case the run dies before renaming it.
	Pending string `json:"pending,omitempty"`
	// Properties are the table properties that the target was given.
	Properties map[string]string `json:"properties,omitempty"`
	// Design is what the run gave the target besides columns and rows.
	Design Design `json:"design,omitzero"`
	// Filled means that the run left rows in the target, as far as its counts tell.
	Filled bool `json:"filled,omitempty"`
	// FilledSlice is a hash of the slice, if the run left rows in it and emptying it would reset the progress.
	FilledSlice string `json:"filled_slice,omitempty"`
	// Left names the target's columns that the mapping once wrote, and writes no longer.
	Left []string `json:"left,omitempty"`
	// Purged is when old rejects and run records were last removed.
	Purged time.Time `json:"purged"`
}

// ForgetProgress drops the position of every kind of source, so that the next run reads from the start.
func (s *State) ForgetProgress() {
	s.Increment, s.Subscription = nil, nil
	if s.Following != nil {
		s.Following.Definition, s.Following.Subscriptions = "", nil
	}
}

// Identity holds the database's own IDs for a target and for the table state. A table that is made again gets a new one.
type Identity struct {
	Target string `json:"target"`
	State  string `json:"state"`
}

// View is a real-time view, with a hash of its definition.
type View struct {
	Name       dialect.TableName `json:"name"`
	Definition string            `json:"definition"`
}

// Column is how a target column stood after a run.
type Column struct {
	Type     string `json:"type"`
	OnChange string `json:"on_change,omitempty"`
	// Follows means that the type came from the flow, so it may widen with the flow.
	Follows bool `json:"follows,omitempty"`
	// Inferred means that the flow had that type from its source. Without it, a file may just have been read as the
	// type that the target had.
	Inferred bool `json:"inferred,omitempty"`
	// Expr is a hash of its expression, and Unsteady means that it has not always had that one.
	Expr     string `json:"expr"`
	Unsteady bool   `json:"unsteady,omitempty"`
	// From is the alias of the input that it was found in, if it has no expression and the mapping has joins.
	From string `json:"from,omitempty"`
}

// Inputs holds a hash of each further thing that decides a mapping's rows, under its name in a message. The names
// are stored, so rewording one loses what the last run recorded.
type Inputs map[string]string

// Increment is how far an incremental source has been read.
type Increment struct {
	// Source is a hash of what was read. Progress through another source, or under another filter, means nothing.
	Source string `json:"source"`
	Inputs Inputs `json:"inputs,omitempty"`
	// Behind is a highest value below the mark, at which the source was found to have no new row.
	Behind string `json:"behind,omitempty"`
	// Mark is the highest value that is known to be loaded.
	Mark string `json:"mark,omitempty"`
	// Held is a later mark that has to wait for Writers, the transactions that were writing the table when it was read.
	Held    string   `json:"held,omitempty"`
	Writers []string `json:"writers,omitempty"`
	// Highest is the highest value of Column that any run has read, which may be past the mark.
	Column  string `json:"column,omitempty"`
	Highest string `json:"highest,omitempty"`
	// Floor is the lowest value of the rows that are remembered at the boundary, and Remembered names their columns.
	Floor      string   `json:"floor,omitempty"`
	Remembered []string `json:"remembered,omitempty"`
	// OnlyFiles means that all the target's rows come from the files that are recorded as loaded.
	OnlyFiles bool `json:"only_files,omitempty"`
}

// FileColumn is a column of a source's files. It has no type until it has had a value.
type FileColumn struct {
	Name string `json:"name"`
	Type string `json:"type,omitempty"`
}

// File is a source file that has been loaded.
type File struct {
	Path           string
	Size, Modified int64
	Digest         string
	// RunID is that of the run which first loaded it. IDs sort by time.
	RunID string
}

// Run is the record of one mapping in one run.
type Run struct {
	Command, Status string
	// Request is what the whole run was asked to do, as JSON.
	Request  string
	Started  time.Time
	Duration time.Duration
	Counts
	Rules []RuleResult
	Error string
	Steps []Step
	// Replaces means that an earlier commit of the same run has left a record, whose place this one takes.
	Replaces bool `json:",omitempty"`
}

// StepsJSON is the steps as they are stored, or "" if there are none.
func (r Run) StepsJSON() (string, error) {
	if len(r.Steps) == 0 {
		return "", nil
	}
	text, err := json.Marshal(r.Steps)
	return string(text), err
}

// Step is the record of one statement.
type Step struct {
	Name       string `json:"name"`
	Place      string `json:"place"` // file:line
	Connection string `json:"connection"`
	SQL        string `json:"sql"`
	// Rows is how many it wrote.
	Rows         int64 `json:"rows"`
	Microseconds int64 `json:"microseconds"`
}

// Counts say what happened to a flow's rows.
type Counts struct {
	Read, Inserted, Updated, Deleted, Unchanged, Superseded, Rejected int64
}

// Plus adds two runs' counts.
func (c Counts) Plus(d Counts) Counts {
	return Counts{Read: c.Read + d.Read, Inserted: c.Inserted + d.Inserted, Updated: c.Updated + d.Updated, Deleted: c.Deleted + d.Deleted,
		Unchanged: c.Unchanged + d.Unchanged, Superseded: c.Superseded + d.Superseded, Rejected: c.Rejected + d.Rejected}
}

// RuleResult is how one rule fared.
type RuleResult struct {
	Name, Severity string
	Violations     int64
	// Audit means that it is a check of the whole table.
	Audit bool `json:",omitempty"`
}

// These are the statuses of a Run. Unpublished means that its rows are committed, while what follows the commit is not done.
const (
	Succeeded   = "succeeded"
	Failed      = "failed"
	Unpublished = "unpublished"
)

// Outcome gives a record's status and error as users see them.
func (r Run) Outcome() (status, problem string) {
	if r.Status == Unpublished {
		return Failed, "its rows are committed, but the steps after the commit did not finish: " + cmp.Or(r.Error, "the run has not finished")
	}
	return r.Status, r.Error
}
