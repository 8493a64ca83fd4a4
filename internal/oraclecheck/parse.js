// Reads a JSON list of statements, and prints a list with the first syntax error of each, or "" for none.
const { antlr4tsSQL, SQLDialect } = require("antlr4ts-sql");
const { BailErrorStrategy } = require("antlr4ts");
const { PredictionMode } = require("antlr4ts/atn/PredictionMode");

const grammar = new antlr4tsSQL(SQLDialect.PLSQL);

function firstError(statement, quickly) {
  const errors = [];
  const listeners = [{ syntaxError: (_, __, line, column, message) => errors.push(`${line}:${column}: ${message.slice(0, 200)}`) }];
  const parser = grammar.getParser(grammar.getTokens(statement.replace(/;?\s*$/, "\n;"), listeners), listeners);
  if (quickly) {
    parser.interpreter.setPredictionMode(PredictionMode.SLL);
    parser.errorHandler = new BailErrorStrategy();
  }
  try {
    // The grammar needs no semicolon between two statements, and would take a stray clause for the second.
    const script = parser.sql_script();
    if (script.unit_statement().length !== 1 || script.sql_plus_command().length > 0) {
      errors.push("it is not one statement");
    }
  } catch (e) {
    errors.push(String(e));
  }
  return errors[0] ?? "";
}

// What the quick mode takes is valid. What it refuses may be valid too.
const statements = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(statements.map((s) => firstError(s, true) && firstError(s, false))));
