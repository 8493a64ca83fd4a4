package engine

import (
	"github.com/kmrun/kmrun/engine/module"
)

// KMs describes the built-in KMs and those of the project in dir, which need not hold one.
func KMs(dir string) ([]KM, error) {
	modules, err := module.NewLibrary(dir).All()
	kms := make([]KM, len(modules))
	for i, m := range modules {
		kms[i] = KM{Kind: string(m.Kind), Name: m.Name, Description: m.Description, File: m.File, BuiltIn: m.BuiltIn,
			Extends: m.Extends.Text, Source: m.Source, Options: []KMOption{}}
		for _, option := range m.Options {
			kms[i].Options = append(kms[i].Options, KMOption{Name: option.Name, Type: option.Type, Default: option.Default.Text, Values: option.Values, Help: option.Help})
		}
	}
	return kms, err
}
