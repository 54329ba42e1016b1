// Package metrics is /metrics. It keeps nothing: each scrape reads the meter and a survey. Scrapes may be concurrent.
package metrics

import (
	"log/slog"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/semaphore"

	"kedge/io/latency"
	"kedge/net/auth"
	"kedge/net/meter"
	"kedge/net/web/monitor"
)

const maxScrapes = 8

// Handler serves the broker's metrics, and the library's own of the process and the Go runtime. It names only the topics
// and groups that the scraper may describe.
func Handler(m *monitor.Monitor, scraper func(*http.Request) auth.Caller, version string, logger *slog.Logger) http.Handler {
	options := promhttp.HandlerOpts{ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn), ErrorHandling: promhttp.ContinueOnError}
	scrapes := semaphore.NewWeighted(maxScrapes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		registry := prometheus.NewRegistry()
		registry.MustRegister(collector{m, scraper(r), version})
		if !scrapes.TryAcquire(1) {
			http.Error(w, "Too many scrapes at once.", http.StatusServiceUnavailable)
			return
		}
		defer scrapes.Release(1)
		promhttp.HandlerFor(prometheus.Gatherers{prometheus.DefaultGatherer, registry}, options).ServeHTTP(w, r)
	})
}

type collector struct {
	monitor *monitor.Monitor
	scraper auth.Caller
	version string
}

// Describe says nothing, which spares the registry a survey at the start.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s, survey := &scrape{out}, c.monitor.Survey()
	s.gauge("build_info", "Always 1.", "version")(1, c.version)
	s.traffic(c.monitor.Meter.Totals())
	s.health(survey)
	s.cluster(survey.Cluster)
	s.disks(survey)
	s.uplinks(survey.Uplinks)
	syncs := s.histogram("disk_sync_seconds", "The time that a disk takes to make one round of appends durable.", "disk")
	for path, times := range c.monitor.SyncTimes() {
		syncs(times, text(path))
	}
	omitted := s.gauge("series_omitted", "The topics, groups and lags that have no series, since there are too many or the scraper may not describe them.", "of")
	omitted(float64(s.topics(survey, c.scraper)), "topics")
	groups, lags := s.groups(survey, c.scraper)
	omitted(float64(groups), "groups")
	omitted(float64(lags), "lags")
}

func (s *scrape) traffic(totals meter.Totals) {
	took := s.histogram("request_seconds", "The time from a request's last byte to its reply, with any wait that it asked for.", "request")
	in := s.counter("request_bytes_total", "The size of requests.", "request")
	out := s.counter("reply_bytes_total", "The size of replies.", "request")
	for _, r := range totals.Requests {
		took(r.Took, r.Key.Name())
		in(float64(r.BytesIn), r.Key.Name())
		out(float64(r.BytesOut), r.Key.Name())
	}
	failures := s.counter("errors_total", "Replies with an error, by the first in each.", "error")
	for name, count := range totals.Errors {
		failures(float64(count), name)
	}
	refusals := s.counter("refusals_total", "Times that a peer was turned away.", "reason")
	for reason, count := range totals.Refusals {
		refusals(float64(count), reason)
	}
	s.gauge("connections", "Kafka connections that are open.")(float64(totals.Connections))
	s.counter("connections_accepted_total", "Kafka connections that were accepted.")(float64(totals.Accepted))
	s.counter("throttled_seconds_total", "The time for which quotas have held clients back.")(totals.Throttled.Seconds())
}

// A scrape's gauge, counter and histogram each declare a family, and return what adds a series to it.
type scrape struct{ out chan<- prometheus.Metric }

type series func(value float64, labels ...string)

func (s *scrape) gauge(name, help string, labels ...string) series {
	return s.family(prometheus.GaugeValue, describe(name, help, labels))
}

func (s *scrape) counter(name, help string, labels ...string) series {
	return s.family(prometheus.CounterValue, describe(name, help, labels))
}

func (s *scrape) family(kind prometheus.ValueType, desc *prometheus.Desc) series {
	return func(value float64, labels ...string) {
		s.out <- prometheus.MustNewConstMetric(desc, kind, value, labels...)
	}
}

func (s *scrape) histogram(name, help string, labels ...string) func(latency.Snapshot, ...string) {
	desc := describe(name, help, labels)
	return func(times latency.Snapshot, labels ...string) {
		var within uint64
		buckets := make(map[float64]uint64, latency.Buckets)
		for i := range latency.Buckets {
			within += times.Counts[i]
			buckets[float64(latency.Bound(i).Microseconds())/1e6] = within
		}
		s.out <- prometheus.MustNewConstHistogram(desc, times.Count, times.Seconds, buckets, labels...)
	}
}

func describe(name, help string, labels []string) *prometheus.Desc {
	return prometheus.NewDesc("kedge_"+name, help, labels, nil)
}

// text makes a label of a path, which may be any bytes.
func text(path string) string { return strings.ToValidUTF8(path, "\uFFFD") }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
