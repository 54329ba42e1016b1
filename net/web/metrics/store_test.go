package metrics

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"kedge/net/web"
	"kedge/net/web/monitor"
)

// gather returns each series' value by its name and its labels' values.
func gather(t *testing.T, collect func(*scrape)) map[string]float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collect(&scrape{out}) }))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	values := make(map[string]float64)
	for _, family := range families {
		for _, m := range family.Metric {
			name := strings.TrimPrefix(family.GetName(), "kedge_")
			for _, label := range m.Label {
				name += " " + label.GetValue()
			}
			values[name] = m.Gauge.GetValue() + m.Counter.GetValue()
		}
	}
	return values
}

type superUser struct{}

func (superUser) DescribesTopic(string) bool { return true }
func (superUser) DescribesGroup(string) bool { return true }

func TestTheGreatestAreKeptPastTheBounds(t *testing.T) {
	const many = 5000
	survey := new(monitor.Survey)
	for i := range int64(many) {
		survey.Topics = append(survey.Topics, monitor.Topic{Name: fmt.Sprint("t", i), Bytes: i})
		survey.Groups = append(survey.Groups, monitor.Group{Name: fmt.Sprint("g", i), Readings: []monitor.Reading{{Topic: "t0", Lag: i}}})
	}
	var topics, groups, lags int
	values := gather(t, func(s *scrape) {
		topics = s.topics(survey, superUser{})
		groups, lags = s.groups(survey, superUser{})
	})
	const totals = 6
	if len(values) != 2*maxTopics+maxGroups+maxLags+totals || topics != many-maxTopics || groups != many-maxGroups || lags != many-maxLags {
		t.Errorf("%d series, without %d topics, %d groups and %d lags", len(values), topics, groups, lags)
	}
	if got := values["group_lag_omitted"]; got != 2999*3000/2 {
		t.Errorf("the omitted lags come to %v", got)
	}
	if values["topic_bytes t4000"] != 4000 || values["group_lag g3000 t0"] != 3000 || values["topics"] != many {
		t.Error("some of the greatest are missing")
	}
}

func TestADiskInThePlaceOfALostOne(t *testing.T) {
	values := gather(t, func(s *scrape) {
		s.disks(&monitor.Survey{Disks: []monitor.Disk{
			{Path: "/a\xff", State: web.Missing},
			{Path: "/a\xff", State: web.Online, Space: &web.Space{Free: 7}, FullIn: time.Minute},
		}})
	})
	for name, want := range map[string]float64{
		"disk_state /a� missing": 1, "disk_state /a� online": 1, "disk_state /a� full": 0, "disk_free_bytes /a�": 7, "disk_full_in_seconds /a�": 60,
	} {
		if got, ok := values[name]; !ok || got != want {
			t.Errorf("%s is %v (%v)", name, got, ok)
		}
	}
}
