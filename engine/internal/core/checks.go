package core

import (
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
)

// These are the statements of guards.sql, rules.sql and slices.sql in km/core, where each is explained.

func (c SQL) CountFlow(relation string) step.List {
	return c.render("guards", "count_flow", operands{Table: relation})
}

func (c SQL) CountFaults(loaded string) step.List {
	return c.render("guards", "count_faults", operands{Table: loaded})
}

func (c SQL) SetAside(errorTable string) step.List {
	return c.render("guards", "set_aside", operands{Table: errorTable})
}

func (c SQL) RemoveRejected() step.List { return c.render("guards", "remove_rejected", operands{}) }

func (c SQL) ForgetAttempt(errorTable string) step.List {
	return c.render("guards", "forget_attempt", operands{Table: errorTable})
}

func (c SQL) RetireRejects(errorTable string) step.List {
	return c.render("guards", "retire_rejects", operands{Table: errorTable})
}

func (c SQL) FirstReject(errorTable string) step.List {
	return c.render("guards", "first_reject", operands{Table: errorTable})
}

func (c SQL) FirstFault(faults string) step.List {
	return c.render("guards", "first_fault", operands{Table: faults})
}

func (c SQL) CountLive(condition string, upTo int64) step.List {
	return c.render("guards", "count_live", operands{Condition: condition, UpTo: upTo})
}

func (c SQL) Twins(relation string) string {
	return c.render("rules", "twins", operands{Table: relation}).SQL()
}

func (c SQL) LastChanges(relation string) string {
	return c.render("rules", "last_changes", operands{Table: relation}).SQL()
}

func (c SQL) DoubleMatch(lookup string, columns, period []module.Column) step.List {
	return c.render("rules", "double_match", operands{Table: lookup, These: columns, Passed: period})
}

func (c SQL) OutsideSlice(stored, live, released string) string {
	return c.render("slices", "outside", operands{Stored: stored, Condition: live, Others: released}).SQL()
}

func (c SQL) Contested(relation, outside string) step.List {
	return c.render("slices", "contested", operands{Table: relation, Others: outside})
}

func (c SQL) Release(into, present string) step.List {
	return c.render("slices", "release", operands{Table: into, Present: present})
}

func (c SQL) Vacate(released string) step.List {
	return c.render("slices", "vacate", operands{Table: released})
}

func (c SQL) Overlap(otherSlice, message string) step.List {
	return c.render("slices", "overlap", operands{Condition: otherSlice, Value: message})
}

// RejectCount says how to tell the rejects that count against max_errors, and those whose key is unknown.
type RejectCount struct {
	// Doubtful holds for a row whose missing key may be any, and BadLookup for one whose key came from a lookup that failed.
	Doubtful, BadLookup string
	Recycles            bool
	// If LastRejects is set, a row that it has with the same values in Compared is rejected again.
	LastRejects string
	Compared    []module.Column
}

func (c SQL) CountRejected(r RejectCount) step.List {
	return c.render("guards", "count_rejected",
		operands{Condition: r.Doubtful, Value: r.BadLookup, Recycles: r.Recycles, Others: r.LastRejects, These: r.Compared})
}

// MissingQuery finds the keys of the target's rows that meet Condition and are neither Present nor Rejected. If Changes is
// set, it has to have a delete of the key too.
type MissingQuery struct{ Condition, Present, Changes, Rejected string }

func (c SQL) Missing(q MissingQuery) step.List {
	return c.render("guards", "missing", operands{Condition: q.Condition, Present: q.Present, Changes: q.Changes, Rejected: q.Rejected})
}

// StayingQuery finds the stored rows that meet Condition and that writing the flow leaves as they are.
type StayingQuery struct {
	Flow, Stored, Condition, Rejected string
	// Keyed means that the IKM matches rows by key, Overwrites that it then replaces the values in question, and Snapshot
	// that it removes what the flow lacks.
	Keyed, Overwrites, Snapshot bool
}

func (c SQL) Staying(q StayingQuery) string {
	return c.render("rules", "staying", operands{Table: q.Flow, Stored: q.Stored, Condition: q.Condition, Rejected: q.Rejected,
		Keyed: q.Keyed, Overwrites: q.Overwrites, Snapshot: q.Snapshot}).SQL()
}
