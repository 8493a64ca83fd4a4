package dialect

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

func (o oracle) neutral(expr string, t Type) (string, bool) {
	x := operand(expr)
	switch {
	case t.Kind == Boolean:
		return "TO_CHAR(" + expr + ")", true
	case t.Kind == Decimal:
		return o.spelled(expr, number), true
	case t.Kind == Float:
		x = o.cast(x, double)
		return fmt.Sprintf("CASE WHEN %[1]s = %[2]s THEN 'NaN' WHEN %[1]s = FLOOR(%[1]s) AND ABS(%[1]s) <= %[3]s THEN TO_CHAR(%[4]s)"+
			" WHEN %[1]s IS NOT NULL THEN '0x' || LOWER(RAWTOHEX(UTL_RAW.CAST_FROM_BINARY_DOUBLE(%[1]s))) END",
			x, o.cast("'NaN'", double), largestWholeFloat, o.cast(x, bigint)), true
	case t.Kind == Binary: // a BLOB that is longer than a RAW fails here
		return "LOWER(RAWTOHEX(" + o.wholeRaw(x, t) + "))", true
	case t.Kind == TimestampTZ:
		return o.neutral("SYS_EXTRACT_UTC("+expr+")", Type{Kind: Timestamp, Scale: t.Scale})
	case t.Kind == Timestamp:
		return "REGEXP_REPLACE(" + o.spelled(expr, t) + ", ' 00:00:00$', '')", true
	case t.Kind == Interval || t.Kind == Native:
		return "", false
	case isOracleLOB(t):
		return o.cast(x, clob), true
	}
	return o.spelled(expr, t), true
}

// wholeRaw asks for a byte more than a RAW holds, so that a longer BLOB is an error and not cut short.
func (oracle) wholeRaw(x string, t Type) string {
	if t != blob {
		return x
	}
	return fmt.Sprintf("DBMS_LOB.SUBSTR(%s, %d, 1)", x, oracleMaxExtended)
}

func (oracle) sha256(text string) string {
	return "LOWER(RAWTOHEX(STANDARD_HASH(CONVERT(" + text + ", 'AL32UTF8'), 'SHA256')))"
}

// hashFields hashes the fields that some columns make, joined. Oracle's own hash takes only a VARCHAR2, so there the
// rows that are longer go through a CLOB and DBMS_CRYPTO, which is much slower.
func hashFields(h digester, fields []string, columns []Column) string {
	if _, isOracle := h.(oracle); !isOracle {
		return h.sha256(concatenate(fields))
	}
	// A number or a time is never longer than this. Text may double by its escapes, and a RAW by its digits.
	const longestScalar = 200
	most, hasLOB := 0, false
	for _, c := range columns {
		most += len(c.Name) + longestScalar
		hasLOB = hasLOB || isOracleLOB(c.Type) && c.Type != blob
		switch c.Type.Kind {
		case Text:
			most += 2 * mostBytes(c.Type)
		case Binary:
			most += 2 * rawLength(c.Type)
		default:
		}
	}
	lengths := []string{"0"}
	for _, field := range fields {
		lengths = append(lengths, "NVL(LENGTHB("+field+"), 0)")
	}
	short := h.sha256(concatenate(fields))
	long := "TO_CLOB(NULL) || " + strings.Join(fields, " || ")
	switch {
	case len(fields) == 0:
		return fmt.Sprintf("'%x'", sha256.Sum256(nil))
	case hasLOB:
		return fmt.Sprintf("CASE WHEN DBMS_LOB.GETLENGTH(%s) > 0 THEN LOWER(RAWTOHEX(DBMS_CRYPTO.HASH(%[1]s, 4))) ELSE '%x' END", long, sha256.Sum256(nil))
	case most <= oracleMaxText:
		return short
	}
	return fmt.Sprintf("CASE WHEN %s <= %d THEN %s ELSE LOWER(RAWTOHEX(DBMS_CRYPTO.HASH(%s, 4))) END", strings.Join(lengths, " + "), oracleMaxText, short, long)
}
