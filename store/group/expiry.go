package group

import (
	"encoding/binary"
	"log/slog"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A stamp is the broker's running time, in milliseconds, when something happened. Offsets expire by stamps, so
// that a wall clock that jumps ahead cannot take them away.
type stamp int64

const (
	// stampTag is the tagged field that holds a record's stamp. Kafka numbers its own from 0, and skips others.
	stampTag = 10_000
	// noStamp is later than any other, so resume takes it to mean now.
	noStamp stamp = math.MaxInt64
)

func (s *state) stamp(now time.Time) stamp { return stamp(now.Sub(s.origin).Milliseconds()) }

func (t stamp) tags() (tags kmsg.Tags) {
	tags.Set(stampTag, binary.BigEndian.AppendUint64(nil, uint64(t)))
	return tags
}

func stampIn(tags kmsg.Tags) stamp {
	found := noStamp
	tags.Each(func(tag uint32, data []byte) {
		if tag == stampTag && len(data) == 8 {
			found = stamp(min(binary.BigEndian.Uint64(data), uint64(noStamp)))
		}
	})
	return found
}

// clampStamps brings back the stamps that are missing, or ahead of a clock that lost time in a crash.
func (g *group) clampStamps(now stamp) {
	g.changed = min(g.changed, now)
	for tp, p := range g.offsets {
		p.committed = min(p.committed, now)
		g.offsets[tp] = p
	}
	for _, open := range g.undecided {
		for i := range open {
			open[i].committed = min(open[i].committed, now)
		}
	}
}

// sweepBy has the group's offsets looked over by then, if not sooner.
func (s *state) sweepBy(g *group, then time.Time) {
	if len(g.offsets) > 0 && (!g.sweep.running() || then.Before(g.sweep.due)) {
		s.timers.set(&g.sweep, then)
	}
}

// sweepSoon follows whatever may have ended the protection of old offsets.
func (s *state) sweepSoon(now time.Time, g *group) {
	s.sweepBy(g, now.Add(s.settings.OffsetsRetentionCheckInterval))
}

// retentionIn is how long an unused offset is kept. A group that lost it while the topic still had the records after it
// would skip them, by default. Groups that are abandoned must not keep out new ones, though.
func (s *state) retentionIn(now time.Time, topic string) time.Duration {
	if s.settings.OffsetsFollowTopics && !s.crowded(now) {
		return max(s.settings.OffsetsRetention, s.directory.topics.Retention(topic))
	}
	return s.settings.OffsetsRetention
}

// sweep erases the offsets that have gone unused for the retention time, and comes back when the next has. An
// offset is in use while a member may subscribe to its topic, or an open transaction has committed there.
func (s *state) sweep(now time.Time, g *group) {
	subscribed, known := s.subscribedTopics(now, g)
	if !known {
		return
	}
	var idleSince stamp
	if !g.inhabited() {
		idleSince = g.changed
	}

	before, soonest := len(g.offsets), time.Duration(math.MaxInt64)
	for _, tp := range slices.SortedFunc(maps.Keys(g.offsets), TopicPartition.compare) {
		if subscribed[tp.Topic] || g.undecided[tp] != nil {
			continue
		}
		unused := time.Duration(s.stamp(now)-max(g.offsets[tp].committed, idleSince)) * time.Millisecond
		if left := s.retentionIn(now, tp.Topic) - unused; left > 0 {
			soonest = min(soonest, left, s.settings.OffsetsRetention) // a longer one may not last
		} else {
			s.eraseOffset(now, g, tp)
		}
	}
	if soonest < math.MaxInt64 {
		s.sweepBy(g, now.Add(max(soonest, s.settings.OffsetsRetentionCheckInterval)))
	}
	if expired := before - len(g.offsets); expired > 0 {
		s.note(slog.LevelInfo, g, "committed offsets expired", "partitions", expired)
		s.tidy(now, g)
	}
}
