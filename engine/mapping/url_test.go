package mapping

import (
	"net/url"
	"strings"
	"testing"

	"github.com/kmrun/kmrun/engine/diag"
)

func connected(address string) *Project {
	return &Project{secrets: &secrets{}, connections: map[string]Name{"c": {address, diag.Pos{File: "kmrun.yaml", Line: 2, Col: 6}}}}
}

func TestURL(t *testing.T) {
	t.Setenv("EMPTY", "")
	t.Setenv("HOST", "h:5432")
	t.Setenv("LOGIN", "u:p@ss")
	t.Setenv("PERCENT", "a%40b")
	t.Setenv("ESCAPED", "postgres://u:a%40b@h/d?sslmode=disable")
	t.Setenv("TAIL", "u:a#b@h/d")
	for written, want := range map[string]string{
		"duckdb:a b@c.duckdb":                     "duckdb:a b@c.duckdb",
		"duckdb:///a@b/c.duckdb":                  "duckdb:///a@b/c.duckdb",
		"${KMRUN_UNSET:-duckdb:w.duckdb}":         "duckdb:w.duckdb",
		"${EMPTY:-postgres://u:${PERCENT}@h/d}":   "postgres://u:a%2540b@h/d",
		"${ESCAPED:-${KMRUN_UNSET}}":              "postgres://u:a%40b@h/d?sslmode=disable",
		"postgres://${LOGIN}@${HOST}/d":           "postgres://u:p%40ss@h:5432/d",
		"postgres://${TAIL}":                      "postgres://u:a%23b@h/d",
		"postgres://u:${EMPTY}@h/d":               "postgres://u:@h/d",
		"postgres://me@corp:p@h/d":                "postgres://me%40corp:p@h/d",
		"postgres://u:p@h/d?application_name=a@b": "postgres://u:p@h/d?application_name=a@b",
		"postgres://h:1/d?password=a@b#c&x=1":     "postgres://h:1/d?password=a%40b%23c&x=1",
		"postgres:///d?host=/run/postgresql":      "postgres:///d?host=/run/postgresql",
	} {
		got, err := connected(written).URL("c")
		equal(t, []any{got, err}, []any{want, nil})
	}
}

func TestAwkwardPasswordsWorkAndStayHidden(t *testing.T) {
	for _, password := range []string{"p@ss", "a/b/", "x#y#", "100%", "a?b=c", "@/#%?:", `it's "a\b"`, "a b+c", "pässwörd", "12/34"} {
		t.Setenv("PASSWORD", password)
		t.Setenv("WHOLE", "postgres://u:"+password+"@h:1/d?x=1")
		for _, written := range []string{"postgres://u:" + password + "@h:1/d", "postgres://u:${PASSWORD}@h:1/d", "${WHOLE}", "postgres://u@h:1/d?password=${PASSWORD}"} {
			p := connected(written)
			address, err := p.URL("c")
			if err != nil {
				t.Fatal(err)
			}
			u, err := url.Parse(address)
			if err != nil {
				t.Fatal(err)
			}
			got, _ := u.User.Password()
			equal(t, []string{got + u.Query().Get("password"), u.Host, u.Path}, []string{password, "h:1", "/d"})
			equal(t, strings.Count(p.Mask(address), hidden), 1)
			for _, form := range []string{password, url.QueryEscape(password), strings.ReplaceAll(password, "'", "''")} {
				equal(t, p.Mask("<"+form+">"), "<***>")
			}
		}
	}
}

func TestAShortPasswordLeavesOtherWordsWhole(t *testing.T) {
	equal(t, connected("postgres://u:ab@h/d").Mask("table u:ab@h"), "table u:***@h")
}

func TestURLMistakesShowNoSecret(t *testing.T) {
	t.Setenv("EMPTY", "")
	for written, want := range map[string]string{
		"postgres://u:secret@${KMRUN_UNSET}/d": "the environment variable KMRUN_UNSET is not set\n  hint: set it, or give it a default with ${KMRUN_UNSET:-VALUE}",
		"postgres://u:se${cret@h/d":            "${ must begin ${NAME} or ${NAME:-default}",
		"${EMPTY:-secret":                      "a ${ has no closing }",
		"${EMPTY}":                             "the URL is empty",
	} {
		_, err := connected(written).URL("c")
		invalid(t, err, "kmrun.yaml:2:6: connection c: "+want)
	}
}
