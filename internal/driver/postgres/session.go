package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/sqltext"
)

type session struct {
	*connection // nil once the session is closed
	database    *database
	prepared    map[string]*prepared // by their SQL
}

func (s *session) failure(ctx context.Context, err error) error {
	return classify(ctx, err, s.IsClosed())
}

func (s *session) Exec(ctx context.Context, sql string) (int64, error) { return s.run(ctx, sql, nil) }

func (s *session) Query(ctx context.Context, sql string, to driver.Receiver) error {
	_, err := s.run(ctx, sql, to)
	return err
}

// run sends any number of statements in one round trip, and adds up the rows that they wrote.
func (s *session) run(ctx context.Context, sql string, to driver.Receiver) (written int64, err error) {
	if readsStdin(sql) {
		return 0, &driver.Error{Message: "COPY FROM STDIN has no input here; load the file with a mapping"}
	}
	runCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	inTransaction := s.TxStatus() != noTransaction
	var receiverErr error
	results := s.PgConn.Exec(runCtx, sql)
	for results.NextResult() {
		result := results.ResultReader()
		hasRows := result.FieldDescriptions() != nil
		if hasRows && to != nil && receiverErr == nil {
			// A cancel would abort an open transaction, so there the rest of the rows is read and dropped.
			if receiverErr = deliver(result, to); receiverErr != nil && !inTransaction {
				cancel()
			}
		}
		tag, _ := result.Close() // results reports the same error
		written += s.note(tag, hasRows)
	}
	err = results.Close()
	if receiverErr != nil {
		return 0, receiverErr
	}
	return written, s.failure(ctx, err)
}

// note takes in what a statement did, and returns how many rows it wrote.
func (s *session) note(tag pgconn.CommandTag, hasRows bool) int64 {
	switch command, _, _ := strings.Cut(tag.String(), " "); command {
	case "PREPARE":
		s.userPrepared = true
	case "DISCARD", "DEALLOCATE":
		s.tablesPrepared, s.prepared = false, nil
	case "SELECT": // also the tag of CREATE TABLE AS
		if !hasRows {
			return tag.RowsAffected()
		}
	case "INSERT", "UPDATE", "DELETE", "MERGE", "COPY":
		return tag.RowsAffected()
	}
	return 0
}

// readsStdin finds the one statement that would make the server wait for ever. A mistaken match only refuses a COPY.
func readsStdin(sql string) bool {
	if !mentionsStdin(sql) {
		return false
	}
	return slices.ContainsFunc(sqltext.Statements(sql), func(statement string) bool {
		tokens := sqltext.Tokens(statement)
		return tokens[0].Is("copy") && slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return t.Is("stdin") })
	})
}

// mentionsStdin looks in any letter case, without a copy of the text.
func mentionsStdin(sql string) bool {
	const word = "stdin"
	for i := range len(sql) - len(word) + 1 {
		if sql[i]|0x20 == 's' && sql[i+1]|0x20 == 't' && strings.EqualFold(sql[i:i+len(word)], word) {
			return true
		}
	}
	return false
}

func deliver(result *pgconn.ResultReader, to driver.Receiver) error {
	fields := result.FieldDescriptions()
	columns, _ := commonColumns(fields)
	return deliverAs(result, fields, columns, to)
}

func deliverAs(result *pgconn.ResultReader, fields []pgconn.FieldDescription, columns []dialect.Column, to driver.Receiver) error {
	if err := to.Columns(columns); err != nil {
		return err
	}
	values := make([]driver.Value, len(fields))
	for result.NextRow() {
		for i, text := range result.Values() {
			values[i] = driver.Value{Text: string(text), Null: text == nil}
			if fields[i].DataTypeOID == pgtype.BoolOID && text != nil {
				values[i].Text = strconv.FormatBool(values[i].Text == "t")
			}
		}
		if err := to.Row(values); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) Begin(ctx context.Context) error {
	if s.TxStatus() != noTransaction {
		return driver.ErrInTransaction
	}
	_, err := s.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ")
	return err
}

func (s *session) Commit(ctx context.Context) error {
	if s.TxStatus() == abortedTransaction {
		return cmp.Or(s.Rollback(ctx), error(driver.ErrAborted))
	}
	_, err := s.Exec(ctx, "COMMIT")
	return err
}

func (s *session) Rollback(ctx context.Context) error {
	if s.TxStatus() == noTransaction {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	_, err := s.Exec(ctx, "ROLLBACK")
	return err
}

func (s *session) Lock(ctx context.Context, name string, waiting func()) error {
	rows, err := driver.Fetch(ctx, s, lockCall("pg_try_advisory_lock", name))
	if err != nil || rows[0][0].Text == "true" {
		return err
	}
	if waiting != nil {
		waiting()
	}
	_, err = s.Exec(ctx, lockCall("pg_advisory_lock", name))
	return err
}

func (s *session) Unlock(ctx context.Context, name string) error {
	_, err := s.Exec(ctx, lockCall("pg_advisory_unlock", name))
	return err
}

// lockCall must give a name the same key in every version, or two versions of kmrun would not take turns.
func lockCall(function, name string) string {
	sum := sha256.Sum256([]byte("kmrun:" + name))
	return fmt.Sprintf("SELECT pg_catalog.%s(%d)", function, binary.BigEndian.Uint64(sum[:])>>1)
}

func (s *session) Close() error {
	if conn := s.connection; conn != nil {
		s.connection = nil
		_ = s.database.release(conn) // a socket is closed even if the server cannot be told
	}
	return nil
}
