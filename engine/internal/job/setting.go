package job

import (
	"context"
	"time"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file"
)

// Catalog is all that describing may ask of the world.
type Catalog interface {
	flow.Catalog
	// HasRows reports whether a table that exists holds any row.
	HasRows(ctx context.Context, connection string, table dialect.TableName) (bool, error)
	// Database tells the database behind a connection from others.
	Database(ctx context.Context, connection string) (string, error)
	// Sequence finds a sequence, or gives nil. It also says whether a table's column draws from it.
	Sequence(ctx context.Context, connection string, name, table dialect.TableName, column string) (*Sequence, error)
	// Ask gives the rows of a query about the catalog.
	Ask(ctx context.Context, query step.Statement) ([]module.Row, error)
	// Match finds the files of a path or glob. A file that does not exist is no error.
	Match(pattern string) ([]file.Entry, error)
	Digest(entry file.Entry) (string, error)
	// Growth compares one of a source's files with what was loaded of it. It is nil unless the file has only grown.
	Growth(ctx context.Context, source file.Source, entry file.Entry, loaded store.File) (*file.Growth, error)
}

// StateReader is a Catalog that can read what another mapping's last run has left. It gives nil if there is nothing.
type StateReader interface {
	StateOf(ctx context.Context, connection string, target dialect.TableName, mapping string) (*store.State, error)
}

// Sequence is what a catalog says about a sequence.
type Sequence struct {
	Name dialect.TableName
	// IsDefault means that the column which was asked about draws from it.
	IsDefault bool
}

// Setting is one attempt at one mapping.
type Setting struct {
	RunID   string
	Request string
	Attempt int
	Now     time.Time
	Reload  bool
	// Rebuild asks for the target to be made anew. Reshaped means that the run's transaction has dropped or altered it for
	// that, and Emptied that its rows are gone.
	Rebuild, Reshaped, Emptied bool
	// CheckOnly checks the rows that the target holds, in place of loading it.
	CheckOnly bool
	// OutlivesRun means that the SQL is rendered for a view or a service, with the database's clock.
	OutlivesRun bool
	// Dry means that the run shares one transaction with other mappings, which will be rolled back.
	Dry bool
	// OnComputed, if set, gets the checked rows of a dry run, and nothing is written to the target.
	OnComputed func(Computed) error
	// NoStreaming rules out the Streamed mode, since a bad row has already ended the transaction that `before` ran in.
	NoStreaming bool
	// Removed is by how many rows `before` has shrunk the target, if the job CountsRows.
	Removed int64
	// Refused names the columns of which an earlier attempt could not transfer a value.
	Refused []string
	// WarnAsError fails the mapping for a rule or an audit of severity warn.
	WarnAsError bool
	// Periods is set for a mapping that has a period. Earlier then sums up the run's commits before this one, if any.
	Periods *PeriodBatch
	Earlier *store.Run
	// Batch is set in a stream.
	Batch *Batch

	Staging, TargetConn string
	// Lake is the ID of the target's connection, if that has no transactions.
	Lake string
	// Target is the table's name as the catalog has it or will have it. NewSchema means that its schema has to be made.
	Target    dialect.TableName
	NewSchema bool
	// State is what the mapping's last run left, or nil.
	State *store.State
	// Former is the name under which it left that, if it has been renamed since.
	Former string
	// Identity is the target's now, if the mapping Continues.
	Identity store.Identity
	// Elsewhere are the keys of the mapping's other targets, if it finds this one made but has no state for it.
	Elsewhere []string
	// Others are the states that other mappings have for the target, by name.
	Others map[string]*store.State
	// Loaded are the files that earlier runs have read.
	Loaded []store.File
	// Windows are what its journals offer.
	Windows     Windows
	sliceStatus sliceStatus
	// Commits goes into the state as it is.
	Commits map[string]int64
}

// Windows holds what the journals offer a mapping, by their own entries for its tables.
type Windows map[*mapping.Table]*store.Window

// Computed shows a run's checked rows to a caller that reads them in place of the IKM.
type Computed struct {
	Flow *flow.Flow
	// Columns and Key are as the IKM would see them.
	Columns, Key []module.Column
	// Owned is the condition for the target's rows t that are live and in the slice.
	Owned string
	// Rows is a relation of the rows that the IKM would get, and Rejected one of those that the checks took out, if any.
	Rows, Rejected string
	// Nameless means that the key of a rejected row could not be read.
	Nameless bool
	// Read is Rows with the rows that stand for deletes. Changed holds for those of its rows s that have surely changed since
	// the last run, and is empty if the run reads everything.
	Read, Changed string
	// LastRun is the ID of the mapping's last run that succeeded, if any.
	LastRun string
}

func (j *Job) Env(catalog flow.Catalog, setting Setting) flow.Env {
	return flow.Env{Project: j.Planner.Project, Catalog: catalog, Now: setting.Now, RunID: setting.RunID, OutlivesRun: setting.OutlivesRun,
		Periods: setting.Periods.rendered(j.Mapping.Period), Validity: j.Planner.Validity}
}

// Statements gives the statements about kmrun's own tables on a connection that speaks d.
func (p *Planner) Statements(connection string, d dialect.Dialect) store.Statements {
	return store.Statements{Library: p.Library, Connection: connection, Names: store.Names{Dialect: d, Schema: p.Project.WorkSchema}}
}

// Statements gives those about this mapping in one attempt.
func (j *Job) Statements(connection string, d dialect.Dialect, setting Setting) store.Statements {
	s := j.Planner.Statements(connection, d)
	s.Mapping, s.Target, s.RunID, s.Now = j.Mapping.Name, j.TargetKey(setting.Target), setting.RunID, setting.Now
	if setting.Lake != "" {
		s.Target += "@" + setting.Lake
	}
	return s
}
