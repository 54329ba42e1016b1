package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// DeleteGroups, versions 0 to 3.
//
//	v3  an error message
func (s *Session) deleteGroups(_ context.Context, req *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	resp := kmsg.NewPtrDeleteGroupsResponse()
	for id := range distinct(req.Groups) {
		err := s.authorize(groupKind, id)
		if err == nil {
			err = s.store.Groups().Delete(id)
		}
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)})
	}
	return resp
}
