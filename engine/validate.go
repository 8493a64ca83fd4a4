package engine

import (
	"context"

	"github.com/kmrun/kmrun/engine/internal/validate"
)

// Verdict is what became of one mapping's SQL: it has mistakes, or it could not be checked, or it is right.
type Verdict struct {
	Mapping             string
	Mistakes, Unchecked error
	// OnModels says why its connections could not check it, if it has passed against the models in their place.
	OnModels error
}

// ValidateSQL has a database judge the SQL of the chosen mappings, and changes nothing. A mapping's own connections do
// that if they can be reached and offline is not set. Otherwise embedded DuckDB stands in, with the tables of the
// project's models. The error holds all the mistakes.
func (p *Project) ValidateSQL(ctx context.Context, opts RunOptions, offline bool) ([]Verdict, error) {
	var verdicts []Verdict
	judged, err := validate.All(ctx, p.project, opts.request(), offline)
	for _, v := range judged {
		verdicts = append(verdicts, Verdict(v))
	}
	return verdicts, err
}
