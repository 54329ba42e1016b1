// CreatePartitions, versions 0 to 3.

package api

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/store"
)

func (s *Session) createPartitions(_ context.Context, req *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	var growths, wanted []*store.Growth
	for t, again := range firstOfEach(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic }) {
		g := &store.Growth{Topic: t.Topic, Count: t.Count, Err: errNamedTwice}
		if !again {
			g.Err = cmp.Or(s.authorize(topicKind, t.Topic), s.assign(g, t))
		}
		if growths = append(growths, g); g.Err == nil {
			wanted = append(wanted, g)
		}
	}
	s.store.Grow(wanted, req.ValidateOnly)
	resp := kmsg.NewPtrCreatePartitionsResponse()
	for _, g := range growths {
		resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{
			Topic: g.Topic, ErrorCode: errorCode(g.Err), ErrorMessage: errorMessage(g.Err),
		})
	}
	return resp
}

// assign takes the replicas that the client has chosen. It leaves an unknown topic or a bad count for the store to refuse.
func (s *Session) assign(g *store.Growth, t kmsg.CreatePartitionsRequestTopic) error {
	topic := s.store.Topic(t.Topic)
	if t.Assignment == nil || topic == nil || int(t.Count) <= len(topic.Partitions) {
		return nil
	}
	if added := int(t.Count) - len(topic.Partitions); len(t.Assignment) != added {
		return refusal{kerr.InvalidReplicaAssignment, fmt.Sprintf("%d partitions are added and %d are assigned", added, len(t.Assignment))}
	}
	factor := s.factorOf(topic.Partitions[0])
	for _, a := range t.Assignment {
		if err := s.checkNewReplicas(a.Replicas, factor); err != nil {
			return err
		}
		g.Replicas = append(g.Replicas, a.Replicas)
	}
	return nil
}
