package docs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/project"
	"github.com/kmrun/kmrun/engine/internal/run"
	"github.com/kmrun/kmrun/engine/internal/store"
)

const (
	// A mapping shows its last shownLoads loads, and its last shownChecks checks and dry runs.
	shownLoads, shownChecks = 10, 3
	// loadsWithSteps is shared among a project's mappings, so that the page of a large one stays small.
	loadsWithSteps = 2000
	// skipped is the status of a mapping that a run has left no record of, since it needs one that failed.
	skipped = "skipped"
)

// readRuns gives each mapping its latest runs.
func (s *pageFacts) readRuns(ctx context.Context, reader *executor.Executor) {
	records, err := s.history(ctx, reader)
	if err != nil {
		if !s.offline {
			s.lack("Past runs are missing: %v", err)
		}
		for _, found := range s.findings {
			found.RunsUnknown = true
		}
		return
	}
	byName := map[string]*Findings{}
	for m, found := range s.findings {
		byName[m.Name] = found
	}
	records = slices.DeleteFunc(records, func(r *store.PastRun) bool {
		return byName[r.Mapping] == nil || !wrote(byName[r.Mapping].Job, r.Target)
	})
	slices.SortFunc(records, func(a, b *store.PastRun) int {
		return cmp.Or(strings.Compare(a.RunID, b.RunID), strings.Compare(a.Mapping, b.Mapping))
	})
	// Two connections may be one database.
	records = slices.CompactFunc(records, func(a, b *store.PastRun) bool { return a.RunID == b.RunID && a.Mapping == b.Mapping })
	choices := map[string][]*mapping.Mapping{}
	for len(records) > 0 {
		n := 0
		for ; n < len(records) && records[n].RunID == records[0].RunID; n++ {
			found := byName[records[n].Mapping]
			found.Runs = append(found.Runs, pageRun(records[n]))
		}
		s.addSkipped(records[:n], choices)
		records = records[n:]
	}
	for _, found := range s.findings {
		slices.Reverse(found.Runs)
		room := map[bool]int{true: shownLoads, false: shownChecks}
		found.Runs = slices.DeleteFunc(found.Runs, func(run Run) bool {
			room[run.IsLoad()]--
			return room[run.IsLoad()] < 0
		})
	}
}

func (s *pageFacts) history(ctx context.Context, reader *executor.Executor) ([]*store.PastRun, error) {
	if s.offline || slices.ContainsFunc(s.jobs, func(job *job.Job) bool {
		return job.Mapping.Target.Table != nil && s.down[job.Mapping.Target.Table.Connection]
	}) {
		return nil, errors.New("a connection that keeps them is out of reach")
	}
	connections, err := s.StateConnections(reader)
	if err != nil {
		return nil, err
	}
	var records []*store.PastRun
	for _, connection := range connections {
		found, err := s.historyOn(ctx, reader, connection)
		if err != nil {
			return nil, err
		}
		records = append(records, found...)
	}
	return records, nil
}

func (s *pageFacts) historyOn(ctx context.Context, reader *executor.Executor, connection string) ([]*store.PastRun, error) {
	// This also finds out whether there is a work schema, in a format that can be read.
	if last, err := reader.Runs(ctx, connection, "", "", 1); err != nil || len(last) == 0 {
		return nil, err
	}
	d, err := reader.Dialect(connection)
	if err != nil {
		return nil, err
	}
	session, err := reader.Session(ctx, connection)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return store.History{Library: s.Planner.Library, Names: store.Names{Dialect: d, Schema: s.Spec.WorkSchema},
		Runs: shownLoads, WithSteps: min(max(loadsWithSteps/len(s.jobs), 1), shownLoads)}.Read(ctx, session)
}

// wrote reports whether a record is of the job's target, and not of the same mapping's in another context's schema.
func wrote(job *job.Job, target string) bool {
	table := job.Mapping.Target.Table
	if table == nil || table.Name.Schema == "" {
		return true
	}
	// On a lake, an @ and the lake's ID follow the name.
	return strings.HasPrefix(strings.ToLower(target)+"@", strings.ToLower(job.TargetKey(table.Name))+"@")
}

func pageRun(r *store.PastRun) Run {
	status, problem := r.Outcome()
	run := Run{ID: r.RunID, Command: r.Command, Status: status, Started: r.Started.UTC(), DurationMS: r.Duration.Milliseconds(),
		Counts: [6]int64{r.Read, r.Inserted, r.Updated, r.Deleted, r.Unchanged, r.Rejected}, Error: problem}
	for _, rule := range r.Rules {
		run.Violations = append(run.Violations, Violation{Rule: rule.Name, Warn: rule.Severity == "warn", Rows: rule.Violations})
	}
	for _, step := range r.Steps {
		run.Steps = append(run.Steps, Step{Step: step})
	}
	// An error begins with the place of its step. A mapping that failed for its rejects has no such step.
	for i, step := range slices.Backward(r.Steps) {
		if strings.HasPrefix(r.Error, step.Place+":") || strings.HasSuffix(r.Error, "(at step "+step.Name+")") {
			run.Steps[i].Failed = true
			break
		}
	}
	return run
}

// addSkipped adds a run to the mappings that it chose and has no record of. It is given the records of one run, after
// those of all earlier runs. choices remembers which mappings each selection has.
func (s *pageFacts) addSkipped(records []*store.PastRun, choices map[string][]*mapping.Mapping) {
	var asked run.RecordedRequest
	first := records[0]
	if first.Command != "run" || json.Unmarshal([]byte(first.Request), &asked) != nil || asked.Context != s.Spec.Context || len(records) == asked.Mappings {
		return
	}
	selection := run.RecordedRequest{Request: project.Request{Select: asked.Select, ChangedSince: asked.ChangedSince}}.String()
	if _, known := choices[selection]; !known {
		chosen := s.ChosenBy(asked.Select, asked.ChangedSince)
		choices[selection] = slices.DeleteFunc(slices.Clone(s.Spec.Mappings), func(m *mapping.Mapping) bool { return !chosen[m] })
	}
	// A selection is read against today's project. If the numbers differ, a mapping with no earlier run may be newer than this one.
	same := len(choices[selection]) == asked.Mappings
	statuses := map[string]string{}
	for _, r := range records {
		statuses[r.Mapping], _ = r.Outcome()
	}
	for _, m := range choices[selection] {
		found := s.findings[m]
		if statuses[m.Name] != "" {
			continue
		}
		run := Run{ID: first.RunID, Command: first.Command, Status: skipped, Started: first.Started.UTC()}
		parents, existed := s.Spec.Parents(m), len(found.Runs) > 0
		switch i := slices.IndexFunc(parents, func(p *mapping.Mapping) bool { return statuses[p.Name] == store.Failed || statuses[p.Name] == skipped }); {
		case i >= 0 && (same || existed):
			statuses[m.Name], run.Error = skipped, fmt.Sprintf("It needs %s, which did not succeed.", parents[i].Name)
		case same && existed && asked.Resumes == "":
			run.Status, run.Error = "not reached", "The run has no record of this mapping. It was stopped first, is still going on, or could not record a failure."
		default:
			continue
		}
		found.Runs = append(found.Runs, run)
	}
}
