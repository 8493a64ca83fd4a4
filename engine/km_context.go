package engine

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/project"
	"github.com/kmrun/kmrun/internal/diag"
)

// ContextEntry is one thing that a KM's templates can read.
type ContextEntry struct {
	KM    string `json:"km"`
	Name  string `json:"name"`
	Value string `json:"value"`
}

// KMContext lists what the templates of a mapping's KMs see in a run that stores its flow. It changes nothing.
func (p *Project) KMContext(ctx context.Context, name string, opts RunOptions) ([]ContextEntry, error) {
	at := slices.IndexFunc(p.Mappings(), func(known string) bool { return strings.EqualFold(known, name) })
	if at < 0 {
		return nil, diag.Unknown(diag.Pos{}, "mapping", name, p.Mappings())
	}
	name = p.Mappings()[at]
	opts.Select = []string{"+" + name}
	jobs, err := p.project.Jobs(opts.request())
	if err != nil {
		return nil, p.project.Mask(err)
	}
	previewer := &executor.Previewer{Executor: p.project.Reader(), Run: project.NewRun(opts.request())}
	defer previewer.Executor.Close()
	var preview executor.Preview
	// A parent's plan only says what its target will look like, and the mapping's own error tells if that was needed.
	project.PreviewAll(ctx, previewer, jobs, func(i int, planned executor.Preview, failure error) {
		if jobs[i].Mapping.Name == name {
			preview, err = planned, failure
		}
	})
	entries := []ContextEntry{}
	planned := preview.Plan
	if planned == nil {
		return entries, p.project.Mask(err)
	}
	// A mistake in a template leaves its context whole, and that is just when it is wanted.
	for _, seen := range planned.Contexts {
		module.ListMembers("", reflect.ValueOf(seen.Data), func(path, value string) {
			entries = append(entries, ContextEntry{KM: seen.KM, Name: path, Value: p.project.Spec.Mask(value)})
		})
	}
	return entries, p.project.Mask(err)
}
