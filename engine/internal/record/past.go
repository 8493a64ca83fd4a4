package record

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// IdentifyNew asks for the identity of a target that this run makes.
func (p *Recorder) IdentifyNew() step.List {
	if !p.Continues() || p.Stored.Exists && !p.Reshaped {
		return nil
	}
	return p.Bookkeeping(p.OnState().Identify(p.Stored.Quoted)).Into(newIdentity{&p.Identity})
}

type newIdentity struct{ into *store.Identity }

func (n newIdentity) Keep(_ *step.Tally, found store.Result) error {
	*n.into = job.IdentityIn(found.Rows)
	return nil
}

// PastNotes tell the user what the run has made of an unusual past.
func (p *Recorder) PastNotes() step.List {
	var notes step.List
	if p.Former != "" {
		notes = append(notes, step.Notef("this mapping continues where mapping %s stopped, since that one had the same source and target", p.Former))
	}
	if p.Replaced() && p.Stored.Exists {
		notes = append(notes, step.Notef("%s has been recreated since the last run, so the whole source was read", p.Target))
	}
	if p.SliceEmptied() && !p.Stored.Empty {
		notes = append(notes, step.Notef("the mapping's slice of %s has been emptied since the last run, so the whole source was read", p.Target))
	}
	notes = append(notes, p.reader.Notes()...)
	if past := p.Past(); past != nil && past.Filled && p.Stored.Empty && p.Continues() && p.Traits().Continues {
		notes = append(notes, step.Notef("%s has been emptied since the last run, and gets only new rows; --reload brings back the old ones", p.Target))
	}
	return append(notes, p.leftNotes()...)
}

// leftNotes name the columns that leave with this run, and those that now come from another source.
func (p *Recorder) leftNotes() step.List {
	var notes step.List
	for _, name := range p.Left() {
		where := "mapping"
		if p.Mapping.Automap {
			where = "source or the mapping"
		}
		if !slices.Contains(p.State.Left, name) {
			notes = append(notes, step.Notef("column %s is no longer in the %s, so it is no longer written; "+
				"it stays in %s with its old values until a run with --rebuild", name, where, p.Target))
		}
	}
	for _, c := range p.Flow.Columns {
		if former := p.FormerInput(c); former != nil {
			notes = append(notes, step.Notef("column %s is no longer in %s, and now comes from %s", c.Name, former.Spec.As, c.Field.Input.Spec.As))
		}
	}
	return notes
}

// takeOverState moves what a renamed mapping has left to its new name.
func (p *Recorder) takeOverState() step.List {
	if p.Former == "" {
		return nil
	}
	return p.Bookkeeping(p.OnState().TakeOver(p.Former)...)
}
