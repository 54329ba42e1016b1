package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kedge/test/harness"
)

const (
	// steadyTopic takes small records on every partition. Those from firstMixed
	// on take large ones too, so that journalled and directly synced appends alternate.
	steadyTopic      = "steady"
	steadyPartitions = 24 // enough for a checkpoint to sync the whole file system
	firstMixed       = 20

	// These are kept on two disks, where there are two.
	mirroredTopic  = "mirrored"
	trimmedTopic   = "trimmed"
	compactedTopic = "compacted"
	sidePartitions = 2
	maxSideBytes   = 48 << 10
	trimmedBytes   = 256 << 10
	compactedKeys  = 20

	// A load that has to last takes this rest after each small record, and ten times as much after a large one.
	gentle = 10 * time.Millisecond

	// These bound one run of the load, which keeps the disks from filling.
	maxSmallRecords = 20_000 // for each writer
	maxLargeRecords = 500
	maxSideRecords  = 2000
	maxNewTopics    = 100
)

var sideTopics = []string{mirroredTopic, trimmedTopic, compactedTopic}

// loadKinds are what every run of the load must have had answered before it is cut.
var loadKinds = append([]string{"small", "large", "consumed", "commits", "topics"}, sideTopics...)

var namesIssued atomic.Int64

// A load is a set of clients that tell a witness what they were told. They
// ignore errors, since it ends with the broker failing under it.
type load struct {
	*witness
	ctx context.Context
}

// eagerUpkeep has retention, compaction and the scrub at work whenever a fault strikes.
func eagerUpkeep() map[string]string {
	return map[string]string{"log.retention.check.interval.ms": "100", "log.cleaner.backoff.ms": "20", "log.scrub.interval.ms": "1000"}
}

// prepareLoad makes the load's topics. It returns the steady partitions, each of which has a record.
func prepareLoad(t *testing.T, b *box) (*witness, []partition) {
	t.Helper()
	w, conn := newWitness(), harness.Dial(t, b.Addr())
	steady := w.create(t, b, steadyTopic, steadyPartitions, 1, nil)
	w.create(t, b, mirroredTopic, sidePartitions, 2, nil)
	w.create(t, b, trimmedTopic, sidePartitions, 2, map[string]*string{"segment.ms": new("50"), "retention.bytes": new(fmt.Sprint(trimmedBytes))})
	w.create(t, b, compactedTopic, sidePartitions, 2, map[string]*string{
		"segment.ms": new("50"), "cleanup.policy": new("compact"), "min.cleanable.dirty.ratio": new("0.1"),
	})
	for _, p := range steady {
		w.insist(t, conn, p, 1)
	}
	return w, steady
}

// runGently is runLoad for a scene that takes seconds.
func runGently(t *testing.T, b *box, w *witness, scene func()) {
	t.Helper()
	runLoad(t, b, w, rand.New(rand.NewPCG(*seed, 0)), gentle, scene)
}

// runLoad keeps the broker busy for a while, and calls end in the thick of it.
func runLoad(t *testing.T, b *box, w *witness, random *rand.Rand, rest time.Duration, end func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	l := load{w, ctx}
	var clients []*kgo.Client
	var workers sync.WaitGroup
	defer func() {
		cancel()
		for _, client := range clients {
			client.Close()
		}
		workers.Wait()
	}()
	connect := func(options ...kgo.Opt) *kgo.Client {
		client := b.client(t, options...)
		clients = append(clients, client)
		return client
	}
	repeat := func(times int, pause time.Duration, step func(*rand.Rand)) {
		own := fork(random)
		workers.Go(func() {
			for i := 0; i < times && ctx.Err() == nil; i++ {
				step(own)
				time.Sleep(pause)
			}
		})
	}
	before := make(map[string]int)
	for _, kind := range loadKinds {
		before[kind] = w.count(kind)
	}

	for _, client := range []*kgo.Client{connect(), connect(kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.LeaderAck()))} {
		for range 4 {
			repeat(maxSmallRecords, rest, func(r *rand.Rand) {
				l.produce(client, "small", partition{steadyTopic, r.Int32N(steadyPartitions)}, noise(r, 1, 2<<10))
			})
		}
		repeat(maxLargeRecords, 5*time.Millisecond+10*rest, func(r *rand.Rand) {
			p := partition{steadyTopic, firstMixed + r.Int32N(steadyPartitions-firstMixed)}
			l.produce(client, "large", p, noise(r, 64<<10, 256<<10))
		})
	}
	for _, topic := range sideTopics {
		client := connect()
		repeat(maxSideRecords, time.Millisecond+2*rest, func(r *rand.Rand) {
			l.produce(client, topic, partition{topic, r.Int32N(sidePartitions)}, noise(r, 8, maxSideBytes))
		})
	}
	creator := connect()
	repeat(maxNewTopics, 20*time.Millisecond+10*rest, func(r *rand.Rand) { l.createTopic(creator, r) })
	consumer := connect(kgo.ConsumeTopics(steadyTopic, mirroredTopic), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()))
	workers.Go(func() { l.consumeAndCommit(consumer) })

	for _, kind := range loadKinds {
		harness.Eventually(t, "the load's first "+kind, func() bool { return w.count(kind) > before[kind] })
	}
	time.Sleep(time.Duration(random.Int64N(int64(500 * time.Millisecond))))
	end()
}

func noise(r *rand.Rand, minBytes, maxBytes int) []byte {
	value := make([]byte, minBytes+r.IntN(maxBytes-minBytes))
	_, _ = rand.NewChaCha8([32]byte{byte(r.Uint32()), byte(r.Uint32())}).Read(value) // it cannot fail
	return value
}

func (l load) produce(client *kgo.Client, kind string, p partition, value []byte) {
	key := namesIssued.Add(1)
	if p.topic == compactedTopic {
		key = int64(value[0]) % compactedKeys
	}
	r := &kgo.Record{Topic: p.topic, Partition: p.index, Key: fmt.Append(nil, key), Value: value}
	if client.ProduceSync(l.ctx, r).FirstErr() == nil {
		l.sawRecord(kind, r)
	}
}

// createTopic also writes to the new topic, whose directory must then survive.
func (l load) createTopic(client *kgo.Client, r *rand.Rand) {
	topic, err := kadm.NewClient(client).CreateTopic(l.ctx, 1+r.Int32N(3), 1, nil, fmt.Sprint("new-", namesIssued.Add(1)))
	if err == nil {
		l.sawTopic(topic)
		l.produce(client, "first", partition{topic: topic.Topic}, noise(r, 1, 64<<10))
	}
}

func (l load) consumeAndCommit(client *kgo.Client) {
	for l.ctx.Err() == nil {
		records := client.PollFetches(l.ctx).Records()
		for _, r := range records {
			l.sawRecord("consumed", r)
		}
		if len(records) > 0 {
			last := records[len(records)-1]
			p, next := partition{last.Topic, last.Partition}, last.Offset+1
			acknowledged := l.sendingCommit(p, next)
			if kadm.NewClient(client).CommitAllOffsets(l.ctx, group, commitAt(p, next)) == nil {
				acknowledged()
			}
		}
	}
}
