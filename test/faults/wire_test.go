package faults

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/test/harness"
)

const group = "readers"

const readCommitted = 1

type partition struct {
	topic string
	index int32
}

// offer sends one batch of one record, with acks=1, and returns the record as acknowledged.
func offer(c *harness.Conn, p partition, key string, valueBytes int) (*kgo.Record, error) {
	r := &kgo.Record{Topic: p.topic, Partition: p.index, Key: []byte(key), Value: make([]byte, valueBytes)}
	batch := harness.NewBatch(harness.None, harness.Record{Key: r.Key, Value: r.Value})
	reply := harness.Do[*kmsg.ProduceResponse](c, &kmsg.ProduceRequest{
		Version: 9, Acks: 1, TimeoutMillis: int32(harness.Patience.Milliseconds()),
		Topics: []kmsg.ProduceRequestTopic{{
			Topic:      p.topic,
			Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p.index, Records: harness.Seal(batch)}},
		}},
	}).Topics[0].Partitions[0]
	r.Offset = reply.BaseOffset
	return r, kerr.ErrorForCode(reply.ErrorCode)
}

// produce is an offer that must be taken.
func produce(t *testing.T, c *harness.Conn, p partition, key string, valueBytes int) {
	t.Helper()
	_, err := offer(c, p, key, valueBytes)
	harness.Must(t, err)
}

// fetchRequest has the oldest version that is led over skipped offsets at the end of a log.
func fetchRequest(p partition, offset int64, maxBytes int32) *kmsg.FetchRequest {
	return &kmsg.FetchRequest{
		Version: 11, ReplicaID: -1, SessionEpoch: -1, MaxBytes: math.MaxInt32, IsolationLevel: readCommitted,
		Topics: []kmsg.FetchRequestTopic{{
			Topic:      p.topic,
			Partitions: []kmsg.FetchRequestTopicPartition{{Partition: p.index, CurrentLeaderEpoch: -1, FetchOffset: offset, PartitionMaxBytes: maxBytes}},
		}},
	}
}

// tryFetch returns the broker's reply for one partition.
func tryFetch(c *harness.Conn, p partition, offset int64, maxBytes int32) (*kmsg.FetchResponseTopicPartition, error) {
	reply := &harness.Do[*kmsg.FetchResponse](c, fetchRequest(p, offset, maxBytes)).Topics[0].Partitions[0]
	return reply, kerr.ErrorForCode(reply.ErrorCode)
}

// fetch is a tryFetch that must succeed.
func fetch(t *testing.T, c *harness.Conn, p partition, offset int64, maxBytes int32) *kmsg.FetchResponseTopicPartition {
	t.Helper()
	reply, err := tryFetch(c, p, offset, maxBytes)
	if err != nil {
		t.Fatalf("fetching %v at offset %d: %v", p, offset, err)
	}
	return reply
}

func logStart(t *testing.T, c *harness.Conn, p partition) int64 {
	t.Helper()
	const earliest = -2
	reply := harness.Do[*kmsg.ListOffsetsResponse](c, &kmsg.ListOffsetsRequest{
		Version: 1, ReplicaID: -1,
		Topics: []kmsg.ListOffsetsRequestTopic{{
			Topic:      p.topic,
			Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: p.index, Timestamp: earliest}},
		}},
	}).Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(reply.ErrorCode); err != nil {
		t.Fatalf("asking where %v starts: %v", p, err)
	}
	return reply.Offset
}

// readAll returns a partition's committed records. It starts again if retention overtakes it.
func readAll(t *testing.T, c *harness.Conn, p partition) (records []*kgo.Record) {
	t.Helper()
	for next := logStart(t, c, p); ; {
		reply, err := tryFetch(c, p, next, 4<<20)
		switch {
		case errors.Is(err, kerr.OffsetOutOfRange) && logStart(t, c, p) > next:
			return readAll(t, c, p)
		case err != nil:
			t.Fatalf("fetching %v at offset %d: %v", p, next, err)
		case next == reply.LastStableOffset:
			return records
		}
		options := kgo.ProcessFetchPartitionOpts{Offset: next, Topic: p.topic, Partition: p.index, IsolationLevel: kgo.ReadCommitted()}
		read, after := kgo.ProcessFetchPartition(options, reply, kgo.DefaultDecompressor(), nil)
		if read.Err != nil || after <= next {
			t.Fatalf("%v ends at %d, but offset %d gives no record (%v)", p, reply.LastStableOffset, next, read.Err)
		}
		records, next = append(records, read.Records...), after
	}
}

// client returns one that is quick to retry, and sends each record to the partition that it names.
func (b *box) client(t *testing.T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	const retry = 50 * time.Millisecond
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.Addr()), kgo.ProducerLinger(0),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MetadataMinAge(retry), kgo.RetryBackoffFn(func(int) time.Duration { return retry }))...)
	harness.Must(t, err)
	return client
}

// admin returns a client that lives until the test ends. Its retries are quick, so it needs many to outlast a slow sync.
func (b *box) admin(t *testing.T) *kadm.Client {
	t.Helper()
	client := kadm.NewClient(b.client(t, kgo.RequestRetries(math.MaxInt), kgo.RetryTimeout(harness.Patience)))
	client.SetTimeoutMillis(int32(harness.Patience.Milliseconds()))
	t.Cleanup(client.Close)
	return client
}

// committed returns the group's offset for a partition, or -1.
func committed(t *testing.T, admin *kadm.Client, p partition) int64 {
	t.Helper()
	offsets, err := admin.FetchOffsetsForTopics(t.Context(), group, p.topic)
	harness.Must(t, err)
	harness.Must(t, offsets.Error())
	return offsets[p.topic][p.index].At
}

func commitAt(p partition, offset int64) kadm.Offsets {
	return kadm.Offsets{p.topic: {p.index: {Topic: p.topic, Partition: p.index, At: offset, LeaderEpoch: -1}}}
}

// commitOnce returns the broker's answer to a commit of offset 1.
func commitOnce(c *harness.Conn, group string, p partition) error {
	reply := harness.Do[*kmsg.OffsetCommitResponse](c, &kmsg.OffsetCommitRequest{
		Version: 7, Group: group, Generation: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic:      p.topic,
			Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: p.index, Offset: 1, LeaderEpoch: -1}},
		}},
	})
	return kerr.ErrorForCode(reply.Topics[0].Partitions[0].ErrorCode)
}
