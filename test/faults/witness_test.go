package faults

import (
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"kedge/test/harness"
)

// maxRecordOverhead is more than a record takes besides its value, in a batch of its own.
const maxRecordOverhead = 100

// These count the records that a check found to be rightly gone.
const compactedAway, deletedAway, trimmedAway, agedAway = "compacted away", "deleted by key", "trimmed away", "aged away"

// A witness remembers all that a broker has told its clients, and holds it to that.
type witness struct {
	mu      sync.Mutex // guards every field
	topics  map[string]kadm.CreateTopicResponse
	records map[partition]map[int64]content
	commits map[partition]commitRange
	counts  map[string]int // what was witnessed, by kind
	reused  error

	// skips says that a partition may have gone on far above its last offset.
	skips bool
	// complete says that every record was acknowledged, so that any other is a repeat, or was aborted.
	complete bool
	// forfeit has the offsets below which records were given up, and may be gone.
	forfeit map[partition]int64
}

// content stands for a record. Outside the compacted topic, each has a key of its own.
type content struct {
	key        string
	checksum   uint32
	tombstone  bool
	sentMillis int64 // only in the aged topic
}

func contentOf(r *kgo.Record) content {
	c := content{key: string(r.Key), checksum: crc32.ChecksumIEEE(r.Value), tombstone: r.Value == nil}
	if r.Topic == agedTopic {
		c.sentMillis = r.Timestamp.UnixMilli()
	}
	return c
}

// A commit that was sent and not answered may or may not have been kept.
type commitRange struct{ acknowledged, sent int64 }

func newWitness() *witness {
	return &witness{
		topics:  make(map[string]kadm.CreateTopicResponse),
		records: make(map[partition]map[int64]content),
		commits: make(map[partition]commitRange),
		counts:  make(map[string]int),
		forfeit: make(map[partition]int64),
	}
}

func (w *witness) sawTopic(topic kadm.CreateTopicResponse) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts["topics"]++
	w.topics[topic.Topic] = topic
}

func (w *witness) sawRecord(kind string, r *kgo.Record) {
	p, got := partition{r.Topic, r.Partition}, contentOf(r)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts[kind]++
	if w.records[p] == nil {
		w.records[p] = make(map[int64]content)
	}
	if before, ok := w.records[p][r.Offset]; ok && before != got && w.reused == nil {
		w.reused = fmt.Errorf("offset %d of %v held %v, and then %v (%s)", r.Offset, p, before, got, kind)
	}
	w.records[p][r.Offset] = got
}

// sendingCommit notes a commit, and returns what to call if it is acknowledged. A partition's commits must rise.
func (w *witness) sendingCommit(p partition, offset int64) (acknowledged func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before, ok := w.commits[p]
	if !ok {
		before.acknowledged = -1
	}
	w.commits[p] = commitRange{before.acknowledged, max(before.sent, offset)}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.counts["commits"]++
		w.commits[p] = commitRange{offset, offset}
	}
}

func (w *witness) count(kind string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.counts[kind]
}

// check compares the broker with all that it ever said. No load may be running.
// The records that it reads are from then on witnessed too.
func (w *witness) check(t *testing.T, b *box) {
	t.Helper()
	admin, conn := b.admin(t), harness.Dial(t, b.Addr())
	defer admin.Close()
	defer conn.Close()

	topics, err := admin.ListTopics(t.Context())
	harness.Must(t, err)
	for name, want := range w.topics {
		if got := topics[name]; got.ID != want.ID || len(got.Partitions) != int(want.NumPartitions) {
			t.Fatalf("the topic %s was created with id %v and %d partitions, and is now %+v", name, want.ID, want.NumPartitions, got)
		}
	}
	for name, topic := range topics {
		for index := range topic.Partitions {
			w.checkRecords(t, conn, partition{name, index})
		}
	}
	for p, want := range w.commits {
		if got := committed(t, admin, p); got < want.acknowledged || got > want.sent {
			t.Fatalf("the committed offset of %v is %d, want from %d to %d", p, got, want.acknowledged, want.sent)
		}
	}
}

func (w *witness) checkRecords(t *testing.T, conn *harness.Conn, p partition) {
	t.Helper()
	records := readAll(t, conn, p)
	present, newest := make(map[int64]bool), make(map[string]int64)
	var bytes int
	for i, r := range records {
		if _, told := w.records[p][r.Offset]; w.complete && !told {
			t.Fatalf("%v has the record %q at offset %d, which no client was told of", p, r.Key, r.Offset)
		}
		w.sawRecord("recovered", r)
		present[r.Offset], newest[string(r.Key)], bytes = true, r.Offset, bytes+len(r.Value)+maxRecordOverhead
		if i > 0 && r.Offset != records[i-1].Offset+1 && !w.skips && p.topic != compactedTopic {
			t.Fatalf("%v goes from offset %d to %d", p, records[i-1].Offset, r.Offset)
		}
	}
	harness.Must(t, w.reused)
	deletedAt := make(map[string]int64)
	for offset, was := range w.records[p] {
		if was.tombstone {
			deletedAt[was.key] = max(deletedAt[was.key], offset)
		}
	}
	for offset, was := range w.records[p] {
		_, keyIsLeft := newest[was.key]
		tombstone, deleted := deletedAt[was.key]
		switch {
		case present[offset], offset < w.forfeit[p]:
		case p.topic == compactedTopic && newest[was.key] > offset:
			w.counts[compactedAway]++
		case p.topic == compactedTopic && deleted && tombstone >= offset && !keyIsLeft:
			w.counts[deletedAway]++
		case p.topic == agedTopic && time.Since(time.UnixMilli(was.sentMillis)) >= agedLife && (len(records) == 0 || offset < records[0].Offset):
			w.counts[agedAway]++
		// Retention also counts the one record that may still be waiting for its sync.
		case p.topic == trimmedTopic && bytes+maxSideBytes+maxRecordOverhead >= trimmedBytes && offset < records[0].Offset:
			w.counts[trimmedAway]++
		default:
			t.Fatalf("%v has %d records of %d bytes, and has lost the one at offset %d, which clients were told of", p, len(records), bytes, offset)
		}
	}
}

// create makes a topic, and returns its partitions.
func (w *witness) create(t *testing.T, b *box, name string, count int32, copies int16, settings map[string]*string) (partitions []partition) {
	t.Helper()
	topic, err := b.admin(t).CreateTopic(t.Context(), count, copies, settings, name)
	harness.Must(t, err)
	w.sawTopic(topic)
	for index := range count {
		partitions = append(partitions, partition{name, index})
	}
	return partitions
}

// offer is for one record with a key of its own.
func (w *witness) offer(c *harness.Conn, p partition, valueBytes int) (offset int64, err error) {
	r, err := offer(c, p, fmt.Sprint(namesIssued.Add(1)), valueBytes)
	if err == nil {
		w.sawRecord("offered", r)
	}
	return r.Offset, err
}

// insist repeats an offer for as long as the answer is to try again.
func (w *witness) insist(t *testing.T, c *harness.Conn, p partition, valueBytes int) (offset int64) {
	t.Helper()
	var err error
	harness.Eventually(t, fmt.Sprint(p, " to take a record"), func() bool {
		offset, err = w.offer(c, p, valueBytes)
		return !errors.Is(err, kerr.KafkaStorageError)
	})
	harness.Must(t, err)
	return offset
}

// end returns the offset after the highest that clients were told of.
func (w *witness) end(p partition) (end int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for offset := range w.records[p] {
		end = max(end, offset+1)
	}
	return end
}
