package store

// These statements are about what a mapping remembers of its target.

// ReadState gives the columns mapping and state, for all that is stored about the target.
func (s Statements) ReadState() Statement { return s.render("read_state", Operands{}) }

// ReadStates gives the columns mapping, target and state, for all the targets of some mappings.
func (s Statements) ReadStates(mappings []string) Statement {
	return s.render("read_states", Operands{Among: mappings})
}

// ReadTargetStates gives the same columns, for all that is stored about some targets.
func (s Statements) ReadTargetStates(targets []string) Statement {
	return s.render("read_target_states", Operands{Among: targets})
}

// OtherTargets gives the columns mapping and target, for the other targets of the mapping and of any with its Origin.
func (s Statements) OtherTargets(origin string) Statement {
	return s.render("other_targets", Operands{State: origin})
}

// SaveState stores a state's JSON. IsNew means that the mapping has none for the target yet.
func (s Statements) SaveState(state string, isNew bool) Statement {
	if isNew {
		return s.render("insert_state", Operands{State: state})
	}
	return s.render("update_state", Operands{State: state})
}

// DeleteState removes the mapping's state for the target.
func (s Statements) DeleteState() Statement { return s.render("delete_state", Operands{}) }

// ForgetOthers removes the states that other mappings have for the target.
func (s Statements) ForgetOthers() Statement { return s.render("forget_others", Operands{}) }

// TakeOver gives the mapping the state and the files that it has left under a former name.
func (s Statements) TakeOver(former string) []Statement {
	with := Operands{Former: former}
	return []Statement{s.render("rename_state", with), s.ForgetFiles(nil), s.render("rename_files", with)}
}

// ReadFiles gives the files that the mapping has loaded.
func (s Statements) ReadFiles() Statement { return s.render("read_files", Operands{}) }

// RecordFiles adds to the files that the mapping has loaded.
func (s Statements) RecordFiles(files []File) Statement {
	return s.render("record_files", Operands{Files: files})
}

// ForgetFiles removes some of the loaded files from the record, or all of them if it is given none.
func (s Statements) ForgetFiles(files []File) Statement {
	return s.render("forget_files", Operands{Files: files})
}
