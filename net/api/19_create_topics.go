// CreateTopics, versions 0 to 7.

package api

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/store"
	"kedge/store/catalog"
)

func (s *Session) createTopics(_ context.Context, req *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	resp := kmsg.NewPtrCreateTopicsResponse()
	var wanted []store.NewTopic
	for t, again := range firstOfEach(req.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic }) {
		want, err := s.newTopic(t)
		switch denial := s.authorize(topicKind, t.Topic); {
		case again:
			err = errNamedTwice
		case denial != nil:
			err = denial
		case err != nil && s.store.Topic(t.Topic) != nil:
			err = catalog.ErrTopicExists // which clients take for success, so it comes before other faults
		case err != nil:
			err = cmp.Or(catalog.CheckName(t.Topic), err)
		}
		if err != nil {
			resp.Topics = append(resp.Topics, s.describeCreated(t.Topic, store.Created{Err: err}))
		} else {
			wanted = append(wanted, want)
		}
	}
	for i, created := range s.store.CreateTopics(wanted, req.ValidateOnly) {
		resp.Topics = append(resp.Topics, s.describeCreated(wanted[i].Name, created))
	}
	return resp
}

func (s *Session) newTopic(t kmsg.CreateTopicsRequestTopic) (store.NewTopic, error) {
	want := store.NewTopic{Name: t.Topic, Partitions: t.NumPartitions, ReplicationFactor: t.ReplicationFactor}
	for _, setting := range t.Configs {
		if setting.Value == nil {
			return want, refusal{kerr.InvalidConfig, fmt.Sprintf("setting %q has a null value", setting.Name)}
		}
		if want.Overrides == nil {
			want.Overrides = make(map[string]string)
		}
		want.Overrides[setting.Name] = *setting.Value
	}
	if len(t.ReplicaAssignment) == 0 {
		return want, nil
	}

	if t.NumPartitions != -1 || t.ReplicationFactor != -1 {
		return want, refusal{kerr.InvalidRequest, "with an assignment of replicas, the partition count and replication factor must be -1"}
	}
	factor := len(t.ReplicaAssignment[0].Replicas)
	want.Partitions, want.ReplicationFactor, want.Replicas = int32(len(t.ReplicaAssignment)), int16(factor), make([][]int32, len(t.ReplicaAssignment))
	for _, a := range t.ReplicaAssignment {
		if a.Partition < 0 || a.Partition >= want.Partitions || want.Replicas[a.Partition] != nil {
			return want, refusal{kerr.InvalidReplicaAssignment, "the partitions must be numbered from 0, each once"}
		}
		if err := s.checkNewReplicas(a.Replicas, factor); err != nil {
			return want, err
		}
		want.Replicas[a.Partition] = a.Replicas
	}
	return want, nil
}

func (s *Session) describeCreated(name string, created store.Created) kmsg.CreateTopicsResponseTopic {
	answer := kmsg.NewCreateTopicsResponseTopic()
	answer.Topic, answer.ErrorCode, answer.ErrorMessage = name, errorCode(created.Err), errorMessage(created.Err)
	answer.Configs = []kmsg.CreateTopicsResponseTopicConfig{}
	if entry := created.Entry; entry != nil && !s.caller.May(opDescribeConfigs, topicKind, name) {
		answer.TopicID, answer.ConfigErrorCode = entry.ID, kerr.TopicAuthorizationFailed.Code
	} else if entry != nil {
		answer.TopicID, answer.NumPartitions, answer.ReplicationFactor = entry.ID, int32(len(entry.Partitions)), entry.ReplicationFactor
		for _, setting := range s.store.Settings().DescribeTopic(entry.Settings) {
			setting.Value = cmp.Or(entry.Settings[setting.Name], setting.Value) // as it was sent
			answer.Configs = append(answer.Configs, kmsg.CreateTopicsResponseTopicConfig{
				Name: setting.Name, Value: &setting.Value, Source: int8(setting.Source),
			})
		}
	}
	return answer
}
