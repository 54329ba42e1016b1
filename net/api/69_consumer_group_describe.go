package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/store/group"
)

// The protocols that a member of a consumer group can speak.
const (
	classicMember  = 0
	consumerMember = 1
)

// ConsumerGroupDescribe, versions 0 and 1.
//
//	v1  each member's protocol
func (s *Session) consumerGroupDescribe(_ context.Context, req *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	resp := kmsg.NewPtrConsumerGroupDescribeResponse()
	for id := range distinct(req.Groups) {
		d, err := s.describeConsumers(id)
		described := kmsg.ConsumerGroupDescribeResponseGroup{
			ErrorCode: errorCode(err), ErrorMessage: errorMessage(err),
			Group: id, State: d.State, Epoch: d.Epoch, AssignmentEpoch: d.TargetEpoch, AssignorName: d.Assignor,
			AuthorizedOperations: s.groupOperations(id, req.IncludeAuthorizedOperations && err == nil),
		}
		for _, m := range d.Members {
			member := kmsg.ConsumerGroupDescribeResponseGroupMember{
				MemberID: m.MemberID, InstanceID: orNull(m.InstanceID), RackID: orNull(m.RackID), MemberEpoch: m.Epoch,
				ClientID: m.ClientID, ClientHost: m.ClientHost, SubscribedTopics: m.Topics, SubscribedTopicRegex: &m.Regex,
				Assignment: describedShares(m.Assigned), TargetAssignment: describedShares(m.Target), MemberType: consumerMember,
			}
			if m.Classic {
				member.MemberType = classicMember
			}
			described.Members = append(described.Members, member)
		}
		resp.Groups = append(resp.Groups, described)
	}
	return resp
}

// describeConsumers refuses the whole group if it would show a topic that the caller may not see.
func (s *Session) describeConsumers(id string) (none group.ConsumerGroupDescription, _ error) {
	if err := s.authorize(groupKind, id); err != nil {
		return none, err
	}
	d, err := s.store.Groups().DescribeConsumers(id)
	for _, m := range d.Members {
		for _, share := range slices.Concat(m.Assigned, m.Target) {
			if err := s.authorize(topicKind, share.Topic); err != nil {
				return none, err
			}
		}
	}
	return d, err
}

func describedShares(shares []group.TopicShare) (a kmsg.Assignment) {
	for _, share := range shares {
		a.TopicPartitions = append(a.TopicPartitions,
			kmsg.AssignmentTopicPartition{TopicID: share.TopicID, Topic: share.Topic, Partitions: share.Partitions})
	}
	return a
}
