package http_test

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kedge/test/harness"
)

var full = flag.Bool("full", false, "scrape 10,000 partitions and 1,000 groups")

func (s site) scrape() map[string]float64 {
	s.t.Helper()
	values, err := harness.ParseMetrics(s.want(http.StatusOK, "/metrics").body)
	harness.Must(s.t, err)
	return values
}

// awaitMetrics returns the first scrape that has all of some values.
func (s site) awaitMetrics(want map[string]float64) (values map[string]float64) {
	s.t.Helper()
	var wrong []string
	defer func() {
		if wrong != nil {
			s.t.Log(wrong)
		}
	}()
	harness.Eventually(s.t, "the metrics", func() bool {
		values, wrong = s.scrape(), nil
		for series, value := range want {
			if got, ok := values[series]; !ok || got != value {
				wrong = append(wrong, fmt.Sprintf("%s is %v (%v), want %v", series, got, ok, value))
			}
		}
		return wrong == nil
	})
	return values
}

func TestMetricsFollowTheBroker(t *testing.T) {
	s := start(t, harness.Options{})
	client, disk := s.kafka(kgo.ProducerBatchCompression(kgo.NoCompression())), `disk="`+s.DataDirs()[0]+`"`
	s.createTopics(client, 2, "orders")
	for range 5 {
		s.produce(client, &kgo.Record{Topic: "orders", Value: make([]byte, 1000)})
	}
	s.commit(client, "billing", "orders", 2, 0)
	s.commit(client, "a \"b\"\n\\", "orders", 1)
	s.commit(client, strings.Repeat("x", 1000), "orders", 0)

	got := s.awaitMetrics(map[string]float64{
		`kedge_request_seconds_count{request="Produce"}`:      5,
		`kedge_topic_records_total{topic="orders"}`:           5,
		`kedge_group_lag{group="billing",topic="orders"}`:     3,
		`kedge_group_lag{group="a \"b\"\n\\",topic="orders"}`: 4,
		`kedge_disk_state{` + disk + `,state="online"}`:       1,
		`kedge_disk_state{` + disk + `,state="failed"}`:       0,
		`kedge_series_omitted{of="lags"}`:                     0,
		`kedge_groups`:                                        3,
		`kedge_partitions_offline`:                            0,
	})
	for series, least := range map[string]float64{
		`kedge_request_bytes_total{request="Produce"}`:                5000,
		`kedge_topic_bytes{topic="orders"}`:                           5000,
		`kedge_disk_sync_seconds_bucket{` + disk + `,le="33.554432"}`: 8,
		`kedge_disk_free_bytes{` + disk + `}`:                         1,
		`kedge_connections`:                                           1,
		`process_resident_memory_bytes`:                               1,
	} {
		if got[series] < least {
			t.Errorf("%s is %v, want %v or more", series, got[series], least)
		}
	}
	for series := range got {
		if len(series) > 1000 {
			t.Errorf("a client made a series of %d bytes", len(series))
		}
	}
}

func TestALostDiskShowsButLeavesTheBrokerReady(t *testing.T) {
	lost := filepath.Join(t.TempDir(), "lost")
	s := start(t, harness.Options{DataDirs: []string{t.TempDir(), lost}})
	s.createTopics(s.kafka(), 4, "spread")
	harness.Must(t, s.Stop())
	harness.Must(t, os.Rename(lost, lost+".away"))
	harness.Must(t, s.Start())
	s.client.CloseIdleConnections()

	got := s.awaitMetrics(map[string]float64{`kedge_disk_state{disk="` + lost + `",state="missing"}`: 1})
	if got[`kedge_problems{level="fault"}`] == 0 || got["kedge_partitions_short"] == 0 {
		t.Errorf("it has %v faults, and %v partitions are short", got[`kedge_problems{level="fault"}`], got["kedge_partitions_short"])
	}
	s.want(http.StatusOK, "/readyz")
	if body := s.want(http.StatusOK, "/api/overview").body; !strings.Contains(body, lost+" is missing") {
		t.Errorf("the overview is %s", body)
	}
}

func TestAlertsAndTheManualNameWhatIsServed(t *testing.T) {
	s := start(t, harness.Options{})
	client := s.kafka()
	s.createTopics(client, 1, "orders")
	s.commit(client, "billing", "orders", 0)
	if _, err := kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, nil, "orders"); err == nil {
		t.Error("the topic was made twice")
	}
	s.with(host("other.example")).want(http.StatusMisdirectedRequest, "/metrics")
	all, addr := s.awaitMetrics(map[string]float64{"kedge_groups": 1}), harness.ReserveAddr(t)
	member := harness.StartCluster(t, 1, harness.Options{Settings: map[string]string{"http.listener": addr}}).Node(1)
	harness.Eventually(t, "the member's http.listener", func() bool { return strings.Contains(member.Log(), "url=http://"+addr) })
	maps.Copy(all, siteOf(t, member, "http://"+addr).awaitMetrics(map[string]float64{"kedge_cluster_in_touch": 1}))
	var served []string
	for series := range all {
		name, _, _ := strings.Cut(series, "{")
		served = append(served, name)
	}

	read := func(path string) string {
		text, err := os.ReadFile(filepath.Join(harness.Root(), path))
		harness.Must(t, err)
		return string(text)
	}
	manual := read("docs/monitoring.md")
	for file, text := range map[string]string{"the alerts": read("packaging/alerts.yml"), "the manual": manual} {
		names := regexp.MustCompile(`\b(kedge|process|go)_\w+`).FindAllString(text, -1)
		if len(names) == 0 {
			t.Errorf("no metric is named in %s", file)
		}
		for _, name := range names {
			if !slices.Contains(served, name) && !slices.Contains(served, name+"_bucket") {
				t.Errorf("%s, in %s, is not served", name, file)
			}
		}
	}
	ofHistogram := regexp.MustCompile(`_(bucket|sum|count)$`)
	for _, name := range served {
		if name = ofHistogram.ReplaceAllString(name, ""); strings.HasPrefix(name, "kedge_") && !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("the manual lacks %s", name)
		}
	}
}

// TestScrapeAtScale has every group read one topic of ten partitions, and with -full logs the time of a scrape.
func TestScrapeAtScale(t *testing.T) {
	s, topics, timed := start(t, harness.Options{}), 20, 0
	if *full {
		topics, timed = 1000, 5
	}
	client, names := s.kafka(), make([]string, topics)
	for i := range names {
		names[i] = fmt.Sprint("topic-", i)
	}
	for some := range slices.Chunk(names, 100) {
		s.createTopics(client, 10, some...)
	}
	for _, name := range names {
		s.commit(client, "readers-of-"+name, name, make([]int64, 10)...)
	}
	got := s.awaitMetrics(map[string]float64{"kedge_groups": float64(topics), `kedge_group_lag{group="readers-of-topic-0",topic="topic-0"}`: 0})
	for range timed {
		time.Sleep(2 * time.Second) // for a fresh survey
		began := time.Now()
		size := len(s.want(http.StatusOK, "/metrics").body)
		t.Logf("%d series, %d KiB in %v", len(got), size>>10, time.Since(began))
	}
}
