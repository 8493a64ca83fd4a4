package trino

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/kmrun/kmrun/internal/driver"
)

const (
	// patience is how long a server may take to answer a request to stop a statement.
	patience = 10 * time.Second
	// queuedPath starts the address at which a statement that was just submitted is polled or cancelled.
	queuedPath = "/v1/statement/queued/"
)

// submission is a statement on its way to the server. Trino answers it with an ID and an address, and starts it only
// when that address is first polled. In between, the statement is known and cannot yet have done anything.
type submission struct {
	record func(driver.Ticket) error
	ticket driver.Ticket
	// refusal is what record returned.
	refusal error
}

type submissionKey struct{}

// ticketing reads each statement's ticket off the server's first answer, which the library keeps to itself.
type ticketing struct{ *http.Transport }

func (t ticketing) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(request)
	sent, _ := request.Context().Value(submissionKey{}).(*submission)
	if err != nil || sent == nil || request.Method != http.MethodPost || response.StatusCode != http.StatusOK {
		return response, err
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	var answer struct{ ID, NextURI string }
	if err := json.Unmarshal(body, &answer); err != nil {
		return nil, fmt.Errorf("the answer is not Trino's: %w", err)
	}
	next, err := url.Parse(answer.NextURI)
	if err != nil {
		return nil, err
	}
	sent.ticket = (driver.Ticket{ID: answer.ID, Server: request.URL.Host, Handle: next.Path})
	if sent.record != nil {
		sent.refusal = sent.record(sent.ticket)
		if sent.refusal != nil {
			return nil, sent.refusal
		}
	}
	return response, nil
}

// cancel asks the server to end a statement, or to refuse it if it is yet to start. The handle is all the authority
// that this takes.
func (d *database) cancel(ctx context.Context, ticket driver.Ticket) error {
	if !strings.HasPrefix(ticket.Handle, queuedPath) {
		return nil
	}
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer done()
	request, err := http.NewRequestWithContext(ctx, http.MethodDelete, d.server+ticket.Handle, nil)
	if err != nil {
		return err
	}
	response, err := d.client.Do(request)
	if err != nil {
		return disconnected(err)
	}
	// A server that has forgotten the statement has ended it.
	if code := response.StatusCode; code >= http.StatusMultipleChoices && code != http.StatusNotFound && code != http.StatusGone {
		err = disconnected(fmt.Errorf("asked to stop query %s, it answered %s", ticket.ID, response.Status))
	}
	return errors.Join(err, response.Body.Close())
}
