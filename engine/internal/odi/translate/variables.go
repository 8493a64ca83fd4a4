package translate

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/odi/project"
	"github.com/kmrun/kmrun/engine/internal/odi/repository"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// variable is one of ODI's variables in the project.
type variable struct {
	name string
	// valued means that kmrun.yaml gives it a value.
	valued bool
}

// variables holds each variable under PROJECT.NAME.
type variables map[string]variable

var (
	secretName    = regexp.MustCompile(`(?i)passw|pwd|secret|token|(^|_)(pass|pw)($|_)|api_?key`)
	decimalNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)
)

func varAction(name string) string { return "{{ var " + strconv.Quote(name) + " }}" }

func (t *translator) translateVariables() {
	t.variables = variables{}
	uses := map[string]int{}
	for _, v := range t.odi.Variables {
		uses[strings.ToLower(v.Name)]++
	}
	for _, v := range t.odi.Variables {
		name, entry := v.Name, t.item("variable", v.Project+"."+v.Name)
		if uses[strings.ToLower(name)] > 1 {
			name = v.Project + "_" + name
		}
		if !plainName.MatchString(name) {
			name = word(name)
		}
		name = t.varNames.claim(name)
		valued := describeVariable(v, name, entry)
		t.variables[v.Project+"."+v.Name] = (variable{name, valued})
		if valued {
			entry.Files = []string{project.SettingsFile}
			t.out.Settings.Vars = append(t.out.Settings.Vars, project.Setting{Name: name, Value: v.Default, Bare: v.Numeric && decimalNumber.MatchString(v.Default)})
		}
	}
}

// describeVariable reports whether the variable's default is the value that ODI would use. If it is not, the variable
// gets no value, so that a mapping cannot run with the wrong one.
func describeVariable(v *repository.Variable, name string, entry item) bool {
	switch {
	case v.Secure || secretName.MatchString(v.Name):
		entry.notef("Its value may be a secret, so it is not imported. Pass --var %s=VALUE.", name)
	case !v.Refresh.Empty():
		entry.notef("ODI refreshes it with a query, so it has no value here. Pass --var %s=VALUE, or use the query as a subquery. "+
			"If it holds the last value that was loaded, use incremental. The query: %s", name, quoted(v.Refresh))
	case v.SetBy != "":
		entry.notef("The package %s sets it, so it has no value here. Pass --var %s=VALUE.", v.SetBy, name)
	case v.Default == "":
		entry.notef("It has no default. Pass --var %s=VALUE.", name)
	default:
		return true
	}
	return false
}

// quoted shows SQL in a remark.
func quoted(e repository.Expr) string {
	if e.Unreadable != "" {
		return "(it " + e.Unreadable + ")"
	}
	return sqltext.Cut(strings.Join(strings.Fields(e.Text), " "), 1000)
}

// variable finds what NAME or PROJECT.NAME means in one of a project's mappings. A name whose project is known counts
// even if the export lacks the variable.
func (t *translator) variable(written, ownProject string) (variable, bool) {
	for _, key := range []string{written, ownProject + "." + written, "GLOBAL." + written} {
		if v, ok := t.variables[key]; ok {
			return v, true
		}
	}
	code, name, qualified := strings.Cut(written, ".")
	if !qualified || code != "GLOBAL" && !slices.Contains(t.odi.Projects, code) {
		return variable{}, false
	}
	return t.undeclaredVariable(written, name), true
}

func (t *translator) undeclaredVariable(written, name string) variable {
	t.variables[written] = variable{name: t.varNames.claim(name)}
	return t.variables[written]
}
