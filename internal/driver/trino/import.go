package trino

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

// misfitMark starts the message with which a statement of this package refuses a value.
const misfitMark = "kmrun: "

// Import sends the rows as one JSON literal for each statement, since Trino has no protocol for loading and plans a
// list of VALUES row by row. Each statement commits, so a failure can leave the earlier ones' rows in the table.
func (s *session) Import(ctx context.Context, table dialect.TableName, columns []dialect.Column, r io.Reader) (total int64, err error) {
	fitter, err := wire.NewFitter(columns, columns)
	if err != nil {
		return 0, err
	}
	head, tail := insertAround(table, columns)
	room := s.maxQuery - len(head) - len(tail)
	var batch, row []byte
	flush := func() error {
		if len(batch) == 0 {
			return nil
		}
		written, err := s.write(ctx, head+string(batch[1:])+tail, s.announce)
		total, batch = total+written, batch[:0]
		return err
	}
	for reader := wire.NewReader(r, columns); ; {
		fields, err := reader.Next()
		if errors.Is(err, io.EOF) {
			err = flush()
			return total, err
		}
		if err == nil {
			err = fitter.Fit(fields)
		}
		if err == nil {
			row, err = appendRow(row[:0], fields, columns)
		}
		if err == nil && len(row) > room {
			err = &driver.Error{Message: fmt.Sprintf("a row takes %d bytes, and a statement has room for %d; "+
				"raise the server's query.max-length, and max_query_length in the URL", len(row), room)}
		}
		if err == nil && len(batch)+len(row) > room {
			err = flush()
		}
		if err != nil {
			return 0, err
		}
		batch = append(append(batch, ','), row...)
	}
}

// insertAround gives the statement's text before and after its rows. The call of rand keeps the planner from parsing
// them itself, and from carrying the result through every pass.
func insertAround(table dialect.TableName, columns []dialect.Column) (head, tail string) {
	var values, names, fields []string
	for i, column := range columns {
		name := fmt.Sprint("c", i)
		value, spelled := fromJSON(name, column.Type)
		values, names, fields = append(values, value), append(names, name), append(fields, name+" "+spelled)
	}
	head = fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM UNNEST(CAST(json_parse(IF(rand() < 2, '[",
		table.Quote(dialect.Trino), dialect.QuoteNames(dialect.Trino, columns), strings.Join(values, ", "))
	return head, fmt.Sprintf("]')) AS array(row(%s)))) u (%s)", strings.Join(fields, ", "), strings.Join(names, ", "))
}

// fromJSON gives a value of some type from x, and the type as which x is read from JSON.
func fromJSON(x string, of dialect.Type) (value, spelled string) {
	switch of.Kind {
	case dialect.Array:
		value, spelled = fromJSON(x+"e", *of.Elem)
		return fmt.Sprintf("transform(%s, %se -> %s)", x, x, value), "array(" + spelled + ")"
	case dialect.Binary:
		return "from_hex(" + x + ")", "varchar"
	case dialect.Native:
		x = "json_parse(" + x + ")"
	default:
	}
	return "CAST(" + x + " AS " + dialect.Trino.TypeName(of) + ")", "varchar"
}

func appendRow(to []byte, fields [][]byte, columns []dialect.Column) (_ []byte, err error) {
	for i, field := range fields {
		if to, err = appendValue(append(to, "[,"[min(i, 1)]), field, columns[i].Type); err != nil {
			return to, driver.Refuse(columns[i].Name, err)
		}
	}
	return append(to, ']'), nil
}

func appendValue(to, field []byte, of dialect.Type) (_ []byte, err error) {
	switch {
	case field == nil:
		return append(to, "null"...), nil
	case !storable(field, of):
		return to, wire.Misfit(field, of, of)
	case of.Kind == dialect.Array:
		array, err := wire.DecodeArray(field, of)
		if err != nil || array.Count() == 0 {
			return append(to, "[]"...), err
		}
		return appendDimension(to, &array, 0, *of.Elem)
	case of.Kind == dialect.Binary:
		to = hex.AppendEncode(append(to, '"'), field)
	case wire.IsText(of):
		to = appendEscaped(append(to, '"'), field)
	default:
		to, err = wire.AppendText(append(to, '"'), field, of)
	}
	return append(to, '"'), err
}

func appendDimension(to []byte, array *wire.Array, dimension int, elem dialect.Type) (_ []byte, err error) {
	for i := 0; i < array.Length(dimension) && err == nil; i++ {
		to = append(to, "[,"[min(i, 1)])
		if elem.Kind == dialect.Array {
			to, err = appendDimension(to, array, dimension+1, *elem.Elem)
		} else {
			to, err = appendValue(to, array.Next(), elem)
		}
	}
	return append(to, ']'), err
}

// storable finds the values that wire has and Trino has not, or that could not be read back from it.
func storable(field []byte, of dialect.Type) bool {
	inCalendar := func(year int) bool { return 1 <= year && year <= 9999 }
	switch of.Kind {
	case dialect.Decimal:
		number, err := wire.DecodeNumber(field)
		return err == nil && number.IsFinite()
	case dialect.Date:
		return inCalendar(wire.DecodeDate(field).UTC().Year())
	case dialect.Timestamp, dialect.TimestampTZ:
		return inCalendar(wire.DecodeTimestamp(field).UTC().Year())
	case dialect.Time:
		return wire.DecodeTime(field) < 24*60*60*1e6
	case dialect.Array:
		array, err := wire.DecodeArray(field, of)
		dimensions := array.Dimensions()
		for ; of.Kind == dialect.Array; of = *of.Elem {
			dimensions--
		}
		return err == nil && (array.Count() == 0 || dimensions == 0 && !array.IsShifted())
	default:
		return !wire.IsText(of) || utf8.Valid(field)
	}
}

// appendEscaped spells text for a JSON string that is itself inside an SQL literal.
func appendEscaped(to, text []byte) []byte {
	for _, c := range text {
		switch {
		case c == '\'':
			to = append(to, c, c)
		case c == '"' || c == '\\':
			to = append(to, '\\', c)
		case c < ' ':
			to = hex.AppendEncode(append(to, `\u00`...), []byte{c})
		default:
			to = append(to, c)
		}
	}
	return to
}

// Adjoins holds for another catalog of the same server, read by the same user.
func (s *session) Adjoins(source driver.Session) bool {
	other, isTrino := source.(*session)
	return isTrino && other.server == s.server && other.user == s.user
}

// Take runs in the source's session, in whose catalog the query's names are to be found.
func (s *session) Take(ctx context.Context, source driver.Session, query string, from []dialect.Column, table dialect.TableName, to []dialect.Column) (int64, error) {
	d := dialect.Trino
	var values, names []string
	for i, column := range to {
		name := fmt.Sprint("c", i)
		conversion, err := d.Convert(name, from[i].Type, column.Type)
		if err != nil {
			return 0, driver.Refuse(column.Name, err)
		}
		if conversion.Misfit != "" {
			message := d.Literal(fmt.Sprintf(`%scolumn %q: "`, misfitMark, column.Name)) + " || " + d.Text(name, from[i].Type) + " || " + d.Literal(`" does not fit `+column.Type.String())
			conversion.Value = fmt.Sprintf("CASE WHEN %s THEN fail(%s) ELSE %s END", conversion.Misfit, message, conversion.Value)
		}
		values, names = append(values, conversion.Value), append(names, name)
	}
	return source.(*session).write(ctx, fmt.Sprintf("INSERT INTO %s.%s (%s) SELECT %s FROM %s q (%s)", d.Ident(s.catalog), s.qualify(table).Quote(d),
		dialect.QuoteNames(d, to), strings.Join(values, ", "), driver.Subquery(query), strings.Join(names, ", ")), s.announce)
}
