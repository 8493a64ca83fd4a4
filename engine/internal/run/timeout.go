package run

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// timedOut is why a context has ended.
type timedOut struct {
	what  string
	limit time.Duration
}

func (t timedOut) Error() string { return fmt.Sprintf("%s timed out after %s", t.what, t.limit) }
func (timedOut) Unwrap() error   { return context.DeadlineExceeded }

// within limits the time of a run or a mapping, unless limit is 0.
func within(ctx context.Context, what string, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, limit, timedOut{what, limit})
}

// timeout is the time that a node's mappings have together.
func (s *schedule) timeout(n *node) (sum time.Duration) {
	for _, e := range n.entries {
		limit := e.Job.Mapping.Timeout
		if limit == 0 {
			limit = s.mappingTimeout
		}
		if limit == 0 {
			return 0
		}
		sum += limit
	}
	return sum
}

// whyEnded says why a run's context has ended.
func whyEnded(ctx context.Context) string {
	if timeout, ok := errors.AsType[timedOut](context.Cause(ctx)); ok {
		return timeout.Error()
	}
	return "the run was interrupted"
}
