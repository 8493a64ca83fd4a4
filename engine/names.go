package engine

import (
	"maps"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/project"
)

// Names are what a command line can refer to.
type Names struct {
	Mappings, Tags, Journals, Contexts, Connections, Vars []string
	// KMs are KIND/NAME.
	KMs []string
}

// NamesIn gives the names that can be read from a folder, whatever mistakes its project has. It opens no connection.
func NamesIn(dir, context string) Names {
	spec, _ := mapping.Load(dir, mapping.Options{Context: context})
	p := &Project{&project.Project{Spec: spec}}
	names := Names{Mappings: p.Mappings(), Journals: p.Journals(), Contexts: spec.Contexts, Connections: spec.Connections()}
	for _, m := range spec.Mappings {
		names.Tags = append(names.Tags, m.Tags...)
	}
	names.Tags = slices.Compact(slices.Sorted(slices.Values(names.Tags)))
	names.Vars = slices.Sorted(maps.Keys(spec.Vars))
	kms, _ := module.NewLibrary(dir).All()
	for _, km := range kms {
		names.KMs = append(names.KMs, string(km.Kind)+"/"+km.Name)
	}
	return names
}

// MappingFiles gives the file of each mapping, as a path in the project.
func (p *Project) MappingFiles() map[string]string {
	files := map[string]string{}
	for _, m := range p.project.Spec.Mappings {
		files[m.Name] = m.Pos.File
	}
	return files
}
