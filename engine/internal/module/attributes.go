package module

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
)

var (
	// everyKindTakes are the attributes that every kind of KM accepts: assert, and those that choose and place a step.
	everyKindTakes = []string{"when", "if", "dialect", "replaces", "before", "after", "skip", "assert"}

	// kindTakes lists the other attributes of each kind, with their allowed values if those are limited. An attribute means
	// the same in every kind, so a kind refuses one that it would have to ignore.
	kindTakes = map[Kind]map[string][]string{
		Load:      mappingAttributes("prepare", "apply", "publish", "cleanup"),
		Check:     mappingAttributes("prepare", "probe", "check", "apply", "publish", "cleanup"),
		Integrate: mappingAttributes("prepare", "infer", "check", "apply", "publish", "cleanup"),
		Journalize: {
			"action": {"check", "describe", "install", "verify", "upgrade", "snapshot", "read", "follow", "acknowledge", "status", "uninstall", "reader"},
			"phase":  {"prepare", "apply", "publish"}, "on": {"source"}, "pipe": {"journal"},
			"each": nil, "into": nil, "note": nil, "optional": nil, "write": nil, "read": nil, "run": nil, "stdin": nil, "exits": nil,
		},
		Reverse: {"phase": {"prepare", "apply"}, "on": {"source"}, "each": nil, "into": nil, "note": nil, "optional": nil},
		Service: {"action": {"get", "list", "insert", "update", "delete", "check", "changes"}, "phase": {"apply"}},
	}
)

// mappingAttributes are those of the KMs that a mapping runs, which differ only in their phases.
func mappingAttributes(phases ...string) map[string][]string {
	attributes := map[string][]string{"phase": phases}
	for name := range strings.FieldsSeq("on if_rows each into create pipe modifies counts note optional write read run stdin exits") {
		attributes[name] = nil
	}
	return attributes
}

// checkAttribute refuses a valid attribute that means nothing in this kind of KM.
func (k Kind) checkAttribute(word mapping.Name) error {
	takes, limited := kindTakes[k]
	name, list, _ := strings.Cut(word.Text, "=")
	if !limited || slices.Contains(everyKindTakes, name) {
		return nil
	}
	valid, taken := takes[name]
	if !taken {
		return diag.Invalidf(word.Pos, "%s steps cannot have the attribute %s", k.Title(), name).
			WithHint("they can have %s", strings.Join(slices.Concat(keys(takes), everyKindTakes), ", "))
	}
	for value := range strings.SplitSeq(list, ",") {
		if valid != nil && !slices.Contains(valid, value) {
			return diag.Invalidf(word.Pos, "%s steps cannot have %s=%s", k.Title(), name, value).WithHint("%s can be %s", name, strings.Join(valid, ", "))
		}
	}
	return nil
}

// checkCombination refuses a combination of attributes in which one would be ignored.
func (k Kind) checkCombination(s *Step) error {
	_, hasActions := kindTakes[k]["action"]
	onlyFor := func(actions ...string) bool {
		return !slices.ContainsFunc(s.Actions, func(action string) bool { return !slices.Contains(actions, action) })
	}
	switch {
	case s.skip:
	case hasActions && len(s.Actions) == 0:
		return diag.Invalidf(s.Pos, "step %s has no action, so it would never run", s.Name).WithHint("add action=NAME, also in a step that replaces an inherited one")
	case s.Optional && s.Assert:
		return diag.Invalidf(s.Pos, "step %s cannot be both optional and an assert", s.Name).WithHint("use note for a query that only warns")
	case s.Counts != "" && s.Counts != "query" && s.Pipe == "" && (s.Into != "" || s.Assert || s.Note):
		return diag.Invalidf(s.Pos, "step %s writes no rows, so counts=%s has nothing to count", s.Name, s.Counts).WithHint("count them in another step, with counts=query")
	case s.Pipe == "target" && k != Integrate:
		return diag.Invalidf(s.Pos, "step %s has pipe=target, but only an IKM writes the target", s.Name)
	case s.Modifies != "" && !strings.HasPrefix(s.Modifies, "work:") && k != Integrate:
		return diag.Invalidf(s.Pos, "step %s has modifies=%s, but only an IKM writes that table", s.Name, s.Modifies)
	case k != Journalize:
	case s.Phase != Apply && !onlyFor("read"):
		return diag.Invalidf(s.Pos, "step %s has phase=%s, but only steps with action=read can have a phase", s.Name, s.Phase)
	case s.Pipe != "" && (s.Optional || s.IsLocal() || s.Phase != Apply || !onlyFor("snapshot", "read", "follow")):
		return diag.Invalidf(s.Pos, "step %s has pipe=journal, which needs action=snapshot, read or follow, and cannot be combined with phase, optional or write",
			s.Name)
	case s.Optional && s.Phase == Apply && !s.IsLocal() && (slices.Contains(s.Actions, "snapshot") || slices.Contains(s.Actions, "read")):
		return diag.Invalidf(s.Pos, "step %s cannot be optional, since a failure ends its transaction", s.Name)
	case slices.Contains(s.Actions, "reader") && (s.Each+s.Into != "" || s.Assert || s.Note || s.Optional || s.IsLocal()):
		return diag.Invalidf(s.Pos, "step %s is run by the JKM's reader, so the only other attributes that it can have are when, if and dialect", s.Name)
	}
	return nil
}
