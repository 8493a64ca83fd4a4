package engine

import (
	"context"

	"github.com/kmrun/kmrun/engine/internal/service"
)

// Types for serving a project's services.
type (
	// ServiceOptions hold the bearer token, and the limits on a request.
	ServiceOptions = service.Options
	// ListenOptions say where Serve listens, and whether with TLS.
	ListenOptions = service.Listening
	// Handler is an http.Handler for a project's services. It has to be closed before its project.
	Handler = service.Handler
)

// The defaults of ListenOptions and ServiceOptions.
const (
	DefaultServiceAddress     = service.DefaultAddress
	DefaultServiceTimeout     = service.DefaultTimeout
	DefaultServiceMaxBody     = service.DefaultMaxBody
	DefaultServiceConnections = service.DefaultConnections
)

// Handler publishes the project's services on a server of the caller's.
func (p *Project) Handler(ctx context.Context, opts ServiceOptions) (*Handler, error) {
	h, err := service.Open(ctx, p.project.Executor, opts)
	return h, p.project.Mask(err)
}

// Serve publishes the project's services until ctx ends, which is no error.
func (p *Project) Serve(ctx context.Context, listen ListenOptions, opts ServiceOptions) error {
	endpoint, err := listen.Check()
	if err != nil {
		return err
	}
	h, err := p.Handler(ctx, opts)
	if err != nil {
		return err
	}
	defer h.Close()
	return endpoint.Serve(ctx, h)
}

// OpenAPI describes the project's services, as JSON. It reads the catalogs of their connections.
func (p *Project) OpenAPI(ctx context.Context) ([]byte, error) {
	document, err := service.Document(ctx, p.project.Executor)
	return document, p.project.Mask(err)
}
