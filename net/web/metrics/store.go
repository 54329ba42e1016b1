package metrics

import (
	"cmp"
	"math"
	"slices"

	"kedge/net/web"
	"kedge/net/web/monitor"
	"kedge/sysctl"
)

// Clients choose how many topics and groups there are. Past these bounds the largest topics and the greatest lags are kept,
// which are those that an alert is about.
const (
	maxTopics = 1000
	maxGroups = 1000
	maxLags   = 2000
)

// A viewer is an auth.Caller.
type viewer interface {
	DescribesTopic(name string) bool
	DescribesGroup(id string) bool
}

func (s *scrape) disks(survey *monitor.Survey) {
	state := s.gauge("disk_state", "1 for the state that a disk is in, and 0 for the others.", "disk", "state")
	capacity := s.gauge("disk_capacity_bytes", "The size of a disk's file system, or log.dir.max.bytes.", "disk")
	free := s.gauge("disk_free_bytes", "The space that is left for records.", "disk")
	kept := s.gauge("disk_kept_bytes", "The space that the broker's files take.", "disk")
	fullIn := s.gauge("disk_full_in_seconds", "When a disk will be full at the last hour's rate. +Inf unless it is filling.", "disk")
	// A lost disk and the one that is mounted in its place have the same path.
	states := make(map[string][]web.State)
	for _, d := range survey.Disks {
		path := text(d.Path)
		states[path] = append(states[path], d.State)
		if d.Space != nil {
			capacity(float64(d.Space.Capacity), path)
			free(float64(d.Space.Free), path)
			kept(float64(d.Space.Kept), path)
			if d.FullIn > 0 || d.Space.Free == 0 {
				fullIn(d.FullIn.Seconds(), path)
			} else {
				fullIn(math.Inf(1), path)
			}
		}
	}
	for path, in := range states {
		for _, each := range []web.State{web.Online, web.Full, web.Draining, web.Drained, web.Stalled, web.Failed, web.Missing, web.Unused} {
			state(oneIf(slices.Contains(in, each)), path, string(each))
		}
	}
}

func (s *scrape) topics(survey *monitor.Survey, scraper viewer) (omitted int) {
	total := survey.Total()
	s.gauge("topics", "Topics, the broker's own included.")(float64(len(survey.Topics)))
	s.gauge("partitions", "Partitions of all topics.")(float64(total.Partitions))
	s.gauge("partitions_offline", "Partitions with no copy on a working disk, or in a cluster with no leader.")(float64(total.Offline))
	if !survey.DisksPartial {
		s.gauge("partitions_short", "Partitions that lack a copy, or records that are on a lost disk.")(float64(total.Short))
	}
	size := s.gauge("topic_bytes", "The size of one copy of a topic.", "topic")
	appended := s.counter("topic_records_total", "The sum of a topic's high watermarks.", "topic")
	topics := slices.DeleteFunc(slices.Clone(survey.Topics), func(t monitor.Topic) bool { return !scraper.DescribesTopic(t.Name) })
	topics = greatest(topics, maxTopics, func(t monitor.Topic) int64 { return t.Bytes })
	for _, t := range topics {
		size(float64(t.Bytes), t.Name)
		if t.Offline+t.Elsewhere == 0 { // or the sum could fall, which reads as a restart from zero
			appended(float64(t.Appended), t.Name)
		}
	}
	return len(survey.Topics) - len(topics)
}

func (s *scrape) groups(survey *monitor.Survey, scraper viewer) (omittedGroups, omittedLags int) {
	if !survey.GroupsPartial {
		s.gauge("groups", "Consumer groups.")(float64(len(survey.Groups)))
	}
	type behind struct {
		group, topic string
		lag          int64
	}
	var groups []monitor.Group
	var lags []behind
	var lagOmitted int64
	for _, g := range survey.Groups {
		if lagOmitted, omittedLags = lagOmitted+g.Lag(), omittedLags+len(g.Readings); !scraper.DescribesGroup(g.Group) {
			continue
		}
		groups = append(groups, g)
		for _, r := range g.Readings {
			if scraper.DescribesTopic(r.Topic) {
				lags = append(lags, behind{g.Name, r.Topic, r.Lag})
			}
		}
	}
	lag := s.gauge("group_lag", "The records between a group's committed offsets and the end of a topic.", "group", "topic")
	for _, b := range greatest(lags, maxLags, func(b behind) int64 { return b.lag }) {
		lag(float64(b.lag), b.group, b.topic)
		lagOmitted, omittedLags = lagOmitted-b.lag, omittedLags-1
	}
	s.gauge("group_lag_omitted", "The sum of the lags that have no series.")(float64(lagOmitted))
	members := s.gauge("group_members", "The members of a group.", "group")
	groups = greatest(groups, maxGroups, monitor.Group.Lag)
	for _, g := range groups {
		members(float64(len(g.Members)), g.Name)
	}
	return len(survey.Groups) - len(groups), omittedLags
}

func (s *scrape) health(survey *monitor.Survey) {
	problems := s.gauge("problems", "What the console's first page lists as wrong.", "level")
	findings := s.gauge("host_findings", "The subjects, such as disks, that fail a host check.", "check", "level")
	for _, level := range []sysctl.Level{sysctl.Warning, sysctl.Fault} {
		problems(float64(len(slices.DeleteFunc(survey.Problems(), func(p monitor.Problem) bool { return p.Severity != level }))), string(level))
		failing := make(map[string]float64)
		for _, f := range survey.Findings {
			failing[f.Name] += oneIf(f.Level == level)
		}
		for check, count := range failing {
			findings(count, check, string(level))
		}
	}
}

// greatest keeps ties in their order, so that the choice does not change from one scrape to the next.
func greatest[T any](items []T, limit int, size func(T) int64) []T {
	if len(items) <= limit {
		return items
	}
	items = slices.Clone(items)
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(size(b), size(a)) })
	return items[:limit]
}
