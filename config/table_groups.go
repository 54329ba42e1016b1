package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Groups holds the settings of consumer groups.
type Groups struct {
	MinSessionTimeout      time.Duration
	MaxSessionTimeout      time.Duration
	InitialRebalanceDelay  time.Duration
	MaxSize                int32
	OffsetMetadataMaxBytes int32
	OffsetsPartitions      int32

	OffsetsRetention              time.Duration
	OffsetsRetentionCheckInterval time.Duration

	Consumer ConsumerGroups

	// These two are worked out by GroupsIn.
	ShardMemory         int64
	OffsetsFollowTopics bool
}

// GroupsIn returns the settings of the groups in each of so many partitions of __consumer_offsets.
func (b *Broker) GroupsIn(shards int) Groups {
	const leastShardMemory = 8 << 20
	g := b.Groups
	g.ShardMemory = max(cmp.Or(b.MemoryLimit, math.MaxInt64)/4/int64(shards), leastShardMemory)
	g.OffsetsFollowTopics = b.Unset("offsets.retention.minutes")
	return g
}

// ConsumerGroups holds the settings of groups that use the consumer protocol.
type ConsumerGroups struct {
	SessionTimeout    time.Duration
	HeartbeatInterval time.Duration
	MaxSize           int32
	Assignors         []string // the first is the default
	Upgrade           bool     // a classic group may be converted while it has members
	Downgrade         bool     // and back
}

func (g *Groups) settings() []setting {
	return append([]setting{
		{
			name: "group.min.session.timeout.ms", initial: "3000",
			value: duration(&g.MinSessionTimeout, time.Millisecond, 0, math.MaxInt32),
			help:  "The shortest session that a consumer may ask for.",
		}, {
			name: "group.max.session.timeout.ms", initial: "1800000",
			value: duration(&g.MaxSessionTimeout, time.Millisecond, 1, math.MaxInt32),
			help:  "The longest session that a consumer may ask for.",
		}, {
			name: "group.initial.rebalance.delay.ms", initial: "3000",
			value: duration(&g.InitialRebalanceDelay, time.Millisecond, 0, math.MaxInt32),
			help:  "How long an empty group waits for more members before its first rebalance.",
		}, {
			name: "group.max.size", initial: "2147483647", value: integer(&g.MaxSize, 1, math.MaxInt32),
			help: "The most members in one group.",
		}, {
			name: "offset.metadata.max.bytes", initial: "4096", value: integer(&g.OffsetMetadataMaxBytes, 0, math.MaxInt32),
			help: "The longest metadata string in an offset commit.",
		}, {
			name: "offsets.retention.minutes", initial: "10080", value: duration(&g.OffsetsRetention, time.Minute, 1, math.MaxInt32),
			help: "How long, in running time, a committed offset is kept once no member reads its topic. Unless this is set, it is also kept for as long as the topic keeps records, while groups are within half of their limits.",
		}, {
			name: "offsets.retention.check.interval.ms", initial: "600000",
			value: duration(&g.OffsetsRetentionCheckInterval, time.Millisecond, 1, math.MaxInt64),
			help:  "The least time between two searches of a group for expired offsets.",
		}, {
			name: "offsets.topic.num.partitions", initial: "4", value: integer(&g.OffsetsPartitions, 1, math.MaxInt32),
			help: "The partitions that `__consumer_offsets` is created with.",
		},
	}, g.Consumer.settings()...)
}

func (c *ConsumerGroups) settings() []setting {
	return []setting{
		{
			name: "group.consumer.session.timeout.ms", initial: "45000",
			value: duration(&c.SessionTimeout, time.Millisecond, 1, math.MaxInt32),
			help:  "How long a member of the consumer protocol may go without a heartbeat.",
		}, {
			name: "group.consumer.heartbeat.interval.ms", initial: "5000",
			value: duration(&c.HeartbeatInterval, time.Millisecond, 1, math.MaxInt32),
			help:  "How often such a member is told to send one.",
		}, {
			name: "group.consumer.max.size", initial: "2147483647", value: integer(&c.MaxSize, 1, math.MaxInt32),
			help: "The most members in one group of the consumer protocol.",
		}, {
			name: "group.consumer.assignors", initial: "uniform,range", value: list("uniform and range", c.setAssignors).among("uniform", "range"),
			help: "The assignors that members may ask for. The first is the default.",
		}, {
			name: "group.consumer.migration.policy", initial: "bidirectional",
			value: scalar("bidirectional, upgrade, downgrade or disabled", c.setMigrationPolicy),
			help:  "Which way a group that has members may change between the classic and the consumer protocol.",
		},
	}
}

func (c *ConsumerGroups) setAssignors(names []string) error {
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return name != "uniform" && name != "range" }) {
		return errors.New("want uniform, range or both")
	}
	c.Assignors = names
	return nil
}

func (c *ConsumerGroups) setMigrationPolicy(text string) (string, bool) {
	text = strings.ToLower(text)
	c.Upgrade, c.Downgrade = text == "bidirectional" || text == "upgrade", text == "bidirectional" || text == "downgrade"
	return text, c.Upgrade || c.Downgrade || text == "disabled"
}

func (g *Groups) check() error {
	switch {
	case g.MinSessionTimeout > g.MaxSessionTimeout:
		return fmt.Errorf("%w group.min.session.timeout.ms: it is above group.max.session.timeout.ms", ErrInvalid)
	case g.Consumer.HeartbeatInterval >= g.Consumer.SessionTimeout:
		return fmt.Errorf("%w group.consumer.heartbeat.interval.ms: it is not below group.consumer.session.timeout.ms", ErrInvalid)
	}
	return nil
}
