// Package validate has a database judge the SQL of a project's mappings. Where a connection cannot, embedded DuckDB
// stands in with the tables of the project's models, and only the mistakes that it can vouch for are reported.
package validate
