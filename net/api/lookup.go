package api

import (
	"slices"

	"kedge/store"
	"kedge/store/partition"
)

// findTopic looks a topic up by name or, for the versions that send one instead, by id, if the request's rule allows. A
// caller who is denied does not learn whether a name exists.
func (s *Session) findTopic(byID bool, name string, id [16]byte) (*store.Topic, error) {
	var topic *store.Topic
	if !byID {
		topic = s.store.Topic(name)
	} else if topic = s.store.TopicByID(id); topic == nil {
		return nil, store.ErrUnknownTopicID
	} else {
		name = topic.Name
	}
	if err := s.authorize(topicKind, name); err != nil {
		return nil, err
	}
	if topic == nil {
		return nil, store.ErrUnknownTopic
	}
	return topic, nil
}

func (s *Session) findNamedTopic(name string) (*store.Topic, error) {
	return s.findTopic(false, name, [16]byte{})
}

func (s *Session) findPartition(name string, index int32) (*partition.Partition, error) {
	topic, err := s.findNamedTopic(name)
	if err != nil {
		return nil, err
	}
	return topic.Partition(index)
}

// partitionForOperator is findPartition for a request whose rule is about the cluster.
func (s *Session) partitionForOperator(name string, index int32) (*partition.Partition, error) {
	if err := s.authorizeCluster(); err != nil {
		return nil, err
	}
	if topic := s.store.Topic(name); topic != nil {
		return topic.Partition(index)
	}
	return nil, store.ErrUnknownTopic
}

// readablePartition returns a partition that is online and at the leader epoch that the client believes in.
func (s *Session) readablePartition(name string, index, leaderEpoch int32) (*partition.Partition, error) {
	p, err := s.findPartition(name, index)
	if err != nil {
		return nil, err
	}
	return p, p.Check(leaderEpoch)
}

// visibleTopics is every topic that the request's rule allows.
func (s *Session) visibleTopics() []*store.Topic {
	return slices.DeleteFunc(s.store.Topics(), func(topic *store.Topic) bool { return !s.permits(topicKind, topic.Name) })
}
