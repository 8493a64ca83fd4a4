// Package sqlredo parses the statements that LogMiner rebuilds from redo, and the values in them.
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
	if p.skip(";"); p.kind != end {
		p.fail("the statement's end")
	}
	return p.result()
}

// ParseLocator reads the query inside a block that starts a write to a LOB, and ignores the block's rest.
func (s *Statement) ParseLocator(sql string) error {
	p := s.begin(sql)
	s.Verb = Locate
	for p.kind != end && p.kind != broken && !p.skip("select") {
		p.advance()
	}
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
	separator := "("
	for i := range p.Set {
		p.expect(separator)
		p.Set[i].Value, separator = p.value(), ","
	}
	p.expect(")")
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
		if p.alias(); p.skip("ROWID") {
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
