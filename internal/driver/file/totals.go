package file

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver/file/fileformat"
	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
)

// totalsLabels are what spreadsheets and reports write in front of a row of totals, in lower case.
var totalsLabels = map[string]bool{
	"total": true, "totals": true, "grand total": true, "subtotal": true, "sum": true, "summe": true, "gesamt": true,
	"totaal": true, "totale": true, "合计": true, "总计": true, "合計": true, "總計": true,
}

const longestLabel = len("grand total:")

// withoutTotals keeps a table's totals from being loaded as one more row, which would double every sum.
type withoutTotals struct {
	record.Reader
	grid *grid
	last int // the line of the last row, if that is one of totals
}

func (r *withoutTotals) Read() (*record.Record, error) {
	for {
		row, err := r.Reader.Read()
		switch {
		case errors.Is(err, io.EOF) && r.last > 0:
			return nil, diag.Errorf(diag.Refused, r.grid.file.at(r.last), "the last row looks like the table's totals").
				WithHint("set `totals: %s` to leave out such rows, or `totals: %s` if they are data", fileformat.SkipTotals, fileformat.KeepTotals)
		case err != nil || row.Line <= r.grid.Line:
			return row, err
		}
		first := slices.IndexFunc(row.Cells, func(cell record.Cell) bool { return !cell.Blank() })
		switch {
		case first < 0:
		case !isTotalsLabel(row.Cells[first].Text):
			r.last = 0
		case r.grid.totals == fileformat.SkipTotals:
			continue
		default:
			r.last = row.Line
		}
		return row, nil
	}
}

func isTotalsLabel(text []byte) bool {
	text = bytes.TrimSpace(text)
	if len(text) == 0 || len(text) > longestLabel || text[0] <= '9' {
		return false
	}
	var lower [longestLabel]byte // bytes.ToLower would allocate for each row
	for i, b := range text {
		lower[i] = b
		if 'A' <= b && b <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return totalsLabels[string(bytes.TrimSuffix(lower[:len(text)], []byte(":")))]
}
