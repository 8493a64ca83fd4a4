package job

import (
	"math"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// Strategy is what the IKM's header says about it, given its options.
type Strategy struct {
	// Defaulted means that the mapping names no IKM.
	Defaulted bool
	// Grain is what no two rows of the flow may share: key, key_time, key_change or any. Time names the column that orders a key's rows.
	Grain, Time string
	// Markers names the flag of rows that stand for a delete.
	Markers  string
	OnChange string
	Removes  bool
	// Repeatable means that writing a row a second time changes nothing.
	Repeatable bool
	// Shortcuts means that its steps give the same table whether or not the flow and its changes are stored first.
	Shortcuts bool
	// ReplaceOption names a bool option under which the flow replaces the target's rows.
	ReplaceOption string
	// View means that it keeps the flow as a view, and Materialized that the view stores its rows where the database can.
	View, Materialized bool
	// ValidFrom and ValidTo name the columns that bound a version, if the IKM keeps history.
	ValidFrom, ValidTo string
}

// ReadStrategy renders the header fields that depend on options alone. Columns stand in by their names.
func (j *Job) ReadStrategy() error {
	m, d := j.Mapping, dialect.DuckDB
	if slices.Contains(j.IKM.Requires, "key") && len(m.Key) == 0 {
		hint := "add `key: [COLUMN]` to the mapping"
		if len(j.Planner.Project.SequenceColumns(m)) > 0 {
			hint = "list under `key` the columns that identify a row in the source; a column that a sequence fills cannot be one of them"
		}
		return diag.Invalidf(m.IKM.Name.Pos, "%s needs a key", j.IKM.Title()).WithHint("%s", hint)
	}
	c := j.NewIntegrateContext(module.NewScope(d, d.Ident))
	c.Mapping, c.Journal, c.Placeholders = m.Name, j.JournalView(d), j.Planner.Project.GetsPlaceholders(m.Target.Table)
	for _, key := range m.Key {
		c.Key = append(c.Key, module.NewColumn(d, key.Text, flow.TextType))
	}
	c.Options, _ = ResolveOptions(j.IKM.Values, d, func(ref module.Reference) (module.Column, error) { // a stand-in cannot fail
		return module.NewColumn(d, ref.Text, flow.TextType), nil
	})
	h := j.IKM.Renderer(&c.Scope, c).Header()
	if err := Refusal(h, m.IKM.Name.Pos, j.IKM); err != nil {
		return err
	}
	j.Strategy = Strategy{
		Defaulted: m.IKM.Name.Text == "", Grain: h.Text("grain", "key"), Time: Unquote(h.Text("time", "")),
		Markers: Unquote(h.Text("markers", "")), OnChange: h.Text("on_change", "overwrite"),
		Removes: h.Flag("removes", j.IKM.ReadsMissing()), Repeatable: h.Flag("repeatable", true), Shortcuts: h.Shortcuts(),
	}
	j.Strategy.ReplaceOption = h.Text("replace_option", "")
	for _, validity := range h.Records("validity") {
		j.Strategy.ValidFrom, j.Strategy.ValidTo = validity.Fields["from"], validity.Fields["to"]
	}
	writes := h.Text("writes", "table")
	j.Strategy.Materialized = writes == "materialized_view"
	j.Strategy.View = writes == "view" || j.Strategy.Materialized
	if (writes == "file") != (m.Target.File != nil) && h.Err() == nil {
		return diag.Invalidf(m.IKM.Name.Pos, "%s cannot write this kind of target", j.IKM.Title()).
			WithHint("use IKM file for a file, and any other IKM for a table")
	}
	return h.Err()
}

// Refusal reports what a KM's `invalid` field has to say about the mapping.
func Refusal(h *module.Header, pos diag.Pos, km Bound) error {
	if reason := h.Text("invalid", ""); reason != "" {
		return diag.Invalidf(pos, "%s: %s", km.Title(), reason)
	}
	return h.Err()
}

// Unquote reads a name that a template may have printed as a column.
func Unquote(text string) string {
	if tokens := sqltext.Tokens(text); len(tokens) == 1 && tokens[0].Kind == sqltext.Quoted {
		return tokens[0].Text
	}
	return text
}

// ResolveOptions replaces column and condition options by the flow's columns that hold them.
func ResolveOptions(options module.Options, d dialect.Dialect, column func(module.Reference) (module.Column, error)) (module.Options, error) {
	resolved := options.Clone()
	var errs diag.List
	for name, value := range options {
		ref, isReference := value.(module.Reference)
		groups, isGroups := value.(module.GroupReferences)
		switch {
		case isGroups:
			found, err := groups.Resolve(column)
			errs.Add(err)
			resolved[name] = found
		case !isReference:
		case ref.Condition:
			resolved[name] = module.NewColumn(d, flow.HiddenPrefix+name, flow.IntegerType)
		default:
			c, err := column(ref)
			errs.Add(err)
			resolved[name] = c
		}
	}
	return resolved, errs.Err()
}

// Conditions lists the IKM's condition options, which the flow has to evaluate.
func (j *Job) Conditions() []flow.Condition {
	var conditions []flow.Condition
	for _, option := range j.IKM.Options {
		if ref, ok := j.IKM.Values[option.Name].(module.Reference); ok && ref.Condition {
			conditions = append(conditions, flow.Condition{Name: flow.HiddenPrefix + option.Name, SQL: mapping.SQL{Text: ref.Text, Pos: ref.Pos}})
		}
	}
	return conditions
}

// IsLog reports whether the IKM only adds rows, and would add them again.
func (s Strategy) IsLog() bool { return !s.Repeatable && !s.Removes }

// KeepsHistory reports whether the IKM wants more of a key than its last row.
func (s Strategy) KeepsHistory() bool { return s.Grain == "key_change" || s.Grain == "key_time" }

// DatesChanges reports whether the IKM keeps each change at its own time, so that only a key's owner can say when it left.
func (s Strategy) DatesChanges() bool { return s.Grain == "key_change" }

// KeepsLast reports whether the IKM wants only each key's last change, rather than one for each transaction, or all.
func (j *Job) KeepsLast() bool {
	return j.Strategy.Repeatable && (j.Strategy.Grain == "key" || j.Strategy.Grain == "any")
}

// Recycles reports whether rejected rows wait for another try. A snapshot needs no help: it holds them for as long as
// the source does, and a row that the source has dropped must not come back.
func (j *Job) Recycles() bool {
	return j.CKM.Values.Bool("recycle") && (!j.Strategy.Removes || j.Mapping.IsIncremental())
}

// Tolerant reports whether a run can reject rows and still commit.
func (j *Job) Tolerant() bool {
	limit := j.CKM.Values.Limit("max_errors")
	return limit != nil && limit.Allows(1, math.MaxInt32)
}

// Rerunnable reports whether running the mapping twice on the same source gives the table that running it once does.
func (j *Job) Rerunnable() bool {
	return j.Strategy.Repeatable || j.Strategy.Removes || j.Mapping.Source.Incremental != nil || j.Mapping.Source.Changes
}

// CountsRows reports whether the guards go by the target's number of rows, and so must know how many `before` removed.
func (j *Job) CountsRows() bool {
	return j.Strategy.Removes && len(j.Mapping.Key) == 0 && j.Mapping.Target.Table != nil
}
