package stats

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/expfmt"
)

const prefix = "pillard"

func newRegistry(r *Recorder) *prometheus.Registry {
	describe := func(name, help string) *prometheus.Desc { return prometheus.NewDesc(prefix+"_"+name, help, nil, nil) }
	requests := describe("requests_total", "Requests for a pillar.")
	failed := describe("request_errors_total", "Requests that gave a minion errors in place of its pillar.")
	handedBack := describe("hand_backs_total", "Files and calls that were handed back to Salt.")
	latency := describe("request_duration_seconds", "Time taken by a request, Salt's work on hand-backs included.")

	registry := prometheus.NewRegistry()
	registry.MustRegister(
		// With the prefix, the text can lie beside other programs' in a node exporter's directory.
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: prefix}),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
			t := r.Totals()
			for desc, n := range map[*prometheus.Desc]int64{requests: t.Requests, failed: t.Failed, handedBack: t.HandedBack} {
				out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n))
			}
			upTo, sum := map[float64]uint64{}, int64(0)
			for i, n := range t.latency[:buckets-1] {
				sum += n
				upTo[bound(i).Seconds()] = uint64(sum)
			}
			out <- prometheus.MustNewConstHistogram(latency, uint64(t.Requests), t.spent.Seconds(), upTo)
		}),
	)
	return registry
}

// Gauge adds the metric pillard_NAME, which is read on each scrape.
func (r *Recorder) Gauge(name, help string, read func() float64) {
	r.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: prefix, Name: name, Help: help}, read))
}

// Counter is Gauge for a figure that only grows.
func (r *Recorder) Counter(name, help string, read func() float64) {
	r.registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Namespace: prefix, Name: name, Help: help}, read))
}

// Version adds the metric pillard_build_info.
func (r *Recorder) Version(version string) {
	r.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Namespace: prefix, Name: "build_info", Help: "The daemon's version.", ConstLabels: prometheus.Labels{"version": version},
	}, func() float64 { return 1 }))
}

// WriteText writes every metric in Prometheus's text format.
func (r *Recorder) WriteText(w io.Writer) error {
	families, err := r.registry.Gather()
	for i := 0; err == nil && i < len(families); i++ {
		_, err = expfmt.MetricFamilyToText(w, families[i])
	}
	return err
}

// Serve answers GET /metrics on l, and nothing else, until ctx ends.
func (r *Recorder) Serve(ctx context.Context, l net.Listener) error {
	const patience = 10 * time.Second
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(r.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	server := &http.Server{Handler: routes, ReadTimeout: patience, WriteTimeout: patience, IdleTimeout: 2 * time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(l); ctx.Err() == nil {
		return err
	}
	return nil
}

// OneIf returns a gauge's value for a condition.
func OneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
