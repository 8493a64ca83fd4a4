package mapping

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
)

var (
	required     = regexp.MustCompile(`\$\{([A-Za-z_]\w*)\}`)
	requiredPort = regexp.MustCompile(`:\$\{([A-Za-z_]\w*)\}/`)
)

// Offline is the project with URLs that need no environment: a variable that is not set stands for its own name, or as a port for 0.
// Schemes gives some connections another kind of database.
func (p *Project) Offline(schemes map[string]string) (*Project, error) {
	offline := *p
	offline.connections, offline.secrets = maps.Clone(p.connections), &secrets{}
	for name, written := range p.connections {
		written.Text = requiredPort.ReplaceAllString(written.Text, ":$${$1:-0}/")
		written.Text = required.ReplaceAllString(written.Text, "$${$1:-$1}")
		offline.connections[name] = written
	}
	offline.standInForSecrets()
	var errs diag.List
	for _, name := range sortedKeys(schemes) {
		url, err := offline.URL(name)
		errs.Add(err)
		if err == nil && !strings.HasPrefix(url, schemes[name]+":") {
			offline.connections[name] = Name{Text: schemes[name] + "://USER@HOST/DATABASE", Pos: p.connections[name].Pos}
		}
	}
	return &offline, errs.Err()
}

// standInForSecrets gives each secret variable that has no value one under which its SQL can be checked.
func (p *Project) standInForSecrets() {
	p.Vars = maps.Clone(p.Vars)
	for name, v := range p.Vars {
		if v.secret != "" && v.isEmpty() {
			p.Vars[name] = Value{Kind: String, Text: hidden}
		}
	}
}

// LacksSecrets reports whether a secret variable has no value.
func (p *Project) LacksSecrets() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.Vars)), func(v Value) bool { return v.secret != "" && v.isEmpty() })
}
