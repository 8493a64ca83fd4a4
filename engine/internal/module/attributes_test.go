package module_test

import (
	"strings"
	"testing"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
)

func TestAKindRefusesWhatItWouldIgnore(t *testing.T) {
	for step, want := range map[string]string{
		"jkm action=install create=t":        "JKM steps cannot have the attribute create",
		"jkm action=install counts=inserted": "JKM steps cannot have the attribute counts",
		"jkm action=install on=target":       "JKM steps cannot have on=target",
		"jkm action=install phase=prepare":   "only steps with action=read can have a phase",
		"jkm action=read phase=cleanup":      "JKM steps cannot have phase=cleanup",
		"jkm action=install pipe=journal":    "needs action=snapshot, read or follow",
		"jkm action=read pipe=rows":          "JKM steps cannot have pipe=rows",
		"jkm action=read optional":           "a failure ends its transaction",
		"jkm action=reader into=x":           "is run by the JKM's reader",
		"jkm action=get":                     "JKM steps cannot have action=get",
		"jkm":                                "has no action, so it would never run",
		"rkm run":                            "RKM steps cannot have the attribute run",
		"rkm write=a.txt":                    "RKM steps cannot have the attribute write",
		"rkm each=table":                     "each=table does not name the result",
		"skm action=get into=x":              "SKM steps cannot have the attribute into",
		"skm action=get optional":            "SKM steps cannot have the attribute optional",
		"skm action=install":                 "SKM steps cannot have action=install",
		"ikm action=insert":                  "IKM steps cannot have the attribute action",
		"ikm phase=probe":                    "IKM steps cannot have phase=probe",
		"ikm into=x counts=inserted":         "has nothing to count",
		"ikm phase=prepare optional assert":  "cannot be both optional and an assert",
		"ikm modifies=numbers":               "modifies needs a table",
		"ikm create=a modifies=work:a":       "cannot combine modifies with create",
		"ckm modifies=target":                "only an IKM writes that table",
		"jkm action=read modifies=work:a":    "JKM steps cannot have the attribute modifies",
		"lkm phase=check":                    "LKM steps cannot have phase=check",
		"ckm pipe=target":                    "only an IKM writes the target",
	} {
		kind, attributes, _ := strings.Cut(step, " ")
		_, err := files{kind + "/x": "-- step: a " + attributes + "\nA"}.library(t).Get(module.Kind(kind), mapping.Name{Text: "x"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", step, err, want)
		}
	}
}

// A step that does not say costs a question on a lake, and a work table in a stream.
func TestBuiltInIKMsSayWhatTheyChange(t *testing.T) {
	for _, name := range strings.Fields("append merge scd1 scd2 hub link satellite file") {
		km, err := files{}.library(t).Get(module.Integrate, mapping.Name{Text: name})
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range km.Steps {
			isQuery := s.Assert || s.Note || s.Counts == "query"
			if s.Modifies+s.Create+s.Pipe == "" && !isQuery && s.Name != "leave_room" { // that one alters a new target on PostgreSQL
				t.Errorf("step %s of IKM %s needs modifies=", s.Name, name)
			}
		}
	}
}
