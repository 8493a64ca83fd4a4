package main

import (
	"embed"
	"strings"
	"text/template"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{"each": each}).ParseFS(templateFiles, "templates/*"))

// each puts every name in the place of # in a pattern.
func each(pattern, separator string, names []string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = strings.ReplaceAll(pattern, "#", name)
	}
	return strings.Join(parts, separator)
}

// render fills a template, and gives nothing for no name. The templates and their data are this program's own, so an
// error is a bug in it.
func render[T any](name string, data T) string {
	if name == "" {
		return ""
	}
	var text strings.Builder
	if err := templates.ExecuteTemplate(&text, name, data); err != nil {
		panic(err)
	}
	return text.String()
}

// scene is what the templates of mappings and baselines see.
type scene struct {
	dataset
	// Source is the table that a baseline reads, and Table the target's name in dw (kmrun's) and base (the baseline's).
	Source, Table string
	// File is the source's path, if it is a file.
	File     string
	Postgres bool
}

// The clocks of the two days' runs. The baselines use them too, so that histories can be compared to the microsecond.
const firstClock, secondClock = "2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z"

func (scene) FirstClock() string  { return firstClock }
func (scene) SecondClock() string { return secondClock }

// From is the same scene with another source.
func (s scene) From(source string) scene {
	s.Source = source
	return s
}
