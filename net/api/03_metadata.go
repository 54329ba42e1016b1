// Metadata, versions 0 to 13.

package api

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/net/auth"
	"kedge/net/uplink"
	"kedge/store"
	"kedge/store/catalog"
	"kedge/store/control"
	"kedge/store/partition"
)

// describedPartitionCost is about the memory that a partition takes in a reply.
const describedPartitionCost = 200

func (s *Session) metadata(_ context.Context, req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	resp := kmsg.NewPtrMetadataResponse()
	// Versions 10 and 11 have room for ids, and may not use it.
	if req.Version < 12 && slices.ContainsFunc(req.Topics, asksByID) {
		for _, asked := range req.Topics {
			answer := kmsg.NewMetadataResponseTopic()
			answer.Topic, answer.TopicID, answer.ErrorCode = new(orEmpty(asked.Topic)), asked.TopicID, kerr.InvalidRequest.Code
			resp.Topics = append(resp.Topics, answer)
		}
		return resp
	}
	resp.Brokers, resp.ControllerID = s.brokers()
	resp.ClusterID = new(s.store.ClusterID())
	if s.lastID == uplink.ClientID {
		resp.UnknownTags.Set(uplink.RoutesTag, s.uplinks.Routes(req))
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = s.clusterOperations()
	}

	// Version 0 has no null, so there an empty list asks for every topic.
	if req.Topics == nil || req.Version == 0 && len(req.Topics) == 0 {
		for _, topic := range s.visibleTopics() {
			resp.Topics = append(resp.Topics, s.describeTopic(topic))
		}
	} else {
		resp.Topics = s.describeAsked(req)
	}
	if req.IncludeTopicAuthorizedOperations {
		for i := range resp.Topics {
			if t := &resp.Topics[i]; t.Topic != nil && t.ErrorCode != kerr.TopicAuthorizationFailed.Code {
				t.AuthorizedOperations = s.operationsOn(topicKind, *t.Topic)
			}
		}
	}
	return resp
}

func asksByID(t kmsg.MetadataRequestTopic) bool { return t.Topic == nil || t.TopicID != [16]byte{} }

func (s *Session) describeAsked(req *kmsg.MetadataRequest) []kmsg.MetadataResponseTopic {
	var failures map[string]error
	if s.settings.AutoCreateTopics && (req.Version < 4 || req.AllowAutoTopicCreation) {
		failures = s.autoCreate(req.Topics)
	}
	type key struct {
		name string
		id   [16]byte
	}
	seen := make(map[key]bool, len(req.Topics))
	var answers []kmsg.MetadataResponseTopic
	for _, asked := range req.Topics {
		k := key{id: asked.TopicID}
		byID := asksByID(asked)
		if !byID {
			k.name = *asked.Topic
		}
		if seen[k] {
			continue
		}
		seen[k] = true

		topic, err := s.findTopic(byID, k.name, k.id)
		answer := kmsg.NewMetadataResponseTopic()
		switch {
		case err == nil:
			answer = s.describeTopic(topic)
		case byID:
			answer.TopicID, answer.ErrorCode = k.id, errorCode(err)
		case !errors.Is(err, store.ErrUnknownTopic):
			answer.Topic, answer.ErrorCode = &k.name, errorCode(err)
		default:
			answer.Topic, answer.ErrorCode = &k.name, errorCode(whyUnknown(k.name, failures[k.name]))
		}
		answers = append(answers, answer)
	}
	return answers
}

// autoCreate makes the topics that do not exist, so that the same reply can describe them.
func (s *Session) autoCreate(asked []kmsg.MetadataRequestTopic) map[string]error {
	var wanted []store.NewTopic
	failures := make(map[string]error)
	for _, t := range asked {
		switch {
		case asksByID(t) || s.store.Topic(*t.Topic) != nil || s.store.LeftToUplinks(*t.Topic) || !s.permits(topicKind, *t.Topic):
		case s.caller.May(opCreate, clusterKind, auth.Cluster) || s.caller.May(opCreate, topicKind, *t.Topic):
			wanted = append(wanted, store.NewTopic{Name: *t.Topic, Partitions: -1, ReplicationFactor: -1})
		default:
			failures[*t.Topic] = s.denyOperation(opCreate, topicKind, *t.Topic)
		}
	}
	if len(wanted) == 0 {
		return failures
	}
	for i, created := range s.store.CreateTopics(wanted, false) {
		failures[wanted[i].Name] = created.Err
	}
	return failures
}

func whyUnknown(name string, creation error) error {
	if errors.Is(creation, kerr.TopicAuthorizationFailed) {
		return creation
	}
	if err := catalog.CheckName(name); err != nil {
		return err
	}
	if errors.Is(creation, catalog.ErrInvalidName) || errors.Is(creation, catalog.ErrTooMany) {
		return creation
	}
	return store.ErrUnknownTopic
}

func (s *Session) describeTopic(topic *store.Topic) kmsg.MetadataResponseTopic {
	answer := kmsg.NewMetadataResponseTopic()
	answer.Topic, answer.TopicID, answer.IsInternal = &topic.Name, topic.ID, store.IsInternal(topic.Name)
	if !s.reserve(len(topic.Partitions) * describedPartitionCost) {
		return answer
	}
	answer.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(topic.Partitions))
	self, view := []int32{s.settings.NodeID}, s.store.View()
	for i, p := range topic.Partitions {
		answer.Partitions[i] = s.describePartition(p, self, view)
	}
	return answer
}

func (s *Session) describePartition(p *partition.Partition, self []int32, view *control.State) kmsg.MetadataResponseTopicPartition {
	if view != nil {
		return s.describeReplicas(p, view)
	}
	described := kmsg.MetadataResponseTopicPartition{
		Partition: p.Index, Leader: self[0], LeaderEpoch: p.Terms().LeaderEpoch, Replicas: self, ISR: self,
	}
	if p.Err() != nil {
		described.ErrorCode, described.Leader = kerr.LeaderNotAvailable.Code, -1
		described.ISR, described.OfflineReplicas = nil, self
	}
	return described
}

func (s *Session) describeReplicas(p *partition.Partition, view *control.State) kmsg.MetadataResponseTopicPartition {
	described := kmsg.MetadataResponseTopicPartition{Partition: p.Index, Leader: control.Nobody, LeaderEpoch: partition.NoEpoch}
	if assigned := view.Partition(p.Key()); assigned != nil {
		described.Leader, described.LeaderEpoch, described.Replicas, described.ISR = assigned.Leader, assigned.Epoch, assigned.Replicas, assigned.ISR
		for _, node := range assigned.Replicas {
			if !view.Boxes[node].Live || slices.Contains(assigned.Offline, node) {
				described.OfflineReplicas = append(described.OfflineReplicas, node)
			}
		}
	}
	const listenerErrorSince = 6
	if described.Leader == control.Nobody || !s.store.InTouch() {
		described.Leader, described.ErrorCode = control.Nobody, kerr.LeaderNotAvailable.Code
	} else if _, listens := view.Boxes[described.Leader].Endpoints[s.client.Listener]; !listens && !s.caller.IsLocal() {
		if described.Leader, described.ErrorCode = control.Nobody, kerr.ListenerNotFound.Code; s.header.version < listenerErrorSince {
			described.ErrorCode = kerr.LeaderNotAvailable.Code
		}
	}
	return described
}
