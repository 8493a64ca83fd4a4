package main

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine"
)

type junitSuite struct {
	Name      string      `xml:"name,attr"`
	Tests     int         `xml:"tests,attr"`
	Failures  int         `xml:"failures,attr"`
	Errors    int         `xml:"errors,attr"`
	Skipped   int         `xml:"skipped,attr"`
	Time      string      `xml:"time,attr"`
	Timestamp string      `xml:"timestamp,attr"`
	Cases     []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string       `xml:"classname,attr"`
	Name    string       `xml:"name,attr"`
	File    string       `xml:"file,attr,omitempty"`
	Line    int          `xml:"line,attr,omitempty"`
	Time    string       `xml:"time,attr"`
	Failure *junitReason `xml:"failure"`
	Skipped *junitReason `xml:"skipped"`
	Output  string       `xml:"system-out,omitempty"`
}

type junitReason struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (a *app) writeJUnit(w io.Writer, command string, started time.Time) error {
	p := &a.pipeline
	suite := junitSuite{Name: command, Tests: len(p.items), Failures: p.count(engine.Failed), Skipped: p.count(engine.Skipped),
		Time: seconds(time.Since(started)), Timestamp: started.UTC().Format("2006-01-02T15:04:05")}
	for _, it := range p.items {
		c := junitCase{Class: cmp.Or(it.group, command), Name: it.name, File: a.inRepository(it.place.File), Line: it.place.Line, Time: seconds(it.duration),
			Output: strings.TrimSpace(it.summary + "\n" + strings.Join(it.warnings, "\n"))}
		reason := &junitReason{Text: printableLines(strings.Join(it.messages, "\n"))}
		if reason.Message, _, _ = strings.Cut(reason.Text, "\n"); it.status == engine.Failed {
			c.Failure = reason
		} else if it.status == engine.Skipped {
			c.Skipped = reason
		}
		suite.Cases = append(suite.Cases, c)
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}
