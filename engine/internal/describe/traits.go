package describe

import (
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Reading is what a kind of source tells the other parts. It may change during a run, as when a source turns out to have gone back.
type Reading interface {
	Traits() SourceTraits
	// Show tells the IKM's templates what they have to know about the flow.
	Show(*job.IntegrateContext)
}

func (d *Description) Traits() SourceTraits { return d.Reading.Traits() }

// SourceTraits are the facts about a flow that the checks, the guards and the write depend on. A source that is read
// whole has none of them.
type SourceTraits struct {
	// Continues means that the flow lacks the rows which earlier runs have read.
	Continues bool
	// Resumes is Continues for a watermark or a set of files. Those keep their rejects only until the source moves on.
	Resumes bool
	// Overlaps means that some of the last run's rows are read again, as those at a watermark are.
	Overlaps bool
	// ReadsOnce means that no row comes a second time, so an equal row is another row.
	ReadsOnce bool
	// Exhausted means that the main source has nothing new, and is described only for its columns.
	Exhausted bool
	// SaysDeletes means that the flow has a row for each key that has left it, and says nothing of the keys that it lacks.
	SaysDeletes bool
	// Mirrored means that the flow is computed from mirrors of the inputs. Mirrors names their tables, and MirroredInputs
	// lists the inputs that have one.
	Mirrored       bool
	Mirrors        []dialect.TableName
	MirroredInputs []*flow.Input
	// StartsOver means that the mirrors cannot tell what the target lacks.
	StartsOver bool
	// KeepsRejects means that the source offers a rejected row again by itself, so the row need not be recycled.
	KeepsRejects bool
	// InTarget means that the flow is the target's own live rows. They lie in its slice, have no other stored rows to clash
	// with, and stay where they are whatever the checks find.
	InTarget bool
}

// CommitTraits are the facts about a commit protocol that the other parts depend on.
type CommitTraits struct {
	// WritesAlone means that one statement changes the target and commits by itself, so that no other table can change
	// together with it.
	WritesAlone bool
	// CanUndo means that the target may be written by several statements, and a later step can still undo them.
	CanUndo bool
	// CanStartOver means that the run can take back its writes and begin again, as it must if streaming meets a bad row.
	CanStartOver bool
}
