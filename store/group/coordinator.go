package group

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"
	"uuid"

	"kedge/config"
	"kedge/store/batch"
	"kedge/store/disk"
	"kedge/store/partition"
)

// Topics is what the coordinator asks of the store that contains it.
type Topics interface {
	// TopicID reports false if there is no topic of that name.
	TopicID(name string) (id [16]byte, partitions int32, ok bool)
	// EndOffset reports false if the partition is unknown or offline.
	EndOffset(topic string, partition int32) (end int64, ok bool)
	// ListTopics and Retention are called with a shard locked, so they must not wait for a disk.
	ListTopics() []TopicInfo
	// Retention is how long a topic keeps its records, at most.
	Retention(topic string) time.Duration
}

// Coordinator serves every group. Any request may fail with ErrUnavailable or ErrNotCoordinator, and can then be retried.
type Coordinator struct {
	shards    []*shard
	directory directory
}

// Open loads the groups from the partitions of __consumer_offsets. The groups of a partition that cannot be
// loaded are unavailable until it can. Offsets expire by the broker's running time.
func Open(partitions []*partition.Partition, topics Topics, clock *disk.Clock, settings config.Groups, logger *slog.Logger) *Coordinator {
	c := &Coordinator{directory: directory{topics: topics}}
	for i, p := range partitions {
		sh := &shard{
			log:       p,
			directory: &c.directory,
			settings:  settings,
			clock:     clock,
			logger:    logger.With("shard", i),
			waiting:   map[ticket]chan<- delivery{},
		}
		sh.load()
		c.shards = append(c.shards, sh)
	}
	return c
}

// Close refuses the requests that are waiting, and all later ones.
func (c *Coordinator) Close() {
	for _, sh := range c.shards {
		sh.close()
	}
}

// Reconsider follows a change of a partition's leader: it turns away those who wait for groups that have left, and loads
// those that have come.
func (c *Coordinator) Reconsider(partition int32) {
	_ = c.shards[partition].do(func(*state, time.Time) {}) // a shard that is unavailable has said so in the log
}

// Join waits for the group's next generation, or for ctx to end.
func (c *Coordinator) Join(ctx context.Context, req JoinRequest) (JoinResult, error) {
	if req.Group == "" {
		return JoinResult{MemberID: req.MemberID}, ErrInvalidGroupID
	}
	unique := uuid.New().String()
	r := c.shard(req.Group).await(ctx, func(s *state, now time.Time, t ticket) { s.join(now, t, req, unique) })
	return r.join, r.err
}

// Sync waits for the leader's assignments, or for ctx to end.
func (c *Coordinator) Sync(ctx context.Context, req SyncRequest) (SyncResult, error) {
	if req.Group == "" {
		return SyncResult{}, ErrInvalidGroupID
	}
	r := c.shard(req.Group).await(ctx, func(s *state, now time.Time, t ticket) { s.sync(now, t, req) })
	return r.sync, r.err
}

// Heartbeat renews the caller's session. ErrRebalancing tells it to join again.
func (c *Coordinator) Heartbeat(caller Caller) error {
	if caller.Group == "" {
		return ErrInvalidGroupID
	}
	return c.shard(caller.Group).try(func(s *state, now time.Time) error { return s.heartbeat(now, caller) })
}

// Leave removes members. It returns the outcome for each, or an error that applies to all.
func (c *Coordinator) Leave(groupID string, leaving []Identity) ([]error, error) {
	if groupID == "" {
		return nil, ErrInvalidGroupID
	}
	return ask(c.shard(groupID), func(s *state, now time.Time) ([]error, error) { return s.leave(now, groupID, leaving), nil })
}

// Commit durably stores offsets, which must be in partitions that exist. It returns the outcome for each.
func (c *Coordinator) Commit(caller Caller, offsets []Offset) []error {
	var outcomes []error
	if err := c.shard(caller.Group).do(func(s *state, now time.Time) { outcomes = s.commit(now, caller, offsets) }); err != nil {
		return slices.Repeat([]error{err}, len(offsets))
	}
	return outcomes
}

// PartitionOf returns the partition of __consumer_offsets that holds a group.
func (c *Coordinator) PartitionOf(groupID string) int32 {
	return int32(partition.ForKey(groupID, len(c.shards)))
}

// CommitInTransaction is Commit for offsets that stay hidden until EndTransaction. The producer must have an open
// transaction that includes the group's partition.
func (c *Coordinator) CommitInTransaction(caller Caller, producer batch.Producer, offsets []Offset) []error {
	sh := c.shard(caller.Group)
	outcomes, err := ask(sh, func(s *state, now time.Time) ([]error, error) {
		// Markers are written under the same lock, so the transaction cannot end before the offsets are appended.
		if err := sh.log.Admits(producer); errors.Is(err, partition.ErrNotLeader) {
			return nil, ErrNotCoordinator
		} else if err != nil {
			return nil, err
		}
		return s.commitInTransaction(now, caller, producer, offsets), nil
	})
	if err != nil {
		return slices.Repeat([]error{err}, len(offsets))
	}
	return outcomes
}

// EndTransaction durably ends a producer's transaction in one partition of __consumer_offsets. It may be repeated.
func (c *Coordinator) EndTransaction(index int32, producer batch.Producer, commit bool, serial partition.Serial) error {
	sh := c.shards[index]
	return sh.do(func(s *state, now time.Time) {
		if sh.log.Withdraw(producer.ID, serial) {
			s.endTransaction(now, producer, commit)
		}
	})
}

// Fetch returns the group's offset in each partition, or NoOffset.
func (c *Coordinator) Fetch(groupID string, partitions []TopicPartition) ([]Offset, error) {
	var offsets []Offset
	if err := c.shard(groupID).do(func(s *state, _ time.Time) { offsets = s.fetch(groupID, partitions) }); err != nil {
		return nil, err
	}
	for i, o := range offsets {
		if c.stale(o) {
			offsets[i] = NoOffset(o.TopicPartition)
			offsets[i].Unstable = o.Unstable
		}
	}
	return offsets, nil
}

// FetchAll returns every offset of the group, by topic and partition.
func (c *Coordinator) FetchAll(groupID string) ([]Offset, error) {
	var offsets []Offset
	if err := c.shard(groupID).do(func(s *state, _ time.Time) { offsets = s.fetchAll(groupID) }); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(offsets, c.stale), nil
}

// stale catches an offset whose commit raced with the deletion of its topic.
func (c *Coordinator) stale(o Offset) bool { return !exists(c.directory.topics, o) }

// TopicsChanged follows the creation or growth of a topic, and never waits. Each consumer group takes the change in at
// its next heartbeat.
func (c *Coordinator) TopicsChanged() { c.directory.invalidate() }

// TopicDeleted drops a topic's offsets. It does not wait for the disk: whatever a crash or an unavailable shard
// leaves behind is dropped by the next load.
func (c *Coordinator) TopicDeleted(name string, id [16]byte) {
	c.TopicsChanged()
	for _, sh := range c.shards {
		sh.apply(func(s *state, now time.Time) { s.dropTopic(now, name, id) })
	}
}

// PartitionsReturned lowers the offsets that are past the given ends, as Open does for the partitions that it finds online.
func (c *Coordinator) PartitionsReturned(ends []Offset) {
	for _, sh := range c.shards {
		// A shard that is unavailable has said so in the log.
		_ = sh.do(func(s *state, now time.Time) { s.lowerAll(now, ends) })
	}
}

func (c *Coordinator) shard(groupID string) *shard {
	return c.shards[partition.ForKey(groupID, len(c.shards))]
}
