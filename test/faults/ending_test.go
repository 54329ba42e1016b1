package faults

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/test/harness"
)

// An ending is what a box or a cluster holds once it is whole and its clients have gone.
type ending struct {
	// Without markers, as readers of all and of committed records get them.
	all, committed map[partition][]entry
	ends           map[partition]int64
	// replicas has what is in the files of each box, or of each disk.
	replicas  map[partition][][]entry
	bookmarks map[string]int64
	hanging   []string
}

// examine finds all that a client can, which leaves out the replicas.
func (to reach) examine(t *testing.T, h *history) ending {
	t.Helper()
	admin := to.admin(t)
	e := ending{hanging: []string{"unknown"}, ends: map[partition]int64{}, replicas: map[partition][][]entry{}, bookmarks: map[string]int64{}}
	var ends, stable kadm.ListedOffsets
	for deadline := time.Now().Add(harness.Patience); e.hanging != nil && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		ends, stable, e.hanging = openTransactions(t.Context(), admin)
	}
	e.all, e.committed = to.readUpTo(t, ends, kgo.ReadUncommitted()), to.readUpTo(t, stable, kgo.ReadCommitted())
	harness.Eventually(t, "the groups' offsets", func() bool {
		fetched := admin.FetchManyOffsets(t.Context(), slices.Collect(maps.Keys(h.bookmarks))...)
		for name, group := range fetched {
			e.bookmarks[name] = group.Fetched[eventsTopic][0].At
		}
		return fetched.Error() == nil
	})
	ends.Each(func(end kadm.ListedOffset) { e.ends[partition{end.Topic, end.Partition}] = end.Offset })
	return e
}

// openTransactions asks the coordinators, and then every partition, in case one has a transaction that those have forgotten.
func openTransactions(ctx context.Context, admin *kadm.Client) (ends, stable kadm.ListedOffsets, open []string) {
	listed, listErr := admin.ListTransactions(ctx, nil, []string{"Ongoing", "PrepareCommit", "PrepareAbort"})
	topics := append([]string{"__consumer_offsets", "__transaction_state"}, loadTopics...)
	stable, stableErr := admin.ListCommittedOffsets(ctx, topics...)
	ends, endErr := admin.ListEndOffsets(ctx, topics...)
	for _, err := range []error{listErr, stableErr, stable.Error(), endErr, ends.Error()} {
		if err != nil {
			open = append(open, err.Error())
		}
	}
	ends.Each(func(end kadm.ListedOffset) {
		if at := stable[end.Topic][end.Partition].Offset; at != end.Offset {
			open = append(open, fmt.Sprintf("%s-%d is stable to %d of %d", end.Topic, end.Partition, at, end.Offset))
		}
	})
	return ends, stable, append(open, listed.TransactionalIDs()...)
}

func (to reach) readUpTo(t *testing.T, ends kadm.ListedOffsets, level kgo.IsolationLevel) map[partition][]entry {
	t.Helper()
	client := to.client(kgo.ConsumeTopics(loadTopics...), kgo.FetchIsolationLevel(level), kgo.KeepControlRecords(), kgo.FetchMaxBytes(4<<20))
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	logs, unread := map[partition][]entry{}, map[partition]bool{}
	ends.Each(func(end kadm.ListedOffset) {
		if slices.Contains(loadTopics, end.Topic) && end.Offset > 0 {
			unread[partition{end.Topic, end.Partition}] = true
		}
	})
	for len(unread) > 0 {
		if ctx.Err() != nil {
			t.Fatalf("%v cannot be read to the end", slices.Collect(maps.Keys(unread)))
		}
		for r := range client.PollFetches(ctx).RecordsAll() {
			p := partition{r.Topic, r.Partition}
			if !r.Attrs.IsControl() {
				logs[p] = append(logs[p], entryOf(r))
			}
			if r.Offset+1 >= ends[p.topic][p.index].Offset {
				delete(unread, p)
			}
		}
	}
	return logs
}

// stored reads a partition from a stopped box's files, markers and all. A disk that was away may still have an old copy,
// so it takes the one that reaches furthest.
func stored(t *testing.T, p partition, end int64, disks ...disk) (longest []entry) {
	t.Helper()
	for _, d := range disks {
		segments, err := filepath.Glob(filepath.Join(d.dir(), fmt.Sprintf("%s-%d", p.topic, p.index), "*.log"))
		harness.Must(t, err)
		var log []entry
		for _, path := range segments {
			// A segment may keep records that were cut off, past where the next one starts.
			base, err := strconv.ParseInt(strings.TrimSuffix(filepath.Base(path), ".log"), 10, 64)
			harness.Must(t, err)
			log = append(before(log, base), readSegment(t, path)...)
		}
		if log = before(log, end); len(log) > 0 && (longest == nil || log[len(log)-1].offset > longest[len(longest)-1].offset) {
			longest = log
		}
	}
	return longest
}

func before(log []entry, offset int64) []entry {
	return slices.DeleteFunc(log, func(e entry) bool { return e.offset >= offset })
}

func readSegment(t *testing.T, path string) (log []entry) {
	t.Helper()
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	read, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{KeepControlRecords: true},
		&kmsg.FetchResponseTopicPartition{RecordBatches: data}, kgo.DefaultDecompressor(), nil)
	for _, r := range read.Records { // what an error cuts short is missed by the checker
		log = append(log, entryOf(r))
	}
	return log
}
