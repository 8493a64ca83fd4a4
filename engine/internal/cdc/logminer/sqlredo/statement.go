package sqlredo

import (
	"errors"
	"strings"
)

// Verb says what a statement does.
type Verb int

// The verbs.
const (
	Insert Verb = iota + 1
	Update
	Delete
	// Locate picks the row whose LOB, XML or long text the log's next records write.
	Locate
)

// ErrMismatch means that LogMiner could not name a statement's table or columns, and gave numbers and raw bytes instead.
var ErrMismatch = errors.New("LogMiner's dictionary does not match the redo")

// ErrNoRow means that a write to a LOB does not say whose it is.
var ErrNoRow = errors.New("it names no row")

// Statement is one parsed statement. Names are spelled as in Oracle's catalog.
type Statement struct {
	Verb          Verb
	Schema, Table string
	// Where is the row as it was, and Set what was written to it. A column that is in neither is unknown.
	Where, Set []Pair
}

// Pair is a column and its value.
type Pair struct {
	Column string
	Value
}

type parser struct {
	scanner
	*Statement
}

func (s *Statement) begin(sql string) parser {
	*s = Statement{Where: s.Where[:0], Set: s.Set[:0]}
	p := parser{scanner{source: sql}, s}
	p.advance()
	return p
}

// Parse reads an insert, an update or a delete. It reuses the statement's memory.
func (s *Statement) Parse(sql string) error {
	p := s.begin(sql)
	switch {
	case p.skip("insert"):
		p.insert()
	case p.skip("update"):
		s.Verb = Update
		p.table()
		p.expect("set")
		for more := true; more; more = p.skip(",") {
			p.alias()
			column := p.take(name, "a column")
			p.expect("=")
			s.Set = append(s.Set, Pair{column, p.value()})
		}
		p.where()
	case p.skip("delete"):
		s.Verb = Delete
		p.expect("from")
		p.table()
		p.where()
	default:
		p.fail("insert, update or delete")
	}
	return p.finish()
}

func (p *parser) finish() error {
	p.skip(";")
	if p.kind != end {
		p.fail("the statement's end")
	}
	return p.result()
}

// ParseLocator reads what starts a write to a LOB, XML or a long text. That is a query inside a block, or an update with a
// bind variable, which may itself be inside a string.
func (s *Statement) ParseLocator(sql string) error {
	p := s.begin(sql)
	for !p.skip("select") {
		switch {
		case p.is("update"):
			return s.Parse(sql[p.start:])
		case p.kind == quoted && strings.HasPrefix(p.text, "update "):
			return s.Parse(p.text)
		case p.kind == end || p.kind == broken:
			return ErrNoRow
		}
		p.advance()
	}
	s.Verb = Locate
	p.alias()
	s.Set = append(s.Set, Pair{Column: p.take(name, "a column")})
	if p.skip("into") {
		p.take(word, "a variable")
	}
	p.expect("from")
	p.table()
	p.where()
	return p.result()
}

func (p *parser) result() error {
	if p.err == nil && (isNumbered(p.Table, "OBJ# ") || hasNumberedColumn(p.Where) || hasNumberedColumn(p.Set)) {
		return ErrMismatch
	}
	return p.err
}

func isNumbered(name, prefix string) bool {
	digits, has := strings.CutPrefix(name, prefix)
	return has && digits != "" && strings.Trim(digits, "0123456789") == ""
}

// hasNumberedColumn spares a real column of such a name, whose values are not all raw.
func hasNumberedColumn(pairs []Pair) bool {
	for i := range pairs {
		if pairs[i].Form == Hex && isNumbered(pairs[i].Column, "COL ") {
			return true
		}
	}
	return false
}

func (p *parser) insert() {
	p.insertColumns()
	p.values("(", p.Set)
	p.expect(")")
}

func (p *parser) insertColumns() {
	p.Verb = Insert
	p.expect("into")
	p.table()
	p.expect("(")
	for more := true; more; more = p.skip(",") {
		p.alias()
		p.Set = append(p.Set, Pair{Column: p.take(name, "a column")})
	}
	p.expect(")")
	p.expect("values")
}

// values reads one for each pair. The first follows the separator, and the others a comma.
func (p *parser) values(separator string, pairs []Pair) {
	for i := 0; i < len(pairs) && p.err == nil; i++ {
		p.expect(separator)
		pairs[i].Value, separator = p.value(), ","
	}
}

// table also passes over the one-letter alias that comes with XML and object columns.
func (p *parser) table() {
	p.Schema = p.take(name, "a schema")
	p.expect(".")
	p.Table = p.take(name, "a table")
	if p.kind == word && len(p.text) == 1 {
		p.advance()
	}
}

func (p *parser) alias() {
	if p.kind == word && len(p.text) == 1 {
		p.advance()
		p.expect(".")
	}
}

func (p *parser) where() {
	for more := p.skip("where"); more; more = p.skip("and") {
		p.alias()
		if p.skip("ROWID") {
			p.expect("=")
			p.take(quoted, "a ROWID")
			continue
		}
		pair := Pair{Column: p.take(name, "a column"), Value: Value{Form: Null}}
		if p.skip("=") {
			pair.Value = p.value()
		} else {
			p.expect("IS")
			p.expect("NULL")
		}
		p.Where = append(p.Where, pair)
	}
}
