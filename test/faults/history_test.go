package faults

import (
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A history is what clients sent to a box or a cluster, and what it told them.
type history struct {
	mu           sync.Mutex       // guards all that is in it
	sent         map[string]*sent // by key
	transactions []*transaction
	shown        map[string]map[place]entry // to each group of readers of committed records
	bookmarks    map[string]int64
	copiedUpTo   map[int32]int64 // by partition, the offset after the last event whose copy was committed
}

type place struct {
	partition
	offset int64
}

// An entry is a record as it was read.
type entry struct {
	offset int64
	key    string
	sum    uint32 // of the value
	// origin has all else that the record's batch says of it.
	origin string
}

func entryOf(r *kgo.Record) entry {
	origin := fmt.Sprint(r.LeaderEpoch, r.ProducerID, r.ProducerEpoch, r.Attrs, r.Timestamp.UnixMilli())
	return entry{r.Offset, string(r.Key), crc32.ChecksumIEEE(r.Value), origin}
}

type sent struct {
	place  // whose offset is -1 until it has been acknowledged
	writer string
	serial int // rises with each record that is sent
	sum    uint32
	tx     *transaction // nil outside one
}

// promised reports whether the broker has said that a reader of committed records will get it.
func (s *sent) promised() bool { return s.offset >= 0 && (s.tx == nil || s.tx.fate == kept) }

type transaction struct {
	fate fate
	keys []string
}

type fate int

const (
	dropped fate = iota // its commit was never asked for
	inDoubt             // or was not answered with a success
	kept
)

func newHistory() *history {
	return &history{sent: map[string]*sent{}, shown: map[string]map[place]entry{}, bookmarks: map[string]int64{}, copiedUpTo: map[int32]int64{}}
}

func (h *history) begin() *transaction {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.transactions = append(h.transactions, new(transaction))
	return h.transactions[len(h.transactions)-1]
}

func (h *history) decide(tx *transaction, f fate) {
	h.mu.Lock()
	defer h.mu.Unlock()
	tx.fate = f
}

// sending returns a record with a key of its own.
func (h *history) sending(writer string, tx *transaction, p partition, value []byte) *kgo.Record {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := fmt.Sprint(writer, "/", len(h.sent))
	h.sent[key] = &sent{place{p, -1}, writer, len(h.sent), crc32.ChecksumIEEE(value), tx}
	if tx != nil {
		tx.keys = append(tx.keys, key)
	}
	return &kgo.Record{Topic: p.topic, Partition: p.index, Key: []byte(key), Value: value}
}

func (h *history) answered(r *kgo.Record, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		h.sent[string(r.Key)].offset = r.Offset
	}
}

func (h *history) expectReader(group string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.shown[group] = map[place]entry{}
}

// showed keeps the first that was shown at each place, which is the one that a failover could take back.
func (h *history) showed(group string, records []*kgo.Record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range records {
		at := place{partition{r.Topic, r.Partition}, r.Offset}
		if _, again := h.shown[group][at]; !again {
			h.shown[group][at] = entryOf(r)
		}
	}
}

func (h *history) copied(records []*kgo.Record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range records {
		h.copiedUpTo[r.Partition] = max(h.copiedUpTo[r.Partition], r.Offset+1)
	}
}

func (h *history) bookmarked(group string, offset int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.bookmarks[group] = offset
}

// delivered reports whether the readers have had all that was promised.
func (h *history) delivered() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, shown := range h.shown {
		for _, s := range h.sent {
			if _, there := shown[s.place]; s.promised() && !there {
				return false
			}
		}
	}
	return true
}

func (h *history) summary() string {
	var acknowledged int
	for _, s := range h.sent {
		if s.offset >= 0 {
			acknowledged++
		}
	}
	fates := map[fate]int{}
	for _, tx := range h.transactions {
		fates[tx.fate]++
	}
	return fmt.Sprintf("%d of %d records acknowledged; transactions: %d committed, %d aborted, %d in doubt; %d groups' commits",
		acknowledged, len(h.sent), fates[kept], fates[dropped], fates[inDoubt], len(h.bookmarks))
}
