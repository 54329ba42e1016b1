package uplink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"kedge/store/disk"
)

const (
	// ClientID is that of every uplink.
	ClientID = "kedge-uplink"
	// A broker that says "not yet" is asked again for this long, with pauses that grow from the first to the last.
	askPatience   = 10 * time.Second
	firstAskPause = 5 * time.Millisecond
	lastAskPause  = 500 * time.Millisecond
	// idleConnection is longer than refresh.ms by default, and shorter than the time for which brokers keep one.
	idleConnection = 5 * time.Minute

	// ListOffsets takes these for times.
	latest, earliest = -1, -2
	byDefault        = -1
)

var errLeftOut = errors.New("the reply leaves out what was asked")

// A peer is a cluster at either end of a link.
type peer struct{ *kgo.Client }

func newPeer(ctx context.Context, version string, options ...kgo.Opt) (peer, error) {
	// These are the last versions in which the client adds partitions to a transaction, which every broker allows.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 11)
	versions.SetMaxKeyVersion(kmsg.AddPartitionsToTxn.Int16(), 3)
	versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
	client, err := kgo.NewClient(slices.Concat(options, []kgo.Opt{
		kgo.WithContext(ctx), kgo.ClientID(ClientID), kgo.SoftwareNameAndVersion("kedge", version), kgo.DisableClientMetrics(),
		kgo.MaxVersions(versions), kgo.RequestRetries(2), kgo.ConnIdleTimeout(idleConnection),
	})...)
	return peer{client}, err
}

// insist repeats a question for as long as a broker answers that it is not ready, within reason.
func insist(ctx context.Context, ask func() error) error {
	deadline := time.Now().Add(askPatience)
	for pause := firstAskPause; ; pause = min(2*pause, lastAskPause) {
		err := ask()
		if !kerr.IsRetriable(err) && !errors.Is(err, kerr.ConcurrentTransactions) || time.Now().After(deadline) || !sleep(ctx.Done(), pause) {
			return err
		}
	}
}

// errorOf prefers the broker's own words to those that go with its code.
func errorOf(code int16, message *string) error {
	err := kerr.TypedErrorForCode(code)
	if err == nil {
		return nil
	}
	if message != nil && *message != "" {
		return worded{err, fmt.Sprintf("%s: %.300s", err.Message, *message)}
	}
	return err
}

type worded struct {
	error
	words string
}

func (w worded) Error() string { return w.words }
func (w worded) Unwrap() error { return w.error }

// A topic is as its cluster describes it.
type topic struct {
	name       string
	id         disk.ID // zero before Kafka 2.8
	partitions []leader
	err        error
}

type leader struct{ broker, epoch int32 }

// A slot is one partition of a topic.
type slot struct {
	*topic
	index int32
}

func (s slot) leader() leader { return s.partitions[s.index] }

// look describes the named topics, or for nil all.
func (p peer) look(ctx context.Context, names []string) (map[string]*topic, error) {
	request := kmsg.NewPtrMetadataRequest()
	if names != nil {
		request.Topics = make([]kmsg.MetadataRequestTopic, len(names))
	}
	for i := range names {
		request.Topics[i].Topic = &names[i]
	}
	reply, err := request.RequestWith(ctx, p)
	if err != nil {
		return nil, err
	}
	topics := make(map[string]*topic)
	for _, described := range reply.Topics {
		if described.Topic == nil {
			continue
		}
		t := &topic{name: *described.Topic, id: described.TopicID, err: errorOf(described.ErrorCode, nil)}
		slices.SortFunc(described.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
		for _, each := range described.Partitions {
			t.partitions = append(t.partitions, leader{each.Leader, each.LeaderEpoch})
		}
		if t.err == nil && len(t.partitions) == 0 {
			t.err = kerr.LeaderNotAvailable
		}
		topics[t.name] = t
	}
	return topics, nil
}

// A design is how a topic is made, if it is missing.
type design struct {
	partitions int32
	replicas   int16
	settings   map[string]string
}

func (p peer) lookAt(ctx context.Context, name string) (*topic, error) {
	topics, err := p.look(ctx, []string{name})
	if err == nil && topics[name] == nil {
		return nil, errLeftOut
	}
	return topics[name], err
}

// ensure describes a topic, and makes it first if need be. The topic's err has the cluster's refusal.
func (p peer) ensure(ctx context.Context, name string, plan func() design) (*topic, error) {
	t, err := p.lookAt(ctx, name)
	if err != nil || !errors.Is(t.err, kerr.UnknownTopicOrPartition) {
		return t, err
	}
	d, request := plan(), kmsg.NewPtrCreateTopicsRequest()
	wanted := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: d.partitions, ReplicationFactor: d.replicas}
	for setting, value := range d.settings {
		wanted.Configs = append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: setting, Value: &value})
	}
	request.Topics = append(request.Topics, wanted)
	reply, err := request.RequestWith(ctx, p)
	if err != nil {
		return nil, err
	}
	for _, made := range reply.Topics {
		if refusal := errorOf(made.ErrorCode, made.ErrorMessage); refusal != nil && !errors.Is(refusal, kerr.TopicAlreadyExists) {
			t.err = fmt.Errorf("it is missing, and cannot be created: %w", refusal)
			return t, nil
		}
	}
	_ = insist(ctx, func() error { // its outcome is in t and err
		if t, err = p.lookAt(ctx, name); err != nil {
			return err
		}
		if slices.ContainsFunc(t.partitions, func(l leader) bool { return l.broker < 0 }) {
			return kerr.LeaderNotAvailable
		}
		return t.err
	})
	return t, err
}

// settings returns a topic's, or nil if they cannot be had.
func (p peer) settings(ctx context.Context, name string, wanted ...string) map[string]string {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name, ConfigNames: wanted}}
	reply, err := request.RequestWith(ctx, p)
	if err != nil || len(reply.Resources) != 1 || reply.Resources[0].ErrorCode != 0 {
		return nil
	}
	settings := make(map[string]string)
	for _, setting := range reply.Resources[0].Configs {
		if setting.Value != nil {
			settings[setting.Name] = *setting.Value
		}
	}
	return settings
}

// offset returns a partition's earliest or latest.
func (p peer) offset(ctx context.Context, at slot, which int64) (offset int64, err error) {
	asked := kmsg.NewListOffsetsRequestTopicPartition()
	asked.Partition, asked.Timestamp = at.index, which
	err = insist(ctx, func() error {
		request := kmsg.NewPtrListOffsetsRequest()
		request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: at.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{asked}}}
		reply, err := request.RequestWith(ctx, p.Broker(int(at.leader().broker)))
		if err != nil {
			return err
		}
		if len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) != 1 {
			return errLeftOut
		}
		found := reply.Topics[0].Partitions[0]
		offset = found.Offset
		return errorOf(found.ErrorCode, nil)
	})
	return offset, err
}

// addFetch asks for a partition's records from an offset on.
func addFetch(request *kmsg.FetchRequest, at slot, offset int64) {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.CurrentLeaderEpoch, asked.FetchOffset, asked.PartitionMaxBytes = at.index, at.leader().epoch, offset, request.MaxBytes
	if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != at.name {
		request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: at.name, TopicID: at.id})
	}
	last := &request.Topics[len(request.Topics)-1]
	last.Partitions = append(last.Partitions, asked)
}

func newFetch(maxBytes int, wait time.Duration) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.MinBytes, request.MaxBytes, request.MaxWaitMillis, request.SessionEpoch = 1, int32(maxBytes), int32(wait.Milliseconds()), -1
	return request
}
