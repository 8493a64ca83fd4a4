package service

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

const (
	defaultPage = 100
	// maxPageBytes ends a page of large rows early.
	maxPageBytes = 8 << 20
	// maxFilterValues bounds the values of all of a request's filters.
	maxFilterValues = 500
)

// operators follow a column's name and a dot in a filter.
var operators = []string{"eq", "ne", "lt", "le", "gt", "ge", "null"}

var asOfColumn = column{Column: dialect.Column{Name: "as_of", Type: flow.InstantType}}

// errPageFull stops a result once the row after a page has been seen.
var errPageFull = errors.New("the page is full")

func (c *call) get(ctx context.Context) (_ reply, err error) {
	op := operation{action: "get"}
	if op.key, err = c.parseKey(c.path); err != nil {
		return reply{}, err
	}
	if op.asOf, err = c.asOf(); err != nil {
		return reply{}, err
	}
	if err := c.noMoreParameters(); err != nil {
		return reply{}, err
	}
	row, err := c.find(ctx, &op)
	if err == nil && row == nil {
		err = errNoRow
	}
	return reply{status: http.StatusOK, body: row}, err
}

var errNoRow = refuse(notFound, "there is no row with this key")

func (r *resource) find(ctx context.Context, op *operation) (row []byte, err error) {
	if r.batcher != nil && op.asOf == "" {
		if row, err := r.together(ctx, op); err == nil {
			return row, nil
		}
	}
	if err := r.pool.enter(ctx); err != nil {
		return nil, err
	}
	defer r.pool.leave()
	err = r.pool.read(ctx, func(s session) (err error) {
		row, err = r.fetch(ctx, s, op)
		return err
	})
	return row, err
}

// fetch gives the row that a get finds, or nil.
func (r *resource) fetch(ctx context.Context, s session, op *operation) (row []byte, err error) {
	err = r.run(ctx, s, op, r.oneRow(&row))
	return row, err
}

func (r *resource) oneRow(row *[]byte) driver.Receiver {
	return rows{len(r.columns), func(values []driver.Value) error {
		if *row != nil {
			return r.repeatedKey()
		}
		*row = appendRow(make([]byte, 0, 256), r.columns, values)
		return nil
	}}
}

func (r *resource) repeatedKey() error {
	return fmt.Errorf("more than one row has the same %s; give service %s a key that is unique", listNames(r.key), r.spec.Name)
}

func (r *resource) parseKey(texts []string) ([]assignment, error) {
	key := make([]assignment, len(r.key))
	for i, c := range r.key {
		text, err := c.parse(texts[i])
		if err != nil {
			return nil, err
		}
		key[i] = assignment{c, driver.Value{Text: text}}
	}
	return key, nil
}

func (c *call) asOf() (string, error) {
	text, given, err := c.parameter("as_of")
	switch {
	case !given:
		return "", err
	case !c.history:
		return "", refuse(badRequest, "as_of needs a history, and service %s has none", c.spec.Name)
	}
	return asOfColumn.parse(text)
}

func (c *call) pageSize() (int, error) {
	text, given, err := c.parameter("limit")
	if !given {
		return min(defaultPage, c.spec.MaxPage), err
	}
	size, err := strconv.Atoi(text)
	if err != nil || size < 1 || size > c.spec.MaxPage {
		return 0, refuse(badRequest, "limit must be from 1 to %d", c.spec.MaxPage)
	}
	return size, nil
}

func (c *call) list(ctx context.Context) (reply, error) {
	size, sizeErr := c.pageSize()
	asOf, asOfErr := c.asOf()
	after, afterErr := c.after()
	filters, filterErr := c.filters()
	if err := errors.Join(sizeErr, asOfErr, afterErr, filterErr); err != nil {
		return reply{}, err
	}
	// One more row tells whether there is another page.
	op := operation{action: "list", asOf: asOf, after: after, filters: filters, limit: strconv.Itoa(size + 1)}
	if err := c.pool.enter(ctx); err != nil {
		return reply{}, err
	}
	defer c.pool.leave()
	var body []byte
	err := c.pool.read(ctx, func(s session) (err error) {
		body, err = c.page(ctx, s, &op, size)
		return err
	})
	return reply{status: http.StatusOK, body: body}, err
}

func (r *resource) page(ctx context.Context, s session, op *operation, size int) ([]byte, error) {
	out, count := []byte(`{"rows":[`), 0
	var last []string
	err := r.run(ctx, s, op, rows{len(r.columns), func(values []driver.Value) error {
		key := make([]string, len(r.key))
		for i, c := range r.key {
			key[i] = spell(values[slices.Index(r.columns, c)].Text, c.Type)
		}
		switch {
		case slices.Equal(key, last): // the next page would start after both
			return r.repeatedKey()
		case count == size || len(out) > maxPageBytes:
			return errPageFull
		case count > 0:
			out = append(out, ',')
		}
		out, last, count = appendRow(out, r.columns, values), key, count+1
		return nil
	}})
	if !errors.Is(err, errPageFull) {
		return append(out, `],"next":null}`...), err
	}
	cursor, _ := json.Marshal(last) // strings always encode
	return fmt.Appendf(out, `],"next":%q}`, base64.RawURLEncoding.EncodeToString(cursor)), nil
}

func (c *call) after() ([]assignment, error) {
	text, given, err := c.parameter("after")
	if !given {
		return nil, err
	}
	var key []string
	if cursor, err := base64.RawURLEncoding.DecodeString(text); err != nil || json.Unmarshal(cursor, &key) != nil || len(key) != len(c.key) {
		return nil, refuse(badRequest, "after must be the `next` of an earlier page")
	}
	return c.parseKey(key)
}

// filters reads all that is left of the query.
func (c *call) filters() ([]filter, error) {
	var filters []filter
	total := 0
	for _, name := range slices.Sorted(maps.Keys(c.query)) {
		total += len(c.query[name])
		if total > maxFilterValues {
			return nil, refuse(badRequest, "the filters have more than %d values", maxFilterValues)
		}
		f, err := c.filter(name, c.query[name])
		if err != nil {
			return nil, err
		}
		filters = append(filters, f)
	}
	return filters, nil
}

func (r *resource) filter(name string, texts []string) (filter, error) {
	f := filter{column: r.byName[name], operator: "eq"}
	if dot := strings.LastIndex(name, "."); f.column == nil && dot >= 0 {
		f.column, f.operator = r.byName[name[:dot]], name[dot+1:]
	}
	switch {
	case f.column == nil:
		return f, refuse(badRequest, "there is no column or parameter %s; %s", shown(name), diag.Suggest(fmt.Sprintf("%.60s", name), slices.Sorted(maps.Keys(r.byName))))
	case !slices.Contains(operators, f.operator):
		return f, refuse(badRequest, "%s is not one of the operators %s", shown(f.operator), strings.Join(operators, ", "))
	case len(texts) > 1 && f.operator != "eq" && f.operator != "ne":
		return f, refuse(badRequest, "%s is given more than once", name)
	case f.operator == "null" && texts[0] == "true":
		return f, nil
	case f.operator == "null" && texts[0] == "false":
		f.operator = "not_null"
		return f, nil
	case f.operator == "null":
		return f, refuse(badRequest, "%s must be true or false", name)
	case !f.column.comparable():
		return f, refuse(badRequest, "%s is %s, which only .null can filter", f.column.Name, f.column.Type)
	}
	for _, text := range texts {
		value, err := f.column.parse(text)
		if err != nil {
			return f, err
		}
		f.values = append(f.values, value)
	}
	return f, nil
}
