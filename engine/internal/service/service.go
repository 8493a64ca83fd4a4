package service

import (
	"cmp"
	"context"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/internal/diag"
)

// The defaults of Options.
const (
	DefaultTimeout     = 10 * time.Second
	DefaultMaxBody     = 1 << 20
	DefaultConnections = 8
)

const minToken = 16

// tokenPattern is what RFC 6750 lets a header carry.
var tokenPattern = regexp.MustCompile(`^[A-Za-z0-9._~+/-]+=*$`)

// Options set a handler's token and limits.
type Options struct {
	// Token is the bearer token that every request must bring. It has at least 16 characters.
	Token string
	// Timeout bounds a request, with its wait for a session and its statements.
	Timeout time.Duration
	// MaxBody is the largest request body, in bytes.
	MaxBody int
	// Connections is how many requests may use one database at a time.
	Connections int
	// Log hears why a request failed on the server's side, which its client is not told. The default is slog's.
	Log *slog.Logger
}

// Handler answers the requests for all of a project's services. It is safe for concurrent use.
type Handler struct {
	opts      Options
	token     []byte
	executor  *executor.Executor
	resources map[string]*resource
	pools     *pools
	document  []byte
}

// Open describes the services' tables, and has the databases read their statements, so that a mistake shows now.
func Open(ctx context.Context, e *executor.Executor, opts Options) (*Handler, error) {
	if len(opts.Token) < minToken || !tokenPattern.MatchString(opts.Token) {
		return nil, diag.Invalidf(diag.Pos{}, "a service needs a bearer token of at least %d letters, digits or . _ ~ + / -", minToken).
			WithHint("make one with `export KMRUN_TOKEN=$(openssl rand -hex 32)`")
	}
	opts.Timeout, opts.MaxBody = cmp.Or(max(opts.Timeout, 0), DefaultTimeout), cmp.Or(max(opts.MaxBody, 0), DefaultMaxBody)
	opts.Connections, opts.Log = cmp.Or(max(opts.Connections, 0), DefaultConnections), cmp.Or(opts.Log, slog.Default())
	resources, err := describeAll(ctx, e)
	if err != nil {
		return nil, err
	}
	h := &Handler{opts: opts, token: []byte(opts.Token), executor: e, resources: map[string]*resource{}, document: document(resources)}
	h.pools = startPools(e, resources, opts.Connections)
	for _, r := range resources {
		h.resources[r.spec.Name] = r
	}
	return h, nil
}

// Document gives the OpenAPI document of a project's services.
func Document(ctx context.Context, e *executor.Executor) ([]byte, error) {
	resources, err := describeAll(ctx, e)
	if err != nil {
		return nil, err
	}
	return document(resources), nil
}

// Close gives back the handler's sessions. No request may be running.
func (h *Handler) Close() { h.pools.close() }

// reply is an answer that has not been sent, so that a failure half way can still take its place.
type reply struct {
	status   int
	body     []byte
	location string
}

// call is one request to one service.
type call struct {
	*resource
	handler *Handler
	request *http.Request
	query   url.Values
	// path holds the segments after the service's name.
	path []string
}

var (
	jsonType = []string{"application/json"}
	noStore  = []string{"no-store"}
	noSniff  = []string{"nosniff"}
)

func (h *Handler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	ctx, cancel := context.WithTimeout(request.Context(), h.opts.Timeout)
	defer cancel()
	header := w.Header()
	answer, err := h.answer(ctx, header, request)
	if err != nil {
		answer = h.explain(ctx, request, err).reply()
	}
	if answer.location != "" {
		header.Set("Location", answer.location)
	}
	header["Cache-Control"] = noStore
	if answer.body != nil {
		header["Content-Type"], header["X-Content-Type-Options"], header["Content-Length"] = jsonType, noSniff, []string{strconv.Itoa(len(answer.body))}
	}
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body) // the client has gone
}

func (h *Handler) answer(ctx context.Context, header http.Header, request *http.Request) (reply, error) {
	scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if subtle.ConstantTimeCompare([]byte(token), h.token) != 1 || !strings.EqualFold(scheme, "Bearer") {
		header.Set("WWW-Authenticate", "Bearer")
		return reply{}, refuse(unauthorized, "send the header Authorization: Bearer TOKEN")
	}
	// An escaped slash belongs to a key's value, so the path is split before it is decoded.
	path := strings.Split(strings.TrimPrefix(request.URL.EscapedPath(), "/"), "/")
	for i, segment := range path {
		path[i], _ = url.PathUnescape(segment) // EscapedPath gives only valid escapes
	}
	c := call{resource: h.resources[path[0]], handler: h, request: request, path: path[1:]}
	var routes []route
	switch {
	case len(path) == 1 && path[0] == "openapi.json":
		routes = documentRoutes
	case c.resource == nil:
		return reply{}, refuse(notFound, "there is no such service; /openapi.json lists them")
	case len(c.path) == 0 && c.spec.Journal == nil:
		routes = c.tableRoutes
	case len(c.path) == max(len(c.key), 1):
		routes = c.rowRoutes
	default:
		return reply{}, refuse(notFound, "the path is not of the form %s", c.rowPath())
	}
	var allowed []string
	for _, r := range routes {
		if r.method == request.Method || r.method == http.MethodGet && request.Method == http.MethodHead {
			return c.follow(ctx, r)
		}
		allowed = append(allowed, r.method)
	}
	header.Set("Allow", strings.Join(allowed, ", "))
	return reply{}, refuse(notAllowed, "this path takes only %s", strings.Join(allowed, ", "))
}

// route is what one method does on a kind of path.
type route struct {
	method string
	do     func(*call, context.Context) (reply, error)
}

var documentRoutes = []route{{http.MethodGet, func(c *call, _ context.Context) (reply, error) {
	return reply{status: http.StatusOK, body: c.handler.document}, nil
}}}

func (c *call) follow(ctx context.Context, r route) (_ reply, err error) {
	if raw := c.request.URL.RawQuery; raw != "" {
		if c.query, err = url.ParseQuery(raw); err != nil {
			return reply{}, refuse(badRequest, "the query is not of the form name=value&name=value, percent-encoded")
		}
	}
	if r.method != http.MethodGet {
		if err := c.noMoreParameters(); err != nil {
			return reply{}, err
		}
	}
	return r.do(c, ctx)
}

// parameter takes a parameter that may be given once out of the query.
func (c *call) parameter(name string) (text string, given bool, err error) {
	values := c.query[name]
	delete(c.query, name)
	switch len(values) {
	case 0:
		return "", false, nil
	case 1:
		return values[0], true, nil
	}
	return "", false, refuse(badRequest, "%s is given more than once", name)
}

// noMoreParameters refuses what has not been taken, since ignoring a mistyped filter would give the wrong rows.
func (c *call) noMoreParameters() error {
	for name := range c.query {
		return refuse(badRequest, "this operation has no parameter %s", shown(name))
	}
	return nil
}

// shown quotes the start of a client's text.
func shown(text string) string { return fmt.Sprintf("%.60q", text) }
