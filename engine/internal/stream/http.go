package stream

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Handler serves /metrics for Prometheus, /healthz with the status, and /livez, which answers as long as the process does.
func (s *Stream) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(s.collect), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) {
		s.Status() // a stream that is stuck does not answer
		_, _ = w.Write([]byte("ok\n"))
	})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		status := s.Status()
		w.Header().Set("Content-Type", "application/json")
		if !status.Healthy {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(w).Encode(status) // the client has gone
	})
	return mux
}

func (s *Stream) collect(to chan<- prometheus.Metric) {
	var labels prometheus.Labels
	send := func(kind prometheus.ValueType, name, help string, value float64) {
		to <- prometheus.MustNewConstMetric(prometheus.NewDesc("kmrun_"+name, help, nil, labels), kind, value)
	}
	gauge := func(name, help string, value float64) { send(prometheus.GaugeValue, name, help, value) }
	counter := func(name, help string, value int64) { send(prometheus.CounterValue, name, help, float64(value)) }
	flag := func(name, help string, set bool) { gauge(name, help, map[bool]float64{true: 1}[set]) }

	status := s.Status()
	flag("healthy", "1 if nothing is failing, paused or late.", status.Healthy)
	for _, j := range status.Journals {
		labels = prometheus.Labels{"journal": j.Name}
		counter("journal_captured_total", "Changes captured.", j.Captured)
		gauge("journal_buffered_changes", "Changes in the store.", float64(j.Buffered))
		if j.RetainedBytes >= 0 {
			gauge("journal_retained_bytes", "Log that the source keeps for the journal.", float64(j.RetainedBytes))
		}
		for _, state := range []State{Standby, Capturing, Paused, Failing} {
			labels["state"] = string(state)
			flag("journal_state", "1 for the state that the journal is in.", j.State == state)
		}
		for table, at := range j.LastChanges {
			labels = prometheus.Labels{"journal": j.Name, "table": table}
			gauge("journal_last_change_age_seconds", "Time since a change to the source table was last captured.", max(time.Since(at).Seconds(), 0))
		}
	}
	for _, m := range status.Mappings {
		labels = prometheus.Labels{"mapping": m.Name}
		gauge("mapping_delay_seconds", "Age of the oldest change that waits.", m.DelaySeconds)
		gauge("mapping_backlog_changes", "Captured changes that wait.", float64(m.Backlog))
		flag("mapping_held", "1 while the warehouse regulator holds it back.", m.State == Held)
		flag("mapping_failing", "1 from a failure until the next success.", m.State == Failing)
		counter("mapping_batches_total", "Batches committed.", m.Batches)
		counter("mapping_failures_total", "Batches that failed.", m.Failures)
		counter("mapping_rejected_total", "Rows rejected by batches that committed.", m.Rejected)
		for outcome, rows := range map[string]int64{"inserted": m.Inserted, "updated": m.Updated, "deleted": m.Deleted, "unchanged": m.Unchanged, "superseded": m.Superseded} {
			labels["outcome"] = outcome
			counter("mapping_rows_total", "Rows, by what happened to them.", rows)
		}
	}
	for _, w := range status.Warehouses {
		labels = prometheus.Labels{"connection": w.Connection}
		gauge("warehouse_load", "What the last probe found.", w.Load)
	}
}
