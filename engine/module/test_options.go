package module

import (
	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/mapping"
)

// TestOptions gives each set of options under which the KM is tested. There is always one, which may be empty.
func (m *Module) TestOptions() [][]mapping.Field {
	if m.testOptions == nil {
		return [][]mapping.Field{nil}
	}
	return m.testOptions
}

func (m *Module) setTestOptions(v mapping.Value) error {
	for _, item := range items(v) {
		if item.Kind != mapping.Map {
			return diag.Invalidf(item.Pos, "test_options is a map of options, or a list of such maps")
		}
		m.testOptions = append(m.testOptions, item.Fields)
	}
	return nil
}
