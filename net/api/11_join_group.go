package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/store/group"
)

// JoinGroup, versions 0 to 9.
//
//	v1  a rebalance timeout apart from the session's
//	v4  a newcomer is first told its id, with MEMBER_ID_REQUIRED
//	v5  static members
//	v7  the protocol type in the reply
//	v9  a static leader that returns can be told not to assign
func (s *Session) joinGroup(ctx context.Context, req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	if err := s.authorize(groupKind, req.Group); err != nil {
		return &kmsg.JoinGroupResponse{ErrorCode: errorCode(err), Generation: -1}
	}
	join := group.JoinRequest{
		Group:             req.Group,
		Identity:          identity(req.MemberID, req.InstanceID),
		ClientID:          s.clientID(),
		ClientHost:        s.memberHost(),
		SessionTimeout:    time.Duration(req.SessionTimeoutMillis) * time.Millisecond,
		RebalanceTimeout:  time.Duration(req.RebalanceTimeoutMillis) * time.Millisecond,
		ProtocolType:      req.ProtocolType,
		RequireMemberID:   req.Version >= 4,
		CanSkipAssignment: req.Version >= 9,
	}
	if req.Version == 0 {
		join.RebalanceTimeout = join.SessionTimeout
	}
	for _, p := range req.Protocols {
		join.Protocols = append(join.Protocols, group.Protocol{Name: p.Name, Metadata: p.Metadata})
	}

	s.client.Memory.Release() // it may wait for minutes, and the group has its own limit
	joined, err := s.store.Groups().Join(ctx, join)

	resp := kmsg.NewPtrJoinGroupResponse()
	resp.ErrorCode, resp.MemberID = errorCode(err), joined.MemberID
	if err != nil {
		return resp
	}
	resp.Generation, resp.LeaderID, resp.SkipAssignment = joined.Generation, joined.Leader, joined.SkipAssignment
	resp.ProtocolType, resp.Protocol = &joined.ProtocolType, &joined.Protocol
	for _, m := range joined.Members {
		member := kmsg.JoinGroupResponseMember{MemberID: m.MemberID, InstanceID: orNull(m.InstanceID), ProtocolMetadata: m.Metadata}
		resp.Members = append(resp.Members, member)
	}
	return resp
}

// memberHost is the peer as Java prints an address, which is what tools expect.
func (s *Session) memberHost() string { return "/" + s.client.Address.String() }

func identity(memberID string, instanceID *string) group.Identity {
	return group.Identity{MemberID: memberID, InstanceID: orEmpty(instanceID)}
}
