package postgres

import (
	"bufio"
	"context"
	"io"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kmrun/kmrun/internal/driver"
)

// breather is how long messages may pile up in the socket. The server sends each by itself, and waking for each would
// cost more than decoding it.
const breather = 2 * time.Millisecond

type replication struct {
	conn     net.Conn
	frontend *pgproto3.Frontend
}

func (s *session) Replicate(ctx context.Context, command string) (driver.Replication, error) {
	config := s.database.config.Copy()
	config.RuntimeParams["replication"] = "database"
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return unhurriedConn{conn, bufio.NewReaderSize(&unhurriedReader{from: conn}, 4*bufferSize)}, nil
	}
	pg, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, classify(ctx, err, true)
	}
	taken, err := pg.Hijack()
	if err != nil {
		return nil, err
	}
	r := &replication{conn: taken.Conn, frontend: taken.Frontend}
	defer context.AfterFunc(ctx, r.Close)()
	err = r.send(&pgproto3.Query{String: command})
	for err == nil {
		var message pgproto3.BackendMessage
		if message, err = r.next(); err != nil {
			break
		}
		if _, started := message.(*pgproto3.CopyBothResponse); started {
			return r, nil
		}
	}
	r.Close()
	return nil, err
}

// next gives a message that is neither an error nor the end of the command.
func (r *replication) next() (pgproto3.BackendMessage, error) {
	message, err := r.frontend.Receive()
	switch message := message.(type) {
	case *pgproto3.ErrorResponse:
		return nil, classify(context.Background(), pgconn.ErrorResponseToPgError(message), message.SeverityUnlocalized == "FATAL")
	case *pgproto3.CommandComplete, *pgproto3.CopyDone:
		return nil, &driver.Error{Cause: driver.Disconnected, Message: "the server has stopped sending its log"}
	}
	return message, classify(context.Background(), err, true)
}

func (r *replication) Receive() ([]byte, error) {
	for {
		message, err := r.next()
		if err != nil {
			return nil, err
		}
		if data, ok := message.(*pgproto3.CopyData); ok {
			return data.Data, nil
		}
	}
}

func (r *replication) Send(message []byte) error { return r.send(&pgproto3.CopyData{Data: message}) }

func (r *replication) send(message pgproto3.FrontendMessage) error {
	encoded, err := message.Encode(nil)
	if err == nil {
		_ = r.conn.SetWriteDeadline(time.Now().Add(patience)) // if it is closed, the write says so
		_, err = r.conn.Write(encoded)
	}
	return classify(context.Background(), err, true)
}

func (r *replication) Stop() {
	_ = r.send(&pgproto3.Terminate{}) // a server that cannot be told has let go already
	_ = r.conn.SetReadDeadline(time.Now().Add(patience / 2))
}

func (r *replication) Close() { _ = r.conn.Close() }

type unhurriedConn struct {
	net.Conn
	reader io.Reader
}

func (c unhurriedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// unhurriedReader takes a breather after a read that has emptied the socket.
type unhurriedReader struct {
	from    io.Reader
	drained bool
}

func (r *unhurriedReader) Read(p []byte) (int, error) {
	if r.drained {
		time.Sleep(breather)
	}
	n, err := r.from.Read(p)
	r.drained = n < min(len(p), bufferSize/2)
	return n, err
}
