package file

// Format says how a file is written. A mapping gives these fields beside `file`. Each is optional: what is left out
// is settled from the file's name and its whole contents.
type Format struct {
	// Format is csv, fixed, jsonl, json, parquet or xlsx.
	Format string `yaml:"format"`
	// Encoding is an IANA or WHATWG name. The default is UTF-8.
	Encoding  string `yaml:"encoding"`
	Delimiter string `yaml:"delimiter"`
	// Header false means that the first line is data.
	Header *bool `yaml:"header"`
	// Skip is the number of lines above the header.
	Skip *int `yaml:"skip"`
	// Names are the columns of a file that has no header.
	Names []string `yaml:"names"`
	// Widths are the columns' widths in characters, in a fixed-width file.
	Widths []int `yaml:"widths"`
	// Nulls are unquoted spellings that mean NULL, besides the empty field.
	Nulls []string `yaml:"nulls"`
	// Decimal is the decimal mark: "." or ",".
	Decimal string `yaml:"decimal"`
	// DateFormat is a pattern such as DD/MM/YYYY.
	DateFormat string `yaml:"date_format"`
	Sheet      string `yaml:"sheet"`
	// FileColumn and LineColumn name extra columns that hold each row's file and line.
	FileColumn string `yaml:"file_column"`
	LineColumn string `yaml:"line_column"`
	// SpreadsheetSafe makes a written CSV file's text harmless to a spreadsheet, at the price of exact values.
	SpreadsheetSafe bool `yaml:"spreadsheet_safe"`
}
