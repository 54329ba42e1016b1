package store

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"kedge/store/catalog"
	"kedge/store/disk"
	"kedge/store/group"
	"kedge/store/partition"
)

const (
	// OffsetsTopic holds the consumer groups and their offsets.
	OffsetsTopic = "__consumer_offsets"
	// internalCopies lets the broker's own topics outlive any one disk.
	internalCopies = 2
	// internalReplicas does the same for any one box.
	internalReplicas = 3
)

var (
	// ErrUnknownTopic says that there is no topic of that name, or no such partition.
	ErrUnknownTopic = errors.New("unknown topic or partition")
	// ErrUnknownTopicID says that there is no topic with that id.
	ErrUnknownTopicID = errors.New("unknown topic id")
	// ErrInternalTopic says that only the broker may create, write or delete the topic.
	ErrInternalTopic = errors.New("the topic is the broker's own")
)

// IsInternal reports whether a topic's name is one that Kafka keeps for the broker's own state.
func IsInternal(name string) bool {
	return name == OffsetsTopic || name == TransactionsTopic || name == "__share_group_state"
}

// Topic is a live topic. It does not change: new settings or partitions make another.
type Topic struct {
	Name              string
	ID                disk.ID
	ReplicationFactor int16
	Overrides         map[string]string
	Partitions        []*partition.Partition
}

// Partition returns one of the topic's partitions.
func (t *Topic) Partition(index int32) (*partition.Partition, error) {
	if index < 0 || int(index) >= len(t.Partitions) {
		return nil, ErrUnknownTopic
	}
	return t.Partitions[index], nil
}

// Topic returns nil if there is no topic of that name.
func (s *Store) Topic(name string) *Topic {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byName[name]
}

// TopicByID returns nil if there is no topic with that id.
func (s *Store) TopicByID(id [16]byte) *Topic {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byID[id]
}

// Topics returns every topic, by name.
func (s *Store) Topics() []*Topic {
	s.mu.RLock()
	topics := slices.Collect(maps.Values(s.byName))
	s.mu.RUnlock()
	slices.SortFunc(topics, func(a, b *Topic) int { return cmp.Compare(a.Name, b.Name) })
	return topics
}

// TopicID implements group.Topics.
func (s *Store) TopicID(name string) (id [16]byte, partitions int32, ok bool) {
	if topic := s.Topic(name); topic != nil {
		return topic.ID, int32(len(topic.Partitions)), true
	}
	return id, 0, false
}

// ListTopics implements group.Topics.
func (s *Store) ListTopics() []group.TopicInfo {
	var all []group.TopicInfo
	for _, topic := range s.Topics() {
		all = append(all, group.TopicInfo{Name: topic.Name, ID: topic.ID, Partitions: int32(len(topic.Partitions))})
	}
	return all
}

// Retention implements group.Topics.
func (s *Store) Retention(name string) time.Duration {
	topic := s.Topic(name)
	if topic == nil {
		return 0
	}
	if settings := topic.Partitions[0].Settings(); settings.Delete && settings.Retention >= 0 {
		return settings.Retention
	}
	return math.MaxInt64
}

// EndOffset implements group.Topics. In a cluster it is consumers that find, by leader epoch, that records are gone.
func (s *Store) EndOffset(name string, index int32) (end int64, ok bool) {
	if topic := s.Topic(name); topic != nil {
		if p, err := topic.Partition(index); err == nil && p.Err() == nil && s.member == nil {
			return p.Standing().End, true
		}
	}
	return 0, false
}

// newTopic returns a topic whose partitions have no copies yet.
func (s *Store) newTopic(entry *catalog.Topic) *Topic {
	return &Topic{
		Name: entry.Name, ID: entry.ID, ReplicationFactor: entry.ReplicationFactor, Overrides: entry.Settings,
		Partitions: s.newPartitions(entry, 0),
	}
}

func (s *Store) newPartitions(entry *catalog.Topic, from int) (partitions []*partition.Partition) {
	settings := s.topicSettings(entry)
	for index := from; index < len(entry.Partitions); index++ {
		name := partition.Name{Topic: entry.Name, TopicID: entry.ID, Index: int32(index)}
		p := partition.New(name, settings, IsInternal(entry.Name) || entry.Name == UplinkTopic, s.askSteward)
		if partitions = append(partitions, p); s.member != nil {
			p.Replicate()
		}
	}
	return partitions
}

func (s *Store) publish(topic *Topic) {
	s.mu.Lock()
	s.byName[topic.Name], s.byID[topic.ID] = topic, topic
	s.mu.Unlock()
	if c := s.coordinators.Load(); c != nil {
		c.groups.TopicsChanged()
	}
}
