package engine

import (
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/starter"
)

// KMStep is a step or a fragment of a KM, as it is written.
type KMStep struct {
	Name       string `json:"name"`
	Phase      string `json:"phase,omitempty"`
	Attributes string `json:"attributes,omitempty"`
	Place      string `json:"place"` // file:line
	Template   string `json:"template"`
	Comment    string `json:"comment,omitempty"`
}

func kmStep(written module.Written, phase module.Phase) KMStep {
	return KMStep{Name: written.Name, Phase: string(phase), Attributes: written.Attributes, Place: written.Pos.String(), Template: written.Text, Comment: written.Comment}
}

// KMs describes the built-in KMs and those of the project in dir, which need not hold one.
func KMs(dir string) ([]KM, error) {
	modules, err := module.NewLibrary(dir).All()
	kms := make([]KM, len(modules))
	for i, m := range modules {
		kms[i] = KM{Kind: string(m.Kind), Name: m.Name, Description: m.Description, File: m.File, BuiltIn: m.BuiltIn,
			Extends: m.Extends.Text, Source: m.Source, Options: []KMOption{}}
		for _, option := range m.Options {
			kms[i].Options = append(kms[i].Options, KMOption{Name: option.Name, Type: option.Type, Default: option.Default.Text, Values: option.Values,
				Required: option.Required, Help: option.Help})
		}
		for _, step := range m.Steps {
			kms[i].Steps = append(kms[i].Steps, kmStep(step.Written, step.Phase))
		}
		for _, fragment := range m.Fragments() {
			kms[i].Fragments = append(kms[i].Fragments, kmStep(fragment, ""))
		}
	}
	return kms, err
}

// NewKM writes a working KM, KIND/NAME, into the project in dir, and gives its file's path there. It extends a KM if
// one is named, or if it takes a built-in's place. It never replaces a file.
func NewKM(dir, name, extends string) (string, error) { return starter.Write(dir, name, extends) }
