package mysql

import (
	"context"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/driver"
	"github.com/kmrun/kmrun/engine/driver/wire"
)

const maxPrecision = 65

func (s *session) Describe(ctx context.Context, query string) (columns []dialect.Column, err error) {
	err = s.read(ctx, "SELECT * FROM "+driver.Subquery(query)+" q LIMIT 0", func(rows sqldriver.Rows) error {
		columns = resultColumns(rows)
		return nil
	})
	return columns, err
}

// resultColumns has to do without lengths, which the library keeps to itself.
func resultColumns(rows sqldriver.Rows) []dialect.Column {
	columns := make([]dialect.Column, len(rows.Columns()))
	for i, name := range rows.Columns() {
		spelling := typeName(rows, i)
		precision, scale, _ := rows.(sqldriver.RowsColumnTypePrecisionScale).ColumnTypePrecisionScale(i)
		switch spelling {
		case "NULL":
			spelling = "unknown"
		case "BIT":
			spelling = "bit(64)"
		case "DECIMAL": // an expression may claim more digits than any decimal has
			if scale <= precision && precision <= maxPrecision {
				spelling += fmt.Sprintf("(%d,%d)", max(precision, 1), scale)
			}
		case "TIME", "DATETIME", "TIMESTAMP":
			spelling += fmt.Sprintf("(%d)", min(scale, 6))
		default:
			if signed, found := strings.CutPrefix(spelling, "UNSIGNED "); found {
				spelling = signed + " UNSIGNED"
			}
		}
		columns[i] = dialect.Column{Name: name, Type: parseType(spelling)}
	}
	return columns
}

func typeName(rows sqldriver.Rows, column int) string {
	return rows.(sqldriver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(column)
}

func parseType(spelling string) dialect.Type {
	t, err := dialect.MySQL.ParseType(spelling)
	if err != nil {
		return dialect.Type{Kind: dialect.Native, Spelling: spelling, Home: dialect.MySQL.Name()}
	}
	return t
}

func (s *session) Query(ctx context.Context, sql string, to driver.Receiver) error {
	return s.read(ctx, sql, func(rows sqldriver.Rows) error {
		columns := resultColumns(rows)
		return wire.Deliver(columns, to, func(texts []dialect.Column, w io.Writer) error { return export(ctx, rows, columns, texts, w) })
	})
}

func (s *session) Export(ctx context.Context, query string, from, to []dialect.Column, w io.Writer) error {
	return s.read(ctx, query, func(rows sqldriver.Rows) error { return export(ctx, rows, from, to, w) })
}

func export(ctx context.Context, rows sqldriver.Rows, from, to []dialect.Column, w io.Writer) error {
	if count := len(rows.Columns()); count != len(from) || count != len(to) {
		return fmt.Errorf("the query has %d columns instead of %d", count, len(to))
	}
	encoders, encoded := make([]encoder, len(from)), make([]dialect.Column, len(from))
	for i, column := range from {
		encoders[i] = encoder{from: column.Type, isBits: typeName(rows, i) == "BIT", asText: wire.IsText(to[i].Type)}
		encoded[i] = dialect.Column{Name: to[i].Name, Type: encoders[i].wireType()}
	}
	return wire.Convert(w, encoded, to, func(w io.Writer) error {
		out, values := wire.NewWriter(w), make([]sqldriver.Value, len(from))
		for ctx.Err() == nil {
			if err := rows.Next(values); errors.Is(err, io.EOF) && ctx.Err() == nil {
				return out.Close()
			} else if err != nil {
				return classify(ctx, err)
			}
			if err := out.Row(len(values)); err != nil {
				return err
			}
			for i, value := range values {
				if err := encoders[i].encode(out, value); err != nil {
					return driver.Refuse(to[i].Name, err)
				}
			}
		}
		return ctx.Err()
	})
}
