// DeleteTopics, versions 0 to 6.

package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/net/auth"
	"kedge/store"
)

// A deletion names a topic as the client did.
type deletion struct {
	named bool
	name  string
	id    [16]byte
}

func (s *Session) deleteTopics(_ context.Context, req *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	var asked []deletion
	for _, name := range req.TopicNames {
		asked = append(asked, deletion{named: true, name: name})
	}
	for _, t := range req.Topics {
		d := deletion{named: t.Topic != nil, id: t.TopicID}
		if d.named {
			d.name = *t.Topic
		}
		asked = append(asked, d)
	}

	resp := kmsg.NewPtrDeleteTopicsResponse()
	answer := func(name *string, id [16]byte, err error) {
		resp.Topics = append(resp.Topics, kmsg.DeleteTopicsResponseTopic{
			Topic: name, TopicID: id, ErrorCode: errorCode(err), ErrorMessage: errorMessage(err),
		})
	}
	var found []*store.Topic
	for d, again := range distinct(asked) {
		if topic, err := s.topicToDelete(d, again, req.Version); err == nil {
			found = append(found, topic)
		} else if d.named {
			answer(&d.name, d.id, err)
		} else if topic := s.store.TopicByID(d.id); errors.Is(err, kerr.TopicAuthorizationFailed) && topic != nil && s.caller.May(opDescribe, topicKind, topic.Name) {
			answer(&topic.Name, d.id, err)
		} else {
			answer(nil, d.id, err)
		}
	}
	var doomed []*store.Topic
	for topic, byNameAndID := range distinct(found) {
		if byNameAndID {
			answer(&topic.Name, topic.ID, errNamedTwice)
		} else {
			doomed = append(doomed, topic)
		}
	}
	for i, err := range s.store.DeleteTopics(doomed) {
		answer(&doomed[i].Name, doomed[i].ID, err)
	}
	return resp
}

func (s *Session) topicToDelete(d deletion, again bool, version int16) (*store.Topic, error) {
	switch {
	case !s.settings.DeleteTopics && version < 3:
		return nil, kerr.InvalidRequest
	case !s.settings.DeleteTopics:
		return nil, refusal{kerr.TopicDeletionDisabled, "delete.topic.enable is false"}
	case d.named == (d.id != [16]byte{}):
		return nil, refusal{kerr.InvalidRequest, "give either the topic's name or its id"}
	case again:
		return nil, errNamedTwice
	case d.named && !s.caller.May(opDescribe, topicKind, d.name) && !s.caller.May(s.rule.orCluster, clusterKind, auth.Cluster):
		return nil, s.denyOperation(opDescribe, topicKind, d.name)
	case d.named && s.store.Topic(d.name) == nil:
		return nil, store.ErrUnknownTopic
	}
	return s.findTopic(!d.named, d.name, d.id)
}
