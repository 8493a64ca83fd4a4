package driver

import (
	"context"
	"errors"
	"io"
)

// errReceiverStopped is what the sending end of a pipe is told when the receiving end has failed.
var errReceiverStopped = errors.New("the receiver has stopped")

// Pipe runs an export and an import side by side, and returns how many rows arrived.
func Pipe(ctx context.Context, send func(context.Context, io.Writer) error, receive func(io.Reader) (int64, error)) (int64, error) {
	sending, stop := context.WithCancel(ctx)
	defer stop()
	r, w := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		err := send(sending, w)
		sent <- err
		w.CloseWithError(err)
	}()
	rows, err := receive(r)
	// Whichever end failed first has the cause, and the other only an echo of it.
	select {
	case sendErr := <-sent:
		if sendErr != nil {
			return 0, sendErr
		}
	default:
		r.CloseWithError(errReceiverStopped)
		if err != nil {
			stop()
		}
		if sendErr := <-sent; err == nil {
			err = sendErr
		}
	}
	return rows, err
}
