package logminer

import "hash/maphash"

// keysPerPass bounds the memory that looking for shifts takes. A larger transaction is read several times.
const keysPerPass = 400_000

// arrival is the change that gave a key to a row.
type arrival struct {
	ordinal uint32
	row     rowID
}

// shifts finds the rows that left a key only after another row had taken it. Oracle checks a key when a statement ends,
// so SET id = id + 1 logs 1 to 2 and then 2 to 3. In that order, the delete of key 2 would remove the first row.
type shifts struct {
	// takenBy has, for each change by its ordinal from 1, that of the one that took its old key earlier. It is nil
	// if there is no such change.
	takenBy []uint32

	arrivals map[string]arrival
	count    uint32
	key      []byte
}

// findShifts makes a table's usage unsure if its rows cannot be told apart.
func findShifts(t *transaction, tables []*table) ([]uint32, error) {
	s := shifts{arrivals: map[string]arrival{}}
	if err := t.each(func(record) error { s.count++; return nil }); err != nil {
		return nil, err
	}
	seed, passes := maphash.MakeSeed(), uint64(s.count/keysPerPass+1)
	for pass := range passes {
		clear(s.arrivals)
		ordinal := uint32(0)
		err := t.each(func(r record) error {
			use := t.use(r.table())
			ordinal++
			if use.seen&movesKey == 0 || r.is(unreadable|idle) {
				return nil
			}
			table := tables[r.table()]
			chosen := func(fields [][]byte) bool {
				s.key = table.appendKey(s.key[:0], fields)
				return maphash.Bytes(seed, s.key)%passes == pass
			}
			old, row := table.split(r)
			if old != nil && chosen(old) {
				use.unsure = !s.leave(ordinal, r.rowID()) || use.unsure
			}
			switch {
			case row == nil || !chosen(row):
			case old != nil || r.operation() == opInsert:
				s.arrivals[string(s.key)] = arrival{ordinal, r.rowID()}
			default: // a statement changes a row once, so the one that brought it here has ended
				delete(s.arrivals, string(s.key))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return s.takenBy, nil
}

// leave notes that a row frees the current key, and reports whether it is certain which row that is.
func (s *shifts) leave(ordinal uint32, row rowID) (certain bool) {
	taken, found := s.arrivals[string(s.key)]
	switch {
	case !found:
	// A row that moves to another partition gets a new ROWID.
	case !row.known() || !taken.row.known() || [objectSize]byte(row[:]) != [objectSize]byte(taken.row[:]):
		return false
	case row == taken.row:
		delete(s.arrivals, string(s.key))
	default:
		if s.takenBy == nil {
			s.takenBy = make([]uint32, s.count+1)
		}
		s.takenBy[ordinal] = taken.ordinal
	}
	return true
}
