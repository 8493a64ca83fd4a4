package main

import "testing"

func oracleKMStatements(t *testing.T) []string { return nil }
