package uplink

import (
	"cmp"
	"slices"
	"time"
)

const (
	// maxListed bounds the partitions in a Status.
	maxListed = 1000
	// lossMemory is how long a loss counts as recent.
	lossMemory  = 24 * time.Hour
	fillingSoon = 24 * time.Hour
)

// Direction is the way that records go.
type Direction string

// The directions.
const (
	Push Direction = "push"
	Pull Direction = "pull"
)

// State is what one direction of an uplink is doing.
type State string

// The states.
const (
	Connecting State = "connecting"
	Down       State = "down"
	Sending    State = "sending"
	Idle       State = "idle"
	Blocked    State = "blocked" // up, but a partition has stopped
	Standby    State = "standby" // another box pulls
)

// Tally is the state of some partitions. All but bytes count offsets, of which markers and compacted records have their share.
type Tally struct {
	Backlog           int64   `json:"backlog_records"`
	BacklogBytes      int64   `json:"backlog_bytes"`
	BacklogAgeSeconds float64 `json:"backlog_age_seconds"`
	// Lost were deleted or damaged before they could be sent, Skipped were given up by command, and Withheld had come too far.
	Lost     int64 `json:"lost_records"`
	Skipped  int64 `json:"skipped_records"`
	Withheld int64 `json:"withheld_records"`
}

// Status is one direction of an uplink, for the partitions that this box carries.
type Status struct {
	Name      string    `json:"name"`
	Direction Direction `json:"direction"`
	Brokers   []string  `json:"brokers"`
	State     State     `json:"state"`
	// ForSeconds is how long the link has been up or down, and Problem why it is down.
	ForSeconds float64 `json:"for_seconds"`
	Problem    string  `json:"problem,omitzero"`
	Tally
	LostLately bool `json:"lost_lately"`

	// These two count from the broker's start.
	SentRecords    int64   `json:"sent_records"`
	LinkBytes      int64   `json:"link_bytes"`
	BytesPerSecond float64 `json:"link_bytes_per_second"`
	// CatchUpSeconds is nil unless the backlog shrinks or is nothing, and DiskFullSeconds unless it grows.
	CatchUpSeconds  *float64 `json:"catch_up_seconds"`
	DiskFullSeconds *float64 `json:"disk_full_seconds"`

	PartitionCount int `json:"partition_count"`
	BlockedCount   int `json:"blocked_count"`
	// Partitions has the stopped ones first, and then the furthest behind. It leaves out all past a thousand.
	Partitions []PartitionStatus `json:"partitions"`
}

// PartitionStatus is one partition that is read.
type PartitionStatus struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Target    string `json:"target"`
	// Position is the offset of the next record to send.
	Position int64 `json:"position"`
	Tally
	// Problem says why the partition has stopped, if it has.
	Problem string `json:"problem,omitzero"`
	Fix     string `json:"fix,omitzero"`
}

// Status lists the uplinks in the order of the settings. A nil Uplinks has none.
func (u *Uplinks) Status() []Status {
	all := []Status{}
	if u == nil {
		return all
	}
	for _, f := range u.flows {
		all = append(all, f.status())
	}
	return all
}

func (f *flow) status() Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := Status{
		Name: f.Name, Direction: f.direction, Brokers: f.Brokers, State: f.state, ForSeconds: time.Since(f.since).Seconds(),
		SentRecords: f.records, LinkBytes: f.carried(), Partitions: []PartitionStatus{},
	}
	if f.problem != nil {
		s.Problem = f.problem.Error()
	}
	for _, l := range f.lanes {
		if !l.here {
			continue
		}
		p := PartitionStatus{Topic: l.Topic, Partition: l.Partition, Target: l.target, Position: l.sent.Offset, Backlog: f.measure(l)}
		p.Tally = Tally{p.Backlog, l.backlog.bytes, l.backlog.age.Seconds(), l.sent.Lost, l.sent.Skipped, l.sent.Withheld}
		if l.hold != nil && l.hold.lasting {
			p.Problem, p.Fix = l.hold.reason.Error(), f.fixFor(l)
			s.BlockedCount++
		}
		s.add(p.Tally)
		s.Partitions, s.LostLately = append(s.Partitions, p), s.LostLately || time.Since(l.lostAt) < lossMemory
	}
	slices.SortFunc(s.Partitions, func(a, b PartitionStatus) int {
		return cmp.Or(cmp.Compare(min(len(b.Problem), 1), min(len(a.Problem), 1)), cmp.Compare(b.BacklogBytes, a.BacklogBytes),
			cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	s.PartitionCount, s.Partitions = len(s.Partitions), s.Partitions[:min(len(s.Partitions), maxListed)]

	growth, carrying := f.trend.rates()
	s.BytesPerSecond, s.DiskFullSeconds = carrying, secondsFor(f.trend.room, growth)
	if s.State == Sending {
		s.CatchUpSeconds = secondsFor(float64(s.BacklogBytes), -growth)
		if s.BlockedCount > 0 {
			s.State = Blocked
		} else if s.Backlog == 0 {
			s.State, s.CatchUpSeconds = Idle, new(0.0)
		}
	}
	return s
}

// FillsSoon reports whether the backlog will fill a disk within a day. What a working link has on its way does not count.
func (s Status) FillsSoon() bool {
	keepsUp := s.State == Sending && s.BacklogBytes < maxParcel
	return !keepsUp && s.DiskFullSeconds != nil && *s.DiskFullSeconds < fillingSoon.Seconds()
}

func (t *Tally) add(other Tally) {
	*t = Tally{
		t.Backlog + other.Backlog, t.BacklogBytes + other.BacklogBytes, max(t.BacklogAgeSeconds, other.BacklogAgeSeconds),
		t.Lost + other.Lost, t.Skipped + other.Skipped, t.Withheld + other.Withheld,
	}
}
