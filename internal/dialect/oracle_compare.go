package dialect

import (
	"fmt"
	"slices"
	"strings"
)

// Text cuts a LOB short, since a message cannot be longer than a VARCHAR2.
func (o oracle) Text(expr string, t Type) string {
	switch {
	case t == blob:
		return o.spelled(fmt.Sprintf("DBMS_LOB.SUBSTR(%s, %d, 1)", expr, oracleWholeText), t)
	case isOracleLOB(t):
		return fmt.Sprintf("TO_CHAR(SUBSTR(%s, 1, %d))", expr, oracleWholeText)
	}
	return o.spelled(expr, t)
}

// spelled is a value that is no LOB as PostgreSQL would spell it. Oracle's || skips a NULL, so a CASE guards each one.
func (o oracle) spelled(expr string, t Type) string {
	x := operand(expr)
	switch {
	case t.Kind == Boolean:
		return fmt.Sprintf("CASE %s WHEN 1 THEN 'true' WHEN 0 THEN 'false' END", x)
	case t.Kind == Float:
		return fmt.Sprintf("CASE WHEN %s THEN %s ELSE DECODE(TO_CHAR(%s), 'Nan', 'NaN', 'Inf', 'Infinity', '-Inf', '-Infinity', TO_CHAR(%s)) END",
			inNumberRange(x), o.spelled(o.shortest(x, t), number), x, x)
	case t.Kind == Decimal && t.Scale > 0 && t.Scale <= oracleMaxPrecision:
		return fmt.Sprintf("TO_CHAR(%s, 'FM%s0.%s')", expr, strings.Repeat("9", max(wholeDigits(t)-1, 0)), strings.Repeat("0", t.Scale))
	case t.Kind == Decimal && (t.unbounded() || t.Scale != 0): // Oracle leaves out the zero before the point
		return fmt.Sprintf(`REGEXP_REPLACE(TO_CHAR(%s, 'TM9'), '^(-?)[.]', '\10.')`, expr)
	case t.Kind == Binary:
		return when(`'\x' || LOWER(RAWTOHEX(`+expr+"))", x+" IS NOT NULL")
	case t.Kind == Date:
		return fmt.Sprintf("TO_CHAR(%s, 'YYYY-MM-DD')", expr)
	case t.Kind == Timestamp && t.Scale == 0:
		return fmt.Sprintf("TO_CHAR(%s, 'YYYY-MM-DD HH24:MI:SS')", expr)
	case t.Kind == Timestamp:
		return withoutZeros(fmt.Sprintf("TO_CHAR(%s, 'YYYY-MM-DD HH24:MI:SS.FF9')", expr))
	case t.Kind == TimestampTZ:
		return when(o.spelled("SYS_EXTRACT_UTC("+expr+")", Type{Kind: Timestamp, Scale: t.Scale})+" || '+00'", x+" IS NOT NULL")
	case t.Kind == Text && t.Spelling == "":
		return x
	case isOraclePadded(t):
		return "RTRIM(TO_CHAR(" + expr + "))"
	case strings.HasSuffix(t.Spelling, "ROWID"):
		return o.cast(expr, text)
	}
	return "TO_CHAR(" + expr + ")"
}

// withoutZeros drops the zeros at the end of a fraction, and the point if nothing follows it.
func withoutZeros(x string) string { return "RTRIM(RTRIM(" + x + ", '0'), '.')" }

func isOraclePadded(t Type) bool {
	return strings.HasPrefix(t.Spelling, "CHAR(") || strings.HasPrefix(t.Spelling, "NCHAR(")
}

// Comparable stands a LOB's SHA-256 in for it. Only DBMS_CRYPTO can hash one, and it refuses an empty one.
func (o oracle) Comparable(expr string, t Type) string {
	switch {
	case t.Spelling == "xmltype":
		return o.Comparable(xmlText(expr), clob)
	case isOracleLOB(t):
		return fmt.Sprintf("CASE WHEN DBMS_LOB.GETLENGTH(%s) > 0 THEN RAWTOHEX(DBMS_CRYPTO.HASH(%s, 4)) WHEN %s IS NOT NULL THEN '0' END",
			expr, expr, operand(expr))
	}
	return expr
}

func xmlText(x string) string { return "XMLSERIALIZE(CONTENT " + x + " AS CLOB)" }

// distinct relies on DECODE, which takes two NULLs for equal.
func (oracle) distinct(a, b string) string { return fmt.Sprintf("DECODE(%s, %s, 0, 1) = 1", a, b) }

// Differs compares LOBs with a package that every user may call, unlike the one that Comparable needs.
func (d oracleDatabase) Differs(a, b string, t Type) string {
	switch {
	case t.Spelling == "xmltype":
		return d.Differs(xmlText(a), xmlText(b), clob)
	case isOracleLOB(t):
		return fmt.Sprintf("CASE WHEN %s IS NULL AND %s IS NULL THEN 0 ELSE NVL(DBMS_LOB.COMPARE(%s, %s), 1) END <> 0",
			operand(a), operand(b), a, b)
	}
	return d.database.Differs(a, b, t)
}

func (o oracle) canonical(expr string, t Type) string {
	switch {
	case isOracleLOB(t) || t.Kind == Native:
		return o.Comparable(expr, t)
	case t.Kind == Decimal:
		t = number
	}
	return o.spelled(expr, t)
}

// Fingerprint hashes each value by itself, since joining them could outgrow a VARCHAR2.
func (d oracleDatabase) Fingerprint(exprs []string, types []Type) string {
	const hashesPerText = oracleMaxText / 33
	md5 := func(x string) string { return "RAWTOHEX(STANDARD_HASH(" + x + ", 'MD5'))" }
	parts := []string{"'.'"}
	for i, expr := range exprs {
		if types[i].Kind != Binary || isOracleLOB(types[i]) { // a long RAW's digits would not fit either
			expr = d.canonical(expr, types[i])
		}
		parts = append(parts, fmt.Sprintf("CASE WHEN %s IS NULL THEN '-' ELSE %s END", operand(exprs[i]), md5(expr)))
	}
	for {
		var hashes []string
		for group := range slices.Chunk(parts, hashesPerText) {
			hashes = append(hashes, md5(strings.Join(group, " || ")))
		}
		parts = hashes
		if len(parts) == 1 {
			return "LOWER(" + parts[0] + ")"
		}
	}
}
