package oracletest

import (
	"database/sql"
	sqldriver "database/sql/driver"
	"strings"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

func arguments(values []sqldriver.NamedValue) []any {
	args := make([]any, len(values))
	for i, value := range values {
		args[i] = value.Value
		if value.Name != "" {
			args[i] = sql.Named(value.Name, value.Value)
		}
	}
	return args
}

// Bind writes the named text arguments of a statement into it as literals. A Handler gets its queries in this form.
func Bind(statement string, args []any) string {
	literals := map[string]string{}
	for _, arg := range args {
		named, _ := arg.(sql.NamedArg)
		if text, ok := named.Value.(string); ok {
			literals[":"+named.Name] = dialect.Oracle.Literal(text)
		}
	}
	if len(literals) == 0 {
		return statement
	}
	var bound strings.Builder
	copied := 0
	for token := range sqltext.All(statement) {
		if start := max(token.Start-1, 0); literals[statement[start:token.End]] != "" {
			bound.WriteString(statement[copied:start] + literals[statement[start:token.End]])
			copied = token.End
		}
	}
	return bound.String() + statement[copied:]
}
