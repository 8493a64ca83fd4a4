package engine

import (
	"context"
	"io"
	"time"

	"github.com/kmrun/kmrun/engine/internal/docs"
)

// DocsOptions steer Docs.
type DocsOptions struct {
	// Offline opens no connection. Tables are then known from their models.
	Offline bool
	// Dialects are as for PlanOffline, and count for the mappings that are planned without a connection.
	Dialects map[string]string
	// Now is the page's date, and the clock in its SQL. The default is the present.
	Now time.Time
}

// Docs writes one HTML page that describes the project, and changes nothing. It does without a connection that it
// cannot reach, and returns what the page therefore lacks.
func (p *Project) Docs(ctx context.Context, w io.Writer, opts DocsOptions) (lacks []string, err error) {
	return docs.Write(ctx, p.project, w, docs.Options(opts))
}
