package core

import (
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// These are the statements of files.sql, incremental.sql, feed.sql and stream.sql in km/core, where each is explained.

func (c SQL) SupersedeByFile() step.List {
	return c.render("files", "supersede_by_file", operands{})
}

func (c SQL) Horizon() step.List { return c.render("incremental", "horizon", operands{}) }

func (c SQL) LocalHorizon() step.List {
	return c.render("incremental", "local_horizon", operands{})
}

func (c SQL) Ceiling(query string, column []module.Column) step.List {
	return c.render("incremental", "ceiling", operands{Query: query, These: column})
}

func (c SQL) PassedOver(query, from string, column []module.Column) step.List {
	return c.render("incremental", "passed_over", operands{Query: query, Value: from, These: column})
}

func (c SQL) Writers(table, marker string) step.List {
	return c.render("incremental", "writers", operands{Table: table, Value: marker})
}

func (c SQL) Pause() step.List { return c.render("incremental", "pause", operands{}) }

func (c SQL) UnseenWriters() step.List {
	return c.render("incremental", "unseen_writers", operands{})
}

func (c SQL) Watermark(rows, horizon string, column []module.Column) step.List {
	return c.render("incremental", "watermark", operands{Table: rows, Value: horizon, These: column})
}

func (c SQL) Unseen(rows, remembered string, compared, passed []module.Column) string {
	return c.render("incremental", "unseen", operands{Table: rows, Others: remembered, These: compared, Passed: passed}).SQL()
}

func (c SQL) ForgetBoundary(table, floor string, column []module.Column) step.List {
	return c.write("incremental", "forget_boundary", operands{Table: table, Value: floor, These: column})
}

func (c SQL) Offered(rows, waiting string, columns []module.Column) string {
	return c.render("incremental", "offered", operands{Table: rows, Others: waiting, These: columns}).SQL()
}

func (c SQL) Unmatched(offered, matched string, columns []module.Column) string {
	return c.render("incremental", "unmatched", operands{Table: offered, Query: matched, These: columns}).SQL()
}

func (c SQL) ReadWindow(feed *Feed, columns []module.Column) string {
	return c.render("feed", "window", operands{Feed: feed, These: columns}).SQL()
}

func (c SQL) Truncates(feed *Feed) step.List {
	return c.render("feed", "truncates", operands{Feed: feed})
}

func (c SQL) CountChanges(feed *Feed) step.List {
	return c.render("feed", "count", operands{Feed: feed})
}

func (c SQL) TruncateFlow(at *Feed, stored, condition string) step.List {
	return c.render("feed", "truncate", operands{Feed: at, Stored: stored, Condition: condition})
}

func (c SQL) DropFixed(broken string) step.List {
	return c.render("feed", "drop_fixed", operands{Condition: broken})
}

func (c SQL) DropMisjudged(broken, upTo string) step.List {
	return c.render("feed", "drop_misjudged", operands{Condition: broken, Value: upTo})
}

func (c SQL) KeepFirst() step.List { return c.render("feed", "keep_first", operands{}) }

func (c SQL) GoneKeys() string { return c.render("feed", "gone_keys", operands{}).SQL() }

func (c SQL) Collapse(feed *Feed) step.List {
	return c.render("feed", "collapse", operands{Feed: feed})
}

func (c SQL) Spare(outside string) step.List {
	return c.render("feed", "spare", operands{Others: outside})
}

func (c SQL) WalkIndex() step.List { return c.render("feed", "walk_index", operands{}) }

func (c SQL) WaitingChanges(feed *Feed, stateTable, target string, columns []module.Column) string {
	return c.render("stream", "waiting", operands{Feed: feed, Table: stateTable, Value: target, These: columns}).SQL()
}

func (c SQL) CreateView(feed *Feed, name, waiting, changes, live string, keyed bool) step.List {
	return c.write("stream", "view", operands{Feed: feed, Table: name, Query: waiting, Changes: changes, Condition: live, Keyed: keyed})
}

func (c SQL) DropView(name string) step.List {
	return c.render("stream", "drop_view", operands{Table: name})
}

func (c SQL) ReleaseView(name string) step.List {
	return c.render("stream", "release_view", operands{Table: name})
}

func (c SQL) Refresh(view string) step.List {
	return c.render("stream", "refresh", operands{Table: view})
}

// Feed is a window of a journal, as km/core/feed.sql sees it.
type Feed struct {
	Changes, Copy, CopiedAt string
	After, Head, CopyAt     int64
	Key                     []module.Column
	Skips                   []store.Skip
	// Spelled means that two spellings of one key, such as 1.0 and 1.00, have to be told apart.
	Spelled bool
	// Distinct is key or transaction: of the changes that share it, only the last is read. It is empty for a log.
	Distinct string
	// Totalled means that every row of the window reaches the flow, and no other does. Each then counts all the window's
	// changes in place of its own, which is cheaper.
	Totalled bool
	// Hot means that each key is likely to have many changes, so that finding its last pays before they are sorted.
	Hot bool
	// Last means that only the last change of each key is wanted, and Reborn means that it matters even so whether a key was deleted on the way.
	// Position, Sequence and At place one truncate.
	Last, Removes, Reborn bool
	Position, Sequence    int64
	At                    string
}
