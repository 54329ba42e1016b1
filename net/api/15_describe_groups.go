package api

import (
	"context"
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/store/group"
)

// DescribeGroups, versions 0 to 6. It knows only classic groups.
//
//	v3  authorized operations
//	v4  static members
//	v6  a missing group is GROUP_ID_NOT_FOUND, beside being "Dead"
func (s *Session) describeGroups(_ context.Context, req *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	resp := kmsg.NewPtrDescribeGroupsResponse()
	for id := range distinct(req.Groups) {
		if err := s.authorize(groupKind, id); err != nil {
			resp.Groups = append(resp.Groups, kmsg.DescribeGroupsResponseGroup{Group: id, ErrorCode: errorCode(err), AuthorizedOperations: s.groupOperations(id, false)})
			continue
		}
		d, err := s.store.Groups().Describe(id)
		if errors.Is(err, group.ErrGroupNotFound) {
			if d.State = "Dead"; req.Version < 6 {
				err = nil
			}
		}
		described := kmsg.DescribeGroupsResponseGroup{
			ErrorCode: errorCode(err), ErrorMessage: errorMessage(err),
			Group: id, State: d.State, ProtocolType: d.ProtocolType, Protocol: d.Protocol,
			AuthorizedOperations: s.groupOperations(id, req.IncludeAuthorizedOperations && err == nil),
		}
		for _, m := range d.Members {
			described.Members = append(described.Members, kmsg.DescribeGroupsResponseGroupMember{
				MemberID: m.MemberID, InstanceID: orNull(m.InstanceID), ClientID: m.ClientID, ClientHost: m.ClientHost,
				ProtocolMetadata: m.Metadata, MemberAssignment: m.Assignment,
			})
		}
		resp.Groups = append(resp.Groups, described)
	}
	return resp
}

func (s *Session) groupOperations(id string, wanted bool) int32 {
	if !wanted {
		return math.MinInt32
	}
	return s.operationsOn(groupKind, id)
}
