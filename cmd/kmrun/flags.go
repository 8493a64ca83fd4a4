package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

type outputFlag string

const (
	textOutput outputFlag = "text"
	jsonOutput outputFlag = "json"
	csvOutput  outputFlag = "csv"
)

func (f *outputFlag) Type() string   { return "text|json|csv" }
func (f *outputFlag) String() string { return string(*f) }

func (f *outputFlag) Set(text string) error {
	switch format := outputFlag(text); format {
	case textOutput, jsonOutput, csvOutput:
		*f = format
		return nil
	}
	return errors.New("use text, json or csv")
}

// varsFlag takes one variable each time, so that a value may hold commas and quotes.
type varsFlag map[string]string

func (f *varsFlag) Type() string   { return "NAME=VALUE" }
func (f *varsFlag) String() string { return "" }

func (f *varsFlag) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok || name == "" {
		return errors.New("write NAME=VALUE")
	}
	if *f == nil {
		*f = varsFlag{}
	}
	(*f)[name] = value
	return nil
}

type timeFlag struct{ time.Time }

func (f *timeFlag) Type() string   { return "TIME" }
func (f *timeFlag) String() string { return "" }

func (f *timeFlag) Set(text string) (err error) {
	if f.Time, err = time.Parse(time.RFC3339, text); err != nil {
		return errors.New("write a time with its zone, as in 2026-01-31T00:00:00Z")
	}
	return nil
}

// countFlag is a whole number with a lower bound.
type countFlag struct {
	to    *int
	least int
}

func (f countFlag) Type() string   { return "N" }
func (f countFlag) String() string { return strconv.Itoa(*f.to) }

func (f countFlag) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < f.least {
		return fmt.Errorf("use a whole number, %d or more", f.least)
	}
	*f.to = n
	return nil
}
