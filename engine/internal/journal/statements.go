package journal

import (
	"context"
	"strconv"
	"time"

	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// storeSQL has a typed method for each of kmrun's own statements on a journal's store. They are explained in km/core.
type storeSQL struct {
	journal *Journal
	session driver.Session
}

func (j *Journal) onStore() storeSQL { return storeSQL{j, j.store} }

// operands are what those statements see. Only the methods of storeSQL fill them in.
type operands struct {
	store.Operands
	Journal, Context, ID, Condition string
	Position, After, Step           int64
	Subscribers                     []store.Subscriber
	These                           []module.Column
	Spans                           []span
}

func (s storeSQL) ask(ctx context.Context, file, name string, with operands) ([]module.Row, error) {
	j := s.journal
	with.Names, with.Journal, with.Context, with.ID = j.names, j.spec.Name, j.Project.Context, j.state.ID
	module.SetDialect(&with.Scope, j.names.Dialect)
	step, sql, err := j.Library.Core(&with.Scope).Render(file, name, &with)
	if err != nil || sql == "" {
		return nil, err
	}
	result, err := store.Fetch(ctx, s.session, sql, false)
	return result.Rows, store.Failure(step.Name, step.Pos, sql, false, err)
}

func (s storeSQL) do(ctx context.Context, file, name string, with operands) error {
	_, err := s.ask(ctx, file, name, with)
	return err
}

// about adds the table that a statement is about, and some of its columns.
func (s storeSQL) about(table dialect.TableName, with operands, columns ...dialect.Column) operands {
	d := s.journal.names.Dialect
	with.These = module.Columns(d, columns)
	with.Table, with.Kind, with.Columns = table.Quote(d), "TABLE", with.These
	return with
}

func (s storeSQL) readState(ctx context.Context) (state string, found bool, err error) {
	rows, err := s.ask(ctx, "journal", "read_journal", operands{})
	if len(rows) == 0 {
		return "", false, err
	}
	return rows[0]["state"], true, err
}

func (s storeSQL) insertState(ctx context.Context, state string) error {
	return s.do(ctx, "journal", "insert_journal", operands{Operands: store.Operands{State: state}})
}

func (s storeSQL) updateState(ctx context.Context, state string) error {
	return s.do(ctx, "journal", "update_journal", operands{Operands: store.Operands{State: state}})
}

func subscribersIn(rows []module.Row, err error) (subscribers []store.Subscriber, _ error) {
	for _, row := range rows {
		subscribers = append(subscribers, store.Subscriber{Mapping: row["mapping"], Target: row["target"], Table: row["source_table"], Position: store.Bigint(row["position"])})
	}
	return subscribers, err
}

func (s storeSQL) subscribers(ctx context.Context) ([]store.Subscriber, error) {
	return subscribersIn(s.ask(ctx, "journal", "read_subscribers", operands{}))
}

func (s storeSQL) addSubscribers(ctx context.Context, subscribers ...store.Subscriber) error {
	return s.do(ctx, "journal", "record_subscribers", operands{Subscribers: subscribers})
}

func (s storeSQL) replaceSubscribers(ctx context.Context, subscribers []store.Subscriber) error {
	if err := s.do(ctx, "journal", "forget_subscribers", operands{}); err != nil {
		return err
	}
	return s.addSubscribers(ctx, subscribers...)
}

func (s storeSQL) moveSubscriber(ctx context.Context, to store.Subscriber) error {
	return s.do(ctx, "journal", "move_subscriber", operands{Subscribers: []store.Subscriber{to}})
}

func (s storeSQL) forgetSubscriber(ctx context.Context, old store.Subscriber) error {
	return s.do(ctx, "journal", "forget_subscriber", operands{Subscribers: []store.Subscriber{old}})
}

func (s storeSQL) outsideSubscribers(ctx context.Context) ([]store.Subscriber, error) {
	return subscribersIn(s.ask(ctx, "outside", "read", operands{}))
}

func (s storeSQL) addOutside(ctx context.Context, subscriber store.Subscriber) error {
	return s.do(ctx, "outside", "record", operands{Subscribers: []store.Subscriber{subscriber}})
}

func (s storeSQL) forgetOutside(ctx context.Context, name string) error {
	return s.do(ctx, "outside", "forget", operands{Subscribers: []store.Subscriber{{Mapping: name}}})
}

func (s storeSQL) createCopy(ctx context.Context, table dialect.TableName, columns []dialect.Column) error {
	return s.do(ctx, "journal", "create_copy", s.about(table, operands{}, columns...))
}

func (s storeSQL) dropCopy(ctx context.Context, table dialect.TableName) error {
	return s.do(ctx, "store", "drop_work", s.about(table, operands{}))
}

// placeCopy makes room for a copy at a position. The condition included holds for a change that the copy has.
func (s storeSQL) placeCopy(ctx context.Context, changes dialect.TableName, position, after int64, included string) error {
	return s.do(ctx, "journal", "place_copy", s.about(changes, operands{Position: position, After: after, Condition: included}))
}

func (s storeSQL) anyLeftOut(ctx context.Context, changes dialect.TableName, upTo int64, included string) (bool, error) {
	rows, err := s.ask(ctx, "journal", "left_out", s.about(changes, operands{Position: upTo, Condition: included}))
	return len(rows) > 0, err
}

func (s storeSQL) backlog(ctx context.Context, changes dialect.TableName, after int64) (count int64, oldest time.Time, err error) {
	rows, err := s.ask(ctx, "journal", "backlog", s.about(changes, operands{Position: after}))
	if err != nil {
		return 0, oldest, err
	}
	return store.Bigint(rows[0]["backlog"]), commitTime(rows[0]["oldest"]), nil
}

func (s storeSQL) slices(ctx context.Context, changes dialect.TableName, after, transactions int64) ([]Slice, error) {
	rows, err := s.ask(ctx, "journal", "slices", s.about(changes, operands{After: after, Step: transactions}))
	cut := make([]Slice, len(rows))
	for i, row := range rows {
		cut[i] = Slice{UpTo: store.Bigint(row["upto"]), Changes: store.Bigint(row["changes"]), Oldest: commitTime(row["oldest"])}
	}
	return cut, err
}

// index lets a table's changes be read a little at a time.
func (s storeSQL) index(ctx context.Context, changes dialect.TableName) error {
	d := s.journal.names.Dialect
	return s.do(ctx, "journal", "index_changes", s.about(changes, operands{Condition: d.Ident(dialect.Shorten(d, changes.Name+"_position"))}))
}

func (s storeSQL) analyze(ctx context.Context, changes dialect.TableName) error {
	return s.do(ctx, "journal", "analyze_changes", s.about(changes, operands{}))
}

func (s storeSQL) reclaim(ctx context.Context, table dialect.TableName) error {
	return s.do(ctx, "journal", "reclaim", s.about(table, operands{}))
}

func (s storeSQL) countTransaction(ctx context.Context, changes dialect.TableName, position int64) (int64, error) {
	rows, err := s.ask(ctx, "journal", "count_transaction", s.about(changes, operands{Position: position}))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(rows[0]["changes"], 10, 64)
}

// change reads one change of a transaction, by its number.
func (s storeSQL) change(ctx context.Context, changes dialect.TableName, key []dialect.Column, position, number int64) (Change, error) {
	with := s.about(changes, operands{Position: position, Step: number}, key...)
	rows, err := s.ask(ctx, "journal", "one_change", with)
	change := Change{Position: position, Key: map[string]string{}}
	for _, row := range rows {
		change.Operation, change.CommittedAt = row["km_operation"], row["km_committed_at"]
		for _, c := range with.These {
			change.Key[c.Name] = row[c.Name]
		}
	}
	return change, err
}

func (s storeSQL) removeTransactions(ctx context.Context, changes dialect.TableName, spans []span) error {
	return s.do(ctx, "journal", "remove_transactions", s.about(changes, operands{Spans: spans}))
}

// spreadInitial gives the changes after a position the values of new columns, and removes the row that carried them.
func (s storeSQL) spreadInitial(ctx context.Context, changes dialect.TableName, columns []dialect.Column, after int64) error {
	with := s.about(changes, operands{Position: after}, columns...)
	if err := s.do(ctx, "journal", "spread_initial", with); err != nil {
		return err
	}
	return s.do(ctx, "journal", "remove_initial", with)
}

func (s storeSQL) purge(ctx context.Context, changes dialect.TableName, upTo int64) error {
	return s.do(ctx, "journal", "purge", s.about(changes, operands{Position: upTo}))
}

func (s storeSQL) purgeAll(ctx context.Context, changes dialect.TableName) error {
	return s.do(ctx, "journal", "purge_all", s.about(changes, operands{}))
}

func (s storeSQL) releaseView(ctx context.Context, view dialect.TableName) error {
	return s.do(ctx, "stream", "release_view", s.about(view, operands{}))
}
