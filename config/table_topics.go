package config

import (
	"errors"
	"math"
	"slices"
	"time"
)

// Topic holds the settings that a topic may override. A time too long for a
// time.Duration is held as the longest one.
type Topic struct {
	Cached            bool // acknowledge from the page cache
	FlushInterval     time.Duration
	FlushMessages     int64
	SegmentBytes      int64
	MaxMessageBytes   int32
	MaxRecordBytes    int32
	LogAppendTime     bool
	Compact           bool
	Delete            bool
	Retention         time.Duration // negative: for ever
	RetentionBytes    int64         // negative: no limit
	SegmentAge        time.Duration
	MinInsyncReplicas int32
	UncleanElection   bool
	Rewriting
}

func (t *Topic) settings() []setting {
	return []setting{
		{
			name: "durability", topic: "durability", initial: "sync", value: either(&t.Cached, "sync", "cached"),
			help: "With `sync`, a record is on disk before it is acknowledged or served. With `cached`, as in Kafka, a power cut can lose acknowledged records.",
		}, {
			name: "log.flush.interval.ms", topic: "flush.ms", initial: unbounded,
			value: duration(&t.FlushInterval, time.Millisecond, 0, math.MaxInt64),
			help:  "With `cached`, the longest that a record stays unsynced. It never weakens `sync`.",
		}, {
			name: "log.flush.interval.messages", topic: "flush.messages", initial: unbounded,
			value: integer(&t.FlushMessages, 1, math.MaxInt64),
			help:  "With `cached`, sync a partition once this many of its records are unsynced. It never weakens `sync`.",
		}, {
			name: "message.max.bytes", topic: "max.message.bytes", initial: "1048588",
			value: integer(&t.MaxMessageBytes, 0, math.MaxInt32),
			help:  "The largest record batch, as sent.",
		}, {
			name: "max.decompressed.message.bytes", topic: "max.decompressed.message.bytes", initial: "2147483639",
			value: integer(&t.MaxRecordBytes, 1, math.MaxInt32-8),
			help:  "The largest record in a compressed batch, once decompressed. It is checked only as records arrive.",
		}, {
			name: "log.message.timestamp.type", topic: "message.timestamp.type", initial: "CreateTime",
			value: either(&t.LogAppendTime, "CreateTime", "LogAppendTime"),
			help:  "Whether records carry the producer's time or the broker's.",
		}, {
			name: "min.insync.replicas", topic: "min.insync.replicas", initial: "1",
			value: integer(&t.MinInsyncReplicas, 1, math.MaxInt32),
			help:  "The copies that `acks=all` needs, capped at the copies that are kept. In a cluster it counts boxes, and the default is 2 where there are three replicas or more.",
		}, {
			name: "unclean.leader.election.enable", topic: "unclean.leader.election.enable", initial: "false", value: boolean(&t.UncleanElection),
			help: "Whether a replica that lacks acknowledged records may lead when no other can.",
		}, {
			name: "log.segment.bytes", topic: "segment.bytes", initial: "1073741824",
			value: integer(&t.SegmentBytes, 1<<20, math.MaxInt32),
			help:  "The size at which a new segment is started.",
		}, {
			name: "log.roll.hours", topic: "segment.ms", initial: "168",
			value: duration(&t.SegmentAge, time.Hour, 1, math.MaxInt32),
			help:  "The age at which a new segment is started.",
		}, {
			name: "log.segment.ms", topic: "segment.ms",
			value: duration(&t.SegmentAge, time.Millisecond, 1, math.MaxInt64),
			help:  "Another name for `log.roll.ms`.",
		}, {
			name: "log.roll.ms", topic: "segment.ms",
			value: duration(&t.SegmentAge, time.Millisecond, 1, math.MaxInt64),
			help:  "Wins over `log.roll.hours` and `log.segment.ms`.",
		}, {
			name: "log.cleanup.policy", topic: "cleanup.policy", initial: "delete", value: cleanupPolicy(t),
			help: "Whether old records are deleted, compacted by key, or both. A compacted topic refuses records with no key.",
		}, {
			name: "log.retention.hours", topic: "retention.ms", initial: "168",
			value: duration(&t.Retention, time.Hour, -1, math.MaxInt32),
			help:  "How long records are kept; -1 for ever.",
		}, {
			name: "log.retention.minutes", topic: "retention.ms",
			value: duration(&t.Retention, time.Minute, -1, math.MaxInt32),
			help:  "Wins over `log.retention.hours`.",
		}, {
			name: "log.retention.ms", topic: "retention.ms",
			value: duration(&t.Retention, time.Millisecond, -1, math.MaxInt64),
			help:  "Wins over `log.retention.minutes` and `log.retention.hours`.",
		}, {
			name: "log.retention.bytes", topic: "retention.bytes", initial: "-1",
			value: integer(&t.RetentionBytes, math.MinInt64, math.MaxInt64),
			help:  "How much each partition keeps; negative for no limit.",
		},
	}
}

func cleanupPolicy(t *Topic) value {
	return list("delete, compact", func(policies []string) error {
		for _, policy := range policies {
			if policy != "delete" && policy != "compact" {
				return errors.New("want delete, compact or both")
			}
		}
		t.Delete, t.Compact = slices.Contains(policies, "delete"), slices.Contains(policies, "compact")
		return nil
	}).among("delete", "compact")
}
