package sqlredo

import (
	"slices"
	"strings"
)

// Salvage reads what is certain of an insert or an update, if the text of some columns may hold apostrophes that are not
// doubled. LogMiner writes a 32K column so. It never guesses where such a text ends, and leaves unknown all that depends
// on it. It reports whether the rest could be read.
func (s *Statement) Salvage(sql string, unescaped map[string]bool) bool {
	p := s.begin(sql)
	switch {
	case p.skip("insert"):
		return p.salvageInsert(unescaped)
	case p.skip("update"):
		return p.salvageUpdate()
	}
	return false
}

// salvageInsert reads the values before the first such column and those after the last.
func (p *parser) salvageInsert(unescaped map[string]bool) bool {
	p.insertColumns()
	isUnescaped := func(pair Pair) bool { return unescaped[pair.Column] }
	first := slices.IndexFunc(p.Set, isUnescaped)
	if first < 0 {
		return false
	}
	p.values("(", p.Set[:first])
	if p.result() != nil {
		return false
	}
	tail := p.Set[first:]
	for at := 0; at >= 0; at = slices.IndexFunc(tail, isUnescaped) {
		tail = tail[at+1:]
	}
	readTail := func(q *parser) { q.values(",", tail); q.expect(")") }
	if len(tail) > 0 && !p.readEnd(",", readTail) {
		p.Set = p.Set[:first]
	}
	return true
}

// salvageUpdate reads the WHERE, which never has such a column. A column that the SET may have written is unknown.
func (p *parser) salvageUpdate() bool {
	p.Verb = Update
	p.table()
	p.expect("set")
	set := p.start
	if p.err != nil || !p.readEnd(" where ", func(q *parser) { q.Where = q.Where[:0]; q.where() }) {
		return false
	}
	for _, pair := range p.Where {
		if strings.Contains(p.source[set:p.next], `"`+pair.Column+`" = `) {
			p.Set = append(p.Set, Pair{Column: pair.Column})
		}
	}
	return true
}

// maxPasses bounds how often the search for a statement's end may read the statement, whatever its text holds.
const maxPasses = 16

// readEnd looks for the one place at which a mark begins the statement's end, as read takes that. It reads from there,
// and leaves next at the place.
func (p *parser) readEnd(mark string, read func(*parser)) bool {
	budget := maxPasses * len(p.source)
	fits := func(at int) bool {
		q := parser{scanner{source: p.source, next: at}, p.Statement}
		q.advance()
		read(&q)
		budget -= q.next - at
		return q.finish() == nil
	}
	var places []int
	for at := p.start; len(places) < 2; at++ {
		skipped := strings.Index(p.source[at:], mark)
		if skipped < 0 {
			break
		}
		if budget < 0 {
			return false
		}
		at += skipped
		if fits(at) {
			places = append(places, at)
		}
	}
	if len(places) != 1 {
		return false
	}
	p.next = places[0]
	return fits(p.next)
}
